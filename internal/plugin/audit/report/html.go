package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/text/plain"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/style.css
	pageStyle string
	//go:embed page/filter.js
	pageScript string
)

// objections are the verdicts that the chart and the rankings count.
var objections = []v1alpha1.Verdict{v1alpha1.VerdictDenied, v1alpha1.VerdictWouldDeny, v1alpha1.VerdictWarned}

const rankingLength = 5

type page struct {
	Style  template.CSS
	Script template.JS
	Policy string

	Generated time.Time
	Subject   []string
	Omissions []string
	From, To  time.Time
	Coverage  []statement
	// ManyClusters is set if each window and decision must name its cluster.
	ManyClusters bool
	Figures      []figure
	Chart        *chart
	Rankings     []ranking
	Windows      []history.Window
	// Exceptional are the emergency writes, and the changes to the guard and its records. Decisions are all others.
	Exceptional, Decisions []history.Row
	Restored               []history.Restored
	Drift                  []driftSection
}

type figure struct {
	Count int64
	Label string
	// Tone is the class that colours a count above zero.
	Tone string
}

type ranking struct {
	Title  string
	By     history.Dimension
	Groups []history.Group
}

// HTML writes one page that needs no other file and no network.
func HTML(out io.Writer, h *history.History) error {
	layout, err := template.New("page").Funcs(template.FuncMap{
		"revisions": rollback.Revisions, "standing": rollback.Standing, "planLines": rollback.Lines,
		"provenance": provenance, "restoredHeading": func() string { return restoredHeading },
		"text": plain.Line,
		"who":  who,
		"what": what,
		"rows": func(rows []history.Row, manyClusters bool) any {
			return struct {
				Rows         []history.Row
				ManyClusters bool
			}{rows, manyClusters}
		},
		"commit":  shortCommit,
		"kind":    history.KindOf,
		"when":    minute,
		"length":  func(w history.Window) string { return duration.HumanDuration(w.EndsAt.Sub(w.OpenedAt)) },
		"percent": func(share float64) string { return fmt.Sprintf("%.2f%%", share) },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	return cmp.Or(layout.Execute(buffered, newPage(h)), buffered.Flush())
}

func newPage(h *history.History) page {
	// A checkout with CRLF must not break the hashes: browsers hash the text with its line ends normalised.
	style, script := strings.ReplaceAll(pageStyle, "\r", ""), strings.ReplaceAll(pageScript, "\r", "")
	var objected, exceptional, decisions []history.Row
	for _, row := range slices.Backward((&history.History{Entries: h.Entries}).Rows()) {
		if slices.Contains(objections, row.Verdict) {
			objected = append(objected, row)
		}
		if slices.Contains(objections, row.Verdict) || row.Verdict == v1alpha1.VerdictAllowed {
			decisions = append(decisions, row)
		} else {
			exceptional = append(exceptional, row)
		}
	}
	from, to := h.Period()

	return page{
		Style:  template.CSS(style), //nolint:gosec // Embedded at build time.
		Script: template.JS(script), //nolint:gosec // Embedded at build time.
		Policy: fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; base-uri 'none'; form-action 'none'",
			hashSource(style), hashSource(script)),
		Generated:    h.GeneratedAt,
		Subject:      subject(h),
		Omissions:    Omissions(h),
		From:         from,
		To:           to,
		Coverage:     statements(h),
		ManyClusters: len(h.Coverage) > 1,
		Figures:      figures(h),
		Chart:        newChart(objected, from, to),
		Rankings: []ranking{
			rank("People most denied or warned", objected, history.ByUser),
			rank("Apps most denied or warned", objected, history.ByApp),
			rank("Fields most denied or warned", objected, history.ByField),
		},
		Windows:     unsettledFirst(h.Windows),
		Exceptional: exceptional,
		Decisions:   decisions,
		Restored:    h.Restored,
		Drift:       driftSections(h),
	}
}

func hashSource(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var fullHash = regexp.MustCompile(`\b([0-9a-f]{12})[0-9a-f]{28,}\b`)

// shortCommit keeps twelve digits of a hash. The page has the whole of it as a title.
func shortCommit(revision string) string { return fullHash.ReplaceAllString(revision, "$1") }

func minute(at time.Time) string {
	if at.IsZero() {
		return "not known"
	}
	return at.UTC().Format("2006-01-02 15:04")
}

// subject says what the report covers, so that a narrowed one cannot pass for the whole.
func subject(h *history.History) []string {
	var parts []string
	add := func(label string, values []string) {
		if len(values) > 0 {
			parts = append(parts, label+" "+strings.Join(values, ", "))
		}
	}
	var servers, logs, exports []string
	for _, cluster := range clustersRead(h) {
		servers = append(servers, cluster.Server)
	}
	for _, log := range h.Source.AuditLogs {
		logs = append(logs, log.File)
	}
	for _, export := range h.Source.Exports {
		exports = append(exports, export.File)
	}
	add("Cluster", servers)
	add("Audit log", logs)
	add("Export", exports)
	if h.Filter.Namespace == "" {
		parts = append(parts, "all namespaces")
	}
	return append(parts, narrowing(h.Filter)...)
}

func figures(h *history.History) []figure {
	requests := map[v1alpha1.Verdict]int64{}
	var changes []history.Change
	for i := range h.Entries {
		requests[h.Entries[i].Verdict] += h.Entries[i].Count
		changes = append(changes, h.Entries[i].Changes...)
	}
	var unreviewed int64
	for _, window := range h.Windows {
		if changes = append(changes, window.Changes...); len(window.Reviews) == 0 {
			unreviewed++
		}
	}
	unsettled := slices.DeleteFunc(changes, func(change history.Change) bool { return change.Outcome != v1alpha1.OutcomeUnsettled })
	// Only the records know outcomes, and only the API server knows what never reached the guard.
	last := figure{int64(len(unsettled)), "Unsettled changes", "alarm"}
	if len(h.Source.AuditLogs) > 0 {
		last = figure{requests[history.VerdictFailedOpen], "Failed open", "alarm"}
	}
	return []figure{
		{requests[v1alpha1.VerdictDenied], "Denied", ""},
		{requests[v1alpha1.VerdictWouldDeny], "Would be denied", ""},
		{requests[v1alpha1.VerdictWarned], "Warned", ""},
		{requests[v1alpha1.VerdictSettingsChanged], "Changes of settings", ""},
		{int64(len(h.Windows)), "Break-glass windows", ""},
		{unreviewed, "Unreviewed windows", "alarm"},
		{requests[v1alpha1.VerdictEmergency], "Emergency writes", "alarm"},
		last,
	}
}

func rank(title string, rows []history.Row, by history.Dimension) ranking {
	groups := slices.DeleteFunc(history.GroupRows(rows, by), func(group history.Group) bool { return group.Key[by] == "" })
	return ranking{Title: title, By: by, Groups: groups[:min(len(groups), rankingLength)]}
}

// unsettledFirst puts open windows next, and the newest first among equals.
func unsettledFirst(windows []history.Window) []history.Window {
	urgency := map[v1alpha1.WindowState]int{v1alpha1.StateUnsettled: 2, v1alpha1.StateOpen: 1}
	return slices.SortedStableFunc(slices.Values(windows), func(a, b history.Window) int {
		return cmp.Or(cmp.Compare(urgency[b.State], urgency[a.State]), b.OpenedAt.Compare(a.OpenedAt))
	})
}
