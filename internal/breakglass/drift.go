package breakglass

// Drift is a write that got in outside any window: one by the emergency group, or one that the mode let
// through. Its AuditEntry keeps its changes, and the same events settle them as settle a window's. No
// window's view has them, so they are never held.

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// scopeDrift marks a record that exists only in memory, and was never open.
const scopeDrift v1alpha1.Scope = "Drift"

// DriftRecord is an entry's changes in the form that Apply takes.
func DriftRecord(entry *v1alpha1.AuditEntry) *v1alpha1.BreakGlass {
	return &v1alpha1.BreakGlass{
		ObjectMeta: metav1.ObjectMeta{Namespace: entry.Namespace, Name: entry.Name},
		Spec:       v1alpha1.BreakGlassSpec{Scope: scopeDrift},
		Status:     v1alpha1.BreakGlassStatus{Changes: entry.Changes},
	}
}

func (t *transition) isDrift() bool { return t.record.Spec.Scope == scopeDrift }

// DriftAdmitted adds the changes of such a write.
type DriftAdmitted Changed

func (e DriftAdmitted) applyTo(t *transition) error {
	for _, change := range e.Changes {
		t.record.Status.Changes = append(t.record.Status.Changes, t.awaitingStorage(change, e.ResourceVersion))
	}
	return nil
}

// AboutDrift adapts evidence to changes that the engine may undo before the guard has first looked at them.
func AboutDrift(events []Event) []Event {
	events = slices.Clone(events)
	for i, event := range events {
		if observed, isObserved := event.(Observed); isObserved {
			observed.Traces = unheldTraces{observed.Traces}
			events[i] = observed
		}
	}
	return events
}

type unheldTraces struct{ Traces }

// EngineWroteAt is the end of that second. Self-heal within the second of a write must not show that it was never stored.
func (u unheldTraces) EngineWroteAt() time.Time {
	at := u.Traces.EngineWroteAt()
	if at.IsZero() {
		return at
	}
	return at.Add(time.Second - time.Microsecond)
}
