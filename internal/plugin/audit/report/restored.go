package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/audit/history"
)

const restoredHeading = "Restored records. The guard did not make these, so they are no evidence, and nothing above counts them"

// provenance reads like "shop/checkout-4f2a was created by velero at 2026-03-01T09:00:00Z".
func provenance(restored history.Restored) string {
	text := fmt.Sprintf("%s was created by %s at %s", restored.Record(), cmp.Or(restored.CreatedBy, "someone unknown"), timestamp(restored.CreatedAt))
	if restored.Incomplete {
		text += ", and is incomplete: it has no status"
	}
	return text
}

func restoredTable(h *history.History) [][]string {
	table := [][]string{slices.Concat([]string{"RECORD", "CREATED BY", "COMPLETE"}, timelineHeader)}
	for _, restored := range h.Restored {
		complete := "yes"
		if restored.Incomplete {
			complete = "incomplete"
		}
		for _, row := range restored.Rows() {
			table = append(table, slices.Concat([]string{restored.Record(), restored.CreatedBy, complete}, timelineCells(row)))
		}
	}
	return withoutLoneCluster(table, h)
}

// restoredRecords have a verdict of their own and the count 0, so that no sum or filter of a spreadsheet takes them for evidence.
func restoredRecords(restored history.Restored) (table [][]string) {
	for _, row := range restored.Rows() {
		claim := fmt.Sprintf("%s. It says: %s by %s: %s", provenance(restored), row.Verdict, cmp.Or(who(row), "someone unknown"), row.Reason)
		row.Verdict, row.Count, row.User, row.ViaUI, row.Reason = "restored", 0, restored.CreatedBy, false, strings.TrimSuffix(claim, ": ")
		table = append(table, rowRecord(row))
	}
	return table
}
