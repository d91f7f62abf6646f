package windows

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// Why a fix cannot be made again, besides what the API server says.
var (
	ErrValueConcealed = errors.New("its value is kept out of the record, so set it again yourself")
	ErrDeletion       = errors.New("it was a deletion, which only a pause holds")
	ErrItemGone       = errors.New("the list item that it was in no longer exists")
)

// Reapplied is a lost fix that was made again, or Err says why not.
type Reapplied struct {
	Loss
	Err error
}

// Unrestorable says why the record cannot restore a fix. It is nil if it can.
func (l Loss) Unrestorable() error {
	switch {
	case l.IsDeletion():
		return ErrDeletion
	case handedit.Concealed(handedit.Decode(l.After)):
		return ErrValueConcealed
	default:
		return nil
	}
}

// Reapply makes an object's lost fixes again: all in one write, so that pods restart once, or else those
// of each earlier write that the API server accepts.
func Reapply(ctx context.Context, cluster client.Client, object v1alpha1.ObjectRef, losses []Loss) []Reapplied {
	results, err := reapply(ctx, cluster, object, losses)
	if err == nil {
		return results
	}
	results = nil
	for len(losses) > 0 {
		count := 1
		for count < len(losses) && losses[count].At.Equal(&losses[0].At) {
			count++
		}
		ofOneWrite, _ := reapply(ctx, cluster, object, losses[:count])
		results, losses = append(results, ofOneWrite...), losses[count:]
	}
	return results
}

// reapply makes one write, which fails if anyone else got in between.
func reapply(ctx context.Context, cluster client.Client, object v1alpha1.ObjectRef, losses []Loss) ([]Reapplied, error) {
	results := make([]Reapplied, len(losses))
	err := retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
		for i, loss := range losses {
			results[i] = Reapplied{loss, loss.Unrestorable()}
		}
		live, err := byref.Get(ctx, cluster, object)
		if err != nil {
			return err
		}
		fixed := live.DeepCopy()
		for i := range results {
			result := &results[i]
			if result.Err != nil {
				continue
			}
			path, err := fields.ParseSteps(result.Steps)
			// The record has no position for an added item, so it goes to the end, where kubectl adds one.
			if result.Err = err; err == nil && !path.Set(fixed.Object, handedit.Decode(result.After), endOfList) {
				result.Err = ErrItemGone
			}
		}
		return cluster.Patch(ctx, fixed, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}))
	})
	for i := range results {
		if results[i].Err == nil {
			results[i].Err = err
		}
	}
	return results, err
}

const endOfList = 1 << 30
