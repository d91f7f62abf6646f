package rollback

import (
	"cmp"
	"fmt"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Lines puts a plan, which may be nil, into words: one line for each step, and then what the plan lacks.
func Lines(plan *v1alpha1.RollbackPlan) []string {
	if plan == nil {
		return []string{"no list of objects was made"}
	}
	var lines []string
	for _, step := range plan.Steps {
		lines = append(lines, describe(step))
	}
	if plan.More > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", plan.More))
	}
	if plan.Unknown != "" {
		lines = append(lines, "not known: "+plan.Unknown)
	}
	if len(lines) == 0 {
		return []string{"no object differs"}
	}
	return lines
}

// describe reads like "change Deployment shop/checkout: checkout:2.8.1 -> checkout:2.8.0".
func describe(step v1alpha1.RollbackStep) string {
	text := strings.ToLower(string(step.Action)) + " " + step.Object.String()
	from, to := strings.Join(step.From, ", "), strings.Join(step.To, ", ")
	switch {
	case step.Action == v1alpha1.ActionCreate && to != "":
		text += ": " + to
	case from+to != "":
		text += ": " + cmp.Or(from, "(none)") + " -> " + cmp.Or(to, "(none)")
	}
	switch {
	case isDeletedAtTheEnd(step):
		return text + ", which is DELETED WITH ITS DATA when the window ends"
	case step.Action == v1alpha1.ActionDelete && step.Data:
		return text + " WITH ITS DATA"
	case step.Action == v1alpha1.ActionKeep && step.Data:
		return text + ", which may hold data"
	case step.Action == v1alpha1.ActionKeep:
		return text + ", which is not pruned"
	default:
		return text
	}
}

// Revisions reads like "2.0.0 -> 1.0.0, 4f2a9c10b31d -> 0b31d774f2a9".
func Revisions(sources []v1alpha1.RollbackSource) string {
	const digits = 12
	var steps []string
	for _, source := range sources {
		from, to := cmp.Or(source.From, "none"), source.To
		if source.Git {
			from, to = from[:min(len(from), digits)], to[:min(len(to), digits)]
		}
		steps = append(steps, from+" -> "+to)
	}
	return strings.Join(steps, ", ")
}

// Standing reads like "Succeeded", or "Failed: Argo CD could not apply Job/migrate".
func Standing(report v1alpha1.RollbackReport) string {
	return strings.TrimSuffix(string(report.Phase)+": "+report.Message, ": ")
}
