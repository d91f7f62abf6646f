package breakglass

import (
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// Replaced means that a person has created an object in place of one that was deleted under the window, as
// kubectl replace --force does. The fix is then what differs between the two, and no longer the deletion.
type Replaced struct {
	Deletion v1alpha1.Change
	// Changes are to the new object. There are none if it is like the old one.
	Changes []v1alpha1.Change
	Object  v1alpha1.ObjectRef
	Stored  *fields.Object
}

func (e Replaced) applyTo(t *transition) error {
	changes := t.record.Status.Changes
	at := slices.IndexFunc(changes, func(change v1alpha1.Change) bool { return SameChange(&change, &e.Deletion) })
	if at < 0 || changes[at].Outcome.Settled() {
		return nil
	}
	// A copy of the old object brings the window's annotations along.
	if target := &t.record.Spec.Target; target.UID == e.Deletion.Object.UID && annotation.Of(e.Stored).Match(t.record) {
		target.UID = e.Object.UID
	}
	if len(e.Changes) == 0 {
		t.settle(&changes[at], v1alpha1.OutcomeReverted, v1alpha1.CauseEdited, true)
		return nil
	}
	for i, change := range e.Changes {
		change.Outcome, change.Evidence = v1alpha1.OutcomeHeld, v1alpha1.Evidence{ResourceVersion: e.Stored.Get("metadata", "resourceVersion").Text()}
		if handedit.Concealed(handedit.Decode(change.Before)) || handedit.Concealed(handedit.Decode(change.After)) {
			change.Evidence.HashKey = t.hasher.KeyID()
		}
		// The record's other changes keep their places, which its parts rely on.
		if i == 0 {
			changes[at] = change
		} else {
			changes = append(changes, change)
		}
	}
	t.record.Status.Changes = changes
	return nil
}

// Replaceable are the deletions of an earlier object of the view's name, for which an object that was created at a time can stand in.
func (v View) Replaceable(createdAt time.Time) (deletions []*v1alpha1.Change) {
	for record, change := range v.all() {
		// A creation time is cut to the second.
		followsSoon := createdAt.After(change.At.Add(-2*time.Second)) && createdAt.Before(change.At.Add(requestTimeout)) && !createdAt.After(record.EndsAt())
		if change.IsDeletion() && !change.Outcome.Settled() && change.Evidence.Deleted != "" && followsSoon {
			deletions = append(deletions, change)
		}
	}
	return deletions
}

// awaitsReplacement is true for a moment after the window's own target was deleted under it. Closing the window
// then would catch kubectl replace --force between its two steps.
func (t *transition) awaitsReplacement(at time.Time) bool {
	return slices.ContainsFunc(t.record.Status.Changes, func(change v1alpha1.Change) bool {
		return change.IsDeletion() && change.Object.UID == t.record.Spec.Target.UID && change.Evidence.Deleted != "" && at.Sub(change.At.Time) < StorageDelay
	})
}

// forgetDeleted takes a deleted object out of the record once no replacement can follow. Auditors may not be allowed to read it.
func (t *transition) forgetDeleted(deletion *v1alpha1.Change) {
	if t.now.Sub(deletion.At.Time) > requestTimeout+StorageDelay {
		deletion.Evidence.Deleted = ""
	}
}
