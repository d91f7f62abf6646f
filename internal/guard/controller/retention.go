package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/guard/audit"
	"gitonly.dev/gitonly/internal/guard/fair"
	"gitonly.dev/gitonly/internal/guard/metrics"
)

const (
	pageSize   = 500
	sweepEvery = 5 * time.Second
	// agesEvery is how often every entry is listed. In between, only their number is checked.
	agesEvery = time.Hour
)

// Retention deletes old records. Each kind has its own cap, so no number of denials can push out a window.
// Replicas may sweep at once: they pick the same records.
type Retention struct {
	Client  client.Client
	Metrics *metrics.Metrics
	// Windows are all cached records.
	Windows func() []*v1alpha1.BreakGlass
	// Home is the guard's namespace.
	Home string
	// Limits are the current ones.
	Limits func() config.Audit
	// Discarded is told of each record that this replica deletes.
	Discarded func(v1alpha1.Discard)

	agesChecked time.Time
	lastLimits  config.Audit
}

// stub is what a sweep needs of a record.
type stub struct {
	fair.Item

	key             client.ObjectKey
	resourceVersion string
}

// precious is the worth of a window that awaits its review, and of an entry with a rare verdict. A namespace loses those last.
const precious = 1

// atStart makes the one request of a reconciler that then repeats it by itself.
var atStart = source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	queue.Add(reconcile.Request{})
	return nil
})

// SetupWithManager starts the one request, which then repeats. Watching the entries would keep them all in memory.
func (r *Retention) SetupWithManager(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("retention").WithOptions(optionsFor[reconcile.Request](1)).WatchesRawSource(atStart).Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Retention) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if err := r.applyLimits(ctx, r.Limits()); ctx.Err() == nil {
		r.Metrics.Error(metrics.StageAudit, err)
	}
	return reconcile.Result{RequeueAfter: sweepEvery}, nil
}

func (r *Retention) applyLimits(ctx context.Context, limits config.Audit) error {
	windowAge := max(limits.MaxWindowAge.Duration, limits.MaxAge.Duration)
	return errors.Join(r.sweep(ctx, "BreakGlass", r.windows(), limits.MaxWindows, windowAge), r.sweepEntries(ctx, limits))
}

func (r *Retention) windows() []stub {
	var stubs []stub
	now := time.Now()
	for _, record := range r.Windows() {
		if record.DeletionTimestamp != nil {
			continue
		}
		s := r.stubOf(record)
		if s.Needed = breakglass.IsNeeded(record, now); len(record.Status.Reviews) == 0 {
			s.Worth = precious
		}
		stubs = append(stubs, s)
	}
	return stubs
}

func (r *Retention) sweepEntries(ctx context.Context, limits config.Audit) error {
	if limits == r.lastLimits && time.Since(r.agesChecked) < agesEvery {
		first, err := r.pageOfEntries(ctx, client.Limit(1))
		if err != nil || first.Continue == "" || first.RemainingItemCount != nil && *first.RemainingItemCount < int64(limits.MaxEntries) {
			return err
		}
	}
	stubs, err := r.entries(ctx)
	if err == nil {
		err = r.sweep(ctx, "AuditEntry", stubs, limits.MaxEntries, limits.MaxAge.Duration)
	}
	if err == nil {
		r.agesChecked, r.lastLimits = time.Now(), limits
	}
	return err
}

func (r *Retention) entries(ctx context.Context) ([]stub, error) {
	var stubs []stub
	for next := ""; ; {
		page, err := r.pageOfEntries(ctx, client.Limit(pageSize), client.Continue(next))
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			entry := &page.Items[i]
			if entry.DeletionTimestamp != nil {
				continue
			}
			// The verdict alone counts, so that unsettled drift from warn mode cannot push out an emergency write.
			s := r.stubOf(entry)
			if audit.IsRare(v1alpha1.Verdict(entry.Labels[v1alpha1.LabelVerdict])) {
				s.Worth = precious
			}
			stubs = append(stubs, s)
		}
		if next = page.Continue; next == "" {
			return stubs, nil
		}
	}
}

func (r *Retention) pageOfEntries(ctx context.Context, options ...client.ListOption) (*metav1.PartialObjectMetadataList, error) {
	page := &metav1.PartialObjectMetadataList{}
	page.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AuditEntryList"))
	if err := r.Client.List(ctx, page, options...); err != nil {
		return nil, fmt.Errorf("listing AuditEntry records: %w", err)
	}
	return page, nil
}

func (r *Retention) stubOf(record client.Object) stub {
	return stub{
		Item: fair.Item{Namespace: v1alpha1.Origin(record, r.Home), Name: record.GetName(), Made: record.GetCreationTimestamp().Time},
		key:  client.ObjectKeyFromObject(record), resourceVersion: record.GetResourceVersion(),
	}
}

func (r *Retention) sweep(ctx context.Context, kind string, stubs []stub, maxCount int, maxAge time.Duration) error {
	// Each replica writes one entry at a time, so a few deletions at once keep ahead of a flood.
	// A record that cannot be deleted does not stop the rest.
	var group errgroup.Group
	group.SetLimit(4)
	var young []stub
	for _, record := range stubs {
		if !record.Needed && time.Since(record.Made) > maxAge {
			group.Go(func() error { return r.discard(ctx, kind, record, v1alpha1.DiscardAge) })
		} else {
			young = append(young, record)
		}
	}
	// Going a twentieth below the cap spares a full list for each new record.
	for _, record := range fair.Surplus(young, maxCount, maxCount-maxCount/20, func(record stub) fair.Item { return record.Item }) {
		group.Go(func() error { return r.discard(ctx, kind, record, v1alpha1.DiscardCount) })
	}
	return group.Wait()
}

// discard deletes only the version that was judged, since a window can be opened again and a fix can return.
func (r *Retention) discard(ctx context.Context, kind string, record stub, reason v1alpha1.DiscardReason) error {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: record.key.Namespace, Name: record.key.Name}}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	switch err := r.Client.Delete(ctx, object, client.Preconditions{ResourceVersion: &record.resourceVersion}); {
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return nil
	case err != nil:
		return fmt.Errorf("discarding %s %s: %w", kind, record.key, err)
	}
	discard := v1alpha1.Discard{Kind: kind, Reason: reason, Count: 1, Through: metav1.NewTime(record.Made)}
	if reason == v1alpha1.DiscardCount {
		discard.Namespace = record.Namespace
	}
	r.Metrics.RecordsDiscarded.WithLabelValues(kind, string(reason)).Inc()
	r.Discarded(discard)
	return nil
}
