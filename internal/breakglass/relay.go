package breakglass

import (
	"cmp"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Answered is what a hub's link says of a window's pause.
type Answered struct{ v1alpha1.RelayAnswer }

func (e Answered) applyTo(t *transition) error {
	record := t.record
	if relay := record.Relay(); relay == nil || relay.ID != e.ID || record.RelayPhase().IsOver() {
		return nil
	}
	record.Status.Relay = e.RelayStatus.DeepCopy()
	asked, status := record.Rollback(), record.Status.Rollback
	switch {
	case asked == nil || status == nil || !record.OpenAt(t.now) || status.Phase == v1alpha1.RollbackRefused:
	case e.Phase.IsOver() && status.Phase == v1alpha1.RollbackPending:
		status.Phase, status.Message = v1alpha1.RollbackRefused, e.Message
	case e.Phase.IsOver() && status.Phase != v1alpha1.RollbackRehearsed:
		status.Phase, status.Message = v1alpha1.RollbackUndone, e.Message
	case e.Rollback != nil && e.RollbackAt.Equal(&asked.At):
		status.Phase, status.Message, status.Plan = e.Rollback.Phase, e.Rollback.Message, cmp.Or(e.Rollback.Plan, status.Plan)
	}
	return nil
}

// EndsSoonerOnHub reports whether a hub will end a window's pause before the window ends. It allows no more, or has missed an extension.
func EndsSoonerOnHub(record *v1alpha1.BreakGlass) bool {
	relay := record.Status.Relay
	return relay != nil && relay.Until != nil && record.EndsAt().Sub(relay.Until.Time) > time.Second
}

// FirstEnd is when a window ends, or its pause if that is sooner.
func FirstEnd(record *v1alpha1.BreakGlass) time.Time {
	if EndsSoonerOnHub(record) {
		return record.Status.Relay.Until.Time
	}
	return record.EndsAt()
}

// HasPauseAhead reports whether a window has a pause whose end is still to come. A hub that is ending one gives no time.
func HasPauseAhead(record *v1alpha1.BreakGlass) bool {
	relay := record.Status.Relay
	return record.Spec.Pause != nil && (relay == nil || relay.Until != nil || relay.Phase == v1alpha1.RelayPending)
}
