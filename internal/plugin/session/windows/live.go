package windows

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/slice"
)

// Changed is an object with changes that are not settled.
type Changed struct {
	Ref v1alpha1.ObjectRef
	// Changes are those that were asked about, oldest first, and all those of any window.
	Changes, all []*v1alpha1.Change
	// Live is nil if the object is gone, was replaced, or cannot be read, which Err explains.
	Live *unstructured.Unstructured
	Err  error
	// Deletion is set if the object was deleted under a window, and is not back.
	Deletion *v1alpha1.Change
}

// Outstanding lists a window's changes that are neither in Git nor undone. The fields of its pause are left out: the guard puts those back.
func Outstanding(window *Window) []*v1alpha1.Change {
	var changes []*v1alpha1.Change
	for i := range window.Status.Changes {
		if change := &window.Status.Changes[i]; !change.Outcome.Settled() && !change.PartOfPause {
			changes = append(changes, change)
		}
	}
	return changes
}

// Objects groups changes by their object, and reads each object.
func (r *Records) Objects(ctx context.Context, cluster client.Client, changes []*v1alpha1.Change) []*Changed {
	var objects []*Changed
	for _, change := range slices.SortedStableFunc(slices.Values(changes), oldestFirst) {
		i := slices.IndexFunc(objects, func(object *Changed) bool { return isAbout(change, object.Ref) })
		if i < 0 {
			i, objects = len(objects), append(objects, &Changed{Ref: change.Object})
		}
		objects[i].Changes = append(objects[i].Changes, change)
	}
	for _, object := range objects {
		for _, window := range r.Windows {
			object.all = append(object.all, slices.DeleteFunc(Outstanding(window), func(change *v1alpha1.Change) bool {
				return !isAbout(change, object.Ref)
			})...)
		}
		object.read(ctx, cluster)
	}
	return objects
}

func oldestFirst(a, b *v1alpha1.Change) int { return a.At.Compare(b.At.Time) }

func isAbout(change *v1alpha1.Change, object v1alpha1.ObjectRef) bool {
	return change.Object.SameName(object) && change.Object.UID == object.UID
}

func (c *Changed) read(ctx context.Context, cluster client.Client) {
	live, err := byref.Get(ctx, cluster, c.Ref)
	c.Live, c.Err, c.Deletion = nil, nil, nil
	switch {
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || err == nil && live.GetDeletionTimestamp() != nil:
		if i := slices.IndexFunc(c.Changes, (*v1alpha1.Change).IsDeletion); i >= 0 {
			c.Deletion = c.Changes[i]
		}
	case err != nil:
		c.Err = err
	case live.GetUID() == c.Ref.UID:
		c.Live = live
	}
}

// Latest is the newest change, which knows the object's present owner and sources best.
func (c *Changed) Latest() *v1alpha1.Change { return c.Changes[len(c.Changes)-1] }

// OwnEdits are what undoing just the changes asked about would take back.
func (c *Changed) OwnEdits() []handedit.Edit { return c.net(c.Changes) }

// EditsSinceGit are the live edits that the changes had a part in. Where several windows changed one
// field, an edit reaches from before the first to after the last.
func (c *Changed) EditsSinceGit() []handedit.Edit {
	return slices.DeleteFunc(c.net(c.all), func(edit handedit.Edit) bool {
		return !slices.ContainsFunc(edit.Changes, func(change *v1alpha1.Change) bool { return slices.Contains(c.Changes, change) })
	})
}

func (c *Changed) net(changes []*v1alpha1.Change) []handedit.Edit {
	changes = slice.Without(changes, func(change *v1alpha1.Change) bool { return change.Transient || change.IsDeletion() })
	slices.SortStableFunc(changes, oldestFirst)
	var edits []handedit.Edit
	if c.Live != nil {
		edits = handedit.Net(c.Live.Object, changes, nil)
	}
	// Only the guard can check a hash, and nothing can be checked without the object. There the record is believed.
	for _, change := range changes {
		before, after := handedit.Decode(change.Before), handedit.Decode(change.After)
		path, err := fields.ParseSteps(change.Steps)
		if unchecked := c.Err != nil || c.Live != nil && handedit.Concealed(before); !unchecked || err != nil {
			continue
		}
		i := slices.IndexFunc(edits, func(edit handedit.Edit) bool { return edit.Path.Contains(path) })
		switch {
		case i < 0:
			edits = append(edits, handedit.Edit{Path: path, Before: before, After: after, Changes: []*v1alpha1.Change{change}})
		case !slices.Contains(edits[i].Changes, change):
			edits[i].Changes = append(edits[i].Changes, change)
			if len(path) == len(edits[i].Path) && c.Err != nil {
				edits[i].After = after
			}
		}
	}
	return edits
}
