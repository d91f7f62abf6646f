package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/timetext"
)

type rollbackOptions struct {
	pauser
	to                      string
	yes, dryRun, deleteData bool
	timeout                 time.Duration
}

type rollbackResult struct {
	metav1.TypeMeta `json:",inline"`

	DryRun     bool                      `json:"dryRun,omitempty"`
	Owner      *v1alpha1.OwnerRef        `json:"owner"`
	Sources    []v1alpha1.RollbackSource `json:"sources"`
	SharedWith []v1alpha1.OwnerRef       `json:"sharedWith,omitempty"`
	Plan       *v1alpha1.RollbackPlan    `json:"plan,omitempty"`
	// Window is absent in a dry run.
	Window *windowResult `json:"window,omitempty"`
}

func newRollbackCommand(p *plugin) *cobra.Command {
	o := &rollbackOptions{pauser: pauser{opener{responder: responder{plugin: p}}}}
	cmd := o.command(&cobra.Command{
		Use:   "rollback --app NAME [--to REVISION] --reason TEXT",
		Short: "Pause an app, and bring it back to the revision before",
		Long: `Pause an app, and bring it back to the revision before.

It lists what it will change, create and delete, asks, waits until the engine is done, and prints the git revert
that makes it last. The rollback stays until its window ends or is closed. Then Git rules again.

It prunes only if the app does. Without --delete-data, it deletes no volume, Namespace, CRD or custom resource.

Under Argo CD it syncs to an entry of the app's history. Under Flux it pins the source, which also rolls back
whatever else uses that source, and you need the right to patch the source and its Kustomization or HelmRelease.`,
		Example: `  kubectl gitonly rollback --app shop -n shop --reason 'INC-42: 2.8.1 breaks checkout'
  kubectl gitonly rollback --app shop -n shop --to 4f2a9c1 --for 2h --reason 'INC-42' --yes`,
	}, o.run)
	o.addFlags(cmd)
	cmd.Flags().StringVar(&o.to, "to", "", "A commit, a chart's version, a digest, or an ID of Argo CD's history. By default, the revision before")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Do not ask. This does not imply --delete-data")
	cmd.Flags().BoolVar(&o.deleteData, "delete-data", false, "Let the engine delete volumes, Namespaces, CRDs and custom resources that only one of the two revisions has")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Only show what it would do")
	o.timeout = 10 * time.Minute
	cmd.Flags().Var((*timetext.Flag)(&o.timeout), "timeout", "How long to wait for the engine")
	completeFlag(cmd, "to", oneOf())
	return cmd
}

func (o *rollbackOptions) run(ctx context.Context) error {
	if o.to = strings.TrimSpace(o.to); strings.Contains(o.to, ",") {
		return fmt.Errorf("--to takes one revision, not %q. For an app with several sources, name any of them, or the ID in its history", o.to)
	}
	p, err := o.placeFor(ctx, o.to)
	if err != nil {
		return err
	}
	// The revision before the one that was rolled back to is seldom meant, so running the verb again finishes the same rollback.
	if p.window != nil && p.window.Rollback() != nil && o.to == "" {
		if isRolledBack(p.window) {
			o.say("This window has rolled the app back already. To go further back, name the revision with --to.")
			return o.report(p.window)
		}
		p.options.RollbackTo = p.window.Rollback().ID
	}
	answer, err := o.check(ctx, &p)
	if err != nil {
		return err
	}
	asked := answer.Pause.Rollback
	if asked == nil {
		return errors.New("nothing was changed, because the guard planned no rollback")
	}
	p.options.RollbackTo = asked.ID // What is shown, even if the app moves on meanwhile.
	plan, err := o.workOut(ctx, answer)
	if err == nil {
		err = o.submit(ctx, &p, plan)
	}
	if err != nil {
		return err
	}
	o.preview(p, answer, plan.RollbackPlan)

	needsRehearsal := plan.Unknown != "" && answer.Pause.Pin() == nil
	if needsRehearsal {
		o.say("Argo CD can list the rest in a rehearsal, for which the app is paused first.")
	}
	switch {
	case o.dryRun:
		return o.output.print(o.Out, rollbackResult{resultKind("Rollback"), true, answer.Owner, asked.Sources, asked.SharedWith, plan.RollbackPlan, nil})
	case !o.yes && !o.CanAsk:
		return errors.New("nothing was changed, because there is no terminal to ask on. To go ahead, add --yes")
	case !o.yes && !o.agrees(map[bool]string{false: "Roll back?", true: "Pause and rehearse?"}[needsRehearsal]):
		o.say("Nothing was changed.")
		return exitCode(1)
	case needsRehearsal:
		return o.rehearseAndRollBack(ctx, p)
	default:
		return o.rollBack(ctx, p, p, plan)
	}
}

// placeFor says where a rollback to a revision is to be asked for.
func (o *rollbackOptions) placeFor(ctx context.Context, to string) (place, error) {
	var flags []string
	if o.to != "" {
		flags = []string{"--to", o.to}
	}
	if o.deleteData {
		flags = append(flags, "--delete-data")
	}
	p, err := o.findPlace(ctx, flags...)
	p.options.Rollback, p.options.RollbackTo, p.options.DeleteData = true, to, o.deleteData
	return p, err
}

// submit adds a plan to the request, and makes sure that the user may carry it out. It changes nothing.
func (o *rollbackOptions) submit(ctx context.Context, p *place, plan shownPlan) error {
	p.plan = rollback.Format(plan.RollbackPlan)
	if _, err := o.rehearse(ctx, *p); err != nil {
		return err
	}
	return o.need(ctx, plan.rightsToMark()...)
}

// rehearseAndRollBack takes the plan from the engine, which rehearses only under a window.
func (o *rollbackOptions) rehearseAndRollBack(ctx context.Context, first place) error {
	rehearsing := first
	rehearsing.options.Rehearse = true
	window, err := o.ask(ctx, rehearsing)
	if err != nil {
		return err
	}
	if err := o.awaitStart(ctx, window); err != nil {
		return o.abandon(ctx, first, window, err)
	}
	plan := shownPlan{RollbackPlan: window.Status.Rollback.Plan}
	if plan.RollbackPlan == nil {
		return o.abandon(ctx, first, window, fmt.Errorf("the rehearsal FAILED: %s", window.Status.Rollback.Message))
	}
	o.say("Argo CD says that it will:")
	o.describePlan(plan.RollbackPlan, "  ")
	p, err := o.placeFor(ctx, first.options.RollbackTo)
	if err == nil {
		p.options.App = first.options.App
		err = o.submit(ctx, &p, plan)
	}
	if err == nil && !o.yes && !o.agrees("Roll back?") {
		err = errors.New("nothing was changed")
	}
	if err != nil {
		return o.abandon(ctx, first, window, err)
	}
	return o.rollBack(ctx, first, p, plan)
}

// rollBack carries a plan out. first is the place as it was when the verb began.
func (o *rollbackOptions) rollBack(ctx context.Context, first, p place, plan shownPlan) error {
	window, err := o.ask(ctx, p)
	if err != nil {
		return err
	}
	var marked []keptObject
	if pin := window.Spec.Pause.Pin(); pin != nil {
		if err = o.awaitStart(ctx, window); err == nil {
			marked = o.mark(ctx, plan.toMark)
			err = o.setForPause(ctx, window, *pin)
		}
		if err != nil {
			o.tellOfMarks(o.unmark(ctx, *window.Spec.Owner, marked))
			return o.abandon(ctx, first, window, err)
		}
	}
	if err = o.finish(ctx, window); err == nil {
		marked = o.unmark(ctx, *window.Spec.Owner, marked)
	}
	o.tellOfMarks(marked)
	switch {
	case refusalOf(window) != nil:
		return o.abandon(ctx, first, window, refusalOf(window))
	case err != nil:
		return err
	}
	if rehearsed := window.Status.Rollback.Plan; rehearsed != nil {
		shown := rollback.Lines(rollback.Bounded(plan.RollbackPlan))
		for _, line := range rollback.Lines(rehearsed) {
			if !slices.Contains(shown, line) {
				o.say("Argo CD also found: %s", line)
			}
		}
	}
	return o.report(window)
}

func refusalOf(window *windows.Window) error {
	if status := window.Status.Rollback; status != nil && status.Phase == v1alpha1.RollbackRefused {
		return fmt.Errorf("%s is not rolled back, because %s", window.Spec.Owner, status.Message)
	}
	return nil
}

func isRolledBack(window *windows.Window) bool {
	return windows.IsPaused(window) && window.Status.Rollback != nil && window.Status.Rollback.Phase == v1alpha1.RollbackSucceeded
}

func (o *rollbackOptions) preview(p place, plan *rehearsal, steps *v1alpha1.RollbackPlan) {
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
	o.say("%s will be rolled back:", plan.Owner)
	for _, source := range rollback.Sources {
		o.say("  %s", stepBack(source))
	}
	o.describePlan(steps, "  ")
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

func (r *responder) describePlan(plan *v1alpha1.RollbackPlan, indent string) {
	for _, line := range rollback.Lines(plan) {
		r.say("%s%s", indent, line)
	}
}

// ask records the rollback. The guard then puts it under its limit and, under Argo CD, starts it.
func (o *rollbackOptions) ask(ctx context.Context, p place) (*windows.Window, error) {
	if p.window != nil {
		// The guard takes an option that stays the same for an extension. To ask for it again, it is first taken off.
		if old, _ := annotation.ParseOptions(p.object.GetAnnotations()[v1alpha1.AnnotationBreakGlassOptions]); old.SameRollback(p.options) {
			pauseOnly := p
			pauseOnly.options, pauseOnly.plan = annotation.Options{App: p.options.App, AllowUI: p.options.AllowUI, Pause: true}, ""
			if _, err := o.openPause(ctx, pauseOnly); err != nil {
				return nil, err
			}
		}
	}
	return o.openPause(ctx, p)
}

// awaitStart follows the record until the guard has let the rollback start, or has had it rehearsed.
func (o *rollbackOptions) awaitStart(ctx context.Context, window *windows.Window) error {
	steps := newProgress(o.ErrOut)
	defer steps.clear()
	var shown string
	err := wait.PollUntilContextTimeout(ctx, time.Second/5, o.timeout, true, func(ctx context.Context) (done bool, err error) {
		if err := o.reread(ctx, window); err != nil {
			return false, ctx.Err() // The API server may be busy in an incident.
		}
		status := window.Status.Rollback
		if status == nil || !window.OpenAt(time.Now()) {
			return false, errors.New("the window ended before the rollback had started")
		}
		if text := "Preparing: " + cmp.Or(status.Message, "waiting for the guard"); text != shown && status.Phase == v1alpha1.RollbackPending {
			shown = text
			steps.step(text)
		}
		return status.Phase != v1alpha1.RollbackPending, refusalOf(window)
	})
	if wait.Interrupted(err) {
		return errors.New("no longer waiting for the rollback to start")
	}
	return err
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
	all := window.Rollbacks()
	latest := all[len(all)-1]
	o.say("%s is rolled back, and paused until %s.", window.Spec.Owner, timeLeft(window, time.Now()))
	o.say("Then Git rules again, so the bad release returns unless Git is mended first.")
	o.adviseOnLasting(&latest.Rollback, latest.Plan, "")
	o.say("When that is pushed:  %s", o.about(window, "close"))
	o.say("For more time:        %s", o.about(window, "extend", "--for", "30m"))
	return o.output.print(o.Out, rollbackResult{resultKind("Rollback"), o.dryRun, window.Spec.Owner, latest.Sources, latest.SharedWith, latest.Plan, new(o.resultFor(window))}, window)
}
