// Package windows reads break-glass records for a responder, and relates them to live objects.
package windows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/slice"
)

// Window is a break-glass record.
type Window = v1alpha1.BreakGlass

// Records are the windows that are open or unsettled, oldest first.
type Records struct {
	Windows []*Window
	// Partial is set when the user may read only some namespaces' records.
	Partial bool
	Now     time.Time
}

// ErrNotInstalled is returned by a cluster that serves no records.
var ErrNotInstalled = errors.New("gitonly is not installed in this cluster: it has no BreakGlass records. Check your context, or run kubectl gitonly doctor")

// Read lists the whole cluster's records if the user may, since a window on an owner is kept in the
// owner's namespace. Otherwise it lists those of namespace, unless that is empty, and of the engines' usual ones.
func Read(ctx context.Context, cluster client.Client, namespace string, now time.Time) (*Records, error) {
	unsettled, err := labels.NewRequirement(v1alpha1.LabelState, selection.NotEquals, []string{string(v1alpha1.StateSettled)})
	if err != nil {
		return nil, err
	}
	selector := client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*unsettled)}
	records := &Records{Now: now}
	var list v1alpha1.BreakGlassList
	if err = parts.List(ctx, cluster, &list, selector); apierrors.IsForbidden(err) && namespace != "" {
		records.Partial = true
		err = parts.List(ctx, cluster, &list, selector, client.InNamespace(namespace))
		for _, other := range engines.UsualNamespaces() {
			// Most responders may not read these.
			var more v1alpha1.BreakGlassList
			if err == nil && other != namespace && parts.List(ctx, cluster, &more, selector, client.InNamespace(other)) == nil {
				list.Items = append(list.Items, more.Items...)
			}
		}
	}
	switch {
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return nil, ErrNotInstalled
	case err != nil:
		return nil, fmt.Errorf("cannot read the break-glass records: %w", err)
	}
	for i := range list.Items {
		if list.Items[i].StateAt(records.Now) != v1alpha1.StateSettled {
			records.Windows = append(records.Windows, &list.Items[i])
		}
	}
	slices.SortFunc(records.Windows, byOpening)
	return records, nil
}

func byOpening(a, b *Window) int {
	return cmp.Or(a.Opening().At.Compare(b.Opening().At.Time), cmp.Compare(a.Name, b.Name))
}

// ReadSettled lists the windows that Read leaves out, if they ended in the last day. It reads from the same namespaces.
func (r *Records) ReadSettled(ctx context.Context, cluster client.Client, namespace string) (*Records, error) {
	if !r.Partial {
		namespace = ""
	}
	var list v1alpha1.BreakGlassList
	if err := cluster.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("cannot read the break-glass records: %w", err)
	}
	settled := &Records{Partial: r.Partial, Now: r.Now}
	for i := range list.Items {
		if record := &list.Items[i]; record.StateAt(r.Now) == v1alpha1.StateSettled && r.isRecent(record.EndsAt()) {
			if err := parts.Complete(ctx, cluster, record); err != nil {
				return nil, err
			}
			settled.Windows = append(settled.Windows, record)
		}
	}
	slices.SortFunc(settled.Windows, byOpening)
	return settled, nil
}

// Open are the windows that have not ended.
func (r *Records) Open() []*Window {
	return slice.Where(r.Windows, func(window *Window) bool { return window.OpenAt(r.Now) })
}

// OpenOn finds the open window whose annotation is on an object.
func (r *Records) OpenOn(target client.Object) *Window {
	for _, window := range slices.Backward(r.Windows) {
		if window.Spec.Target.UID == target.GetUID() && window.OpenAt(r.Now) {
			return window
		}
	}
	return nil
}

// Holder finds an open window, other than except, that keeps a change in place.
func (r *Records) Holder(change *v1alpha1.Change, except *Window) *Window {
	var holder *Window
	for _, window := range r.Windows {
		if window != except && window.OpenAt(r.Now) && window.Covers(change.Object, change.Owner) &&
			(holder == nil || window.EndsAt().After(holder.EndsAt())) {
			holder = window
		}
	}
	return holder
}

// Outcome is how a change stands by the clock, which a record only follows while a guard runs.
func (r *Records) Outcome(change *v1alpha1.Change) v1alpha1.Outcome {
	if change.Outcome == v1alpha1.OutcomeHeld && !r.Partial && r.Holder(change, nil) == nil {
		return v1alpha1.OutcomeUnsettled
	}
	return change.Outcome
}

// In lists the windows that matter in a namespace: its own, and those of owners that deploy to it.
func (r *Records) In(ctx context.Context, cluster client.Client, namespace string) []*Window {
	return slice.Without(r.Windows, func(window *Window) bool {
		changed := slices.ContainsFunc(window.Status.Changes, func(change v1alpha1.Change) bool {
			return change.Object.HomeNamespace() == namespace
		})
		if changed || window.Namespace == namespace {
			return false
		}
		if window.Spec.Scope != v1alpha1.ScopeOwner || window.OnConfigMap() {
			return true
		}
		return !slices.Contains(handmade.Destinations(ctx, cluster, window.Spec.Target), namespace)
	})
}

// Reread replaces a window with its record as it is now.
func Reread(ctx context.Context, cluster client.Client, window *Window) error {
	var latest Window
	if err := cluster.Get(ctx, client.ObjectKeyFromObject(window), &latest); err != nil {
		return err
	}
	*window = latest
	return parts.Complete(ctx, cluster, window)
}
