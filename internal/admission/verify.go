package admission

// The validating stage judges a person's write once more, as it is after all mutating webhooks. It matters if the
// mutating stage failed open. Anyone may have sent the request, so its denial names no app, repository or window.

import (
	"context"
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/plain"
	"gitonly.dev/gitonly/internal/trace"
	"gitonly.dev/gitonly/internal/window"
)

// planVerification takes the cache's word to let a write pass, though not to refuse one.
func (l *lookups) planVerification(ctx context.Context, w write) (Plan, error) {
	cached := l.cachedWindows(w)
	plan, err := l.verifyAmong(ctx, w, cached)
	if err != nil || plan.Response.Denial == "" || !l.mayUseWindow(w, cached) {
		return plan, err
	}
	return l.verifyAmong(ctx, w, l.refreshed(ctx, cached))
}

func (l *lookups) verifyAmong(ctx context.Context, w write, windows window.View) (Plan, error) {
	windows = windows.After(l.Hasher, l.evidenceIn(ctx, w, windows)...)
	j, err := l.judge(ctx, w, windows)
	plan := Plan{Classes: j.classes, Input: j.input, Decision: j.decision}
	var why string
	switch {
	case err != nil:
		return plan, err
	case j.decision.Refused:
		why = l.wording(j).Reason()
	case j.decision.Mode != config.ModeEnforce || len(j.decision.Objections) > 0 || w.request.DryRun:
		return plan, nil
	case j.lacksTrace():
		why = "the fix has no trace, so it would not be held"
	case !l.isOnRecord(j, windows):
		why, plan.AwaitsRecord = "its window's record does not have it", true
	default:
		return plan, nil
	}
	plan.Response.Denial = plain.Line(fmt.Sprintf(
		"The write to %s is refused: %s. gitonly's mutating webhook did not finish with it in time, or another webhook changed it afterwards; try again.", w.Ref, why))
	if !w.request.DryRun {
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
		!trace.Of(j.New).ShowsFix() && breakglass.AnnotationsOf(j.New).Until == ""
}

// isOnRecord reports whether the windows have all that a write asks of them.
func (l *lookups) isOnRecord(j judged, windows window.View) bool {
	if j.use.Action == breakglass.Close {
		return false // A window that has been closed is not found, so the write then asks nothing.
	}
	if own := windows.Targeting(); j.use.asksForTime() && (own == nil || !slices.ContainsFunc(own.Spec.Grants, func(grant v1alpha1.Grant) bool {
		return grant.By == j.actor.Name && breakglass.Format(grant.Until.Time) == j.use.Result.Until && grant.Reason == j.use.Result.Reason
	})) {
		return false
	}
	return windows.HasRecorded(l.heldChanges(j))
}
