package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/message"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/slice"
)

// createdItems are the objects that were created by hand during the chosen windows. Where the command
// line names only a part of a window, they are just those that this part refers to.
func (o *patchOptions) createdItems(ctx context.Context, choices []choice, changed []objectPatchResult) ([]objectPatchResult, error) {
	finder, err := o.finder()
	if err != nil {
		return nil, err
	}
	var items []objectPatchResult
	for _, c := range choices {
		created, err := finder.During(ctx, c.window)
		if err != nil {
			return nil, err
		}
		// Those that are added only if something refers to them come last.
		isUnsigned := func(object handmade.Object) bool { return object.Unsigned }
		for _, object := range slices.Concat(slice.Without(created, isUnsigned), created) {
			origin := referrerOf(object.Ref, slices.Concat(changed, items))
			isListed := slices.ContainsFunc(items, func(item objectPatchResult) bool { return item.Object == object.Ref })
			if isListed || origin == nil && (!c.isTarget || object.Unsigned) {
				continue
			}
			live, err := windows.Get(ctx, o.cluster, object.Ref)
			if err == nil && origin == nil {
				origin, err = o.originFor(ctx, finder, c, object.Ref, changed)
			}
			items = append(items, creationItem(object.Ref, live, origin, err))
		}
	}
	if len(finder.Failed) > 0 {
		o.note("Could not look for new objects among %s.", strings.Join(finder.Failed, ", "))
	}
	return items, nil
}

// referrerOf is the origin of a change that refers to an object.
func referrerOf(object v1alpha1.ObjectRef, items []objectPatchResult) *message.Origin {
	for _, item := range items {
		if item.request != nil && slices.ContainsFunc(gitedit.NewReferences(*item.request), func(other v1alpha1.ObjectRef) bool { return windows.SameName(object, other) }) {
			return &message.Origin{Owner: item.request.Owner, Sources: item.request.Sources}
		}
	}
	return nil
}

// originFor is the window's app or, for a window on a namespace, the only app that was changed or is there.
func (o *patchOptions) originFor(ctx context.Context, finder *handmade.Finder, c choice, object v1alpha1.ObjectRef, changed []objectPatchResult) (*message.Origin, error) {
	origins := map[v1alpha1.OwnerRef]*message.Origin{}
	for _, item := range changed {
		if item.request != nil {
			origins[item.request.Owner] = &message.Origin{Owner: item.request.Owner, Sources: item.request.Sources}
		}
	}
	app, _ := annotation.ParseApp(o.target.app)
	switch owner := c.window.Spec.Owner; {
	case c.window.Spec.Scope == v1alpha1.ScopeNamespace || owner == nil:
		if len(origins) == 1 {
			return slices.Collect(maps.Values(origins))[0], nil
		}
	case origins[*owner] != nil:
		return origins[*owner], nil
	default:
		app.Name = owner.Name
	}
	return o.originIn(ctx, finder, object.Namespace, app)
}

// creationItem is a new object for Git. fault says why it has no place there.
func creationItem(ref v1alpha1.ObjectRef, live *unstructured.Unstructured, origin *message.Origin, fault error) objectPatchResult {
	item := objectPatchResult{Object: ref, Sources: []v1alpha1.Source{}, Created: true, Changes: []fieldResult{{Object: ref, summary: "created"}}}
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
