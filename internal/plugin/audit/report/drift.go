package report

import (
	"bufio"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/text/plain"
)

// driftSection is what is outside Git in one cluster.
type driftSection struct {
	Cluster, Heading string
	Summary          []string
	Rows             []driftRow
}

// driftRow is one field, or a whole finding, or an object that is meant to be made by hand.
type driftRow struct {
	Type, Tool, App, Change, Reason string
	Object                          v1alpha1.ObjectRef
	At                              time.Time
}

func driftSections(h *history.History) (sections []driftSection) {
	for _, found := range h.Drift {
		if found.List == nil {
			continue
		}
		section := driftSection{Cluster: found.Cluster, Heading: "Outside Git now, in " + found.Cluster, Summary: append(found.Totals(), drift.AboutTools)}
		for _, finding := range found.Items {
			section.Rows = append(section.Rows, driftRows(finding)...)
		}
		for _, excused := range found.Unmanaged {
			section.Rows = append(section.Rows, driftRow{Type: "Unmanaged", Object: excused.Object, Reason: excused.Reason})
		}
		for _, excused := range found.Bootstrap {
			section.Rows = append(section.Rows, driftRow{Type: "Bootstrap", Object: excused.Object, Reason: excused.Reason})
		}
		sections = append(sections, section)
	}
	return sections
}

func driftRows(finding drift.Finding) (rows []driftRow) {
	row := func(tool string, at *metav1.Time) driftRow {
		made := driftRow{Type: string(finding.Type), Tool: tool, App: history.Row{Decision: v1alpha1.Decision{Owner: finding.Owner}}.App(), Object: finding.Object}
		if at != nil {
			made.At = at.Time
		}
		return made
	}
	for _, field := range finding.Fields {
		rows = append(rows, row(field.Tool, field.At))
		rows[len(rows)-1].Change = field.Summary
	}
	if len(rows) == 0 {
		rows = append(rows, row(finding.Tool, finding.At))
		rows[0].Reason = finding.Summary()
	}
	return rows
}

func driftOmissions(h *history.History) (omissions []string) {
	for _, found := range h.Drift {
		if found.List == nil {
			omissions = append(omissions, plain.Line(fmt.Sprintf("%s could not be scanned for drift: %s.", found.Cluster, found.Error)))
		} else if gaps := found.Gaps(); len(gaps) > 0 {
			omissions = append(omissions, plain.Line(fmt.Sprintf("The drift of %s may be incomplete. %s", found.Cluster, strings.Join(gaps, " "))))
		}
	}
	return omissions
}

func writeDrift(out *bufio.Writer, h *history.History) {
	for _, section := range driftSections(h) {
		fmt.Fprintf(out, "\n%s: %s\n", plain.Line(section.Heading), plain.Line(strings.Join(section.Summary, " ")))
		table := [][]string{{"NAMESPACE", "WRITTEN", "FINDING", "TOOL", "OBJECT", "APP", "WHAT"}}
		for _, row := range section.Rows {
			table = append(table, []string{
				row.Object.Namespace, timestamp(row.At), row.Type, row.Tool, history.KindOf(row.Object) + "/" + row.Object.Name, row.App, row.Change + row.Reason,
			})
		}
		writeTable(out, table)
	}
}

// driftRecords have the count 0, so that no sum of requests changes. A tool is no user, so it goes with the reason.
func driftRecords(header []string, h *history.History) (table [][]string) {
	for _, section := range driftSections(h) {
		for _, row := range section.Rows {
			reason := row.Reason
			if row.Tool != "" {
				reason = strings.TrimPrefix(reason+"; written by "+row.Tool, "; ")
			}
			table = append(table, record(header, map[string]string{
				"first_seen": timestamp(row.At), "last_seen": timestamp(h.GeneratedAt), "count": "0", "verdict": "drift", "status": row.Type,
				"namespace": row.Object.HomeNamespace(), "kind": history.KindOf(row.Object), "name": row.Object.Name, "app": row.App,
				"changes": row.Change, "reason": reason, "cluster": section.Cluster,
			}))
		}
	}
	return table
}
