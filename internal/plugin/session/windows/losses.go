package windows

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/parts"
)

// Loss is a fix that ended without reaching Git, and that nobody has made again.
type Loss struct {
	*v1alpha1.Change

	Window *Window
}

// Recent are the windows that lost a fix, or ended by accident, in the last day.
type Recent struct {
	Windows []*Window
	// Losses are oldest first.
	Losses []Loss
}

// ReadRecent reads from the same namespaces as the records were read from.
func (r *Records) ReadRecent(ctx context.Context, cluster client.Client, namespace string) (*Recent, error) {
	if !r.Partial {
		namespace = ""
	}
	var list v1alpha1.BreakGlassList
	if err := parts.List(ctx, cluster, &list, client.HasLabels{v1alpha1.LabelRecentLoss}, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("cannot read the break-glass records: %w", err)
	}
	recent := &Recent{}
	for i := range list.Items {
		recent.Windows = append(recent.Windows, &list.Items[i])
	}
	all := slices.Concat(recent.Windows, r.Windows)
	for _, record := range recent.Windows {
		for i := range record.Status.Changes {
			change := &record.Status.Changes[i]
			if breakglass.IsLoss(change) && r.isRecent(change.SettledAt.Time) && !(breakglass.View{Object: change.Object, Records: all}).MadeAgain(change) {
				recent.Losses = append(recent.Losses, Loss{change, record})
			}
		}
	}
	slices.SortStableFunc(recent.Losses, func(a, b Loss) int { return oldestFirst(a.Change, b.Change) })
	return recent, nil
}

// EndedByAccident reports whether, in the last day, a window ended although nobody closed it and it had not expired.
func (r *Records) EndedByAccident(record *Window) bool {
	return record.Status.CloseCause != "" && r.isRecent(record.EndsAt())
}

func (r *Records) isRecent(moment time.Time) bool { return r.Now.Sub(moment) < breakglass.LossShownFor }
