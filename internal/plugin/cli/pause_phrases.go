package cli

import (
	"cmp"
	"fmt"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/plain"
)

// pauseResult is a window's pause. InEffect is false once it has ended, and under Flux while spec.suspend is not held.
type pauseResult struct {
	InEffect bool                 `json:"inEffect"`
	Rollback *rollbackStateResult `json:"rollback,omitempty"`
}

type rollbackStateResult struct {
	v1alpha1.RollbackStatus `json:",inline"`

	Sources []v1alpha1.RollbackSource `json:"sources"`
}

func newPauseResult(records *windows.Records, window *windows.Window) *pauseResult {
	if window.Spec.Pause == nil {
		return nil
	}
	result := &pauseResult{InEffect: window.OpenAt(records.Now) && windows.IsPaused(window)}
	if rollback := window.Rollback(); rollback != nil && window.Status.Rollback != nil {
		result.Rollback = &rollbackStateResult{*window.Status.Rollback, rollback.Sources}
		result.Rollback.Plan = cmp.Or(result.Rollback.Plan, rollback.Plan)
	}
	return result
}

// describeOutlook names what will wait for a pause or a rollback, and what that will wait for.
func (r *responder) describeOutlook(plan *rehearsal) {
	outlook := plan.Outlook
	if len(outlook.Stalled) > 0 {
		r.say("These depend on %s, so they WILL STALL, and get no new commit while it is paused:", plan.Owner)
		for _, other := range outlook.Stalled {
			r.say("  %s", other)
		}
		if outlook.MoreStalled > 0 {
			r.say("  and %d more", outlook.MoreStalled)
		}
	}
	for _, notice := range outlook.Notices {
		r.say("%s", notice)
	}
}

// describePause is the part of status that is about a pause.
func (r *responder) describePause(records *windows.Records, window *windows.Window) {
	pause, reason := newPauseResult(records, window), latestGrant(window).Reason
	switch {
	case pause == nil:
		return
	case !window.OpenAt(records.Now) && window.Status.ResumedAt == nil:
		r.say("  The pause has ended, but the guard has not resumed %s yet. If that lasts, look at the guard's log.", window.Spec.Owner)
		return
	case !window.OpenAt(records.Now):
		r.say("  The pause ended at %s.", clockTime(window.Status.ResumedAt.Time, records.Now))
		return
	case pause.InEffect:
		r.say("  Paused: %s is not synced.", window.Spec.Owner)
	default:
		r.say("  NOT paused: %s is not suspended. To pause it:  %s", window.Spec.Owner, r.aboutApp(window, "pause", "--reason", reason))
	}
	if pause.Rollback == nil {
		return
	}
	for _, source := range pause.Rollback.Sources {
		r.say("  Rollback of %s (%s)", stepBack(source), strings.TrimSuffix(string(pause.Rollback.Phase)+": "+pause.Rollback.Message, ": "))
	}
	r.describePlan(pause.Rollback.Plan, "    ")
	switch pause.Rollback.Phase {
	case v1alpha1.RollbackRehearsed, v1alpha1.RollbackRefused, v1alpha1.RollbackFailed, v1alpha1.RollbackUndone:
		r.say("  To try it again:  %s", r.aboutApp(window, "rollback", "--reason", reason))
	default:
		r.adviseOnLasting(window.Rollback(), pause.Rollback.Plan, "  ")
	}
}

// stepBack reads like "https://git.example.com/shop: 4f2a9c1 -> 0b31d77".
func stepBack(source v1alpha1.RollbackSource) string {
	step := fmt.Sprintf("%s -> %s", gitops.ShortRevision(cmp.Or(source.From, "none")), gitops.ShortRevision(source.To))
	return strings.TrimPrefix(source.URL+": "+step, ": ")
}

// adviseOnLasting says what Git needs for a rollback to outlive its window.
func (r *responder) adviseOnLasting(rollback *v1alpha1.Rollback, plan *v1alpha1.RollbackPlan, indent string) {
	advised := false
	for _, source := range rollback.Sources {
		switch {
		case source.From == source.To || source.From == "":
			continue
		case source.Git:
			r.say("%sTo make it last, run this in a checkout of %s. It reverts EVERY commit since %s, so leave out those of other apps:",
				indent, cmp.Or(source.URL, "the source"), gitops.ShortRevision(source.To))
			r.say("%s  git revert --no-edit --first-parent -m 1 %s", indent, plain.ShellWord(source.To+".."+source.From))
		default:
			r.say("%sTo make it last, have Git ask for %s in place of %s, from %s.", indent, source.To, source.From, cmp.Or(source.URL, "the source"))
		}
		advised = true
	}
	if !advised {
		r.say("%sThe bad release was a change to the app's own spec, such as its Helm values. To make the rollback last, git revert that where the app is declared.", indent)
	}
	for _, step := range cmp.Or(plan, &v1alpha1.RollbackPlan{}).Steps {
		if step.Action == v1alpha1.ActionKeep && step.Data {
			r.say("%sLeave %s in Git as it is now, or the engine may DELETE it with its data.", indent, step.Object)
		}
	}
}
