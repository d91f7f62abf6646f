package windows

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/internal/object/handedit"
)

// Undone is an edit that was taken back, or Err says why not.
type Undone struct {
	handedit.Edit
	Err error
}

// Why an edit cannot be undone, besides what the API server says.
var (
	ErrConcealed  = errors.New("its earlier value is kept out of the record")
	ErrSuperseded = errors.New("it was changed again under another window")
)

// Undo puts the changed fields back: all in one write, so that pods restart once, or else each that
// the API server lets go back.
func (c *Changed) Undo(ctx context.Context, cluster client.Client) []Undone {
	var results []Undone
	var possible []handedit.Edit
	own := c.OwnEdits()
	for _, edit := range c.EditsSinceGit() {
		if !slices.ContainsFunc(own, func(other handedit.Edit) bool { return other.Path.Overlaps(edit.Path) }) {
			results = append(results, Undone{edit, ErrSuperseded})
		}
	}
	for _, edit := range own {
		switch {
		case c.Err != nil:
			results = append(results, Undone{edit, c.Err})
		case handedit.Concealed(edit.Before):
			results = append(results, Undone{edit, ErrConcealed})
		default:
			possible = append(possible, edit)
		}
	}
	if len(possible) == 0 {
		if c.Live != nil {
			showToGuard(ctx, cluster, c.Ref) // It may not know yet that the changes are gone.
		}
		return results
	}

	together := c.putBack(ctx, cluster, possible)
	for _, edit := range possible {
		err := together
		if err != nil && len(possible) > 1 {
			err = c.putBack(ctx, cluster, []handedit.Edit{edit})
		}
		results = append(results, Undone{edit, err})
	}
	return results
}

// putBack undoes those of the edits that are still live, in a write that fails if anyone else got in between.
func (c *Changed) putBack(ctx context.Context, cluster client.Client, edits []handedit.Edit) error {
	return retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
		if c.read(ctx, cluster); c.Live == nil {
			return c.Err
		}
		restored := c.Live.DeepCopy()
		current := c.OwnEdits()
		// Added items go first, so that removed ones return to their old positions.
		for _, additions := range []bool{true, false} {
			for _, edit := range current {
				wanted := slices.ContainsFunc(edits, func(other handedit.Edit) bool { return other.Path.ID() == edit.Path.ID() })
				if wanted && additions == (edit.Before == nil) && !handedit.Concealed(edit.Before) {
					edit.Path.Set(restored.Object, runtime.DeepCopyJSONValue(edit.Before), edit.Position)
				}
			}
		}
		return cluster.Patch(ctx, restored, client.MergeFromWithOptions(c.Live, client.MergeFromWithOptimisticLock{}))
	})
}
