package breakglass

// These events say that an object no longer exists.

import (
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Missing means that a live get found no object of this name.
type Missing struct {
	Object v1alpha1.ObjectRef
	// At is a time before the get.
	At time.Time
}

func (e Missing) applyTo(t *transition) error {
	for _, change := range t.pendingOn(e.Object) {
		if change.At.Time.Before(e.At) {
			t.objectGone(change, false)
		}
	}
	if t.record.Spec.Target.SameName(e.Object) && e.At.Sub(t.record.Opening().At.Time) > time.Second && !t.awaitsReplacement(e.At) {
		t.close("", v1alpha1.CauseDeleted)
	}
	return nil
}

// NamespaceDeleted means that a namespace is terminating, with all that is in it.
type NamespaceDeleted struct{ Name string }

func (e NamespaceDeleted) applyTo(t *transition) error {
	t.close("", v1alpha1.CauseDeleted)
	for _, change := range t.changes(func(change *v1alpha1.Change) bool { return !change.Outcome.Settled() }) {
		if change.Object.HomeNamespace() == e.Name {
			t.settle(change, v1alpha1.OutcomeOverridden, v1alpha1.CauseDeleted, true)
		}
	}
	return nil
}

// objectGone handles a change to an object that no longer exists. recreated tells whether another has its name.
func (t *transition) objectGone(change *v1alpha1.Change, recreated bool) {
	switch attempt := change.Evidence.Attempt; {
	case change.IsDeletion() && recreated:
		t.settle(change, v1alpha1.OutcomeReverted, v1alpha1.CauseRecreated, true)
	case change.IsDeletion():
		change.Unconfirmed, change.Evidence.AwaitingStorage = false, false
	case change.Outcome.Settled():
		// Nothing more will ever be learned of that object.
		t.settle(change, change.Outcome, change.Cause, true)
	case attempt != nil && (attempt.Cause == v1alpha1.CauseDeleted || attempt.Cause == v1alpha1.CauseNeverStored || attempt.Cause == t.causeOfEnd() && !attempt.DryRun):
		t.settleAsAttempted(change, true)
	case recreated:
		t.settle(change, v1alpha1.OutcomeReverted, v1alpha1.CauseRecreated, true)
	default:
		t.settle(change, v1alpha1.OutcomeOverridden, v1alpha1.CauseDeleted, true)
	}
}
