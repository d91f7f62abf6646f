package writeback

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/proposal"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/slice"
)

// Item is one object's change for Git. Where there is neither a Patch nor a Manifest, Reason says why.
type Item struct {
	Object    v1alpha1.ObjectRef `json:"object"`
	Owner     *v1alpha1.OwnerRef `json:"owner,omitempty"`
	Sources   []v1alpha1.Source  `json:"sources"`
	Changes   []results.Field    `json:"changes"`
	PatchType string             `json:"patchType,omitempty"`
	Patch     map[string]any     `json:"patch,omitempty"`
	Created   bool               `json:"created,omitempty"`
	Manifest  map[string]any     `json:"manifest,omitempty"`
	Reason    string             `json:"reason,omitempty"`

	// request is nil where Git has nothing to take.
	request *gitedit.Request
}

func patchFor(object *windows.Changed) (Item, error) {
	latest := object.Latest()
	request := gitedit.Request{Object: object.Ref, Sources: latest.Sources, Edits: object.EditsSinceGit(), Delete: object.Deletion != nil}
	if latest.Owner != nil {
		request.Owner = *latest.Owner
	}
	if object.Live != nil {
		request.Live = object.Live.Object
	} else if len(request.Edits) > 0 && latest.Owner != nil && gitedit.UnfitForGit(request) == nil {
		return Item{}, fmt.Errorf("%w\nName an object that you can read, as TYPE/NAME, to get just its patch", object.Err)
	}
	return itemFor(request)
}

// itemFor describes the edits or the deletion of an object.
func itemFor(request gitedit.Request) (item Item, err error) {
	item = Item{Object: request.Object, Sources: append([]v1alpha1.Source{}, request.Sources...)}
	for _, edit := range request.Edits {
		item.Changes = append(item.Changes, results.OfEdit(request.Object, edit))
	}
	if request.Delete {
		item.Changes = append(item.Changes, results.OfDeletion(request.Object))
	}
	switch {
	case request.Owner.Kind == "" && request.Delete:
		item.Reason = "the guard could not check what it held, so nothing shows which app it concerns"
		return item, nil
	case request.Owner.Kind == "":
		item.Reason = "Argo CD and Flux do not manage it, so Git has no place for this"
		return item, nil
	case request.Owner.Name == "":
		item.Reason = "it has no mark, so only a hub's link could tell which app has it; change it in Git by hand"
		return item, nil
	}
	item.Owner, item.request = &request.Owner, &request
	switch unfit := gitedit.UnfitForGit(request); {
	case request.Delete:
		item.Reason = "the next sync creates it again; to keep it deleted, remove it from Git, as --write and --push do"
	case unfit != nil:
		item.Reason = unfit.Error()
	case len(request.Edits) > 0:
		item.Patch, item.PatchType, err = gitedit.Patch(request, &unstructured.Unstructured{Object: request.Live})
		// A list is patched whole in a custom resource, with items that nobody changed.
		if results.IsHidden(item.Patch) {
			item.Patch, item.PatchType, item.Reason = nil, "", "the patch would show a URL with a password or token"
		}
	}
	return item, err
}

// creationItem is a new object for Git. fault says why it has no place there.
func creationItem(ref v1alpha1.ObjectRef, live *unstructured.Unstructured, origin *protocol.Origin, fault error) Item {
	item := Item{Object: ref, Sources: []v1alpha1.Source{}, Created: true, Changes: []results.Field{results.OfCreation(ref)}}
	isOneOff := ref.Group == "" && ref.Kind == "Pod" || ref.Group == "batch" && ref.Kind == "Job"
	switch {
	case isOneOff:
		item.Reason = "it runs once, and from Git it would run again and again"
		return item
	case fault != nil:
		item.Reason = fault.Error()
		return item
	}
	// A copy of a managed object has that object's marks.
	for _, place := range []string{"labels", "annotations"} {
		keys, _, _ := unstructured.NestedFieldNoCopy(live.Object, "metadata", place)
		members, _ := keys.(map[string]any)
		maps.DeleteFunc(members, func(key string, _ any) bool { return handmade.IsMark(key) })
	}
	request := gitedit.Request{Object: ref, Owner: origin.Owner, Sources: origin.Sources, Live: live.Object, Create: true}
	item.Owner, item.Sources = &origin.Owner, append(item.Sources, origin.Sources...)
	if unfit := gitedit.UnfitForGit(request); unfit != nil {
		item.Reason = unfit.Error()
	} else {
		item.Manifest, item.request = gitedit.Manifest(live.Object), &request
	}
	return item
}

func editItem(live, proposed *unstructured.Unstructured, origin *protocol.Origin) (Item, error) {
	return itemFor(gitedit.Request{
		Object: byref.RefTo(live), Owner: origin.Owner, Sources: origin.Sources, Live: proposed.Object, Edits: proposal.Edits(live, proposed),
	})
}

// writtenOf is the items that were not left out.
func writtenOf(items []Item, leftOut []gitedit.Refusal) []Item {
	return slice.Without(items, func(item Item) bool { return item.request == nil || isRefused(item, leftOut) })
}

func isRefused(item Item, refusals []gitedit.Refusal) bool {
	return slices.ContainsFunc(refusals, func(refusal gitedit.Refusal) bool { return refusal.Object == item.Object })
}
