package history

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

func TestAnAuditorSeesAWindowEndByTheClockWhileNoGuardRuns(t *testing.T) {
	record := &v1alpha1.BreakGlass{
		Spec: v1alpha1.BreakGlassSpec{
			Grants:    []v1alpha1.Grant{{By: "oncall", Reason: "INC-1", At: metav1.NewTime(atMinute(0))}},
			ExpiresAt: metav1.NewTime(atMinute(30)),
		},
		Status: v1alpha1.BreakGlassStatus{State: v1alpha1.StateOpen, Changes: []v1alpha1.Change{{
			Path: "data.password", Steps: []string{"f:data", "f:password"}, After: `"gitonly-hash:0a1b"`, Outcome: v1alpha1.OutcomeHeld,
		}}},
	}
	if w := windowOf(record, atMinute(29)); w.State != v1alpha1.StateOpen || w.Changes[0].Outcome != v1alpha1.OutcomeHeld {
		t.Errorf("before its end, the window is %s", toJSON(w))
	}
	w := windowOf(record, atMinute(30))
	if w.State != v1alpha1.StateUnsettled || w.Changes[0].Outcome != v1alpha1.OutcomeUnsettled || w.Changes[0].To != "(hidden)" {
		t.Errorf("at its end, the window is %s", toJSON(w))
	}
}
