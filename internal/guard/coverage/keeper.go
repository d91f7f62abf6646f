package coverage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/records"
)

// ProbeName is that of the Coverage which each replica creates as a dry run, to see whether the API server calls the guard.
const ProbeName = "probe"

const (
	probeEvery = 2 * time.Second
	// longestStall is the mutating webhook's timeout. A replica that hangs for less makes no call fail.
	longestStall = 2 * time.Second
	// lookTimeout allows for both webhooks of a probe to time out.
	lookTimeout = 20 * time.Second
)

// Keeper watches from the outside whether the guard is in force, and notes the gaps.
type Keeper struct {
	Cache cache.Cache
	// Live reads from no cache.
	Live client.Client
	// Mutating and Validating name the webhook configurations.
	Mutating, Validating string
	ClusterName          func() string
	// Misconfiguration says which setting keeps the guard from being in force, if any does.
	Misconfiguration func(guardedGroups []string) string
	Hubs             func() []*ownership.Hub
	// Stopping tells whether the replica has been told to stop.
	Stopping func() bool
	// CallsArrive is set after each probe.
	CallsArrive prometheus.Gauge
	// OnError also takes nil.
	OnError func(error)

	observer observer

	mutex sync.Mutex
	// discards have not been written yet.
	discards []v1alpha1.Discard
}

// Discarded counts records that are gone. It does not wait.
func (k *Keeper) Discarded(discard v1alpha1.Discard) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.discards = addDiscard(k.discards, discard)
}

// Start implements manager.Runnable.
func (k *Keeper) Start(ctx context.Context) error {
	err := errors.Join(
		k.watch(ctx, k.Mutating, &admissionv1.MutatingWebhookConfiguration{}), k.watch(ctx, k.Validating, &admissionv1.ValidatingWebhookConfiguration{}))
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("watching the webhook configurations: %w", err)
	}
	go k.noticeStalls(ctx)
	for ctx.Err() == nil {
		pause := probeEvery
		if isSteady, err := k.look(ctx); err != nil && ctx.Err() == nil {
			k.OnError(err)
		} else if !isSteady {
			pause = probeEvery / 4
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	// The next replica vouches only from its own start.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeEvery)
	defer cancel()
	_ = k.flush(ctx) // The time since the last report then counts as a gap.
	k.observer.interrupt()
	return nil
}

func (k *Keeper) watch(ctx context.Context, name string, kind client.Object) error {
	informer, err := k.Cache.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	missing := func(any) { k.observer.sawWebhooks(name, fault{cause: v1alpha1.GapWebhooksMissing}, time.Now()) }
	stored := func(object any) {
		if configuration, ok := object.(metav1.Object); ok {
			k.observer.sawWebhooks(name, faultOf(configuration), time.Now())
		}
	}
	missing(nil)
	handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: stored, UpdateFunc: func(_, next any) { stored(next) }, DeleteFunc: missing})
	if err == nil {
		toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced)
	}
	return err
}

func (k *Keeper) noticeStalls(ctx context.Context) {
	const tick = time.Second / 4
	for ctx.Err() == nil {
		before := time.Now()
		if time.Sleep(tick); time.Since(before) > tick+longestStall {
			k.observer.interrupt()
		}
	}
}

// look reports false while the replica's first probes fail fast, so that it begins to watch as soon as it can.
func (k *Keeper) look(ctx context.Context) (isSteady bool, err error) {
	limited, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	start := time.Now()
	reached, err := k.probe(limited)
	switch {
	case ctx.Err() != nil:
		return true, nil
	case err != nil || !reached && k.Stopping(): // A stopping replica has left the Service, so it may have been the last one.
		k.observer.interrupt()
		return true, client.IgnoreNotFound(err) // A missing CRD is reported elsewhere.
	}
	var mutating admissionv1.MutatingWebhookConfiguration
	misconfiguration := ""
	if k.Cache.Get(ctx, client.ObjectKey{Name: k.Mutating}, &mutating, client.UnsafeDisableDeepCopy) == nil {
		misconfiguration = k.Misconfiguration(filter.GuardedGroups(&mutating))
	}
	k.observer.probed(reached, misconfiguration, start, time.Now())
	k.observer.sawLinks(k.Hubs(), time.Now())
	if k.observer.isCalled() {
		k.CallsArrive.Set(1)
	} else {
		k.CallsArrive.Set(0)
	}
	_, _, isWatching := k.observer.report(start)
	return isWatching || time.Since(start) > time.Second, k.write(limited)
}

// probe goes through both webhooks for records. The one that fails open shows by its mark that it was called.
func (k *Keeper) probe(ctx context.Context) (reached bool, err error) {
	now := metav1.Now()
	probe := &v1alpha1.Coverage{ObjectMeta: metav1.ObjectMeta{Name: ProbeName}, Status: v1alpha1.CoverageStatus{Since: now, LastSeen: now}}
	err = k.Live.Create(ctx, probe, client.DryRunAll)
	if err != nil && !protocol.IsUnanswered(err) {
		return false, fmt.Errorf("probing whether the API server calls the guard: %w", err)
	}
	return err == nil && v1alpha1.RestoredBy(probe) != "", nil
}

// FlushDiscards is for the records that are dropped after Start has ended.
func (k *Keeper) FlushDiscards(ctx context.Context) error {
	k.mutex.Lock()
	count := len(k.discards)
	k.mutex.Unlock()
	if count == 0 {
		return nil
	}
	return k.flush(ctx)
}

func (k *Keeper) flush(ctx context.Context) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { return k.writeOnce(ctx, k.Live, 0) })
}

// write calls the API server only if it has news, or a heartbeat is due.
func (k *Keeper) write(ctx context.Context) error {
	err := k.writeOnce(ctx, k.Cache, heartbeat)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil // Another replica was first.
	}
	return err
}

func (k *Keeper) writeOnce(ctx context.Context, reader client.Reader, every time.Duration) error {
	seen, written, isWatching := k.observer.report(time.Now())
	record := &v1alpha1.Coverage{}
	switch err := reader.Get(ctx, records.CoverageKey, record); {
	case apierrors.IsNotFound(err):
		written()
		return k.begin(ctx, isWatching && k.observer.isCalled())
	case err != nil:
		return fmt.Errorf("reading the Coverage: %w", err)
	}

	k.mutex.Lock()
	discards := k.discards
	k.discards = nil
	k.mutex.Unlock()
	before := record.Status.DeepCopy()
	isApplied := isWatching && seen.apply(&record.Status, every)
	for _, discard := range discards {
		record.Status.Discards = addDiscard(record.Status.Discards, discard)
	}
	if !equality.Semantic.DeepEqual(before, &record.Status) {
		if err := Update(ctx, k.Live, record); err != nil {
			for _, discard := range discards {
				k.Discarded(discard)
			}
			return err
		}
	}
	if isApplied {
		written()
	}
	return nil
}

// begin waits for the API server's first call. Until then, the guard has never been in force.
func (k *Keeper) begin(ctx context.Context, isCalled bool) error {
	if !isCalled {
		return nil
	}
	now := metav1.Now()
	err := k.Live.Create(ctx, &v1alpha1.Coverage{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.CoverageName},
		Status:     v1alpha1.CoverageStatus{ClusterName: k.ClusterName(), Since: now, LastSeen: now},
	})
	if err != nil {
		return fmt.Errorf("creating the Coverage: %w", err)
	}
	return nil
}

// Update writes the Coverage, if nobody has since it was read.
func Update(ctx context.Context, writer client.Writer, record *v1alpha1.Coverage) error {
	record.ManagedFields = []metav1.ManagedFieldsEntry{{}} // They would double the record for nothing.
	if err := writer.Update(ctx, record); err != nil {
		return fmt.Errorf("writing the Coverage: %w", err)
	}
	return nil
}
