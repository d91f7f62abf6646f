package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Omissions says, a sentence each, what a history may be missing because of how it was read.
func Omissions(h *history.History) []string {
	omissions := driftOmissions(h)
	for _, cluster := range clustersRead(h) {
		if cluster.OnlyNamespace != "" {
			omissions = append(omissions, fmt.Sprintf("Only the records kept in namespace %s could be read from %s. "+
				"A window opened on an app is kept in the app's namespace.", cluster.OnlyNamespace, cmp.Or(cluster.Context, cluster.Server)))
		}
	}
	for i := range h.Windows {
		if incomplete := h.Windows[i].Incomplete; incomplete != "" {
			omissions = append(omissions, incomplete+".")
		}
	}
	if count := len(h.Restored); count > 0 && h.GroupBy != nil {
		omissions = append(omissions, fmt.Sprintf("The groups leave out %s, which the guard did not make.", plain.Count(count, "restored record")))
	}
	for _, export := range h.Source.Exports {
		asked := narrowing(h.Filter)
		if narrower := slices.DeleteFunc(narrowing(export.Filter), func(part string) bool { return slices.Contains(asked, part) }); len(narrower) > 0 {
			omissions = append(omissions, fmt.Sprintf("%s does not have all the records of its period: it was made for %s.", export.File, strings.Join(narrower, ", ")))
		}
	}
	for _, log := range h.Source.AuditLogs {
		if log.Lines == 0 {
			omissions = append(omissions, log.File+" is empty.")
		}
		if log.DamagedLines > 0 {
			omissions = append(omissions, fmt.Sprintf("%s: skipped %s of %d, the first at line %d.",
				log.File, plain.Count(log.DamagedLines, "damaged line"), log.Lines, log.FirstDamagedLine))
		}
		if log.OversizedLines > 0 {
			omissions = append(omissions, fmt.Sprintf("%s: skipped %s too long to be about a write.", log.File, plain.Count(log.OversizedLines, "line")))
		}
		if log.Truncated {
			omissions = append(omissions, fmt.Sprintf("%s: the compressed data breaks off after %s.", log.File, plain.Count(log.Lines, "line")))
		}
	}
	for i, omission := range omissions {
		omissions[i] = plain.Line(omission)
	}
	return omissions
}

func clustersRead(h *history.History) []history.ClusterSource {
	if h.Source.Cluster != nil {
		return []history.ClusterSource{*h.Source.Cluster}
	}
	return h.Source.Clusters
}

// narrowing lists what a filter leaves in, apart from its period.
func narrowing(filter history.Filter) (parts []string) {
	add := func(label string, values ...string) {
		if joined := strings.Join(values, ", "); joined != "" {
			parts = append(parts, label+" "+joined)
		}
	}
	add("namespace", filter.Namespace)
	add("only user", filter.Users...)
	add("only app", filter.Apps...)
	add("only verdict", history.Names(filter.Verdicts)...)
	if filter.Unreviewed {
		add("only", "unreviewed windows")
	}
	return parts
}

func who(row history.Row) string {
	switch {
	case row.ViaUI:
		return row.Who() + " (UI)"
	case row.Impersonator != "":
		return row.Impersonator + " as " + row.User
	default:
		return row.Who()
	}
}

// what lists the things that a request did, or tried.
func what(row history.Row) []string {
	var parts []string
	switch {
	case !row.LastsUntil.IsZero():
		return []string{"until " + timestamp(row.LastsUntil)}
	case row.Rollback != "":
		return []string{row.Rollback}
	case row.Verdict == history.VerdictCreated:
		return []string{"created by hand"}
	case row.IsDeletion():
		return []string{"delete"}
	case row.Verdict == history.VerdictFailedOpen:
		return []string{strings.TrimSpace("update " + row.Subresource)}
	}
	for _, field := range row.Fields {
		parts = append(parts, fieldChange(field))
	}
	if row.MoreFields > 0 {
		parts = append(parts, plain.Count(row.MoreFields, "more field"))
	}
	return parts
}

// grounds follows a change, and reads like " (Outage)" or " (Committed, commit 4f2a9c1)". It may be empty.
func grounds(row history.Row) string {
	text := row.Grounds()
	if row.Commit != "" {
		text = strings.TrimPrefix(text+", commit "+row.Commit, ", ")
	}
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func fieldChange(field v1alpha1.Field) string {
	if field.From == "" && field.To == "" {
		return field.Path
	}
	return field.Path + ": " + cmp.Or(field.From, "(none)") + " -> " + cmp.Or(field.To, "(none)")
}

// timestamp is empty for no time.
func timestamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

// verdictCounts reads like "3 denied, 1 warned".
func verdictCounts(group history.Group) string {
	var parts []string
	for _, verdict := range history.Verdicts {
		if count := group.Verdicts[verdict]; count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, verdict))
		}
	}
	return strings.Join(parts, ", ")
}
