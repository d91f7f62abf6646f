package admission

import (
	"context"
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/trace"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// planVerification takes the cache's word to let a write pass, though not to refuse one.
func (e *evaluation) planVerification(ctx context.Context, w write) (Plan, error) {
	cached := e.cachedWindows(w)
	plan, err := e.verifyAmong(ctx, w, cached)
	if err != nil || plan.Response.Denial == "" || !e.mayUseWindow(w, cached) {
		return plan, err
	}
	return e.verifyAmong(ctx, w, e.refreshed(ctx, cached))
}

func (e *evaluation) verifyAmong(ctx context.Context, w write, windows breakglass.View) (Plan, error) {
	windows = windows.After(e.Hasher, e.evidenceIn(ctx, w, windows)...)
	j, err := e.judge(ctx, w, windows)
	plan := Plan{Classes: j.classes, Input: j.input, Decision: j.decision}
	var why string
	switch {
	case err != nil:
		return plan, err
	case j.decision.Refused:
		why = e.wording(j).Reason()
	case j.decision.Mode != config.ModeEnforce || len(j.decision.Objections) > 0 || w.request.DryRun:
		return plan, nil
	case j.lacksTrace():
		why = "the fix has no trace, so it would not be held"
	case !e.isOnRecord(j, windows):
		why, plan.AwaitsRecord = "its window's record does not have it", true
	default:
		return plan, nil
	}
	plan.Response.Denial = plain.Line(fmt.Sprintf(
		"The write to %s is refused: %s. gitonly's mutating webhook did not finish with it in time, or another webhook changed it afterwards; try again.", w.Ref, why))
	// This stage has longer to search, so trying again would end the same way.
	if j.decision.Refused && j.management != nil && j.management.HoldsManaged {
		plan.Response.Denial = e.denial(j)
	}
	if plan.Response.Causes = j.causes(); !w.request.DryRun {
		plan.Audit = &v1alpha1.Decision{
			Verdict: v1alpha1.VerdictDenied, Reason: why, Mode: string(j.decision.Mode), User: w.actor.Name, Actor: string(w.actor.Kind),
			Operation: w.request.Operation, Subresource: w.request.Subresource, Object: w.Ref,
		}
	}
	return plan, nil
}

// lacksTrace is true of a fix that the mutating stage did not see. The engine would undo it without calling the guard.
func (j judged) lacksTrace() bool {
	return j.decision.UnderWindow && !j.isDeletion() && j.request.Subresource == "" &&
		!trace.Of(j.New).ShowsFix() && annotation.Of(j.New).Until == ""
}

// isOnRecord reports whether the windows have all that a write asks of them.
func (e *evaluation) isOnRecord(j judged, windows breakglass.View) bool {
	if j.use.Action == annotation.Close {
		return false // A window that has been closed is not found, so the write then asks nothing.
	}
	if own := windows.Targeting(); j.use.asksForTime() && (own == nil || !slices.ContainsFunc(own.Spec.Grants, func(grant v1alpha1.Grant) bool {
		return grant.By == j.actor.Name && timetext.Format(grant.Until.Time) == j.use.Result.Until && grant.Reason == j.use.Result.Reason
	})) {
		return false
	}
	return windows.HasRecorded(e.heldChanges(j), j.New)
}
