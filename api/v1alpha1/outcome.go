package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Outcome says how a change stands.
type Outcome string

// The outcomes.
const (
	// OutcomeHeld is kept in the engine's writes by an open window.
	OutcomeHeld Outcome = "Held"
	// OutcomeInGit now has the same value in Git.
	OutcomeInGit Outcome = "InGit"
	// OutcomeOverridden gave way to a new value, normally one from Git.
	OutcomeOverridden Outcome = "Overridden"
	// OutcomeReverted is back at its earlier value, or was admitted but never stored.
	OutcomeReverted Outcome = "Reverted"
	// OutcomeUnsettled is covered by no window, but is neither in Git nor undone.
	OutcomeUnsettled Outcome = "Unsettled"
)

// Settled reports whether nothing is left to do about the change.
func (o Outcome) Settled() bool { return o != OutcomeHeld && o != OutcomeUnsettled }

// Cause says why a change has its outcome. docs/reference/records.md lists the causes of each outcome.
type Cause string

// The causes.
const (
	// CauseWindowOpen means that an open window covers the object.
	CauseWindowOpen Cause = "WindowOpen"
	// CauseExpired means that the window ran out.
	CauseExpired Cause = "Expired"
	// CauseClosed means that the window was closed before it ran out.
	CauseClosed Cause = "Closed"
	// CauseNoWindow is for a write that got in outside any window, so that nothing held it.
	CauseNoWindow Cause = "NoWindow"
	// CauseIrreversible means that the API server lets nobody undo the change, so it stays held after its window.
	CauseIrreversible Cause = "Irreversible"
	// CauseNotHoldable is for a deletion, and for a request that the engine consumes.
	CauseNotHoldable Cause = "NotHoldable"
	// CauseCommitted means that Git has the value, or that a new value from Git was stored.
	CauseCommitted Cause = "Committed"
	// CauseEdited means that a person undid or replaced the value.
	CauseEdited Cause = "Edited"
	// CauseOverwritten means that a controller, such as an autoscaler, undid or replaced the value.
	CauseOverwritten Cause = "Overwritten"
	// CauseConsumed means that the engine took the request, such as a sync, off the object.
	CauseConsumed Cause = "Consumed"
	// CauseDeleted means that the object was deleted.
	CauseDeleted Cause = "Deleted"
	// CauseRecreated means that a new object has taken the place of the one that was changed.
	CauseRecreated Cause = "Recreated"
	// CauseOutage means that the engine undid the change in a write that no guard answered.
	CauseOutage Cause = "Outage"
	// CauseNeverStored means that the guard admitted the write, and something after it refused it.
	CauseNeverStored Cause = "NeverStored"
	// CauseKeyLost means that the value was recorded as a hash, under a key that the guard no longer has.
	CauseKeyLost Cause = "KeyLost"
	// CauseAnnotationMissing means that a window's annotation was never stored, or was removed while no guard answered.
	CauseAnnotationMissing Cause = "AnnotationMissing"
	// CauseUnknown means that the value is gone, and nothing shows who removed it.
	CauseUnknown Cause = "Unknown"
)

// Evidence is what the guard has seen of a change. It is the guard's own working state.
type Evidence struct {
	// ResourceVersion is the newest version of the object that the outcome accounts for. Older ones prove nothing.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// AwaitingStorage is set from the change's admission until its value is seen on the stored object.
	AwaitingStorage bool `json:"awaitingStorage,omitempty"`
	// Manager is the field manager of the write that is awaited.
	Manager string `json:"manager,omitempty"`
	// HashKey identifies the key of the hashes in Before and After.
	HashKey string `json:"hashKey,omitempty"`
	// GitValue is the first value that the engine sent for a drifted field, written as Before is, with null for none.
	GitValue string `json:"gitValue,omitempty"`
	// HeldInDryRun is set once the engine's dry run has been shown the fix. From then on, its Synced says nothing about Git.
	HeldInDryRun bool `json:"heldInDryRun,omitempty"`
	// ReleasedAt is when the last window that held the change in dry runs ended.
	ReleasedAt *metav1.Time `json:"releasedAt,omitempty"`
	// AwaitingSync is set while the engine reports the object as Synced, if that does not prove that Git has the value.
	AwaitingSync bool `json:"awaitingSync,omitempty"`
	// Unseen is set while the guard cannot see the owner, as on a spoke with no link. Git may then have the value already.
	Unseen bool `json:"unseen,omitempty"`
	// MaybeIn is the first revision at which that was so. Git may have had the value since then, so no later one is credited with it.
	MaybeIn string `json:"maybeIn,omitempty"`
	// Deleted is a deleted object as JSON, written as Before is. It is kept for about a minute, to tell what a replacement changes.
	Deleted string `json:"deleted,omitempty"`
	// Attempt is the last admitted write that would end the change.
	Attempt *Attempt `json:"attempt,omitempty"`
}

// Attempt is an admitted write that would end a change. The API server may still refuse it.
type Attempt struct {
	// Outcome, Cause and Commit become the change's if the write is stored.
	Outcome Outcome `json:"outcome"`
	Cause   Cause   `json:"cause"`
	Commit  string  `json:"commit,omitempty"`

	At metav1.MicroTime `json:"at"`
	// ResourceVersion is the object's before the write, and Revision is its owner's.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	Revision        string `json:"revision,omitempty"`
	DryRun          bool   `json:"dryRun,omitempty"`
	// Refused is set once the write can no longer be stored.
	Refused bool `json:"refused,omitempty"`
	// Doubted is set if the write is overdue, or repeats one that was refused. It is then not taken to be stored without evidence.
	Doubted bool `json:"doubted,omitempty"`
}
