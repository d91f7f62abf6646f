package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/store"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// forbiddenDelay follows a write that RBAC or a policy refuses, which only an admin can mend.
const forbiddenDelay = time.Minute

// afterResuming is how long the guard watches for a rollback that its end has not stopped. The engine may have been
// in the middle of it, or another replica may have started it in the window's last moment.
const afterResuming = 30 * time.Second

// Resume makes an engine sync again once a pause has ended.
// A suspended Flux never looks again by itself, and Argo CD only after minutes.
type Resume struct {
	Client  client.Client
	Store   *store.Store
	Metrics *metrics.Metrics
}

// SetupWithManager relies on Expiry, whose write to a record that has run out is the event to resume on.
func (r *Resume) SetupWithManager(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("resume").WithOptions(optionsFor[reconcile.Request](1)).For(&v1alpha1.BreakGlass{}).Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Resume) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	record := r.Store.Get(request.NamespacedName)
	var (
		result reconcile.Result
		err    error
	)
	switch {
	case record == nil || record.Relay() != nil:
	case awaitsResuming(record):
		err = r.resume(ctx, record)
	case record.Rollback() != nil && record.Status.ResumedAt != nil && time.Since(record.Status.ResumedAt.Time) < afterResuming:
		result.RequeueAfter, err = retryDelay, r.stopLateRollback(ctx, record)
	}
	if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
		r.Metrics.Error(metrics.StageWindow, fmt.Errorf("resuming %s: %w", record.Spec.Owner, err))
		if result.RequeueAfter = retryDelay; apierrors.IsForbidden(err) {
			result.RequeueAfter = forbiddenDelay
		}
	}
	return result, nil
}

func awaitsResuming(record *v1alpha1.BreakGlass) bool {
	return record.Spec.Pause != nil && record.Spec.Owner != nil && record.Status.ResumedAt == nil && !record.OpenAt(time.Now())
}

func (r *Resume) resume(ctx context.Context, cached *v1alpha1.BreakGlass) error {
	others := r.Store.Active()
	// This also reads the record live, since the cache may not show an extension yet.
	record, err := r.Store.Write(ctx, cached, others, breakglass.Resuming{})
	if err != nil || !awaitsResuming(record) {
		return err
	}
	if err = EndPause(ctx, r.Client, record, others); err == nil {
		_, err = r.Store.Write(ctx, record, others, breakglass.Resumed{})
	}
	return err
}

func (r *Resume) stopLateRollback(ctx context.Context, record *v1alpha1.BreakGlass) error {
	dropper := dropperOf(record)
	if dropper == nil {
		return nil
	}
	owner, err := read(ctx, r.Client, record.Spec.Pause.Object)
	if err != nil || owner == nil || !dropper.StopRollback(owner, record.Rollback(), owner.Unstructured()) {
		return err
	}
	return EndPause(ctx, r.Client, record, r.Store.Active())
}

// dropperOf is nil unless the record pauses an owner whose automated syncs the guard drops.
func dropperOf(record *v1alpha1.BreakGlass) gitops.SyncDropper {
	dropper, _ := engines.PauserOf(record.Spec.Owner).(gitops.SyncDropper)
	return dropper
}

// EndPause takes back all that a record's pause has started, and makes the engine roll out what Git has. It may be repeated,
// and does not write the record. Another of the records may pause the same owner, which then stays paused.
func EndPause(ctx context.Context, cluster client.Client, record *v1alpha1.BreakGlass, records []*v1alpha1.BreakGlass) (err error) {
	// The pin goes before spec.suspend, so that the engine wakes to Git's own revision.
	for _, field := range slices.Backward(record.Spec.Pause.Fields) {
		err = errors.Join(err, putBack(ctx, cluster, field, breakglass.PauseChanges(record, field)))
	}
	dropper := dropperOf(record)
	if dropper == nil || breakglass.MayBeRefused(record, time.Now()) {
		return err
	}
	if record.Rollback() != nil {
		if err := stopRollback(ctx, cluster, record, dropper); err != nil {
			return err
		}
	}
	if (breakglass.View{Now: time.Now(), Records: breakglass.Others(records, record)}).Pausing(record.Spec.Owner) {
		return nil
	}
	return unlessForbidden(edit(ctx, cluster, record.Spec.Pause.Object, dropper.Resume))
}

// unlessForbidden is for a write that a guard without rbac.pause can do without. Such a guard has started
// no rollback, and the engine resumes at its next periodic look.
func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func stopRollback(ctx context.Context, cluster client.Client, record *v1alpha1.BreakGlass, dropper gitops.SyncDropper) error {
	var (
		generator   v1alpha1.ObjectRef
		isGenerated bool
	)
	owner := record.Spec.Pause.Object
	err := edit(ctx, cluster, owner, func(stored *fields.Object, next map[string]any) {
		dropper.StopRollback(stored, record.Rollback(), next)
		generator, isGenerated = dropper.Generator(stored)
	})
	if err != nil || !isGenerated {
		return err
	}
	return unlessForbidden(editStatus(ctx, cluster, generator, func(stored *fields.Object, next map[string]any) {
		dropper.RollOutAgain(stored, owner.Name, next)
	}))
}

// putBack leaves a field alone unless the pause set it, and Git has not taken it over since. A source that
// no engine manages never reaches the guard, so there the field's manager is the only evidence.
func putBack(ctx context.Context, cluster client.Client, field v1alpha1.PauseField, recorded []*v1alpha1.Change) error {
	path := fields.Of(field.Path...)
	return edit(ctx, cluster, field.Object, func(stored *fields.Object, next map[string]any) {
		ours := slices.ContainsFunc(stored.Managers(), func(manager fields.Manager) bool { return fields.IsPauseManager(manager.Name) && manager.Owns(path) })
		if len(recorded) > 0 {
			last := recorded[len(recorded)-1]
			isLive := !last.Outcome.Settled() && slices.Contains([]string{field.Value, last.After}, stored.At(path).Raw())
			ours = last.Outcome != v1alpha1.OutcomeInGit && (ours || isLive)
		}
		if ours {
			path.Set(next, handedit.Decode(field.Before), 0)
		}
	})
}
