package breakglass

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// Traces are what managedFields and the last-applied annotation show on a stored object.
type Traces interface {
	// InManifest reports whether the manifest of the engine's last client-side apply has an edit.
	InManifest(handedit.Edit) bool
	// LastWriter tells whether the engine or someone else has a field. Both are false if nobody has it.
	LastWriter(fields.Path) (engine, other bool)
	// EngineWroteAt is when the engine last changed the object, to the second. It is zero if that is unknown.
	EngineWroteAt() time.Time
}

// Observed is a version of an object that was stored: the oldObject of a request, or the result of a get.
type Observed struct {
	Object v1alpha1.ObjectRef
	Stored *fields.Object
	// ResourceVersion is that version's. The API server may pass an outdated one as a request's oldObject.
	ResourceVersion string
	// At is a time before the object was read.
	At time.Time
	// Only, if set, is the one field that is known, as in a Scale.
	Only   fields.Path
	Traces Traces
}

func (e Observed) applyTo(t *transition) error {
	pending := slices.DeleteFunc(t.pendingOn(e.Object), func(change *v1alpha1.Change) bool {
		return isOlder(e.ResourceVersion, change.Evidence.ResourceVersion)
	})
	if len(pending) > 0 {
		e.settleChanges(t, pending)
	}
	e.checkTarget(t)
	return nil
}

func (e Observed) settleChanges(t *transition, pending []*v1alpha1.Change) {
	stored := e.Stored.Unstructured()
	all := View{Object: e.Object, Now: t.now, Records: append(slices.Clone(t.others), t.record)}.Pending()
	for _, change := range pending {
		e.adoptRewritten(t, change, stored, all)
	}
	edits, cancelled := handedit.Replay(stored, all, t.hasher)
	live, undone := editsByChange(edits), editsByChange(cancelled)

	for _, change := range pending {
		outcome, awaited := change.Outcome, change.Evidence.AwaitingStorage
		edit, isLive := live[change]
		_, isUndone := undone[change]
		switch {
		case change.Object.UID != e.Object.UID:
			if change.At.Time.Before(e.At) {
				t.objectGone(change, true)
			}
		case change.IsDeletion():
			e.deletionSeen(t, change)
		case change.Object.Version != e.Object.Version || e.Only != nil && !slices.Equal(e.Only, pathOf(change)):
			// In another API version, the field may go by another name.
		case isLive && !slices.ContainsFunc(edit.Altered, e.isEngines):
			e.valueSeen(t, change, edit)
		case isUndone:
			t.settle(change, v1alpha1.OutcomeReverted, v1alpha1.CauseEdited, true)
		default:
			e.valueMissed(t, change, handedit.IsBack(change, all, stored, t.hasher))
		}
		if change.Outcome != outcome || change.Evidence.AwaitingStorage != awaited {
			change.Evidence.ResourceVersion = e.ResourceVersion
		}
		if !change.Evidence.AwaitingStorage {
			change.Evidence.Manager = ""
		}
	}
}

// adoptRewritten gives an awaited change the value that its own write stored, where a webhook after the guard's rewrote
// that. The write's field manager then has the field, and has made no later write.
func (e Observed) adoptRewritten(t *transition, change *v1alpha1.Change, stored map[string]any, all []*v1alpha1.Change) {
	evidence, path := change.Evidence, pathOf(change)
	if !evidence.AwaitingStorage || change.Object.UID != e.Object.UID || e.Only != nil || change.IsDeletion() || !isOlder(evidence.ResourceVersion, e.ResourceVersion) {
		return
	}
	value, _ := path.Get(stored)
	isExplained := value == nil || t.hasher.Same(handedit.Decode(change.Before), value) || slices.ContainsFunc(all, func(other *v1alpha1.Change) bool {
		return slices.Equal(other.Steps, change.Steps) && t.hasher.Same(handedit.Decode(other.After), value)
	})
	isAddedItem := change.Before == "" && path[len(path)-1].Key != "" // Such an item is held, whatever else is in it.
	if !isExplained && !isAddedItem && t.hasher.CanCheck(change) && slices.ContainsFunc(e.Stored.Managers(), func(manager fields.Manager) bool {
		return manager.Name == evidence.Manager && manager.Owns(path) &&
			manager.Time <= timetext.Format(change.At.Time) && manager.Time >= timetext.Format(change.At.Add(-StorageDelay))
	}) {
		change.After = t.hasher.Encode(path, value, handedit.Concealed(handedit.Decode(change.After)))
	}
}

func (e Observed) isEngines(field fields.Path) bool {
	byEngine, _ := e.Traces.LastWriter(field)
	return byEngine
}

func editsByChange(edits []handedit.Edit) map[*v1alpha1.Change]handedit.Edit {
	byChange := map[*v1alpha1.Change]handedit.Edit{}
	for _, edit := range edits {
		for _, change := range edit.Changes {
			byChange[change] = edit
		}
	}
	return byChange
}

// valueSeen handles a change whose value is on the stored object.
func (e Observed) valueSeen(t *transition, change *v1alpha1.Change, edit handedit.Edit) {
	attempt := change.Evidence.Attempt
	byEngine, _ := e.Traces.LastWriter(edit.Path)
	switch {
	case edit.KeyLost:
		e.valueAssumed(t, change, edit)
		return
	case change.Cause == v1alpha1.CauseNeverStored && byEngine:
		return // Git has since brought the same value.
	case e.Traces.InManifest(edit):
		if attempt != nil && attempt.Outcome == v1alpha1.OutcomeInGit {
			t.settleAsAttempted(change, true)
		} else {
			t.settle(change, v1alpha1.OutcomeInGit, v1alpha1.CauseCommitted, true)
		}
		return
	case change.Outcome == v1alpha1.OutcomeInGit:
		return
	case attempt == nil || attempt.Outcome == v1alpha1.OutcomeInGit:
	case attempt.Cause == v1alpha1.CauseNeverStored:
		change.Evidence.Attempt = nil
	case isOlder(e.ResourceVersion, attempt.ResourceVersion) || e.At.Before(attempt.At.Time):
		return
	case isOlder(attempt.ResourceVersion, e.ResourceVersion) || e.At.Sub(attempt.At.Time) > StorageDelay:
		// A write is stored only on top of the version that it was admitted for.
		attempt.Refused = !e.Stored.Terminating()
	case change.Outcome.Settled():
		attempt.Doubted = true
	}
	if change.Outcome.Settled() {
		reopen(change)
	}
	change.Unconfirmed, change.Evidence.AwaitingStorage = false, false
}

// valueAssumed handles a change whose hash cannot be checked. It is held, and the record says why that is unconfirmed.
func (e Observed) valueAssumed(t *transition, change *v1alpha1.Change, edit handedit.Edit) {
	attempt := change.Evidence.Attempt
	switch {
	case e.Traces.InManifest(edit) || attempt != nil && !attempt.DryRun && isOlder(attempt.ResourceVersion, e.ResourceVersion):
		t.settle(change, v1alpha1.OutcomeReverted, v1alpha1.CauseKeyLost, false)
	case !change.Outcome.Settled():
		change.Cause, change.Unconfirmed = v1alpha1.CauseKeyLost, true
	}
}

// valueMissed handles a change whose value is not on the stored object. isBack tells whether the earlier value is.
func (e Observed) valueMissed(t *transition, change *v1alpha1.Change, isBack bool) {
	evidence := change.Evidence
	// A record of a release that kept no evidence has no version.
	mayBeInFlight := evidence.AwaitingStorage || evidence.ResourceVersion == ""
	switch attempt := evidence.Attempt; {
	case change.Cause == v1alpha1.CauseNeverStored && !change.Unconfirmed:
	case mayBeInFlight && e.At.Sub(change.At.Time) < StorageDelay:
		// Noted now, since a write that no guard sees could soon hide that the change was never there.
		if evidence.AwaitingStorage && attempt == nil && e.At.Sub(change.At.Time) > usualStorageDelay {
			Write{ResourceVersion: e.ResourceVersion}.attempt(t, change, v1alpha1.OutcomeReverted, v1alpha1.CauseNeverStored)
		}
	case attempt != nil && e.isExplainedBy(attempt, change, isBack):
		t.settleAsAttempted(change, true)
	case e.Only != nil && e.ResourceVersion != evidence.ResourceVersion:
		t.settle(change, outcomeOfEnd(isBack), v1alpha1.CauseUnknown, true) // A Scale does not show who wrote.
	case evidence.AwaitingStorage && (e.ResourceVersion == evidence.ResourceVersion || !e.Traces.EngineWroteAt().After(change.At.Time)):
		t.settle(change, v1alpha1.OutcomeReverted, v1alpha1.CauseNeverStored, true)
	default:
		outcome, cause := e.unseenWrite(t, change, isBack)
		// If the change was never seen stored, that write may have had nothing to undo.
		change.Evidence.Attempt = nil
		t.settle(change, outcome, cause, !evidence.AwaitingStorage)
	}
}

// isExplainedBy reports whether an attempt can be the write that ended its change.
func (e Observed) isExplainedBy(attempt *v1alpha1.Attempt, change *v1alpha1.Change, isBack bool) bool {
	byEngine, byOther := e.Traces.LastWriter(pathOf(change))
	byHand := attempt.Cause == v1alpha1.CauseEdited || attempt.Cause == v1alpha1.CauseOverwritten
	switch {
	case attempt.Refused, isBack && attempt.Outcome != v1alpha1.OutcomeReverted:
		return false
	case byHand:
		return !byEngine || byOther || !e.Traces.EngineWroteAt().After(attempt.At.Time)
	default:
		return true
	}
}

// unseenWrite names the end of a change that no guard saw, from the traces that the write left.
func (e Observed) unseenWrite(t *transition, change *v1alpha1.Change, isBack bool) (v1alpha1.Outcome, v1alpha1.Cause) {
	outcome := outcomeOfEnd(isBack)
	byEngine, byOther := e.Traces.LastWriter(pathOf(change))
	wroteAt := e.Traces.EngineWroteAt()
	if !byEngine && !byOther {
		// Nobody has a field that was removed.
		byEngine = !wroteAt.Before(change.At.Truncate(time.Second))
	}
	switch {
	case byOther && !byEngine:
		return outcome, v1alpha1.CauseOverwritten
	case !byEngine:
		return outcome, v1alpha1.CauseUnknown
	case change.Transient:
		return v1alpha1.OutcomeReverted, v1alpha1.CauseConsumed
	case !isBack && (!change.Drifted || change.Evidence.GitValue != ""):
		return v1alpha1.OutcomeOverridden, v1alpha1.CauseCommitted
	case View{Object: change.Object, Now: wroteAt, Records: append(slices.Clone(t.others), t.record)}.wasHolding(change.Owner):
		return v1alpha1.OutcomeReverted, v1alpha1.CauseOutage
	default:
		return v1alpha1.OutcomeReverted, t.causeOfEnd()
	}
}

func outcomeOfEnd(isBack bool) v1alpha1.Outcome {
	if isBack {
		return v1alpha1.OutcomeReverted
	}
	return v1alpha1.OutcomeOverridden
}

func (e Observed) deletionSeen(t *transition, change *v1alpha1.Change) {
	switch {
	case e.Only != nil:
	case e.Stored.Terminating():
		change.Unconfirmed, change.Evidence.AwaitingStorage = false, false
	case e.At.Sub(change.At.Time) > StorageDelay:
		t.settle(change, v1alpha1.OutcomeReverted, v1alpha1.CauseNeverStored, true)
	}
}

// checkTarget confirms a window whose annotation is on the stored object, and ends one whose annotation is not.
func (e Observed) checkTarget(t *transition) {
	record := t.record
	if !record.Spec.Target.SameName(e.Object) || !record.OpenAt(t.now) {
		return
	}
	if record.Spec.Target.UID == e.Object.UID && ShowsRequest(e.Stored, record) && !pausesAnotherObject(record) {
		record.Status.AwaitingAnnotation = false
	}
	sinceGrant := e.At.Sub(record.Spec.Grants[len(record.Spec.Grants)-1].At.Time)
	switch {
	case record.Spec.Target.UID != e.Object.UID:
		// Grants keep time to the second.
		if sinceGrant > time.Second {
			t.close("", v1alpha1.CauseDeleted)
		}
	case e.Only != nil || sinceGrant <= StorageDelay:
	case !annotation.Of(e.Stored).Match(record):
		t.close("", v1alpha1.CauseAnnotationMissing)
	case record.Status.AwaitingAnnotation && !ShowsRequest(e.Stored, record):
		// The window is there, but the write that asked for its pause was never stored.
		record.Spec.Pause, record.Status.Rollback, record.Status.AwaitingAnnotation = nil, nil, false
	}
}

// isOlder is false for versions that cannot be compared, as an aggregated API's may be.
func isOlder(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}
