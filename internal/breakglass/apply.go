// Package breakglass is the state machine of a break-glass window: Apply takes a record and events, and
// returns the next record. No other code sets a record's state or a change's outcome.
//
// It has no client and no clock. An outcome moves only on evidence:
//
//   - A write that the guard admits may still be refused, so it is kept as an attempt (Admitted).
//   - An attempt becomes the outcome when the stored object shows it (Observed, Missing).
//   - Git has a value when the engine sent that value itself, and then reported success (Reported).
//   - Where the guard may not read the object, the attempt becomes the outcome, marked unconfirmed (Unreadable).
package breakglass

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/slice"
)

const (
	// StorageDelay is how long an admitted write is given to be stored. Until then, its absence proves nothing.
	StorageDelay = 10 * time.Second
	// usualStorageDelay is exceeded only behind a slow webhook.
	usualStorageDelay = time.Second
	// requestTimeout is the API server's. No write is stored later than this after its admission.
	requestTimeout = time.Minute
)

// Event is something that has happened to a window, or that has been learned about an object.
type Event interface {
	applyTo(*transition) error
}

// Context is what an event is applied in.
type Context struct {
	Now time.Time
	// Records are the windows that are open or have changed the same object. The record itself may be among them.
	Records []*v1alpha1.BreakGlass
	Hasher  *handedit.Hasher
}

// transition is a copy of a record that events are being applied to.
type transition struct {
	record *v1alpha1.BreakGlass
	others []*v1alpha1.BreakGlass
	now    time.Time
	hasher *handedit.Hasher
}

// Apply returns what a record becomes after some events, and by the clock. It changes none of its
// arguments. Only an event that asks for something can fail.
func Apply(record *v1alpha1.BreakGlass, in Context, events ...Event) (*v1alpha1.BreakGlass, error) {
	t := &transition{
		record: record.DeepCopy(), now: in.Now, hasher: in.Hasher,
		others: slice.Without(in.Records, func(other *v1alpha1.BreakGlass) bool { return Same(other, record) }),
	}
	for _, event := range events {
		if err := event.applyTo(t); err != nil {
			return nil, err
		}
	}
	t.followClock()
	t.record.Status.Merges = Merges(t.record)
	return t.record, nil
}

// Same reports whether two values are versions of one record.
func Same(a, b *v1alpha1.BreakGlass) bool { return a.Namespace == b.Namespace && a.Name == b.Name }

// changes returns those of the record's changes that pass a test.
func (t *transition) changes(test func(*v1alpha1.Change) bool) []*v1alpha1.Change {
	var changes []*v1alpha1.Change
	for i := range t.record.Status.Changes {
		if change := &t.record.Status.Changes[i]; test(change) {
			changes = append(changes, change)
		}
	}
	return changes
}

// pendingOn returns the record's pending changes to an object, and to earlier objects of its name.
func (t *transition) pendingOn(object v1alpha1.ObjectRef) []*v1alpha1.Change {
	return t.changes(func(change *v1alpha1.Change) bool {
		return change.Object.SameName(object) && IsPending(t.record, change, t.now)
	})
}

// settle gives a change its final outcome. Until it is confirmed, later evidence can take that back.
func (t *transition) settle(change *v1alpha1.Change, outcome v1alpha1.Outcome, cause v1alpha1.Cause, confirmed bool) {
	if change.Outcome != outcome || change.SettledAt == nil {
		change.SettledAt = new(metav1.NewTime(t.now))
	}
	change.Outcome, change.Cause, change.Unconfirmed, change.Evidence.AwaitingSync = outcome, cause, !confirmed, false
	if confirmed {
		change.Evidence.Attempt, change.Evidence.AwaitingStorage, change.Evidence.Deleted = nil, false, ""
	}
}

// settleAsAttempted gives a change the outcome of its attempt.
func (t *transition) settleAsAttempted(change *v1alpha1.Change, confirmed bool) {
	attempt := change.Evidence.Attempt
	t.settle(change, attempt.Outcome, attempt.Cause, confirmed)
	credit(change, attempt.Commit)
}

// credit names the commit that settled a change, unless an earlier one may have brought the value.
func credit(change *v1alpha1.Change, commit string) {
	if earlier := change.Evidence.MaybeIn; commit != "" && (change.Outcome != v1alpha1.OutcomeInGit || earlier == "" || earlier == commit) {
		change.Commit = commit
	}
}

// reopen takes back a final outcome. followClock then picks between Held and Unsettled.
func reopen(change *v1alpha1.Change) {
	change.Outcome, change.Cause, change.Commit, change.SettledAt = v1alpha1.OutcomeUnsettled, "", "", nil
}

// IsPending reports whether evidence can still change a change's outcome.
func IsPending(record *v1alpha1.BreakGlass, change *v1alpha1.Change, now time.Time) bool {
	switch {
	case !change.Outcome.Settled():
		return true
	case change.Cause == v1alpha1.CauseKeyLost:
		return false
	case change.Unconfirmed:
		// Without an attempt to check, nothing can show any more whether the change was ever stored.
		return change.Evidence.Attempt != nil || change.IsDeletion()
	default:
		return change.Cause == v1alpha1.CauseNeverStored && record.OpenAt(now) && now.Sub(change.At.Time) < requestTimeout
	}
}

// Others are the records without any version of one of them.
func Others(records []*v1alpha1.BreakGlass, record *v1alpha1.BreakGlass) []*v1alpha1.BreakGlass {
	return slice.Without(records, func(other *v1alpha1.BreakGlass) bool { return Same(other, record) })
}
