package report

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
)

func march(day int) time.Time { return time.Date(2026, time.March, day, 0, 0, 0, 0, time.UTC) }

func TestAnAuditorIsToldNoMoreThanIsKnownOfThePeriod(t *testing.T) {
	outage := history.Gap{From: march(12), To: march(12).Add(90 * time.Second), Cause: v1alpha1.GapGuardDown}
	warning := history.Gap{From: march(2), Cause: history.GapNotEnforcing, Detail: "warn"}
	capped := v1alpha1.Discard{Kind: "BreakGlass", Reason: v1alpha1.DiscardCount, Count: 50, Through: metav1.NewTime(march(11))}
	for _, c := range []struct {
		coverage    history.Coverage
		label, says string
	}{
		{history.Coverage{WatchedSince: march(1)}, "In force", "in force from 2026-03-10 00:00 to 2026-03-20 00:00 UTC, with no gap."},
		{history.Coverage{WatchedSince: march(15)}, "Partly known", "from 2026-03-15 00:00 to 2026-03-20 00:00 UTC, with no gap. It is not known whether it was before then."},
		{history.Coverage{WatchedSince: march(25)}, "Not known", "after the period"},
		{history.Coverage{Unknown: "you may not look"}, "Not known", "you may not look"},
		{history.Coverage{WatchedSince: march(1), Gaps: []history.Gap{outage}}, "1 gap", "Gap (guard-down) of 90s, from 2026-03-12 00:00:00 to 2026-03-12 00:01:30 UTC"},
		{history.Coverage{WatchedSince: march(1), Since: march(11)}, "In force", "The records begin at 2026-03-11 00:00 UTC, after the start of the period."},
		{history.Coverage{WatchedSince: march(1), Discards: []v1alpha1.Discard{capped}}, "In force", "50 BreakGlass records discarded to stay within the cap"},
		{history.Coverage{WatchedSince: march(1), Unenforced: []history.Gap{warning}}, "Not enforcing", "Nothing was being refused for 10d, because the cluster's mode"},
		{history.Coverage{WatchedSince: march(1), NamespaceModes: map[string]string{"a": "enforce", "b": "audit"}}, "In force", "1 namespace had a mode that does not refuse hand edits: b (audit)."},
	} {
		s := newStatement(c.coverage, "", march(10), march(20))
		if text := s.Summary + " " + strings.Join(s.Details, " "); s.Label != c.label || !strings.Contains(text, c.says) {
			t.Errorf("got %s: %s\nwant %s: %s", s.Label, text, c.label, c.says)
		}
	}
}

func TestTheChartSpansThePeriodAndStopsAtThePresent(t *testing.T) {
	for name, c := range map[string]struct {
		filter      history.Filter
		first, last string
	}{
		"a period in the past":      {history.Filter{Since: march(8), Until: march(16)}, "Mar 8", "Mar 15"},
		"one that is not over":      {history.Filter{Since: march(10), Until: march(31)}, "Mar 10", "Mar 17"},
		"none, so all that is kept": {history.Filter{}, "Mar 11", "Mar 17"},
	} {
		now, denied := march(17).Add(9*time.Hour), history.Occurrences{Count: 1, FirstSeen: march(14), LastSeen: march(14)}
		labels := newPage(&history.History{
			GeneratedAt: now, Filter: c.filter, Coverage: []history.Coverage{{Since: march(11), Until: now}},
			Entries: []history.Entry{{Decision: v1alpha1.Decision{Verdict: v1alpha1.VerdictDenied}, Occurrences: denied}},
		}).Chart.Labels
		if labels[0].Text != c.first || labels[len(labels)-1].Text != c.last {
			t.Errorf("%s: the axis is %v", name, labels)
		}
	}
}

func TestAnAuditorIsToldOfAnExportThatWasNarrowed(t *testing.T) {
	h := &history.History{Filter: history.Filter{Namespace: "shop"}, Source: history.Source{Exports: []history.ExportSource{
		{File: "q1.json", Filter: history.Filter{Namespace: "shop"}}, {File: "q2.json", Filter: history.Filter{Users: []string{"dev"}}},
	}}}
	if got := Omissions(h); !slices.Equal(got, []string{"q2.json does not have all the records of its period: it was made for only user dev."}) {
		t.Errorf("got %q", got)
	}
}

func TestEveryFormatShowsWhatAWindowDidBesidesItsFixes(t *testing.T) {
	app, made := v1alpha1.ObjectRef{Kind: "Application", Name: "shop"}, v1alpha1.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: "stopgap"}
	h := &history.History{GeneratedAt: march(20), Windows: []history.Window{{
		Record: "shop/w", Target: app, OpenedBy: "oncall", OpenedAt: march(10), EndsAt: march(11),
		Pause: &v1alpha1.Pause{Object: app}, Created: []v1alpha1.CreatedObject{{Object: made, At: metav1.NewTime(march(10))}},
	}}}
	for format, write := range Formats {
		var out strings.Builder
		if err := write(&out, h); err != nil {
			t.Fatal(err)
		}
		if text := out.String(); !strings.Contains(text, "pause") || !strings.Contains(text, "stopgap") || strings.Contains(text, "Nothing was changed") {
			t.Errorf("%s:\n%s", format, text)
		}
	}
}
