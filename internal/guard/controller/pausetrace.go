package controller

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/trace"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/store"
	"gitonly.dev/gitonly/internal/object/fields"
)

// PauseTrace keeps the trace on an owner whose automated syncs a pause drops. Without it, the API server would not show them to the guard.
type PauseTrace struct {
	Client  client.Client
	Store   *store.Store
	Metrics *metrics.Metrics
}

// SetupWithManager adds the reconciler.
func (p *PauseTrace) SetupWithManager(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("pause-trace").WithOptions(optionsFor[reconcile.Request](2)).For(&v1alpha1.BreakGlass{}).Complete(p)
}

// Reconcile implements reconcile.Reconciler.
func (p *PauseTrace) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	record, now := p.Store.Get(request.NamespacedName), time.Now()
	if record == nil || !admission.DropsSyncs(record.Spec.Pause) {
		return reconcile.Result{}, nil
	}
	// The trace stays until the engine has been resumed. At a start, old records cost no API call.
	if resumed := record.Status.ResumedAt; !record.OpenAt(now) && (resumed == nil || now.Sub(resumed.Time) > time.Hour) {
		return reconcile.Result{}, nil
	}
	var err error
	again := retryDelay
	if record.OpenAt(now) && record.Status.AwaitingAnnotation {
		again, err = whileStarting/4, p.start(ctx, record)
	} else {
		err = p.Update(ctx, record)
	}
	if ctx.Err() == nil {
		p.Metrics.Error(metrics.StageWindow, err)
	}
	switch {
	case err != nil:
		return reconcile.Result{RequeueAfter: retryDelay}, nil //nolint:nilerr // It has been reported.
	case record.OpenAt(now):
		return reconcile.Result{RequeueAfter: again}, nil
	default:
		return reconcile.Result{}, nil
	}
}

// start waits for the annotation. The trace comes before the record says so, since the responder is told on the record's word.
func (p *PauseTrace) start(ctx context.Context, record *v1alpha1.BreakGlass) error {
	target, err := read(ctx, p.Client, record.Spec.Target)
	if err != nil || target == nil || !breakglass.ShowsRequest(target, record) {
		return err
	}
	confirmed := record.DeepCopy()
	confirmed.Status.AwaitingAnnotation = false
	if err = p.Update(ctx, confirmed); err == nil {
		_, err = p.Store.Write(ctx, record, p.Store.Active(), breakglass.PauseMarked{})
	}
	return err
}

// Update makes the trace on a record's owner agree with that record and with the other pauses.
func (p *PauseTrace) Update(ctx context.Context, record *v1alpha1.BreakGlass) error {
	records := append(breakglass.Others(p.Store.Active(), record), record)
	owner, now := record.Spec.Pause.Object, time.Now()
	err := edit(ctx, p.Client, owner, func(stored *fields.Object, next map[string]any) {
		wanted := trace.Of(stored)
		// The cache may not show an extension yet, so only the end of all pauses shortens the trace.
		if until := admission.PausedUntil(owner, records, now); until == "" || until > wanted.PausedUntil {
			wanted.PausedUntil = until
		}
		wanted.WriteTo(next)
	})
	// Without the chart's value rbac.pause, the API server shows the guard every automated sync.
	if unlessForbidden(err) == nil {
		return nil
	}
	return fmt.Errorf("marking the pause of %s: %w", owner, err)
}
