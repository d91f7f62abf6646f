package controller

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/store"
)

// Expiry makes each record follow the clock. No verdict waits for it: a window ends by the clock whether or not its record says so yet.
type Expiry struct {
	Store   *store.Store
	Metrics *metrics.Metrics
}

// SetupWithManager also wakes every active record when a window opens or ends, since one window can hold another's changes.
func (e *Expiry) SetupWithManager(mgr manager.Manager) error {
	activeRecords := func(context.Context, client.Object) []reconcile.Request {
		var requests []reconcile.Request
		for _, record := range e.Store.Active() {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(record)})
		}
		return requests
	}
	return builder.ControllerManagedBy(mgr).Named("expiry").WithOptions(optionsFor[reconcile.Request](2)).
		For(&v1alpha1.BreakGlass{}).
		Watches(&v1alpha1.BreakGlass{}, handler.EnqueueRequestsFromMapFunc(activeRecords), builder.WithPredicates(opensOrEnds())).
		Complete(e)
}

// opensOrEnds passes the events of a BreakGlass that change which windows are open.
func opensOrEnds() predicate.Predicate {
	isOpen := func(record client.Object) bool {
		return record.GetLabels()[v1alpha1.LabelState] == string(v1alpha1.StateOpen)
	}
	passes := predicate.NewPredicateFuncs(isOpen)
	passes.UpdateFunc = func(update event.UpdateEvent) bool { return isOpen(update.ObjectOld) != isOpen(update.ObjectNew) }
	return passes
}

// Reconcile implements reconcile.Reconciler.
func (e *Expiry) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	record, now := e.Store.Get(request.NamespacedName), time.Now()
	if record == nil {
		return reconcile.Result{}, nil
	}
	if err := e.Store.FollowClock(ctx, record); err != nil && ctx.Err() == nil {
		e.Metrics.Error(metrics.StageWindow, err)
		return reconcile.Result{RequeueAfter: retryDelay}, nil
	}
	if deadline := breakglass.NextDeadline(record, now); !deadline.IsZero() {
		return reconcile.Result{RequeueAfter: deadline.Sub(now)}, nil
	}
	return reconcile.Result{}, nil
}
