package breakglass_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/hold"
)

// newDrift is a write outside any window that set replicas from 3 to 9, on top of version 10.
func newDrift(t *testing.T) *story {
	s := &story{t: t, now: start.Add(time.Second / 2), record: breakglass.DriftRecord(&v1alpha1.AuditEntry{})}
	return s.apply(breakglass.DriftAdmitted{ResourceVersion: "10", Changes: []v1alpha1.Change{{
		Object: checkout, At: metav1.NewMicroTime(s.now), Class: v1alpha1.ClassDeclared,
		Steps: []string{"f:spec", "f:replicas"}, Before: "3", After: "9", Revision: "old",
	}}})
}

func TestDriftIsNeverHeldAndEndsOnEvidence(t *testing.T) {
	const soon, later = 2 * time.Second, 15 * time.Second
	// managedFields keep time to the second, so this write seems to be older than the drift.
	seeEarlySelfHeal := func(s *story) *story {
		observed := s.observation(3, "12")
		observed.Traces = traces{engine: true, wroteAt: start}
		return s.apply(breakglass.AboutDrift([]breakglass.Event{observed})...)
	}
	for _, test := range []struct {
		name string
		play func(*story) *story
		want string
	}{
		{"stored", func(s *story) *story { return s.see(9, "11") }, "Unsettled Unsettled/NoWindow"},
		{"never stored", func(s *story) *story { return s.after(later).see(3, "10") }, "Settled Reverted/NeverStored"},
		{"undone by self-heal", func(s *story) *story {
			return s.see(9, "11").engineSends(hold.Undone, false).seeEngines(3, "12")
		}, "Settled Reverted/NoWindow"},
		{"undone before the first look", func(s *story) *story {
			return seeEarlySelfHeal(seeEarlySelfHeal(s.after(soon)).after(later))
		}, "Settled Reverted/NoWindow?"},
		{"replaced by Git", func(s *story) *story {
			return s.see(9, "11").engineSends(hold.Replaced, false).seeEngines(6, "12")
		}, "Settled Overridden/Committed abc"},
	} {
		s := test.play(newDrift(t))
		if s.reasons = nil; strings.TrimSpace(s.String()) != test.want {
			t.Errorf("%s: got %q, want %q", test.name, s, test.want)
		}
	}
}
