package report

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/text/plain"
)

// CSV writes the gaps in coverage and the timeline, or else the groups, for a spreadsheet.
func CSV(out io.Writer, h *history.History) error {
	records := timelineRecords
	if h.GroupBy != nil {
		records = groupRecords
	}
	table := records(h)
	for _, cells := range table {
		for i, cell := range cells {
			cells[i] = withoutFormulas(plain.Line(cell))
		}
	}
	return csv.NewWriter(out).WriteAll(table)
}

// A spreadsheet in a locale that separates with semicolons starts a new cell after each one.
var formulaStart = regexp.MustCompile(`(^|;)([\pZ"]*[-=+@－＝＋＠])`)

// withoutFormulas adds the apostrophe that makes a spreadsheet take a cell as text.
func withoutFormulas(cell string) string { return formulaStart.ReplaceAllString(cell, "$1'$2") }

func timelineRecords(h *history.History) [][]string {
	table := [][]string{{
		"first_seen", "last_seen", "count", "verdict", "user", "initiated_by", "namespace", "kind", "name", "app",
		"changes", "status", "reason", "mode", "window", "cause", "commit", "evidence", "ticket", "cluster",
	}}
	for _, c := range h.Coverage {
		for _, gap := range c.Gaps {
			table = append(table, gapRecord(table[0], c.Cluster, "coverage-gap", gap))
		}
		for _, gap := range c.Unenforced {
			table = append(table, gapRecord(table[0], c.Cluster, string(gap.Cause), gap))
		}
	}
	for _, row := range h.Rows() {
		table = append(table, rowRecord(row))
	}
	for _, restored := range h.Restored {
		table = append(table, restoredRecords(restored)...)
	}
	return append(table, driftRecords(table[0], h)...)
}

func rowRecord(row history.Row) []string {
	initiatedBy := row.Impersonator
	if row.ViaUI {
		initiatedBy = row.Who()
	}
	evidence := ""
	if row.Unconfirmed {
		evidence = "unconfirmed"
	}
	return []string{
		timestamp(row.FirstSeen), timestamp(row.LastSeen), strconv.FormatInt(row.Count, 10), string(row.Verdict),
		row.User, initiatedBy, row.Object.HomeNamespace(), history.KindOf(row.Object), row.Object.Name, row.App(),
		strings.Join(what(row), " | "), row.Status, row.Reason, row.Mode, row.Window, string(row.Cause), row.Commit, evidence,
		row.Ticket, row.Cluster,
	}
}

// gapRecord has the count 0, so that no sum of requests changes.
func gapRecord(header []string, cluster, verdict string, gap history.Gap) []string {
	return record(header, map[string]string{
		"first_seen": timestamp(gap.From), "last_seen": timestamp(gap.To), "count": "0", "verdict": verdict,
		"reason": gapReason(gap), "cause": string(gap.Cause), "cluster": cluster,
	})
}

func record(header []string, byColumn map[string]string) []string {
	cells := make([]string, len(header))
	for i, column := range header {
		cells[i] = byColumn[column]
	}
	return cells
}

func groupRecords(h *history.History) [][]string {
	header := append(history.Names(h.GroupBy), "count", "first_seen", "last_seen")
	table := [][]string{append(header, history.Names(history.Verdicts)...)}
	for _, group := range h.Groups {
		cells := groupCells(group, h.GroupBy)
		for _, verdict := range history.Verdicts {
			cells = append(cells, strconv.FormatInt(group.Verdicts[verdict], 10))
		}
		table = append(table, cells)
	}
	return table
}
