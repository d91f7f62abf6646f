package controller

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/store"
)

// Orphans ends the pause of a record that was deleted although that is refused, as the emergency group can do.
// Only a replica that saw the deletion knows what to put back. If none did, doctor finds what is left.
type Orphans struct {
	Client  client.Client
	Store   *store.Store
	Metrics *metrics.Metrics
}

// SetupWithManager queues the deleted record itself, since it cannot be read again.
func (o *Orphans) SetupWithManager(mgr manager.Manager) error {
	type request = *v1alpha1.BreakGlass
	onDelete := func(_ context.Context, deleted event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[request]) {
		if record, ok := deleted.Object.(request); ok && breakglass.HasPauseToEnd(record) && record.Relay() == nil {
			queue.Add(record)
		}
	}
	return builder.TypedControllerManagedBy[request](mgr).Named("orphans").WithOptions(optionsFor[request](1)).
		Watches(&v1alpha1.BreakGlass{}, handler.TypedFuncs[client.Object, request]{DeleteFunc: onDelete}).Complete(o)
}

// Reconcile implements reconcile.TypedReconciler.
func (o *Orphans) Reconcile(ctx context.Context, deleted *v1alpha1.BreakGlass) (reconcile.Result, error) {
	others := o.Store.Heads()
	// The record may only have moved to the guard's namespace, or the owner may have been paused again.
	if slices.ContainsFunc(others, func(other *v1alpha1.BreakGlass) bool {
		return breakglass.HasPauseToEnd(other) && other.Spec.Pause.Object.UID == deleted.Spec.Pause.Object.UID
	}) {
		return reconcile.Result{}, nil
	}
	err := client.IgnoreNotFound(o.end(ctx, deleted, others))
	if err == nil || ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // The replica is stopping.
	}
	o.Metrics.Error(metrics.StageWindow, fmt.Errorf("resuming %s, whose window's record was deleted: %w", deleted.Spec.Pause.Object, err))
	if apierrors.IsForbidden(err) {
		return reconcile.Result{RequeueAfter: forbiddenDelay}, nil
	}
	return reconcile.Result{RequeueAfter: retryDelay}, nil
}

func (o *Orphans) end(ctx context.Context, deleted *v1alpha1.BreakGlass, others []*v1alpha1.BreakGlass) error {
	if err := EndPause(ctx, o.Client, deleted, others); err != nil || !admission.DropsSyncs(deleted.Spec.Pause) {
		return err
	}
	resumed, now := deleted.DeepCopy(), metav1.Now()
	resumed.Status.ClosedAt, resumed.Status.ResumedAt = &now, &now
	return (&PauseTrace{Client: o.Client, Store: o.Store}).Update(ctx, resumed)
}
