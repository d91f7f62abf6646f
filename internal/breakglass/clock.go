package breakglass

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// expiryNotice is how long before its end a window with changes that are not in Git is announced.
const expiryNotice = 10 * time.Minute

// followClock sets all that follows from the time and from which windows are open.
func (t *transition) followClock() {
	record := t.record
	windows := append(slices.Clone(t.others), record)
	for _, change := range t.changes(func(change *v1alpha1.Change) bool { return !change.Outcome.Settled() }) {
		view := View{Object: change.Object, Now: t.now, Records: windows}
		covered := view.Holding(change.Owner)
		if change.IsDeletion() {
			covered = view.Pausing(change.Owner) // Nothing else keeps an engine from creating the object again.
			t.forgetDeleted(change)
		}
		if change.Outcome == v1alpha1.OutcomeHeld && !covered && change.Evidence.HeldInDryRun {
			change.Evidence.ReleasedAt = new(metav1.NewTime(t.now))
		}
		change.Outcome, change.Cause = t.outcomeWhileLive(change, covered)
	}
	if Expiring(record, t.now) {
		record.Status.WarnedFor = new(metav1.NewTime(FirstEnd(record)))
	}

	record.Status.State = record.StateAt(t.now)
	metav1.SetMetaDataLabel(&record.ObjectMeta, v1alpha1.LabelState, string(record.Status.State))
	if HasRecentLoss(record, t.now) {
		record.Labels[v1alpha1.LabelRecentLoss] = "true"
	} else {
		delete(record.Labels, v1alpha1.LabelRecentLoss)
	}
}

// outcomeWhileLive is the outcome of a change that is neither in Git nor undone.
func (t *transition) outcomeWhileLive(change *v1alpha1.Change, covered bool) (v1alpha1.Outcome, v1alpha1.Cause) {
	outcome, cause := v1alpha1.OutcomeUnsettled, t.causeOfEnd()
	switch {
	case change.Transient || change.IsDeletion() && !covered:
		cause = v1alpha1.CauseNotHoldable
	case covered:
		outcome, cause = v1alpha1.OutcomeHeld, v1alpha1.CauseWindowOpen
	case change.Irreversible:
		cause = v1alpha1.CauseIrreversible
	}
	if change.Cause == v1alpha1.CauseKeyLost {
		cause = v1alpha1.CauseKeyLost
	}
	return outcome, cause
}

func (t *transition) causeOfEnd() v1alpha1.Cause {
	if t.isDrift() {
		return v1alpha1.CauseNoWindow
	}
	if t.record.Status.ClosedAt != nil {
		return v1alpha1.CauseClosed
	}
	return v1alpha1.CauseExpired
}

// AwaitsComparison reports whether a change is no longer held, while its engine may remember a dry run that showed it held.
func AwaitsComparison(change *v1alpha1.Change) bool {
	return change.Outcome == v1alpha1.OutcomeUnsettled && change.Evidence.ReleasedAt != nil && change.Owner != nil && !change.Irreversible
}

// Expiring reports whether a window is about to end with changes that are not in Git, or with a pause.
func Expiring(record *v1alpha1.BreakGlass, now time.Time) bool {
	return record.OpenAt(now) && (record.Outstanding() > 0 || HasPauseAhead(record)) && FirstEnd(record).Sub(now) <= expiryNotice
}

// NextDeadline is when the clock alone will next change a record. It is zero if that never happens.
func NextDeadline(record *v1alpha1.BreakGlass, now time.Time) time.Time {
	deadlines := []time.Time{lossesShownUntil(record)}
	if record.OpenAt(now) {
		deadlines = append(deadlines, FirstEnd(record).Add(-expiryNotice), record.EndsAt())
	}
	deadlines = slices.DeleteFunc(deadlines, func(deadline time.Time) bool { return !deadline.After(now) })
	if len(deadlines) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(deadlines, time.Time.Compare)
}
