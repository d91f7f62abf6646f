package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
)

// setFields does the responder's part of a pause that works through fields: pin the source, let the engine apply it, and suspend.
// It goes by what is stored, so it can be repeated, and taken up after a restart.
func (r *relay) setFields(ctx context.Context) error {
	window := r.window
	suspension, pin, status := window.Spec.Pause.Suspension(), window.Spec.Pause.Pin(), window.Status.Rollback
	switch {
	case suspension == nil || window.Status.AwaitingAnnotation || status != nil && status.Phase == v1alpha1.RollbackPending:
		return nil
	case status == nil || pin == nil || status.Phase != v1alpha1.RollbackRunning:
		if breakglass.IsPaused(window) {
			return nil
		}
		if wasSuspended(window) {
			return r.giveWay(ctx, *suspension)
		}
		return r.set(ctx, *suspension, suspension.Value)
	}
	pinned, err := byref.Read(ctx, r.hub, pin.Object)
	switch {
	case err != nil:
		return err
	case pinned.At(fields.Of(pin.Path...)).Raw() != pin.Value:
		return r.set(ctx, *pin, pin.Value)
	case breakglass.IsPaused(window) && wasSuspended(window):
		r.answer.Message = "someone on the hub has suspended the app, so the rollback waits"
		return nil
	// Until the source offers the earlier revision, the owner would apply the bad one again.
	case breakglass.IsPaused(window) && (pin.Object.UID == suspension.Object.UID || engines.Pinner().Offers(pinned, window.Rollback().ID)):
		return r.set(ctx, *suspension, suspension.Before)
	default:
		return nil
	}
}

// giveWay tells the spoke if someone on the hub has resumed the owner, which stands. A pin stays, or the bad release would return.
func (r *relay) giveWay(ctx context.Context, suspension v1alpha1.PauseField) error {
	const cause = "someone on the hub has resumed the app"
	switch owner, err := byref.Read(ctx, r.hub, suspension.Object); {
	case err != nil || owner.At(fields.Of(suspension.Path...)).Raw() == suspension.Value:
		return client.IgnoreNotFound(err)
	case r.window.Spec.Pause.Pin() == nil:
		return r.end(ctx, cause)
	default:
		r.answer.Phase, r.answer.Message = v1alpha1.RelayInterrupted, cause
		return nil
	}
}

// wasSuspended is true once the owner has been suspended in this window, and since any rollback was asked for.
func wasSuspended(window *v1alpha1.BreakGlass) bool {
	suspension := window.Spec.Pause.Suspension()
	return slices.ContainsFunc(breakglass.PauseChanges(window, *suspension), func(change *v1alpha1.Change) bool {
		return change.After == suspension.Value && change.Cause != v1alpha1.CauseNeverStored && (window.Rollback() == nil || window.Rollback().At.Before(&change.At))
	})
}

// set takes a write back that came too late, since the guard puts a pause's fields back only once.
func (r *relay) set(ctx context.Context, field v1alpha1.PauseField, value string) error {
	write := func(value string) error {
		patch := client.RawPatch(types.MergePatchType, breakglass.PatchFor(field, value))
		if err := r.hub.Patch(ctx, byref.Stub(field.Object), patch, client.FieldOwner(fields.PauseManager)); err != nil {
			return fmt.Errorf("setting %s of %s: %w", fields.Of(field.Path...), field.Object, err)
		}
		return nil
	}
	if err := errors.Join(write(value), r.hub.Get(ctx, client.ObjectKeyFromObject(r.window), r.window)); err != nil || r.window.OpenAt(time.Now()) {
		return err
	}
	return write(field.Before)
}

// isUnpinned reports whether the source, if one was pinned, offers what Git asks for again.
func (r *relay) isUnpinned(ctx context.Context) (bool, error) {
	pin := r.window.Spec.Pause.Pin()
	if pin == nil {
		return true, nil
	}
	pinned, err := byref.Read(ctx, r.hub, pin.Object)
	return apierrors.IsNotFound(err) || err == nil && engines.Pinner().HasCaughtUp(pinned), client.IgnoreNotFound(err)
}
