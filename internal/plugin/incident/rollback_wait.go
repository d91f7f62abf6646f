package incident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// errSuperseded leaves the window and its marks to the other rollback.
var errSuperseded = errors.New("another rollback of this app was asked for meanwhile, and its record has taken the place of this one's")

// reread reports false if the read failed, since the API server may be busy in an incident. A rollback does not depend on it.
func (r *RollbackPlan) reread(ctx context.Context, window *windows.Window) (isFresh bool, err error) {
	if windows.Reread(ctx, r.Client, window) != nil {
		return false, ctx.Err()
	}
	if latest := window.Rollback(); latest != nil && !latest.At.Equal(&r.askedAt) {
		return false, errSuperseded
	}
	return true, nil
}

func refusalOf(window *windows.Window) error {
	if status := window.Status.Rollback; status != nil && status.Phase == v1alpha1.RollbackRefused {
		return fmt.Errorf("%s is not rolled back, because %s", window.Spec.Owner, status.Message)
	}
	return nil
}

// awaitStart follows the record until the guard has let the rollback start, or has had it rehearsed.
func (r *RollbackPlan) awaitStart(ctx context.Context, window *windows.Window) error {
	var shown string
	err := wait.PollUntilContextTimeout(ctx, time.Second/5, r.asked.Timeout, true, func(ctx context.Context) (done bool, err error) {
		if isFresh, err := r.reread(ctx, window); !isFresh {
			return false, err
		}
		status := window.Status.Rollback
		if status == nil || !window.OpenAt(r.Now()) {
			return false, errors.New("the window ended before the rollback had started")
		}
		if text := "Preparing: " + cmp.Or(status.Message, "waiting for the guard"); text != shown && status.Phase == v1alpha1.RollbackPending {
			shown = text
			r.Progress(text)
		}
		return status.Phase != v1alpha1.RollbackPending, refusalOf(window)
	})
	if wait.Interrupted(err) {
		return errors.New("no longer waiting for the rollback to start")
	}
	return err
}

// finish waits for the engine, and leaves the app paused whether or not the rollback succeeded.
func (r *RollbackPlan) finish(ctx context.Context, window *windows.Window) error {
	err := r.await(ctx, window)
	status := window.Status.Rollback
	switch {
	case !window.OpenAt(r.Now()):
		return errors.New("the window ended before the rollback was done, so Git rules again")
	case wait.Interrupted(err):
		return fmt.Errorf("no longer waiting, but the rollback goes on, and is taken back when its window ends at %s. To follow it:\n  %s",
			timetext.Clock(window.EndsAt(), r.Now()), r.About(window, "status"))
	case err != nil:
		return fmt.Errorf("%w\nTo see how the rollback stands:\n  %s", err, r.About(window, "status"))
	}
	if err := r.suspend(ctx, window); err != nil && refusalOf(window) == nil {
		return fmt.Errorf("%w\nThe source is pinned, but the app is NOT paused. To see how the rollback stands:\n  %s", err, r.About(window, "status"))
	}
	if status.Phase == v1alpha1.RollbackSucceeded {
		return nil
	}
	return fmt.Errorf("the rollback FAILED: %s. The status of %s has the engine's own words.\nThe app stays paused until %s. To let Git rule again now:\n  %s",
		status.Message, window.Spec.Pause.Object, windows.TimeLeft(window, r.Now()), r.About(window, "close"))
}

// await follows the record until the rollback has succeeded or failed, or the window has ended.
func (r *RollbackPlan) await(ctx context.Context, window *windows.Window) error {
	var shown string
	isSuspended := window.Spec.Pause.Pin() != nil && breakglass.IsPaused(window)
	return wait.PollUntilContextTimeout(ctx, time.Second/2, r.asked.Timeout, true, func(ctx context.Context) (done bool, err error) {
		if isFresh, err := r.reread(ctx, window); !isFresh {
			return false, err
		}
		status := window.Status.Rollback
		if status == nil || !window.OpenAt(r.Now()) {
			return true, nil
		}
		if status.Phase != v1alpha1.RollbackPending && status.Phase != v1alpha1.RollbackRunning {
			return true, nil
		}
		if text := "Rolling back: " + cmp.Or(window.RelayMessage(), status.Message, "waiting for the sync to start"); text != shown {
			shown = text
			r.Progress(text)
		}
		if isSuspended && r.sourceIsReady(ctx, window.Spec.Pause) {
			suspension := window.Spec.Pause.Suspension()
			isSuspended, err = false, r.set(ctx, *suspension, suspension.Before)
		}
		return false, err
	})
}

// sourceIsReady tells when a suspended owner may run again, without applying the bad release once more.
func (r *RollbackPlan) sourceIsReady(ctx context.Context, pause *v1alpha1.Pause) bool {
	pinned := pause.Pin().Object
	if pinned.UID == pause.Object.UID {
		return true
	}
	source, err := byref.Read(ctx, r.Client, pinned)
	return err == nil && engines.Pinner().Offers(source, pause.Rollback.ID)
}
