package notify

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

func windowWith(left time.Duration, changes ...v1alpha1.Change) *v1alpha1.BreakGlass {
	end := metav1.NewTime(now.Add(left))
	return &v1alpha1.BreakGlass{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "checkout-1"},
		Spec:       v1alpha1.BreakGlassSpec{Grants: []v1alpha1.Grant{{By: "oncall", At: metav1.NewTime(now.Add(-time.Hour)), Until: end}}, ExpiresAt: end},
		Status:     v1alpha1.BreakGlassStatus{WarnedFor: &end, Changes: changes},
	}
}

func change(outcome v1alpha1.Outcome, cause v1alpha1.Cause) v1alpha1.Change {
	return v1alpha1.Change{Path: "spec.replicas", Steps: []string{"f:spec", "f:replicas"}, Outcome: outcome, Cause: cause, SettledAt: new(metav1.NewTime(now))}
}

func TestWhatATeamIsToldOfAWindow(t *testing.T) {
	held, lost := change(v1alpha1.OutcomeHeld, v1alpha1.CauseWindowOpen), change(v1alpha1.OutcomeReverted, v1alpha1.CauseOutage)
	for name, c := range map[string]struct {
		record *v1alpha1.BreakGlass
		want   string
	}{
		"with time left":           {windowWith(time.Hour, held), ""},
		"near its end":             {windowWith(time.Minute, held), "window.expiring"},
		"near its end, all in Git": {windowWith(time.Minute, change(v1alpha1.OutcomeInGit, v1alpha1.CauseCommitted)), ""},
		"too late for the warning": {windowWith(-time.Minute, held), "window.ended"},
		"two fixes lost at once":   {windowWith(time.Hour, lost, lost), "fix.lost"},
		"a new value from Git":     {windowWith(time.Hour, change(v1alpha1.OutcomeOverridden, v1alpha1.CauseCommitted)), "fix.overridden"},
		"a fix undone by hand":     {windowWith(time.Hour, change(v1alpha1.OutcomeReverted, v1alpha1.CauseEdited)), ""},
		"a write that was refused": {windowWith(time.Hour, change(v1alpha1.OutcomeReverted, v1alpha1.CauseNeverStored)), ""},
	} {
		var types []string
		for _, m := range aboutWindow(c.record, now) {
			types = append(types, m.Type)
		}
		if got, want := strings.Join(types, " "), strings.TrimSpace("window.opened "+c.want); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAWindowThatMovesOutOfADeletedNamespaceIsNotToldOfAgain(t *testing.T) {
	record := windowWith(-time.Minute, change(v1alpha1.OutcomeReverted, v1alpha1.CauseOutage))
	var p progress
	p.finish(aboutWindow(record, now), nil, now)
	record.Namespace, record.Name = "gitonly-system", "shop."+record.Name
	if due := p.due(aboutWindow(record, now.Add(time.Minute))); len(due) > 0 {
		t.Errorf("due again: %v", due)
	}
}

func TestASummaryCountsOnlyTheDenialsSinceTheLast(t *testing.T) {
	denials := func(count int64, at time.Time) v1alpha1.AuditEntry {
		return v1alpha1.AuditEntry{Spec: v1alpha1.Decision{User: "dev"}, Status: v1alpha1.Occurrences{Count: count, LastSeen: metav1.NewTime(at)}}
	}
	before := now.Add(-time.Second) // It is in the hour before now's.
	var tally denialTally
	for _, step := range []struct {
		entries []v1alpha1.AuditEntry
		want    int64
	}{
		{[]v1alpha1.AuditEntry{denials(3, before)}, 3},
		{[]v1alpha1.AuditEntry{denials(3, before)}, 0},
		{[]v1alpha1.AuditEntry{denials(5, before), denials(4, now)}, 6},
	} {
		var summary *message
		if summary, tally = tally.summarize(step.entries, now); (summary == nil) != (step.want == 0) || summary != nil && summary.Data.Count != step.want {
			t.Errorf("got %+v, want a count of %d", summary, step.want)
		}
	}
}
