package admission

import (
	"context"
	"hash/maphash"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/gitops"
)

// Some writes are judged as a whole: they have no fields that a window could hold, and cannot ask anything of one.

// judgeWhole takes a write for one change of a class. window is the open one that covers it, or nil.
// To use that, a person needs the verb in each of homes.
func (e *evaluation) judgeWhole(ctx context.Context, w write, class v1alpha1.Class, window *v1alpha1.BreakGlass, homes ...string) (j judged, err error) {
	j = judged{write: w, classes: asOneChange(class)}
	if e.Policy == nil {
		return j, nil
	}
	if j.use, err = e.useOfWindow(ctx, w, window, homes); err != nil {
		return j, err
	}
	return e.decide(ctx, j)
}

func asOneChange(class v1alpha1.Class) classify.Result {
	return classify.Result{Changes: []classify.Change{{Ruling: gitops.Ruling{Class: class}}}}
}

func (e *evaluation) useOfWindow(ctx context.Context, w write, window *v1alpha1.BreakGlass, homes []string) (use windowUse, err error) {
	if window == nil {
		return use, nil
	}
	use.record, use.facts = window, policy.Window{
		Open: true, AllowsUI: window.Spec.UIAllowedBy != "", Problem: e.recordProblem(),
		Reason: window.Spec.Grants[len(window.Spec.Grants)-1].Reason, Minutes: minutesUntil(window.EndsAt(), e.Now),
	}
	switch {
	case w.actor.UI:
		use.facts.Permitted = use.facts.AllowsUI
	case w.actor.Kind == actor.Person:
		for _, home := range homes {
			if use.facts.Permitted, err = e.hasVerb(ctx, w, v1alpha1.VerbUse, home); !use.facts.Permitted {
				break
			}
		}
	}
	return use, err
}

// planWhole asks nothing of a window's record.
func (e *evaluation) planWhole(j judged) Plan {
	plan := Plan{Classes: j.classes, Input: j.input, Decision: j.decision}
	if j.decision.Refused {
		plan.Response.Denial = e.denial(j)
	} else if j.stage == Mutate {
		plan.Response.Warnings = e.wording(j).Warnings()
	}
	if j.request.DryRun || j.decision.Verdict == policy.Passed || j.stage == Validate && !j.decision.Refused {
		return plan
	}
	// Two objects that are created a moment apart have no UIDs yet to tell them from one write that is tried again.
	plan.Audit, plan.NewValues = e.auditRecord(j, nil), maphash.String(digestSeed, j.request.UID)
	if plan.Audit.Fields = nil; j.decision.UnderWindow {
		plan.Audit.Window, plan.Audit.Until = j.use.record.Namespace+"/"+j.use.record.Name, new(j.use.record.Spec.ExpiresAt)
	}
	return plan
}
