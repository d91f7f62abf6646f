package incident

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/protocol"
)

// PausePlan is a pause that the guard has planned, and that the user may make.
type PausePlan struct {
	*protocol.WindowPlan

	opener *opener
	place  place
}

// PlanPause changes nothing.
func PlanPause(ctx context.Context, t *targets.Target, request Request) (*PausePlan, error) {
	o, p, err := placeForPause(ctx, t, request)
	if err != nil {
		return nil, err
	}
	plan, err := o.planPause(ctx, &p)
	return &PausePlan{plan, o, p}, err
}

// Start pauses the app.
func (p *PausePlan) Start(ctx context.Context) (*results.Window, error) {
	window, err := p.opener.openPause(ctx, p.place)
	if err != nil {
		return nil, err
	}
	if err := p.opener.suspend(ctx, window); err != nil {
		return nil, p.opener.abandon(ctx, p.place, window, err)
	}
	return resultOf(window, p.opener.Now()), nil
}

// resultOf is for a window that was read on its own.
func resultOf(window *windows.Window, now time.Time) *results.Window {
	return new(results.NewWindow(&windows.Records{Windows: []*windows.Window{window}, Partial: true, Now: now}, window))
}

// placeForPause says where the pause is to be kept. flags are repeated in any advice.
func placeForPause(ctx context.Context, t *targets.Target, request Request, flags ...string) (*opener, place, error) {
	if t.App == "" {
		return nil, place{}, fmt.Errorf("name the app with --app, as in:\n  %s", t.Gitonly(t.Namespace, t.Verb, "--app", "NAME", "--reason", "WHY"))
	}
	o, err := newOpener(ctx, t, request)
	if err != nil {
		return nil, place{}, err
	}
	p, err := o.placeForApp(ctx, true, flags...)
	p.options.Pause = true
	return o, p, err
}

// planPause has the guard plan the pause, and makes sure that the user may do their part of it. It changes nothing.
func (o *opener) planPause(ctx context.Context, p *place) (*protocol.WindowPlan, error) {
	plan, err := o.planWindow(ctx, *p)
	if err != nil {
		return nil, err
	}
	if plan.Pause == nil || plan.Owner == nil {
		return nil, errors.New("nothing was changed, because the guard planned no pause")
	}
	if p.options.Widens() {
		p.options.App = annotation.AppOf(*plan.Owner)
	}
	rights := []session.Right{session.OnWindows("list", p.ref.HomeNamespace()), session.OnWindows("get", p.ref.HomeNamespace())}
	for i, field := range plan.Pause.Fields {
		if i == 0 || p.options.Rollback {
			rights = append(rights, session.ToEdit(field.Object))
		}
	}
	return plan, o.Need(ctx, rights...)
}

// pauseTimeout allows for a replica that is restarting.
const pauseTimeout = time.Minute

func (o *opener) openPause(ctx context.Context, p place) (*windows.Window, error) {
	opened, err := o.open(ctx, p)
	window := opened.Window
	if err == nil && window != nil {
		// The pause starts when the guard has read its annotation back. A failure shows in the record that was read last.
		_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, pauseTimeout, true, func(ctx context.Context) (bool, error) {
			return !window.Status.AwaitingAnnotation || windows.Reread(ctx, o.Client, window) == nil && !window.Status.AwaitingAnnotation, nil
		})
		if window.Status.AwaitingAnnotation {
			return nil, fmt.Errorf("the app is NOT paused yet: no guard has confirmed the pause. It starts when one does. To look at the guard:\n  %s", o.Gitonly("", "doctor"))
		}
	}
	if err == nil && (window == nil || window.Spec.Pause == nil) {
		return nil, fmt.Errorf("the app is NOT paused: no record shows the pause. To look at the guard:\n  %s", o.Gitonly("", "doctor"))
	}
	return window, err
}

// suspend sets the field that stops the owner, if its engine has one. On a hub, the link does.
func (o *opener) suspend(ctx context.Context, window *windows.Window) error {
	if field := window.Spec.Pause.Suspension(); field != nil {
		return o.setForPause(ctx, window, *field)
	}
	return o.awaitHub(ctx, window, true)
}

// setForPause gives a field its value, and reads the window again. The guard puts a pause's fields back only once,
// when the window ends, so a write that came too late is taken back here. An interrupt does not cut that short.
func (o *opener) setForPause(ctx context.Context, window *windows.Window, field v1alpha1.PauseField) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := o.set(ctx, field, field.Value); err != nil {
		return err
	}
	if err := windows.Reread(ctx, o.Client, window); err != nil || window.OpenAt(o.Now()) {
		return err
	}
	return errors.Join(errors.New("the window has ended meanwhile"), o.set(ctx, field, field.Before))
}

// set writes JSON to a field. Empty removes the field.
func (o *opener) set(ctx context.Context, field v1alpha1.PauseField, value string) error {
	patch := client.RawPatch(types.MergePatchType, breakglass.PatchFor(field, value))
	if err := o.Client.Patch(ctx, byref.Stub(field.Object), patch, client.FieldOwner(fields.PauseManager)); err != nil {
		return fmt.Errorf("setting %s of %s: %w", fields.Of(field.Path...), field.Object, o.Explain(err, field.Object))
	}
	return nil
}

// stillStands is true of a request that got no answer, in a window that stays open.
func (p place) stillStands(window *windows.Window, cause error) bool {
	return errors.Is(cause, errHubIsSilent) && (p.window != nil || isUsedByOthers(window))
}

// abandon closes a window that was opened only for a pause that could not be made.
func (o *opener) abandon(ctx context.Context, p place, window *windows.Window, cause error) error {
	if p.stillStands(window, cause) {
		asked := o.Verb
		if rollback := window.Rollback(); rollback != nil && rollback.RehearseOnly {
			asked = "pause, but no rollback,"
		}
		return fmt.Errorf("%w\nThe %s is STILL ASKED FOR, and the hub carries it out when it can. To follow that, or to withdraw it and end the window:\n  %s\n  %s",
			cause, asked, o.About(window, "status"), o.About(window, "close"))
	}
	if p.window != nil {
		return fmt.Errorf("%w\nThe %s did not take effect. The window that was open before stays open", cause, o.Verb)
	}
	if isUsedByOthers(window) {
		return fmt.Errorf("%w\nThe %s did not take effect. Its window stays open, since someone else has used it", cause, o.Verb)
	}
	ctx = context.WithoutCancel(ctx)
	objects, err := carriers(ctx, o.Target, window)
	if err == nil {
		err = closeWindow(ctx, o.Session, window, objects[0])
	}
	if err != nil {
		return fmt.Errorf("%w\nThe %s did not take effect, and its window could not be closed: %w", cause, o.Verb, err)
	}
	return fmt.Errorf("%w\nThe %s did not take effect, and its window is closed again", cause, o.Verb)
}

func isUsedByOthers(window *windows.Window) bool {
	opener := window.Opening().By
	return slices.ContainsFunc(window.Spec.Grants, func(grant v1alpha1.Grant) bool { return grant.By != opener }) ||
		slices.ContainsFunc(window.Status.Changes, func(change v1alpha1.Change) bool { return change.By != opener })
}
