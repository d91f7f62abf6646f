package admission

import (
	"context"
	"fmt"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/text/credential"
)

// windowUse is what a write asks of a window, and the open window that it may be made under.
type windowUse struct {
	annotation.Request

	// record is nil if no open window covers the object.
	record *v1alpha1.BreakGlass
	// paused is set if a window pauses the object's owner.
	paused bool
	// scope is set if the write asks for time.
	scope scope
	facts policy.Window
}

func (u windowUse) asksForTime() bool {
	return u.Action == annotation.Open || u.Action == annotation.Extend
}

func (e *evaluation) readWindowUse(ctx context.Context, w write, windows breakglass.View) (use windowUse, err error) {
	old := annotation.Of(w.Old)
	annotations := &old
	if w.parentUnknown {
		annotations = nil
	}
	use = windowUse{Request: e.interpret(w, windows), record: windows.Usable(w.owner(), annotations), paused: windows.Pausing(w.owner())}
	verbNamespace := w.Ref.HomeNamespace()
	if pause := w.pauseThatSets(windows); pause != nil && use.Action == annotation.None {
		if use.record, verbNamespace = pause, pause.Namespace; w.pinsTooSoon(pause) {
			use.Problem = fmt.Errorf("the rollback is %s; pin the source only once it is %s", pause.Status.Rollback.Phase, v1alpha1.RollbackRunning)
		}
	}
	forUI := windows.AllowingUI().Usable(w.owner(), annotations)
	if w.actor.UI && forUI != nil {
		use.record = forUI
	}
	use.facts = policy.Window{Open: use.record != nil, Action: string(use.Action), AllowsUI: forUI != nil}
	switch {
	case use.asksForTime():
		use.facts.Reason, use.facts.Minutes = use.Result.Reason, minutesUntil(use.Until, e.Now)
	case use.record != nil:
		grants := use.record.Spec.Grants
		use.facts.Reason, use.facts.Minutes = grants[len(grants)-1].Reason, minutesUntil(use.record.EndsAt(), e.Now)
	case e.RecordFailure == nil:
		return use, nil
	}
	switch {
	case w.actor.UI:
		use.facts.Permitted = use.facts.AllowsUI && !use.asksForTime()
	case w.actor.Kind == actor.Person:
		use.facts.Permitted, err = e.hasVerb(ctx, w, v1alpha1.VerbUse, verbNamespace)
	}
	// Only a responder is told which apps there are.
	if w.stage == Mutate && use.asksForTime() && use.facts.Permitted && use.Problem == nil {
		use.scope, use.Problem = e.readScope(ctx, w, windows, use.Result)
	}
	if use.facts.Problem = e.recordProblem(); use.facts.Problem == "" && use.Problem != nil {
		use.facts.Problem = credential.Redact(use.Problem.Error()) // It may quote what was typed.
	}
	return use, err
}

// recordProblem is empty unless an earlier plan for this request could not be written to its window's record.
func (e *evaluation) recordProblem() string {
	if e.RecordFailure == nil {
		return ""
	}
	return fmt.Sprintf("the guard could not record it: %v", e.RecordFailure)
}

// interpret reads what the write asks of a window. Only people can ask for anything.
func (e *evaluation) interpret(w write, windows breakglass.View) annotation.Request {
	old, sent := annotation.Of(w.Old), annotation.Of(w.New)
	switch {
	case w.isDeletion():
		return annotation.Request{}
	case w.actor.Kind != actor.Person:
		return annotation.Request{Result: survivingAnnotations(windows, old, sent)}
	}
	asked := annotation.Interpret(annotation.Write{
		Old: old, New: sent, User: w.actor.Name, Now: e.Now, Record: windows.Targeting(),
		MaxDuration: e.Cluster.Config.BreakGlass.MaxDuration.Duration,
		Style:       w.style(), ChangesMore: !classify.OnlyBookkeeping(w.changes), Stamped: w.stage == Validate,
	})
	if w.stage == Validate && (windowUse{Request: asked}).asksForTime() && asked.Problem == nil && asked.Result != sent {
		asked.Problem = annotation.ErrUnstamped
	}
	return asked
}

// style goes by the field manager, which the client chooses. A false one gains nothing: all that it
// can make the guard do is to leave marks and windows as they were.
func (w write) style() annotation.Style {
	switch manager := w.actor.FieldManager; {
	case manager == "kubectl" && w.request.FieldManager == "":
		return annotation.Rollback
	case manager == "kubectl" || manager == "kubectl-client-side-apply" || manager == "kubectl-replace":
		return annotation.Wholesale
	default:
		return annotation.Targeted
	}
}

// hasVerb asks RBAC about a verb on breakglasses. The emergency group has every such verb, with no binding.
func (e *evaluation) hasVerb(ctx context.Context, w write, verb, namespace string) (bool, error) {
	if w.actor.Emergency {
		return true, nil
	}
	return e.Authorize(ctx, w.actor.User, verb, namespace)
}

func minutesUntil(end, now time.Time) int64 {
	return max(int64(end.Sub(now).Round(time.Minute)/time.Minute), 0)
}
