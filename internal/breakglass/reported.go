package breakglass

import (
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
)

const (
	// comparisonLag allows for an engine's cache, and for the clocks of two nodes.
	comparisonLag = 2 * time.Second
	// reportDelay lets an owner's status catch up with a write that its engine has just made.
	reportDelay = time.Second
)

// Reported is the status of the owner that manages an object. It follows the Observed, Missing or
// Unreadable that says how the object stood, and must have been read before that.
type Reported struct {
	Object v1alpha1.ObjectRef
	// Owner is nil if it cannot be read.
	Owner *gitops.Owner
	// Sight bounds what a mirrored owner proves. IsUnseen is set if the owner was looked for, and is not known or not current.
	Sight    gitops.Sight
	IsUnseen bool
	// WouldCorrect reports whether the engine would call the object OutOfSync unless Git had a change's
	// value. It is nil if the object was not read.
	WouldCorrect func(*v1alpha1.Change) bool
}

func (e Reported) applyTo(t *transition) error {
	for _, change := range t.changes(func(change *v1alpha1.Change) bool { return change.Object.SameName(e.Object) }) {
		attempt := change.Evidence.Attempt
		switch {
		case !IsPending(t.record, change, t.now):
		case attempt != nil && attempt.Outcome == v1alpha1.OutcomeInGit:
			e.confirmAdoption(t, change)
		case e.Owner == nil || change.Outcome.Settled() || change.Transient:
		case change.IsDeletion():
			e.settleDeletion(t, change)
		default:
			e.weighSynced(t, change)
		}
		if AwaitsCommit(change, t.now) && e.Owner != nil && e.Sight.Reaches(change.SettledAt.Add(time.Second)) && e.sawEveryCommitOf(change) {
			credit(change, e.Owner.Commit)
		}
		// The deletion of a container whose contents could not be checked has no owner.
		change.Evidence.Unseen = (e.IsUnseen || change.IsDeletion() && change.Owner == nil) && !change.Outcome.Settled() && !change.Transient
	}
	return nil
}

// AwaitsCommit reports whether a change has just been settled by Git, and the commit is not known yet.
func AwaitsCommit(change *v1alpha1.Change, now time.Time) bool {
	return change.Cause == v1alpha1.CauseCommitted && change.Commit == "" && change.SettledAt != nil && now.Sub(change.SettledAt.Time) < StorageDelay
}

// confirmAdoption settles a change whose value the engine has sent as its own. If the engine does not
// report success, the commit may yet be refused and reverted, so the outcome stays open to that.
func (e Reported) confirmAdoption(t *transition, change *v1alpha1.Change) {
	attempt := change.Evidence.Attempt
	age := t.now.Sub(attempt.At.Time)
	if !e.Sight.Reaches(attempt.At.Time) {
		e.Owner = nil
	}
	// An engine makes its dry runs before it reports the revision that they are for.
	reported := age >= StorageDelay || e.Owner != nil && (e.Owner.Revision != attempt.Revision || !attempt.DryRun && age >= reportDelay)
	switch {
	case reported && e.Owner != nil && e.Owner.Applied:
		t.settleAsAttempted(change, true)
	case age >= StorageDelay && (attempt.DryRun || e.Owner == nil):
		t.settleAsAttempted(change, false)
	}
}

// weighSynced handles an engine that finds Git and the cluster equal, and so writes nothing. Synced alone
// proves nothing: the fix may be gone, or be in a field that the engine does not compare.
func (e Reported) weighSynced(t *transition, change *v1alpha1.Change) {
	evidence := &change.Evidence
	syncedAnew := e.Owner.Lists(change.Object) == gitops.Synced && e.Owner.Revision != change.Revision && !evidence.HeldInDryRun && !e.Owner.Syncing
	compares := syncedAnew && e.WouldCorrect != nil && e.WouldCorrect(change)
	if compares && e.comparedAfter(change) && !change.Unconfirmed && evidence.Attempt == nil {
		change.Commit = e.commitSince(change)
		t.settle(change, v1alpha1.OutcomeInGit, v1alpha1.CauseCommitted, true)
		return
	}
	if evidence.AwaitingSync = syncedAnew; syncedAnew && !compares && evidence.MaybeIn == "" {
		evidence.MaybeIn = e.Owner.Commit
	}
}

func (e Reported) settleDeletion(t *transition, change *v1alpha1.Change) {
	listing := e.Owner.Lists(change.Object)
	switch {
	case !e.comparedAfter(change):
	case listing == gitops.Unlisted && e.Owner.Applied && e.Owner.Revision != change.Revision:
		change.Commit = e.commitSince(change)
		t.settle(change, v1alpha1.OutcomeInGit, v1alpha1.CauseCommitted, !change.Unconfirmed)
	case listing.InSync() && change.Unconfirmed && t.now.Sub(change.At.Time) > StorageDelay:
		// The object exists. The guard cannot see whether it is a new one.
		t.settle(change, v1alpha1.OutcomeReverted, v1alpha1.CauseUnknown, false)
	}
}

func (e Reported) comparedAfter(change *v1alpha1.Change) bool {
	return !e.Owner.ComparedAt.Before(change.At.Add(comparisonLag).Truncate(time.Second))
}

// sawEveryCommitOf is for a change that Git has settled. An overriding value is stored as soon as its commit is synced.
// The fix's own value may have come with any commit since the fix, and left no sign.
func (e Reported) sawEveryCommitOf(change *v1alpha1.Change) bool {
	return e.Sight.Began(change.At.Time) || change.Outcome == v1alpha1.OutcomeOverridden && e.Sight.Began(change.SettledAt.Add(-StorageDelay))
}

// commitSince is empty if the link has been down since a change, since an earlier commit may then have brought it.
func (e Reported) commitSince(change *v1alpha1.Change) string {
	if !e.Sight.Began(change.At.Time) {
		return ""
	}
	return e.Owner.Commit
}

// IsUnseen reports whether the guard cannot tell, of some outstanding change in a record, whether Git has it.
func IsUnseen(record *v1alpha1.BreakGlass) bool {
	return slices.ContainsFunc(record.Status.Changes, func(change v1alpha1.Change) bool { return change.Evidence.Unseen && !change.Outcome.Settled() })
}

// NotInGit goes after a count of a record's outstanding changes.
func NotInGit(record *v1alpha1.BreakGlass) string {
	if IsUnseen(record) {
		return "that Git may lack (the guard cannot tell from here)"
	}
	return "not in Git"
}

// Unsettled goes after such a count once the window has ended.
func Unsettled(record *v1alpha1.BreakGlass) string {
	if IsUnseen(record) {
		return NotInGit(record)
	}
	return "neither in Git nor undone"
}
