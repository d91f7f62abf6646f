package breakglass

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// Pausing reports whether an open window pauses an owner, which may be nil.
func (v View) Pausing(owner *v1alpha1.OwnerRef) bool { return v.PauseOf(owner) != nil }

// PauseOf is the open window that pauses an owner for longest, or nil.
func (v View) PauseOf(owner *v1alpha1.OwnerRef) (longest *v1alpha1.BreakGlass) {
	for _, record := range v.Records {
		pauses := owner != nil && record.OpenAt(v.Now) && IsPaused(record) && record.Spec.Owner != nil && *record.Spec.Owner == *owner
		if pauses && (longest == nil || record.EndsAt().After(longest.EndsAt())) {
			longest = record
		}
	}
	return longest
}

// IsPaused reports whether an open window stops its app. Where that takes a field of the owner, the record must show the field set.
func IsPaused(record *v1alpha1.BreakGlass) bool {
	if record.Relay() != nil {
		return record.RelayPhase() == v1alpha1.RelayInEffect
	}
	suspension := record.Spec.Pause.Suspension()
	if suspension == nil {
		return record.Spec.Pause != nil && !record.Status.AwaitingAnnotation
	}
	return slices.ContainsFunc(PauseChanges(record, *suspension), func(change *v1alpha1.Change) bool { return !change.Outcome.Settled() })
}

// PauseChanges are the recorded changes that set one of a pause's fields.
func PauseChanges(record *v1alpha1.BreakGlass, field v1alpha1.PauseField) []*v1alpha1.Change {
	var changes []*v1alpha1.Change
	for i := range record.Status.Changes {
		if change := &record.Status.Changes[i]; sets(change, field) {
			changes = append(changes, change)
		}
	}
	return changes
}

// PatchFor is a merge patch that writes JSON to one of a pause's fields. An empty value removes the field.
func PatchFor(field v1alpha1.PauseField, value string) []byte {
	patch := map[string]any{"metadata": map[string]any{"uid": field.Object.UID}}
	parent := patch
	for _, name := range field.Path[:len(field.Path)-1] {
		child := map[string]any{}
		parent[name], parent = child, child
	}
	parent[field.Path[len(field.Path)-1]] = handedit.Decode(value)
	return []byte(plain.JSON(patch))
}

func sets(change *v1alpha1.Change, field v1alpha1.PauseField) bool {
	return change.Object.UID == field.Object.UID && !change.IsDeletion() && pathOf(change).Contains(fields.Of(field.Path...))
}

func (t *transition) isPartOfPause(change *v1alpha1.Change) bool {
	pause := t.record.Spec.Pause
	return pause != nil && slices.ContainsFunc(pause.Fields, func(field v1alpha1.PauseField) bool { return sets(change, field) })
}

// Resuming means that the guard is about to put back the fields of a pause that has ended. Its own writes
// pass no webhook, so this stands in for their admission.
type Resuming struct{}

func (Resuming) applyTo(t *transition) error {
	for _, change := range t.changes(func(change *v1alpha1.Change) bool { return change.PartOfPause && !change.Outcome.Settled() }) {
		Write{}.attempt(t, change, v1alpha1.OutcomeReverted, t.causeOfEnd())
	}
	return nil
}

// Resumed means that the guard has done all it can to make the engine sync again.
type Resumed struct{}

func (Resumed) applyTo(t *transition) error {
	if !t.record.OpenAt(t.now) && t.record.Status.ResumedAt == nil {
		t.record.Status.ResumedAt = new(metav1.NewTime(t.now))
	}
	return nil
}

// RollbackSeen is what the engine reports of a rollback.
type RollbackSeen struct {
	Of *v1alpha1.Rollback
	// After is the phase that the report was read against. If the record has moved on since, the report is dropped.
	After  v1alpha1.RollbackPhase
	Status v1alpha1.RollbackStatus
}

func (e RollbackSeen) applyTo(t *transition) error {
	if status := t.record.Status.Rollback; isSameRollback(t.record.Rollback(), e.Of) && t.record.OpenAt(t.now) && status != nil && status.Phase == e.After {
		status.Phase, status.Message, status.Plan = e.Status.Phase, e.Status.Message, cmp.Or(e.Status.Plan, status.Plan)
	}
	return nil
}

func isSameRollback(a, b *v1alpha1.Rollback) bool {
	return a != nil && b != nil && a.At.UnixMicro() == b.At.UnixMicro()
}

// pause starts a window's pause, or adds a rollback to it.
func (t *transition) pause(pause *v1alpha1.Pause, grant v1alpha1.Grant) {
	if pause.Rollback != nil && !isSameRollback(pause.Rollback, t.record.Rollback()) {
		t.keepRollback()
		t.record.Status.Rollback = &v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackPending}
	}
	if earlier := t.record.Relay(); pause.Relay != nil && (earlier == nil || earlier.ID != pause.Relay.ID) {
		t.record.Status.Relay = &v1alpha1.RelayStatus{Phase: v1alpha1.RelayPending}
	}
	next := pause.DeepCopy()
	next.By, next.At = grant.By, &grant.At
	if earlier := t.record.Spec.Pause; earlier != nil {
		next.By, next.At = earlier.By, earlier.At
	}
	t.record.Spec.Pause, t.record.Status.ResumedAt = next, nil
}

// pauseNotices are what people must be told of a pause and its rollback.
func pauseNotices(before, after *v1alpha1.BreakGlass) []Notice {
	var notices []Notice
	add := func(eventType, reason, format string, args ...any) {
		notices = append(notices, Notice{after.Spec.Target, eventType, reason, fmt.Sprintf(format, args...)})
	}
	if before.Status.ResumedAt == nil && after.Status.ResumedAt != nil {
		add(corev1.EventTypeNormal, "BreakGlassResumed", "The pause of %s has ended.", after.Spec.Owner)
	}
	if HasPauseAhead(after) && !after.Status.WarnedFor.Equal(before.Status.WarnedFor) {
		advice := ", or extend window " + after.Name
		if EndsSoonerOnHub(after) {
			advice = ": the hub has given it no more time"
		}
		add(corev1.EventTypeWarning, "BreakGlassResuming", "The pause of %s ends at %s, and what Git has is then deployed. Mend Git first%s.",
			after.Spec.Owner, timetext.Format(FirstEnd(after)), advice)
	}
	switch was, now := before.RelayPhase(), after.RelayPhase(); {
	case after.Status.State != v1alpha1.StateOpen || was == now:
	case now == v1alpha1.RelayEnded:
		add(corev1.EventTypeWarning, "BreakGlassResumed", "The pause of %s has ended before its window: %s.", after.Spec.Owner, after.Status.Relay.Message)
	// With no message, the hub only lets the engine run to roll back.
	case now == v1alpha1.RelayInterrupted || was == v1alpha1.RelayInEffect && after.Status.Relay.Message != "":
		add(corev1.EventTypeWarning, "BreakGlassResumed", "The pause of %s is no longer confirmed: %s.", after.Spec.Owner, after.Status.Relay.Message)
	}
	if was, now := before.Status.Rollback, after.Status.Rollback; was != nil && now != nil && was.Phase != now.Phase &&
		slices.Contains([]v1alpha1.RollbackPhase{v1alpha1.RollbackRefused, v1alpha1.RollbackFailed, v1alpha1.RollbackUndone}, now.Phase) {
		add(corev1.EventTypeWarning, "BreakGlassRollback"+string(now.Phase), "The rollback of %s is not in effect: %s. See kubectl gitonly status.", after.Spec.Owner, now.Message)
	}
	return notices
}
