package history

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
)

func onDay(n int) time.Time { return time.Date(2026, time.January, n, 0, 0, 0, 0, time.UTC) }

// readOn is a cluster that has been watched since day 1, and whose records begin on another.
func readOn(day int, cluster string, recordsBegin int, gaps ...Gap) *History {
	h := newHistory(Filter{}, onDay(day))
	h.Coverage = []Coverage{{
		Cluster: cluster, ID: "id-" + cluster, Server: "https://" + cluster, Since: onDay(recordsBegin), WatchedSince: onDay(1), Until: onDay(day), Gaps: gaps,
	}}
	return h
}

func (h *History) with(change func(*History)) *History {
	change(h)
	return h
}

// inDays reads like "eu since 1: guard-down 3-4".
func inDays(h *History) string {
	day := func(at time.Time) string {
		if at.IsZero() {
			return ""
		}
		return fmt.Sprint(at.Day())
	}
	var lines []string
	for _, c := range h.Coverage {
		words := []string{c.Cluster, "since", cmp.Or(day(c.Since), "?") + ":"}
		for _, gap := range c.Gaps {
			words = append(words, string(gap.Cause), day(gap.From)+"-"+day(gap.To))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "; ")
}

func TestAMergedReportStatesEveryTimeThatItKnowsNothingOf(t *testing.T) {
	type parts = []*History
	now := onDay(30)
	down := func(from, to int) Gap { return Gap{From: onDay(from), To: onDay(to), Cause: v1alpha1.GapGuardDown} }
	stillDown := Gap{From: onDay(8), Cause: v1alpha1.GapGuardDown}
	unreachable := func(context string) *History {
		return Unreachable(ClusterSource{Context: "my-" + context, Server: "https://" + context}, os.ErrDeadlineExceeded, Filter{}, now)
	}
	during := func(from, to int) func(*History) {
		return func(h *History) { h.Filter = Filter{Since: onDay(from), Until: onDay(to)} }
	}
	elsewhere := func(h *History) { h.Coverage[0].ID, h.Coverage[0].Server = "other", "https://other" }
	madeAnew := func(h *History) { h.Coverage[0].ID, h.Coverage[0].WatchedSince = "new", onDay(15) }

	for name, c := range map[string]struct {
		parts parts
		want  string
	}{
		"an export that overlaps the records":  {parts{readOn(30, "eu", 5, down(3, 4)), readOn(10, "eu", 1, down(3, 4))}, "eu since 1: guard-down 3-4"},
		"an export that was made too early":    {parts{readOn(30, "eu", 20), readOn(10, "eu", 1)}, "eu since 1: not-exported 10-20"},
		"a period that was left out":           {parts{readOn(30, "eu", 1).with(during(2, 10)), readOn(30, "eu", 1).with(during(20, 30))}, "eu since 2: not-exported 10-20"},
		"periods that meet":                    {parts{readOn(30, "eu", 1).with(during(2, 10)), readOn(30, "eu", 1).with(during(10, 30))}, "eu since 2:"},
		"a gap that ended after the export":    {parts{readOn(10, "eu", 1, stillDown), readOn(30, "eu", 1, down(8, 12))}, "eu since 1: guard-down 8-12"},
		"a cluster that cannot be reached":     {parts{readOn(30, "eu", 1), unreachable("us")}, "eu since 1:; my-us since ?: unreachable -30"},
		"the same, with an export":             {parts{unreachable("us"), readOn(10, "us", 1)}, "us since 1: unreachable 10-30"},
		"one with only an older export":        {parts{readOn(30, "eu", 1), readOn(10, "us", 1, stillDown)}, "eu since 1:; us since 1: guard-down 8-10 not-exported 10-30"},
		"a hole that another export fills":     {parts{Merge(parts{readOn(30, "eu", 20), readOn(10, "eu", 1)}, Filter{}, now), readOn(25, "eu", 5)}, "eu since 1:"},
		"two clusters of one name":             {parts{readOn(30, "eu", 1), readOn(30, "eu", 2).with(elsewhere)}, "eu (https://eu) since 1:; eu (https://other) since 2:"},
		"a Coverage record that was made anew": {parts{readOn(30, "eu", 1).with(madeAnew), readOn(10, "eu", 1)}, "eu since 1: not-exported 10-15"},
	} {
		if got := inDays(Merge(c.parts, Filter{}, now)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAMergedReportCountsEachRecordOnceInItsNewestVersion(t *testing.T) {
	entry := func(record string, uid types.UID, count int64) Entry {
		return Entry{Record: record, Decision: v1alpha1.Decision{Object: v1alpha1.ObjectRef{UID: uid}}, Occurrences: Occurrences{Count: count}}
	}
	holding := func(h *History, reviews []Review, entries ...Entry) *History {
		h.Entries, h.Windows = entries, []Window{{Record: "shop/w", Target: v1alpha1.ObjectRef{UID: types.UID(h.Coverage[0].ID)}, Reviews: reviews}}
		h.setCluster(h.Coverage[0].Cluster)
		return h
	}
	merged := Merge([]*History{
		holding(readOn(10, "eu", 1), nil, entry("shop/denied-1", "a", 1), entry("shop/denied-2", "b", 10), entry("home/cluster-mode-1", "", 100)),
		holding(readOn(30, "eu", 1), []Review{{By: "reviewer"}}, entry("home/shop.denied-1", "a", 2), entry("home/cluster-mode-1", "", 100)),
		holding(readOn(30, "us", 1), nil, entry("home/cluster-mode-1", "", 1000)),
	}, Filter{}, onDay(30))
	counts := map[string]int64{}
	for _, entry := range merged.Entries {
		counts[entry.Cluster] += entry.Count
	}
	if counts["eu"] != 112 || counts["us"] != 1000 || len(merged.Windows) != 2 {
		t.Errorf("the counts are %v, with %d windows", counts, len(merged.Windows))
	}
	if merged.KeepUnreviewed(); len(merged.Windows) != 1 || merged.Windows[0].Cluster != "us" {
		t.Errorf("unreviewed are %s", toJSON(merged.Windows))
	}
}

func TestTheRecordsBeginWhereRetentionHasLeftThemWhole(t *testing.T) {
	discard := func(reason v1alpha1.DiscardReason, day int) []v1alpha1.Discard {
		return []v1alpha1.Discard{{Reason: reason, Count: 7, Through: metav1.NewTime(onDay(day))}}
	}
	for name, c := range map[string]struct {
		oldestRecord       int
		discards           []v1alpha1.Discard
		since, inThePeriod int
	}{
		"a quiet start":                {9, nil, 5, 0},
		"records of an older guard":    {2, nil, 2, 0},
		"a cap":                        {6, discard(v1alpha1.DiscardCount, 20), 20, 7},
		"discards before the period":   {9, discard(v1alpha1.DiscardAge, 8), 8, 0},
		"a flood in this namespace":    {9, []v1alpha1.Discard{{Namespace: "shop", Count: 7, Through: metav1.NewTime(onDay(20))}}, 20, 7},
		"a flood in another":           {9, []v1alpha1.Discard{{Namespace: "other", Count: 7, Through: metav1.NewTime(onDay(20))}}, 5, 0},
		"a queue that overflowed once": {9, discard(v1alpha1.DiscardDropped, 20), 5, 7},
	} {
		got := Coverage{Since: onDay(c.oldestRecord), Until: onDay(30)}
		got.fill(&v1alpha1.Coverage{Status: v1alpha1.CoverageStatus{Since: metav1.NewTime(onDay(5)), LastSeen: metav1.NewTime(onDay(30)), Discards: c.discards}}, "shop")
		if got = got.within(Filter{Since: onDay(10)}); got.Since.Day() != c.since || got.Discarded != int64(c.inThePeriod) {
			t.Errorf("%s: got %s", name, toJSON(got))
		}
	}
}

func firstReleasesExport(t *testing.T) string {
	t.Helper()
	content, err := os.ReadFile("../../../../api/v1alpha1/testdata/bd9972d/audit.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func zipped(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return out.String()
}

func TestAnExportReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := firstReleasesExport(t)
	want, err := FromExport("q1.json", strings.NewReader(clean))
	if err != nil || len(want.Entries) == 0 || len(want.Windows) == 0 || want.Windows[0].Cluster != want.Coverage[0].Server {
		t.Fatalf("got %s, %v", toJSON(want), err)
	}
	fromPowerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	for name, saved := range map[string]string{"with a BOM": "\ufeff" + clean, "by PowerShell": fromPowerShell, "gzipped": zipped(clean)} {
		if got, err := FromExport("q1.json", strings.NewReader(saved)); err != nil || toJSON(got) != toJSON(want) {
			t.Errorf("%s: got %s, %v", name, toJSON(got), err)
		}
	}
}

func TestABadExportIsNamedWithItsCause(t *testing.T) {
	clean := firstReleasesExport(t)
	const head = `{"apiVersion": "gitonly.dev/v1alpha1", "kind": "AuditReport"`
	for content, want := range map[string]string{
		"":                                     "is empty",
		"\ufeff\r\n":                           "is empty",
		clean[:len(clean)/2]:                   "is cut short",
		zipped(clean)[:200]:                    "is cut short",
		clean + clean:                          "goes on after the end",
		"first_seen,last_seen\n":               "is not a JSON object at line 1",
		"[]":                                   "is not a JSON object",
		`{"apiVersion": "v1", "kind": "List"}`: `is of another kind: "List"`,
		head + "}":                             "is not a whole export",
		head + ",\n\"entries\": 7}":            "is damaged at line 2",
		head + ", \"note\": \"caf\xe9\"}":      "is not in UTF-8",
		head + `, "source": {"auditLogs": [{}]}}`: "was made from audit logs",
	} {
		if _, err := FromExport("q1.json", strings.NewReader(content)); err == nil || !strings.HasPrefix(err.Error(), "q1.json "+want) {
			t.Errorf("%.40q: got %v, want %q", content, err, want)
		}
	}
}
