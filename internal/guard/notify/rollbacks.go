package notify

import (
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/rollback"
)

// aboutRollbacks has a message for each rollback of a window that has come to an end.
func aboutRollbacks(record *v1alpha1.BreakGlass) (messages []message) {
	for _, report := range record.Rollbacks() {
		if slices.Contains([]v1alpha1.RollbackPhase{"", v1alpha1.RollbackPending, v1alpha1.RollbackRunning, v1alpha1.RollbackRehearsed}, report.Phase) {
			continue
		}
		content := data{
			Window: record.Namespace + "/" + record.Name, Object: &record.Spec.Target, Owner: record.Spec.Owner,
			User: report.By, Ticket: record.Ticket(), Cause: string(report.Phase), Plan: report.Plan,
			Text: fmt.Sprintf("%s asked to roll %s back, %s (%s). The plan: %s",
				report.By, record.Spec.Owner, rollback.Revisions(report.Sources), rollback.Standing(report), strings.Join(rollback.Lines(report.Plan), "; ")),
		}
		messages = append(messages, newMessage("window.rollback", report.At.Time, content, v1alpha1.OriginalName(record.Name), report.At.UnixMicro(), report.Phase))
	}
	return messages
}
