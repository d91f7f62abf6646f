package incident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/slice"
)

// RollbackRequest is what rollback is told. Timeout is for each wait for the engine.
type RollbackRequest struct {
	Request

	To         string
	DeleteData bool
	Timeout    time.Duration
}

// RollbackPlan is a rollback that the guard has planned, and that the user may make.
type RollbackPlan struct {
	// FromGuard names the owner and the revisions. It is nil if Done is set.
	FromGuard *protocol.WindowPlan
	// Steps are what the rollback will do, as far as that is known.
	Steps *v1alpha1.RollbackPlan
	// PausedUntil is when its window will end.
	PausedUntil time.Time
	// Done is set if the open window has rolled the app back already.
	Done *RolledBack
	// Marked are the objects that are told not to be pruned. Run takes off the marks that have done their job.
	Marked []KeptObject

	*opener
	asked RollbackRequest
	// first is the place as it was when the verb began, and next is where the rollback is asked for.
	first, next place
	// rehearsing is the window under which the engine has rehearsed, or nil.
	rehearsing *windows.Window
	toMark     []KeptObject
	// askedAt tells this rollback from another responder's in the same window.
	askedAt metav1.MicroTime
}

// RolledBack is the result of rollback.
type RolledBack struct {
	metav1.TypeMeta `json:",inline"`

	DryRun     bool                      `json:"dryRun,omitempty"`
	Owner      *v1alpha1.OwnerRef        `json:"owner"`
	Sources    []v1alpha1.RollbackSource `json:"sources"`
	SharedWith []v1alpha1.OwnerRef       `json:"sharedWith,omitempty"`
	Plan       *v1alpha1.RollbackPlan    `json:"plan,omitempty"`
	// Window is absent in a dry run.
	Window *results.Window `json:"window,omitempty"`

	// AlsoFound are the lines of the engine's plan that the user was not shown.
	AlsoFound []string `json:"-"`
}

// PlanRollback changes nothing.
func PlanRollback(ctx context.Context, t *targets.Target, request RollbackRequest) (*RollbackPlan, error) {
	if request.To = strings.TrimSpace(request.To); strings.Contains(request.To, ",") {
		return nil, fmt.Errorf("--to takes one revision, not %q. For an app with several sources, name any of them, or the ID in its history", request.To)
	}
	r := &RollbackPlan{asked: request}
	err := r.findPlace(ctx, t, request.To)
	if err != nil {
		return nil, err
	}
	// The revision before the one that was rolled back to is seldom meant, so running the verb again finishes the same rollback.
	if open := r.next.window; open != nil && open.Rollback() != nil && request.To == "" {
		if isRolledBack(open) {
			return &RollbackPlan{Done: r.resultOf(open)}, nil
		}
		r.next.options.RollbackTo = open.Rollback().ID
	}
	if r.FromGuard, err = r.planPause(ctx, &r.next); err != nil {
		return nil, err
	} else if r.FromGuard.Pause.Rollback == nil {
		return nil, errors.New("nothing was changed, because the guard planned no rollback")
	}
	r.next.options.RollbackTo = r.FromGuard.Pause.Rollback.ID // What is shown, even if the app moves on meanwhile.
	if err := r.workOutSteps(ctx); err != nil {
		return nil, err
	}
	err = r.submit(ctx)
	r.first = r.next
	r.PausedUntil, _ = r.end(r.first.window)
	return r, err
}

// findPlace reads where a rollback to a revision is to be asked for.
func (r *RollbackPlan) findPlace(ctx context.Context, t *targets.Target, to string) error {
	flags := append(session.FlagWords("--to", r.asked.To), session.Switch("--delete-data", r.asked.DeleteData)...)
	o, p, err := placeForPause(ctx, t, r.asked.Request, flags...)
	if err == nil {
		p.options.Rollback, p.options.RollbackTo, p.options.DeleteData = true, to, r.asked.DeleteData
		r.opener, r.next = o, p
	}
	return err
}

// submit adds the steps to the request, and makes sure that the user may carry them out. It changes nothing.
func (r *RollbackPlan) submit(ctx context.Context) error {
	r.next.plan = rollback.Format(r.Steps)
	if _, err := r.planWindow(ctx, r.next); err != nil {
		return err
	}
	return r.Need(ctx, rightsToMark(r.toMark)...)
}

// AsDryRun is the result if nothing more is done.
func (r *RollbackPlan) AsDryRun() *RolledBack {
	asked := r.FromGuard.Pause.Rollback
	return &RolledBack{TypeMeta: results.Kind("Rollback"), DryRun: true, Owner: r.FromGuard.Owner, Sources: asked.Sources, SharedWith: asked.SharedWith, Plan: r.Steps}
}

// NeedsRehearsal reports whether only the engine can list the steps.
func (r *RollbackPlan) NeedsRehearsal() bool {
	return r.Steps.Unknown != "" && r.FromGuard.Pause.Pin() == nil && !pinsOnHub(r.FromGuard.Pause)
}

func pinsOnHub(pause *v1alpha1.Pause) bool { return pause.Relay != nil && pause.Relay.Pins }

// Rehearse pauses the app, since the engine rehearses only under a window, and takes Steps from it. Call Recheck next.
func (r *RollbackPlan) Rehearse(ctx context.Context) (err error) {
	p := r.first
	p.options.Rehearse = true
	if r.rehearsing, err = r.ask(ctx, p); err != nil {
		return err
	}
	if err := r.awaitStart(ctx, r.rehearsing); err != nil {
		return r.Abandon(ctx, err)
	}
	if r.Steps, r.toMark = r.rehearsing.Status.Rollback.Plan, nil; r.Steps == nil {
		return r.Abandon(ctx, fmt.Errorf("the rehearsal FAILED: %s", r.rehearsing.Status.Rollback.Message))
	}
	return nil
}

// Recheck makes sure that the user may carry out the steps that were rehearsed.
func (r *RollbackPlan) Recheck(ctx context.Context) error {
	err := r.findPlace(ctx, r.Target, r.first.options.RollbackTo)
	if err == nil {
		r.next.options.App = r.first.options.App
		err = r.submit(ctx)
	}
	if err != nil {
		return r.Abandon(ctx, err)
	}
	return nil
}

// Abandon closes the window that was opened for the rehearsal.
func (r *RollbackPlan) Abandon(ctx context.Context, cause error) error {
	// The user may have taken long to answer, and another responder may depend on the window by now.
	switch isFresh, err := r.reread(context.WithoutCancel(ctx), r.rehearsing); {
	case err != nil:
		cause = err
	case !isFresh:
		return fmt.Errorf("%w\nThe app stays paused, since its window could not be read. To end that:\n  %s", cause, r.About(r.rehearsing, "close"))
	}
	return r.giveUp(ctx, r.rehearsing, cause)
}

// Run rolls the app back, and waits for the engine.
func (r *RollbackPlan) Run(ctx context.Context) (*RolledBack, error) {
	if pinsOnHub(r.FromGuard.Pause) && len(r.toMark) > 0 {
		if err := r.markUnderPause(ctx); err != nil {
			return nil, err
		}
	}
	window, err := r.ask(ctx, r.next)
	if err != nil {
		return nil, err
	}
	if pin := window.Spec.Pause.Pin(); pin != nil {
		if err = r.awaitStart(ctx, window); err == nil {
			r.mark(ctx)
			err = r.setForPause(ctx, window, *pin)
		}
		if err != nil {
			return nil, r.giveUp(ctx, window, err)
		}
	}
	err = r.finish(ctx, window)
	if refusal := refusalOf(window); refusal != nil && !errors.Is(err, errSuperseded) {
		return nil, r.giveUp(ctx, window, refusal)
	} else if err != nil {
		return nil, err
	}
	r.unmark(ctx, *window.Spec.Owner)
	result := r.resultOf(window)
	if rehearsed := window.Status.Rollback.Plan; rehearsed != nil {
		shown := rollback.Lines(rollback.Bounded(r.Steps))
		result.AlsoFound = slice.Without(rollback.Lines(rehearsed), func(line string) bool { return slices.Contains(shown, line) })
	}
	return result, nil
}

func (r *RollbackPlan) resultOf(window *windows.Window) *RolledBack {
	all := window.Rollbacks()
	latest := all[len(all)-1]
	return &RolledBack{
		TypeMeta: results.Kind("Rollback"), Owner: window.Spec.Owner, Sources: latest.Sources, SharedWith: latest.SharedWith, Plan: latest.Plan, Window: resultOf(window, r.Now()),
	}
}

func isRolledBack(window *windows.Window) bool {
	return breakglass.IsPaused(window) && window.Status.Rollback != nil && window.Status.Rollback.Phase == v1alpha1.RollbackSucceeded
}

// ask records the rollback. The guard then puts it under its limit and, under Argo CD, starts it.
func (r *RollbackPlan) ask(ctx context.Context, p place) (window *windows.Window, err error) {
	if p.window != nil {
		// The guard takes an option that stays the same for an extension. To ask for it again, it is first taken off.
		if old, _ := annotation.ParseOptions(p.object.GetAnnotations()[v1alpha1.AnnotationBreakGlassOptions]); old.SameRollback(p.options) {
			_, err = r.openPause(ctx, p.withoutRollback())
		}
	}
	if err == nil {
		window, err = r.openPause(ctx, p)
	}
	if err != nil {
		r.unmark(ctx, *r.FromGuard.Owner)
		return nil, err
	}
	if asked := window.Rollback(); asked != nil {
		r.askedAt = asked.At
	}
	if err := r.awaitHub(ctx, window, false); err != nil {
		return nil, r.giveUp(ctx, window, cmp.Or(refusalOf(window), err))
	}
	return window, nil
}

// giveUp takes back what was done for a rollback that has not started, unless one may yet run.
func (r *RollbackPlan) giveUp(ctx context.Context, window *windows.Window, cause error) error {
	if errors.Is(cause, errSuperseded) {
		return fmt.Errorf("%w. To follow it:\n  %s", cause, r.About(window, "status"))
	}
	if !r.first.stillStands(window, cause) {
		r.unmark(ctx, *window.Spec.Owner)
	}
	return r.abandon(ctx, r.first, window, cause)
}

// markUnderPause is for a hub, which pins the source as soon as it is asked to roll back.
func (r *RollbackPlan) markUnderPause(ctx context.Context) error {
	if _, err := r.openPause(ctx, r.next.withoutRollback()); err != nil {
		return err
	}
	r.mark(ctx)
	asked := r.next
	err := r.findPlace(ctx, r.Target, asked.options.RollbackTo)
	r.next.options, r.next.plan = asked.options, asked.plan
	return err
}

func (p place) withoutRollback() place {
	p.options, p.plan = annotation.Options{App: p.options.App, AllowUI: p.options.AllowUI, Pause: true}, ""
	return p
}
