package breakglass

import (
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// LossShownFor is how long `status` tells of a fix that has ended without reaching Git.
const LossShownFor = 24 * time.Hour

// IsLoss reports whether a fix is gone without having reached Git, and not because a person undid it.
func IsLoss(change *v1alpha1.Change) bool {
	gone := change.Outcome == v1alpha1.OutcomeReverted || change.Outcome == v1alpha1.OutcomeOverridden
	return gone && change.SettledAt != nil && !change.Transient && !change.PartOfPause && change.Cause != "" && change.Cause != v1alpha1.CauseEdited
}

// LostInWindow reports whether a fix is gone although its window should have held it. A new value from
// Git is no such loss, and neither is a refused write, whose error the responder has seen.
func LostInWindow(record *v1alpha1.BreakGlass, change *v1alpha1.Change) bool {
	if !IsLoss(change) || change.IsDeletion() {
		return false
	}
	switch change.Cause {
	case v1alpha1.CauseOutage:
		return true
	case v1alpha1.CauseRecreated, v1alpha1.CauseDeleted, v1alpha1.CauseOverwritten, v1alpha1.CauseKeyLost, v1alpha1.CauseUnknown:
		return !change.SettledAt.After(record.EndsAt())
	default:
		return false
	}
}

// MadeAgain reports whether a change to the view's object was followed by one of the same field that did not fail.
func (v View) MadeAgain(change *v1alpha1.Change) bool {
	repeats := func(later *v1alpha1.Change) bool {
		return slices.Equal(later.Steps, change.Steps) && later.At.After(change.At.Time) && later.Cause != v1alpha1.CauseNeverStored
	}
	for _, later := range v.all() {
		if repeats(later) {
			return true
		}
	}
	return v.Archived != nil && slices.ContainsFunc(v.Archived(), repeats)
}

// HasRecentLoss reports whether `status` still tells of a loss of the record's.
func HasRecentLoss(record *v1alpha1.BreakGlass, now time.Time) bool {
	return now.Before(lossesShownUntil(record))
}

// lossesShownUntil is a day after the record's last loss. A window that ended by accident counts as one.
func lossesShownUntil(record *v1alpha1.BreakGlass) time.Time {
	var last time.Time
	if record.Status.CloseCause != "" && record.Status.ClosedAt != nil {
		last = record.Status.ClosedAt.Time
	}
	for i := range record.Status.Changes {
		if change := &record.Status.Changes[i]; IsLoss(change) && change.SettledAt.After(last) {
			last = change.SettledAt.Time
		}
	}
	for _, summary := range record.Status.Parts {
		if summary.LastLossAt != nil && summary.LastLossAt.After(last) {
			last = summary.LastLossAt.Time
		}
	}
	return last.Add(LossShownFor)
}
