package breakglass

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/hold"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// Writer is who made a write.
type Writer int

// The writers.
const (
	Person Writer = iota
	Controller
	Engine
)

// Write describes a write that the guard has admitted.
type Write struct {
	Object v1alpha1.ObjectRef
	// ResourceVersion is the object's before the write.
	ResourceVersion string
	By              Writer
	DryRun          bool
	// Partial is set if the request shows only one field of the object, as a Scale does.
	Partial bool
	// Commit is what the engine is applying, if that is known. Revision is what its owner last reported.
	Commit, Revision string
}

// Admitted is an update, with its effect on the edits that were live on the object.
type Admitted struct {
	Write

	Results []hold.Result
	// Secret tells which fields' values must not be recorded.
	Secret func(handedit.Edit) bool
	// Recorded are the changes that this write itself makes under a window.
	Recorded []v1alpha1.Change
}

func (e Admitted) applyTo(t *transition) error {
	results := map[string]hold.Result{}
	for _, result := range e.Results {
		for _, change := range result.Changes {
			results[identityOf(change)] = result
		}
	}
	for _, change := range t.pendingOn(e.Object) {
		if result, live := results[identityOf(change)]; live {
			e.applyResult(t, change, result)
		} else if !slices.ContainsFunc(e.Recorded, func(own v1alpha1.Change) bool { return SameChange(&own, change) }) {
			e.overtake(t, change)
		}
	}
	return nil
}

func (e Admitted) applyResult(t *transition, change *v1alpha1.Change, result hold.Result) {
	switch result.Effect {
	case hold.Untouched:
	case hold.Kept:
		e.keep(t, change, result)
	case hold.Adopted:
		if result.KeyLost {
			// The engine's value is live, and nothing can tell whether that is the fix or the value before it.
			t.settle(change, v1alpha1.OutcomeReverted, v1alpha1.CauseKeyLost, false)
		} else {
			e.attempt(t, change, v1alpha1.OutcomeInGit, v1alpha1.CauseCommitted)
		}
	case hold.Undone:
		e.attempt(t, change, v1alpha1.OutcomeReverted, e.causeOfUndoing(t, change))
	case hold.Replaced:
		if !e.DryRun {
			e.attempt(t, change, v1alpha1.OutcomeOverridden, [...]v1alpha1.Cause{
				Person: v1alpha1.CauseEdited, Controller: v1alpha1.CauseOverwritten, Engine: v1alpha1.CauseCommitted,
			}[e.By])
		}
	}
}

// keep notes that the engine sent another value, which proves that Git does not have the fix.
func (e Admitted) keep(t *transition, change *v1alpha1.Change, result hold.Result) {
	if change.Outcome.Settled() {
		reopen(change)
		change.Unconfirmed = false
	}
	evidence := &change.Evidence
	evidence.Attempt, evidence.AwaitingSync, evidence.MaybeIn = nil, false, ""
	evidence.HeldInDryRun = evidence.HeldInDryRun || e.DryRun
	change.Irreversible = change.Irreversible || result.Refused
	if change.Drifted && evidence.GitValue == "" && !result.KeyLost && len(change.Steps) == len(result.Path) {
		evidence.GitValue = cmp.Or(t.hasher.Encode(result.Path, result.Incoming, e.Secret(result.Edit)), "null")
	}
}

func (w Write) causeOfUndoing(t *transition, change *v1alpha1.Change) v1alpha1.Cause {
	switch {
	case w.By == Person:
		return v1alpha1.CauseEdited
	case w.By == Controller:
		return v1alpha1.CauseOverwritten
	case change.Transient:
		return v1alpha1.CauseConsumed
	default:
		return t.causeOfEnd()
	}
}

func (w Write) attempt(t *transition, change *v1alpha1.Change, outcome v1alpha1.Outcome, cause v1alpha1.Cause) {
	if cause == v1alpha1.CauseNeverStored && t.isDrift() {
		return // Nothing holds drift, so it may have been stored and undone already.
	}
	earlier := change.Evidence.Attempt
	repeats := earlier != nil && earlier.Outcome == outcome
	if repeats && outcome == v1alpha1.OutcomeInGit {
		return // Engines repeat themselves, and the first commit is the one that brought the value.
	}
	if change.Outcome.Settled() {
		reopen(change)
	}
	attempt := &v1alpha1.Attempt{
		Outcome: outcome, Cause: cause, At: metav1.NewMicroTime(t.now), ResourceVersion: w.ResourceVersion, Revision: w.Revision,
		DryRun: w.DryRun,
		// The API server repeats a write within moments, after a conflict. A later repeat means that the first was refused.
		Doubted: repeats && !earlier.DryRun && (earlier.Doubted || t.now.Sub(earlier.At.Time) > usualStorageDelay),
	}
	if outcome != v1alpha1.OutcomeReverted {
		attempt.Commit = w.Commit
	}
	change.Evidence.Attempt = attempt
}

// overtake handles a write to a version that lacks a change. Only one write is stored on top of any
// version, so the change is either admitted again or never stored.
func (w Write) overtake(t *transition, change *v1alpha1.Change) {
	showsField := !w.Partial && change.Object.UID == w.Object.UID && change.Object.Version == w.Object.Version
	if evidence := change.Evidence; showsField && !w.DryRun && !change.Outcome.Settled() && evidence.AwaitingStorage && evidence.Attempt == nil &&
		!isOlder(w.ResourceVersion, evidence.ResourceVersion) {
		w.attempt(t, change, v1alpha1.OutcomeReverted, v1alpha1.CauseNeverStored)
	}
}

// DeletionAdmitted is the deletion of an object.
type DeletionAdmitted struct {
	Write

	// ToRecreate is set if that is how the engine updates the object, so it is no commit that removes it.
	ToRecreate bool
}

func (e DeletionAdmitted) applyTo(t *transition) error {
	for _, change := range t.pendingOn(e.Object) {
		switch {
		case change.IsDeletion() || change.Outcome.Settled() || change.Object.UID != e.Object.UID:
		case change.Evidence.AwaitingStorage:
			e.overtake(t, change)
		case e.ToRecreate:
			e.attempt(t, change, v1alpha1.OutcomeReverted, t.causeOfEnd())
		default:
			e.attempt(t, change, v1alpha1.OutcomeOverridden, v1alpha1.CauseDeleted)
		}
	}
	return nil
}

// UndoRefused means that an engine tried to undo changes in a dry run, and then asked to delete the object.
// An engine does that only if the API server refused the dry run.
type UndoRefused struct {
	Object v1alpha1.ObjectRef
}

// Concerns reports whether a change is one of those that the engine has just tried to undo.
func (e UndoRefused) Concerns(change *v1alpha1.Change, now time.Time) bool {
	attempt := change.Evidence.Attempt
	return change.Object.UID == e.Object.UID && !change.Outcome.Settled() && attempt != nil && attempt.DryRun &&
		attempt.Outcome == v1alpha1.OutcomeReverted && now.Sub(attempt.At.Time) < requestTimeout
}

func (e UndoRefused) applyTo(t *transition) error {
	for _, change := range t.changes(func(change *v1alpha1.Change) bool { return e.Concerns(change, t.now) }) {
		change.Irreversible, change.Evidence.Attempt = true, nil
	}
	return nil
}

// identityOf is the same for every copy of a change. Records keep time to the microsecond.
func identityOf(change *v1alpha1.Change) string {
	return string(change.Object.UID) + change.At.UTC().Format(metav1.RFC3339Micro) + strings.Join(change.Steps, "\x00")
}

// SameChange reports whether two values are copies of one change.
func SameChange(a, b *v1alpha1.Change) bool { return identityOf(a) == identityOf(b) }
