package breakglass

import (
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Unreadable means that the guard may not get the object, as with any Secret.
type Unreadable struct {
	Object v1alpha1.ObjectRef
	// StartedAt is set at a replica's first look. What happened before then may have passed no guard.
	StartedAt time.Time
}

// attemptDelay lets the API server store a write, or repeat it, before the write is taken to be stored.
const attemptDelay = 500 * time.Millisecond

func (e Unreadable) applyTo(t *transition) error {
	// No annotation can be read back here, and the team must still hear of the window. Only apps are paused, and those can be read.
	if record := t.record; record.Spec.Target.SameName(e.Object) && record.Spec.Pause == nil && t.now.Sub(record.Opening().At.Time) > 2*usualStorageDelay {
		record.Status.AwaitingAnnotation = false
	}
	for _, change := range t.pendingOn(e.Object) {
		attempt := change.Evidence.Attempt
		switch {
		case change.Outcome.Settled():
		case attempt == nil || attempt.DryRun || attempt.Refused || attempt.Outcome == v1alpha1.OutcomeInGit:
			change.Unconfirmed = change.Unconfirmed || change.At.Time.Before(e.StartedAt)
		case attempt.Doubted || attempt.Cause == v1alpha1.CauseNeverStored && t.now.Sub(change.At.Time) < StorageDelay:
			change.Unconfirmed = true
		case t.now.Sub(attempt.At.Time) >= attemptDelay:
			t.settleAsAttempted(change, false)
		}
	}
	return nil
}
