package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// pauser is what pause and rollback share.
type pauser struct{ opener }

type pauseOptions struct {
	pauser
	yes bool
}

func newPauseCommand(p *plugin) *cobra.Command {
	o := &pauseOptions{pauser: pauser{opener{responder: responder{plugin: p}}}}
	cmd := o.command(&cobra.Command{
		Use:   "pause --app NAME --reason TEXT",
		Short: "Stop Argo CD or Flux from syncing an app, for a limited time",
		Long: `Stop Argo CD or Flux from syncing an app, so that deletions and any other change hold, and no commit rolls out.

A pause is a window on the app: see "status", "extend" and "close". When it ends, the engine syncs again by itself.
It first names what will have to wait. On a terminal it asks, if that includes other apps.
Under Flux it sets spec.suspend, for which you need the right to patch the Kustomization or HelmRelease.`,
		Example: `  kubectl gitonly pause --app shop -n shop --for 30m --reason 'INC-42: the report job floods the database'
  kubectl delete cronjob/report -n shop`,
	}, o.run)
	o.addFlags(cmd)
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Do not ask, even if other apps will stall")
	return cmd
}

func (o *pauser) addFlags(cmd *cobra.Command) {
	o.addAppFlag(cmd)
	o.addOpeningFlags(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
}

func (o *pauseOptions) run(ctx context.Context) error {
	p, err := o.findPlace(ctx)
	if err != nil {
		return err
	}
	plan, err := o.check(ctx, &p)
	if err != nil {
		return err
	}
	o.describeOutlook(plan)
	if len(plan.Outlook.Stalled) > 0 && !o.yes && o.CanAsk && !o.agrees("Pause?") {
		o.say("Nothing was changed.")
		return exitCode(1)
	}
	window, err := o.openPause(ctx, p)
	if err != nil {
		return err
	}
	if err := o.suspend(ctx, window); err != nil {
		return o.abandon(ctx, p, window, err)
	}
	o.say("%s is paused until %s. Nothing is synced, and what you change or delete by hand stays so.", window.Spec.Owner, timeLeft(window, time.Now()))
	o.say("Then the pause ends by itself. Before that:")
	o.say("  bring the fix to Git:  %s", o.about(window, "patch"))
	o.say("  get more time:         %s", o.about(window, "extend", "--for", "30m"))
	o.say("  or resume now:         %s", o.about(window, "close"))
	return o.output.print(o.Out, o.resultFor(window), window)
}

func (o *pauser) resultFor(window *windows.Window) windowResult {
	return newWindowResult(&windows.Records{Windows: []*windows.Window{window}, Partial: true, Now: time.Now()}, window)
}

// findPlace says where the pause is to be kept. flags are repeated in any advice.
func (o *pauser) findPlace(ctx context.Context, flags ...string) (place, error) {
	if o.target.app == "" {
		return place{}, fmt.Errorf("name the app with --app, as in:\n  %s", o.gitonly(o.ns, o.verb, "--app", "NAME", "--reason", "WHY"))
	}
	if err := o.begin(ctx); err != nil {
		return place{}, err
	}
	p, err := o.placeForApp(ctx, true, flags...)
	p.options.Pause = true
	return p, err
}

// check has the guard plan the pause, and makes sure that the user may do their part of it. It changes nothing.
func (o *pauser) check(ctx context.Context, p *place) (*rehearsal, error) {
	plan, err := o.rehearse(ctx, *p)
	if err != nil {
		return nil, err
	}
	if plan.Pause == nil || plan.Owner == nil {
		return nil, errors.New("nothing was changed, because the guard planned no pause")
	}
	if p.options.Widens() {
		p.options.App = annotation.AppOf(*plan.Owner)
	}
	rights := []right{onWindows("list", p.ref.HomeNamespace()), onWindows("get", p.ref.HomeNamespace())}
	for i, field := range plan.Pause.Fields {
		if i == 0 || p.options.Rollback {
			rights = append(rights, toEdit(field.Object))
		}
	}
	return plan, o.need(ctx, rights...)
}

// pauseTimeout allows for a replica that is restarting.
const pauseTimeout = time.Minute

func (o *pauser) openPause(ctx context.Context, p place) (*windows.Window, error) {
	_, window, err := o.open(ctx, p)
	if err == nil && window != nil {
		// The pause starts when the guard has read its annotation back. A failure shows in the record that was read last.
		_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, pauseTimeout, true, func(ctx context.Context) (bool, error) {
			return !window.Status.AwaitingAnnotation || o.reread(ctx, window) == nil && !window.Status.AwaitingAnnotation, nil
		})
		if window.Status.AwaitingAnnotation {
			return nil, fmt.Errorf("the app is NOT paused yet: no guard has confirmed the pause. It starts when one does. To look at the guard:\n  %s", o.gitonly("", "doctor"))
		}
	}
	if err == nil && (window == nil || window.Spec.Pause == nil) {
		return nil, fmt.Errorf("the app is NOT paused: no record shows the pause. To look at the guard:\n  %s", o.gitonly("", "doctor"))
	}
	return window, err
}

// suspend sets the field that stops the owner, if its engine has one.
func (o *pauser) suspend(ctx context.Context, window *windows.Window) error {
	if field := window.Spec.Pause.Suspension(); field != nil {
		return o.setForPause(ctx, window, *field)
	}
	return nil
}

// setForPause gives a field its value, and reads the window again. The guard puts a pause's fields back only once,
// when the window ends, so a write that came too late is taken back here. An interrupt does not cut that short.
func (o *pauser) setForPause(ctx context.Context, window *windows.Window, field v1alpha1.PauseField) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := o.set(ctx, field, field.Value); err != nil {
		return err
	}
	if err := o.reread(ctx, window); err != nil || window.OpenAt(time.Now()) {
		return err
	}
	return errors.Join(errors.New("the window has ended meanwhile"), o.set(ctx, field, field.Before))
}

// set writes JSON to a field. Empty removes the field.
func (o *pauser) set(ctx context.Context, field v1alpha1.PauseField, value string) error {
	patch := map[string]any{"metadata": map[string]any{"uid": field.Object.UID}}
	parent := patch
	for _, name := range field.Path[:len(field.Path)-1] {
		child := map[string]any{}
		parent[name], parent = child, child
	}
	parent[field.Path[len(field.Path)-1]] = handedit.Decode(value)
	encoded, err := json.Marshal(patch)
	if err == nil {
		err = o.cluster.Patch(ctx, windows.Stub(field.Object), client.RawPatch(types.MergePatchType, encoded), client.FieldOwner(fields.PauseManager))
	}
	if err != nil {
		return fmt.Errorf("setting %s of %s: %w", fields.Of(field.Path...), field.Object, o.explain(err, field.Object))
	}
	return nil
}

// abandon closes a window that was opened only for a pause that could not be made.
func (o *pauser) abandon(ctx context.Context, p place, window *windows.Window, cause error) error {
	if p.window != nil {
		return fmt.Errorf("%w\nThe %s did not take effect. The window that was open before stays open", cause, o.verb)
	}
	ctx = context.WithoutCancel(ctx)
	objects, err := o.carriers(ctx, window)
	if err == nil {
		err = o.closeWindow(ctx, window, objects[0])
	}
	if err != nil {
		return fmt.Errorf("%w\nThe %s did not take effect, and its window could not be closed: %w", cause, o.verb, err)
	}
	return fmt.Errorf("%w\nThe %s did not take effect, and its window is closed again", cause, o.verb)
}
