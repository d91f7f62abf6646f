package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/guard/audit"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/records"
)

const (
	byObject = "object"
	// entriesPerLook bounds the cost of an object that is edited again and again. Older entries wait for the newer to end.
	entriesPerLook = 20
	// slowestLook keeps thousands of old changes, as a cluster in warn mode has, from costing thousands of gets a minute.
	slowestLook = 30 * time.Minute
)

// Drift follows the writes that got in outside any window to their end, as Evidence does for a window's.
// Its requests are the keys that objectKey makes.
type Drift struct {
	Live    client.Client
	Metrics *metrics.Metrics
	// Snapshot is the guard's current view. Ready tells whether that has been filled.
	Snapshot func(now time.Time) admission.Snapshot
	Ready    func() error

	// followed has a stub of each entry with a change that is not over.
	followed   toolscache.Indexer
	seenWrites seenWrites
}

// objectKey goes by the resource, which a Scale shares with its parent.
func objectKey(object v1alpha1.ObjectRef) string {
	return object.Group + "/" + object.Resource + "/" + object.Namespace + "/" + object.Name
}

// SetupWithManager looks at an object whenever one of its entries changes, and after each write to it.
func (d *Drift) SetupWithManager(mgr manager.Manager) error {
	stubs, err := cache.New(mgr.GetConfig(), cache.Options{
		NewInformer: func(entries toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(records.EmptyWhileMissing(records.GenuineSource(entries)), kind, resync, indexers)
		},
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(), DefaultTransform: audit.Stub,
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{v1alpha1.LabelState: string(v1alpha1.StateUnsettled)}),
	})
	if err != nil {
		return err
	}
	informer, err := stubs.GetInformer(context.Background(), &v1alpha1.AuditEntry{})
	if err != nil {
		return fmt.Errorf("watching AuditEntry records: %w", err)
	}
	indexed, ok := informer.(toolscache.SharedIndexInformer)
	if !ok {
		return fmt.Errorf("the informer for AuditEntry records is a %T, which has no indexer", informer)
	}
	d.followed = indexed.GetIndexer()
	keysOf := func(object any) ([]string, error) {
		if entry, isEntry := object.(*v1alpha1.AuditEntry); isEntry {
			return []string{objectKey(entry.Spec.Object)}, nil
		}
		return nil, nil
	}
	enqueue := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, entry *v1alpha1.AuditEntry) []string {
		return []string{objectKey(entry.Spec.Object)}
	})
	return errors.Join(
		indexed.AddIndexers(toolscache.Indexers{byObject: keysOf}),
		mgr.Add(stubs),
		builder.TypedControllerManagedBy[string](mgr).Named("drift").WithOptions(optionsFor[string](2)).
			WatchesRawSource(source.TypedKind(stubs, &v1alpha1.AuditEntry{}, enqueue)).WatchesRawSource(&d.seenWrites).Complete(d),
	)
}

// Reconcile implements reconcile.TypedReconciler.
func (d *Drift) Reconcile(ctx context.Context, key string) (reconcile.Result, error) {
	if d.Ready() != nil {
		return reconcile.Result{RequeueAfter: time.Second}, nil //nolint:nilerr // Readiness is reported elsewhere.
	}
	seen := d.seenWrites.of(key)
	delay, err := d.follow(ctx, key, seen)
	if err != nil {
		if ctx.Err() == nil && !apierrors.IsConflict(err) {
			d.Metrics.Error(metrics.StageAudit, fmt.Errorf("checking %s: %w", key, err))
		}
		return reconcile.Result{RequeueAfter: retryDelay}, nil
	}
	d.seenWrites.forget(key, len(seen))
	return reconcile.Result{RequeueAfter: delay}, nil
}

// follow brings an object's entries up to date, and returns when to do that again.
func (d *Drift) follow(ctx context.Context, key string, seen []seenWrite) (time.Duration, error) {
	entries, err := d.newestEntries(ctx, key)
	if err != nil || len(entries) == 0 {
		return 0, err
	}
	now := d.Snapshot(time.Now())
	view := breakglass.View{Object: entries[0].Spec.Object}
	for _, entry := range entries {
		view.Records = append(view.Records, breakglass.DriftRecord(entry))
	}
	for _, write := range seen {
		// A write that can no longer be read leaves its outcome to the get below.
		events, _ := admission.DriftEvidence(ctx, write.request, d.Snapshot(write.at), view)
		view.Now = write.at
		view = view.After(now.Hasher, events...)
	}

	view.Now = time.Now()
	events, readable, err := look(ctx, now.Cluster, &view, now.Hasher, time.Time{})
	if err != nil {
		return 0, err
	}
	view = view.After(now.Hasher, breakglass.AboutDrift(events)...)
	for i, entry := range entries {
		err = errors.Join(err, d.store(ctx, entry, view.Records[i], view.Now))
	}
	return nextLook(view, entries[0].Status.LastSeen.Time, readable), err
}

// newestEntries reads them live, newest first.
func (d *Drift) newestEntries(ctx context.Context, key string) ([]*v1alpha1.AuditEntry, error) {
	cached, _ := d.followed.ByIndex(byObject, key) // It fails only for an index that was never added.
	var stubs, entries []*v1alpha1.AuditEntry
	for _, item := range cached {
		if stub, isEntry := item.(*v1alpha1.AuditEntry); isEntry {
			stubs = append(stubs, stub)
		}
	}
	slices.SortFunc(stubs, func(a, b *v1alpha1.AuditEntry) int { return b.Status.LastSeen.Compare(a.Status.LastSeen.Time) })
	for _, stub := range stubs[:min(len(stubs), entriesPerLook)] {
		entry := &v1alpha1.AuditEntry{}
		if err := d.Live.Get(ctx, client.ObjectKeyFromObject(stub), entry); err == nil {
			entries = append(entries, entry)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return entries, nil
}

func (d *Drift) store(ctx context.Context, entry *v1alpha1.AuditEntry, record *v1alpha1.BreakGlass, now time.Time) error {
	next := entry.DeepCopy()
	next.Changes = record.Status.Changes
	if len(breakglass.Watched(record, now)) == 0 {
		delete(next.Labels, v1alpha1.LabelState)
	}
	if equality.Semantic.DeepEqual(entry, next) {
		return nil
	}
	next.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	return client.IgnoreNotFound(d.Live.Update(ctx, next))
}

// nextLook waits longer as the drift gets older.
func nextLook(view breakglass.View, lastWrite time.Time, readable bool) time.Duration {
	delay := view.NextLook(readable)
	if delay == 0 || view.AwaitsWrite() {
		return delay
	}
	return min(max(view.Now.Sub(lastWrite)/20, delay/3), slowestLook)
}
