package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/printers"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/plugin/windows"
	"gitonly.dev/gitonly/internal/timetext"
)

type rollbackOptions struct {
	pauser
	to          string
	yes, dryRun bool
	timeout     time.Duration
}

type rollbackResult struct {
	metav1.TypeMeta `json:",inline"`

	DryRun     bool                      `json:"dryRun,omitempty"`
	Owner      *v1alpha1.OwnerRef        `json:"owner"`
	Sources    []v1alpha1.RollbackSource `json:"sources"`
	SharedWith []v1alpha1.OwnerRef       `json:"sharedWith,omitempty"`
	// Window is absent in a dry run.
	Window *windowResult `json:"window,omitempty"`
}

func newRollbackCommand(p *plugin) *cobra.Command {
	o := &rollbackOptions{pauser: pauser{opener{responder: responder{plugin: p}}}}
	cmd := o.command(&cobra.Command{
		Use:   "rollback --app NAME [--to REVISION] --reason TEXT",
		Short: "Pause an app, and bring it back to the revision before",
		Long: `Pause an app, and bring it back to the revision before, pruning what the newer one added.

It shows what it will do, asks, waits until the engine is done, and prints the git revert that makes it last.
The rollback stays until its window ends or is closed. Then Git rules again.

Under Argo CD it syncs to an entry of the app's history. Under Flux it pins the source, which also rolls back
whatever else uses that source, and you need the right to patch the source and its Kustomization or HelmRelease.`,
		Example: `  kubectl gitonly rollback --app shop -n shop --reason 'INC-42: 2.8.1 breaks checkout'
  kubectl gitonly rollback --app shop -n shop --to 4f2a9c1 --for 2h --reason 'INC-42' --yes`,
	}, o.run)
	o.addFlags(cmd)
	cmd.Flags().StringVar(&o.to, "to", "", "A commit, a chart's version, a digest, or an ID of Argo CD's history. By default, the revision before")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Do not ask")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Only show what it would do")
	o.timeout = 10 * time.Minute
	cmd.Flags().Var((*timetext.Flag)(&o.timeout), "timeout", "How long to wait for the engine")
	completeFlag(cmd, "to", oneOf())
	return cmd
}

func (o *rollbackOptions) run(ctx context.Context) error {
	var flags []string
	if o.to = strings.TrimSpace(o.to); o.to != "" {
		flags = []string{"--to", o.to}
	}
	if strings.Contains(o.to, ",") {
		return fmt.Errorf("--to takes one revision, not %q. For an app with several sources, name any of them, or the ID in its history", o.to)
	}
	p, err := o.findPlace(ctx, flags...)
	if err != nil {
		return err
	}
	p.options.Rollback, p.options.RollbackTo = true, o.to
	// The revision before the one that was rolled back to is seldom meant, so running the verb again finishes the same rollback.
	if p.window != nil && p.window.Rollback() != nil && o.to == "" {
		if isRolledBack(p.window) {
			o.say("This window has rolled the app back already. To go further back, name the revision with --to.")
			return o.report(p.window)
		}
		p.options.RollbackTo = p.window.Rollback().ID
	}
	plan, err := o.check(ctx, &p)
	if err != nil {
		return err
	}
	rollback := plan.Pause.Rollback
	if rollback == nil {
		return errors.New("nothing was changed, because the guard planned no rollback")
	}
	o.preview(p, plan)
	switch {
	case o.dryRun:
		return o.output.print(o.Out, rollbackResult{resultKind("Rollback"), true, plan.Owner, rollback.Sources, rollback.SharedWith, nil})
	case !o.yes && !printers.IsTerminal(o.In):
		return errors.New("nothing was changed, because there is no terminal to ask on. To go ahead, add --yes")
	case !o.yes && !o.agrees("Roll back?"):
		o.say("Nothing was changed.")
		return exitCode(1)
	}

	p.options.RollbackTo = rollback.ID // What was shown, even if the app has moved on since.
	window, err := o.start(ctx, p)
	if err == nil {
		err = o.finish(ctx, window)
	}
	if err != nil {
		return err
	}
	return o.report(window)
}

func isRolledBack(window *windows.Window) bool {
	return windows.IsPaused(window) && window.Status.Rollback != nil && window.Status.Rollback.Phase == v1alpha1.RollbackSucceeded
}

func (o *rollbackOptions) preview(p place, plan *rehearsal) {
	rollback := plan.Pause.Rollback
	if len(rollback.SharedWith) > 0 {
		o.say("These share %s, so they WILL GO BACK TOO, and get no new commit meanwhile:", plan.Pause.Pin().Object)
		for _, other := range rollback.SharedWith {
			o.say("  %s", other)
		}
		if plan.MoreSharing > 0 {
			o.say("  and %d more", plan.MoreSharing)
		}
	}
	o.say("%s will be rolled back, and what the newer revision added will be pruned:", plan.Owner)
	for _, source := range rollback.Sources {
		o.say("  %s", stepBack(source))
	}
	if pin := plan.Pause.Pin(); pin != nil {
		o.say("For that, %s of %s is set.", strings.Join(pin.Path, "."), pin.Object)
	}
	if plan.Caveat != "" {
		o.say("%s", plan.Caveat)
	}
	o.describeOutlook(plan)
	until, _ := parseFor(o.length, time.Now()) // It was checked before the verb began.
	if o.outlasts(p.window) {
		until = p.window.EndsAt()
	}
	o.say("It then stays paused until %s.", clockTime(until, time.Now()))
}

// start records the rollback, on which the guard starts it under Argo CD, and pins the source under Flux.
func (o *rollbackOptions) start(ctx context.Context, p place) (*windows.Window, error) {
	if p.window != nil {
		// The guard takes an option that stays the same for an extension. To ask for it again, it is first taken off.
		if old, _ := breakglass.ParseOptions(p.object.GetAnnotations()[v1alpha1.AnnotationBreakGlassOptions]); old.Rollback && old.RollbackTo == p.options.RollbackTo {
			pauseOnly := p
			pauseOnly.options.Rollback, pauseOnly.options.RollbackTo = false, ""
			if _, err := o.openPause(ctx, pauseOnly); err != nil {
				return nil, err
			}
		}
	}
	window, err := o.openPause(ctx, p)
	if err != nil {
		return nil, err
	}
	if pin := window.Spec.Pause.Pin(); pin != nil {
		if err := o.setForPause(ctx, window, *pin); err != nil {
			return nil, o.abandon(ctx, p, window, err)
		}
	}
	return window, nil
}

// finish waits for the engine, and leaves the app paused whether or not the rollback succeeded.
func (o *rollbackOptions) finish(ctx context.Context, window *windows.Window) error {
	err := o.await(ctx, window)
	status := window.Status.Rollback
	switch {
	case !window.OpenAt(time.Now()):
		return errors.New("the window ended before the rollback was done, so Git rules again")
	case wait.Interrupted(err):
		return fmt.Errorf("no longer waiting, but the rollback goes on, and is taken back when its window ends at %s. To follow it:\n  %s",
			clockTime(window.EndsAt(), time.Now()), o.about(window, "status"))
	case err != nil:
		return fmt.Errorf("%w\nTo see how the rollback stands:\n  %s", err, o.about(window, "status"))
	}
	if err := o.suspend(ctx, window); err != nil {
		return fmt.Errorf("%w\nThe source is pinned, but the app is NOT paused. To see how the rollback stands:\n  %s", err, o.about(window, "status"))
	}
	if status.Phase == v1alpha1.RollbackSucceeded {
		return nil
	}
	return fmt.Errorf("the rollback FAILED: %s. The status of %s has the engine's own words.\nThe app stays paused until %s. To let Git rule again now:\n  %s",
		status.Message, window.Spec.Pause.Object, timeLeft(window, time.Now()), o.about(window, "close"))
}

// await follows the record until the rollback has succeeded or failed, or the window has ended.
func (o *rollbackOptions) await(ctx context.Context, window *windows.Window) error {
	steps := newProgress(o.ErrOut)
	defer steps.clear()
	var shown string
	isSuspended := window.Spec.Pause.Pin() != nil && windows.IsPaused(window)
	return wait.PollUntilContextTimeout(ctx, time.Second/2, o.timeout, true, func(ctx context.Context) (done bool, err error) {
		if err := o.reread(ctx, window); err != nil {
			return false, ctx.Err() // The API server may be busy in an incident. The rollback does not depend on this read.
		}
		status := window.Status.Rollback
		if status == nil || !window.OpenAt(time.Now()) {
			return true, nil
		}
		if status.Phase != v1alpha1.RollbackPending && status.Phase != v1alpha1.RollbackRunning {
			return true, nil
		}
		if text := "Rolling back: " + cmp.Or(status.Message, "waiting for the sync to start"); text != shown {
			shown = text
			steps.step(text)
		}
		if isSuspended && o.sourceIsReady(ctx, window.Spec.Pause) {
			suspension := window.Spec.Pause.Suspension()
			isSuspended, err = false, o.set(ctx, *suspension, suspension.Before)
		}
		return false, err
	})
}

// sourceIsReady tells when a suspended owner may run again, without applying the bad release once more.
func (o *rollbackOptions) sourceIsReady(ctx context.Context, pause *v1alpha1.Pause) bool {
	pinned := pause.Pin().Object
	if pinned.UID == pause.Object.UID {
		return true
	}
	source, err := windows.Get(ctx, o.cluster, pinned)
	revision, _, _ := unstructured.NestedString(source.Object, "status", "artifact", "revision")
	return err == nil && strings.HasSuffix(revision, pause.Rollback.ID)
}

func (o *rollbackOptions) report(window *windows.Window) error {
	rollback := window.Rollback()
	o.say("%s is rolled back, and paused until %s.", window.Spec.Owner, timeLeft(window, time.Now()))
	o.say("Then Git rules again, so the bad release returns unless Git is mended first.")
	o.adviseOnLasting(rollback, "")
	o.say("When that is pushed:  %s", o.about(window, "close"))
	o.say("For more time:        %s", o.about(window, "extend", "--for", "30m"))
	return o.output.print(o.Out, rollbackResult{resultKind("Rollback"), o.dryRun, window.Spec.Owner, rollback.Sources, rollback.SharedWith, new(o.resultFor(window))}, window)
}
