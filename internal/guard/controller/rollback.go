package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/store"
	"gitonly.dev/gitonly/internal/object/fields"
)

// How often the owner is read before a rollback starts, while it runs, and afterwards, to notice if it is undone.
const (
	whileStarting    = time.Second / 4
	whileRollingBack = time.Second
	afterRollingBack = 5 * time.Second
)

// Rollback puts a window's rollback under its limit. Under Argo CD, where a responder seldom may touch the Application,
// it also rehearses and starts it. Under any engine, it keeps the record told of how the rollback stands.
type Rollback struct {
	Client  client.Client
	Store   *store.Store
	Metrics *metrics.Metrics
	// Cluster is the guard's current view.
	Cluster func() ownership.Cluster
}

// SetupWithManager adds the reconciler.
func (r *Rollback) SetupWithManager(mgr manager.Manager) error {
	rollsBack := predicate.NewPredicateFuncs(func(object client.Object) bool {
		record, _ := object.(*v1alpha1.BreakGlass)
		return record != nil && record.Rollback() != nil
	})
	return builder.ControllerManagedBy(mgr).Named("rollback").WithOptions(optionsFor[reconcile.Request](2)).
		For(&v1alpha1.BreakGlass{}, builder.WithPredicates(rollsBack)).WatchesRawSource(source.Func(r.findLimits)).Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Rollback) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var (
		record = r.Store.Get(request.NamespacedName)
		again  time.Duration
		err    error
	)
	if record == nil || !record.OpenAt(time.Now()) {
		var isLifted bool
		if isLifted, err = r.lift(ctx, request.NamespacedName, record); !isLifted {
			again = whileRollingBack
		}
	} else if record.Rollback() != nil && record.Status.Rollback != nil && record.Spec.Owner != nil && record.Relay() == nil {
		again, err = r.follow(ctx, record)
	}
	if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
		r.Metrics.Error(metrics.StageWindow, fmt.Errorf("the rollback of window %s: %w", request.NamespacedName, err))
		again = retryDelay
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// follow takes the next step of an open window's rollback, and says when to look again.
func (r *Rollback) follow(ctx context.Context, record *v1alpha1.BreakGlass) (time.Duration, error) {
	known := *record.Status.Rollback
	status, err := r.advance(ctx, record)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		r.Metrics.Error(metrics.StageWindow, fmt.Errorf("rolling back %s: %w", record.Spec.Owner, err))
		err = refuse("the API server refused the guard's request. The guard's log says why, and it needs the chart's value rbac.pause")
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		status.Phase, status.Message, err = v1alpha1.RollbackRefused, refused.Error(), nil
		if known.Phase != v1alpha1.RollbackPending {
			status.Phase = v1alpha1.RollbackFailed
		}
	}
	isNews := status.Phase != known.Phase || status.Message != "" && status.Message != known.Message || status.Plan != nil && known.Plan == nil
	if err == nil && isNews {
		_, err = r.Store.Write(ctx, record, r.Store.Active(), breakglass.RollbackSeen{Of: record.Rollback(), After: known.Phase, Status: status})
	}
	switch isNew := time.Since(record.Rollback().At.Time) < afterRollingBack; {
	case status.Phase == v1alpha1.RollbackPending && isNew:
		return whileStarting, err
	case status.Phase == v1alpha1.RollbackPending || status.Phase == v1alpha1.RollbackRunning:
		return whileRollingBack, err
	default:
		return afterRollingBack, err
	}
}

func (r *Rollback) advance(ctx context.Context, record *v1alpha1.BreakGlass) (v1alpha1.RollbackStatus, error) {
	pause, status := record.Spec.Pause, *record.Status.Rollback
	pauser := engines.PauserOf(record.Spec.Owner)
	if pauser == nil || status.Phase == v1alpha1.RollbackRefused || status.Phase == v1alpha1.RollbackRehearsed {
		return status, nil
	}
	owner, err := read(ctx, r.Client, pause.Object)
	if err != nil {
		return status, err
	}
	if owner == nil {
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackFailed, Message: pause.Object.String() + " was deleted"}, nil
	}
	if status.Phase == v1alpha1.RollbackPending {
		if next, err := r.start(ctx, record, pauser, owner); err != nil || next != nil {
			return *cmp.Or(next, &status), err
		}
	}
	var pinned *fields.Object
	if pin := pause.Pin(); pin != nil {
		if pinned, err = read(ctx, r.Client, pin.Object); err != nil {
			return status, err
		}
	}
	return pauser.RollbackProgress(owner, pinned, pause.Rollback, status.Phase), nil
}

// start takes one step towards the sync. The status is nil where the engine's own report is the one to record.
func (r *Rollback) start(ctx context.Context, record *v1alpha1.BreakGlass, pauser gitops.Pauser, owner *fields.Object) (*v1alpha1.RollbackStatus, error) {
	asked, status := record.Rollback(), new(*record.Status.Rollback)
	if isAsked, err := r.isAskedFor(ctx, record); err != nil || !isAsked {
		return status, err
	}
	if inForce, err := r.limit(ctx, record); err != nil || !inForce {
		return status, err
	}
	rehearser, rehearses := pauser.(gitops.Rehearser)
	if !rehearses {
		return &v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackRunning, Message: "waiting for the source to be pinned"}, nil
	}
	differences, isRehearsed := rehearser.Rehearsed(owner, asked, r.isNamespaced)
	if !isRehearsed {
		return nil, edit(ctx, r.Client, record.Spec.Pause.Object, func(owner *fields.Object, next map[string]any) { rehearser.RehearseRollback(owner, asked, next) })
	}
	contents := engines.KindOf(*record.Spec.Owner).Contents(owner)
	plan := r.planFrom(ctx, asked, contents, differences)
	isOnRecord := status.Plan != nil
	status.Plan, status.Message = rollback.Bounded(plan), ""
	if asked.RehearseOnly {
		status.Phase = v1alpha1.RollbackRehearsed
		return status, nil
	}
	if err := checkPlan(plan, asked, contents); err != nil || !isOnRecord {
		return status, err
	}
	return status, edit(ctx, r.Client, record.Spec.Pause.Object, func(owner *fields.Object, next map[string]any) { rehearser.StartRollback(owner, asked, plan, next) })
}

// isAskedFor waits until the request is on the stored object. A record is written before its write is, which may yet be refused.
func (r *Rollback) isAskedFor(ctx context.Context, record *v1alpha1.BreakGlass) (bool, error) {
	target, err := read(ctx, r.Client, record.Spec.Target)
	if err != nil || target == nil || record.Status.AwaitingAnnotation {
		return false, err
	}
	annotations, asked := annotation.Of(target), record.Rollback()
	options, _ := annotation.ParseOptions(annotations.Options) // What cannot be read asks for nothing.
	return annotations.Match(record) && options.Rollback && options.DeleteData == asked.DeleteData && options.Rehearse == asked.RehearseOnly, nil
}
