package report

import (
	"encoding/csv"
	"encoding/json"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
)

var morning = time.Date(2026, time.March, 31, 9, 0, 0, 0, time.UTC)

// historyOf puts text wherever a user's words can reach.
func historyOf(text string) *history.History {
	object := v1alpha1.ObjectRef{Kind: text, Namespace: text, Name: text}
	owner := &v1alpha1.OwnerRef{Engine: text, Kind: text, Name: text}
	field := v1alpha1.Field{Path: text, From: text, To: text}
	return &history.History{
		Source:   history.Source{Exports: []history.ExportSource{{File: text, Filter: history.Filter{Users: []string{text}}}}},
		Coverage: []history.Coverage{{Cluster: text, Unknown: text}, {Cluster: text, Gaps: []history.Gap{{Cause: v1alpha1.GapCause(text), Detail: text}}}},
		Entries: []history.Entry{{
			Decision: v1alpha1.Decision{
				Verdict: v1alpha1.VerdictDenied, Reason: text, Mode: text, User: text, ViaUI: true, InitiatedBy: text,
				Object: object, Owner: owner, Fields: []v1alpha1.Field{field},
			},
			Occurrences: history.Occurrences{Count: 1, FirstSeen: morning, LastSeen: morning},
		}},
		Windows: []history.Window{{
			Record: text, Target: object, Owner: owner, OpenedBy: text, Reason: text, OpenedAt: morning, EndsAt: morning.Add(time.Hour),
			Closed: true, ClosedBy: text, Cluster: text, Ticket: text, Reviews: []history.Review{{By: text, Comment: text, Ticket: text, At: morning}},
			Extensions: []history.Extension{{By: text, Reason: text, At: morning, Until: morning.Add(time.Hour)}},
			Changes:    []history.Change{{By: text, At: morning, Object: object, Owner: owner, Field: field, Outcome: v1alpha1.Outcome(text)}},
		}},
	}
}

func written(t *testing.T, write Writer, h *history.History) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out, h); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

const controls = "\x1b[2J\u009b31m\a\r\x7f\u0085\uffff"

func TestAReasonCannotDriveTheAuditorsTerminal(t *testing.T) {
	for format, write := range Formats {
		for _, groupBy := range [][]history.Dimension{nil, history.Dimensions} {
			h := historyOf(controls + "\tforged\nline")
			if groupBy != nil {
				h.Summarize(groupBy)
			}
			out := written(t, write, h) + strings.Join(slices.Concat(Omissions(h), Coverage(h)), "")
			if strings.ContainsFunc(out, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
				t.Errorf("%s has a control character: %q", format, out)
			}
			if !strings.Contains(out, "forged") || regexp.MustCompile(`(?m)^line`).MatchString(out) {
				t.Errorf("%s lost the text, or let it start a line: %q", format, out)
			}
		}
	}
}

func TestAProgramGetsAReasonBackExactly(t *testing.T) {
	const reason = controls + "\n<é😀> yes"
	var fromJSON, fromYAML history.History
	if err := json.Unmarshal([]byte(written(t, JSON, historyOf(reason))), &fromJSON); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(written(t, YAML, historyOf(reason))), &fromYAML); err != nil {
		t.Fatal(err)
	}
	if fromJSON.Windows[0].Reason != reason || fromYAML.Windows[0].Reason != reason {
		t.Errorf("JSON gave %q and YAML %q, want %q", fromJSON.Windows[0].Reason, fromYAML.Windows[0].Reason, reason)
	}
}

func TestAReasonCannotRunInTheAuditorsSpreadsheet(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "  =1": "'  =1", "\t=1": `\t=1`, "＝1": "'＝1",
		"INC-1;=1+1": "INC-1;'=1+1", `say "a, b" - twice`: `say "a, b" - twice`,
	} {
		records, err := csv.NewReader(strings.NewReader(written(t, CSV, historyOf(text)))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, column := range []string{"user", "namespace", "kind", "name", "app", "reason"} {
			for _, record := range records[2:] {
				if got := record[slices.Index(records[0], column)]; got != want {
					t.Errorf("%s is %q, want %q", column, got, want)
				}
			}
		}
	}
}

func TestAReasonCannotRunInTheAuditorsBrowser(t *testing.T) {
	const markup = `"'></script></title><img src=x onerror=alert(1)>`
	page := written(t, HTML, historyOf(markup))
	if strings.Contains(page, "<img") || !strings.Contains(html.UnescapeString(page), "<h3>"+markup+"</h3>") {
		t.Errorf("the markup is not shown as text:\n%s", page)
	}
}

func TestAnAuditorsBrowserRunsOnlyTheReportsOwnStyleAndScript(t *testing.T) {
	page := written(t, HTML, historyOf("text"))
	policy := html.UnescapeString(regexp.MustCompile(`Content-Security-Policy" content="([^"]*)"`).FindStringSubmatch(page)[1])
	for _, element := range []string{"style", "script"} {
		inline := regexp.MustCompile(`(?s)<` + element + `>(.*)</` + element + `>`).FindStringSubmatch(page)[1]
		if !strings.Contains(policy, element+"-src "+hashSource(inline)) {
			t.Errorf("the policy %q would block the page's %s", policy, element)
		}
	}
	if !strings.HasPrefix(policy, "default-src 'none'") || regexp.MustCompile(`\b(src|href|style)=|url\(`).MatchString(page) {
		t.Error("the page is not self-contained")
	}
}

func TestAnAuditorFindsUnsettledWindowsFirst(t *testing.T) {
	h := &history.History{}
	for i, state := range []v1alpha1.WindowState{v1alpha1.StateSettled, v1alpha1.StateUnsettled, v1alpha1.StateOpen, v1alpha1.StateSettled} {
		opened := morning.Add(time.Duration(i) * time.Hour)
		h.Windows = append(h.Windows, history.Window{State: state, Reason: string(rune('a' + i)), OpenedAt: opened, EndsAt: opened.Add(45 * time.Minute)})
	}
	page := written(t, HTML, h)
	if got := strings.Join(regexp.MustCompile(`<h3>.`).FindAllString(page, -1), ""); got != "<h3>b<h3>c<h3>d<h3>a" {
		t.Errorf("the order is %s", got)
	}
	if !strings.Contains(page, ">45m<") {
		t.Error("the windows' length is missing")
	}
}

func TestAnAuditorsChartStacksEachDaysVerdicts(t *testing.T) {
	row := func(days int, verdict v1alpha1.Verdict, count int64) history.Row {
		return history.Row{Decision: v1alpha1.Decision{Verdict: verdict}, Occurrences: history.Occurrences{Count: count, LastSeen: morning.AddDate(0, 0, days)}}
	}
	c := newChart([]history.Row{row(0, v1alpha1.VerdictDenied, 15), row(0, v1alpha1.VerdictWarned, 10), row(0, v1alpha1.VerdictDenied, 5), row(19, v1alpha1.VerdictDenied, 39)},
		morning, morning.AddDate(0, 0, 19))
	want := []bar{
		{X: 0.6, Y: 50, Width: 3.8, Height: 50, Verdict: v1alpha1.VerdictDenied, Title: "Mar 31: 20 denied"},
		{X: 0.6, Y: 25, Width: 3.8, Height: 25, Verdict: v1alpha1.VerdictWarned, Title: "Mar 31: 10 warned"},
		{X: 95.6, Y: 2.5, Width: 3.8, Height: 97.5, Verdict: v1alpha1.VerdictDenied, Title: "Apr 19: 39 denied"},
	}
	if c.Step != "day" || c.Top != 40 || !slices.Equal(c.Bars, want) {
		t.Errorf("the chart is %+v", c)
	}
}

func TestAScriptFindsTheBareOutcomeInTheTablesStatus(t *testing.T) {
	h := historyOf("x")
	change := &h.Windows[0].Changes[0]
	change.Outcome, change.Cause, change.Commit = v1alpha1.OutcomeInGit, v1alpha1.CauseCommitted, "4f2a9c1"
	if table := written(t, Table, h); !regexp.MustCompile(`x -> x \(Committed, commit 4f2a9c1\) {2,}InGit {2,}x\n`).MatchString(table) {
		t.Errorf("the table is\n%s", table)
	}
}
