package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/internal/text/plain"
)

const (
	// startUp allows for the records that a guard writes between its start and its first report.
	startUp = time.Minute
	// detailsOnTerminal keeps a year of gaps from pushing the table off the screen.
	detailsOnTerminal = 12
)

// standing sums up a cluster's coverage. Its values are classes in the page's style.
type standing string

const (
	inForce     standing = "in-force"
	interrupted standing = "interrupted"
	unknown     standing = "unknown"
)

// statement says in words whether the guard was in force in one cluster.
type statement struct {
	Cluster  string
	Standing standing
	// Label is two or three words, Summary is a sentence, and Details are a sentence each.
	Label, Summary string
	Details        []string
	// Strip draws the period. Later stretches lie on top of earlier ones.
	Strip []stretch
}

// stretch is a part of the period. X and Width are percentages.
type stretch struct {
	X, Width float64
	Standing standing
}

// Coverage says whether the guard was in force, in lines for a terminal.
func Coverage(h *history.History) []string {
	var lines []string
	for _, s := range statements(h) {
		lines = append(lines, plain.Line(fmt.Sprintf("Coverage of %s: %s", s.Cluster, s.Summary)))
		for _, detail := range s.Details[:min(len(s.Details), detailsOnTerminal)] {
			lines = append(lines, "  "+plain.Line(detail))
		}
		if more := len(s.Details) - detailsOnTerminal; more > 0 {
			lines = append(lines, fmt.Sprintf("  The formats html and json have %s.", plain.Count(more, "more gap")))
		}
	}
	return lines
}

func statements(h *history.History) []statement {
	if len(h.Source.AuditLogs) > 0 {
		return []statement{{
			Cluster: "the audit log", Standing: unknown, Label: "Not known",
			Summary: "A log does not show whether the guard was in force, only which writes failed open.",
		}}
	}
	var all []statement
	from, to := h.Period()
	for _, c := range h.Coverage {
		all = append(all, newStatement(c, h.Filter.Namespace, from, to))
	}
	return all
}

func newStatement(c history.Coverage, namespace string, from, to time.Time) statement {
	s := statement{Cluster: c.Cluster, Details: completeness(c, from)}
	if namespace == "" {
		s.Details = append(leniency(c), s.Details...)
	}
	watched := slices.MaxFunc([]time.Time{from, c.WatchedSince}, time.Time.Compare)
	gaps := "with no gap"
	if len(c.Gaps) > 0 {
		gaps = "except for " + plain.Count(len(c.Gaps), "gap")
	}
	period := fmt.Sprintf("from %s to %s UTC, %s.", minute(watched), minute(to), gaps)
	s.Summary = "The guard was in force " + period
	isWatched := !c.WatchedSince.IsZero() && !watched.After(to)
	switch {
	case c.WatchedSince.IsZero():
		s.Standing, s.Label, s.Summary = unknown, "Not known", "It is not known whether the guard was in force: "+c.Unknown+"."
	case !isWatched:
		s.Standing, s.Label = unknown, "Not known"
		s.Summary = fmt.Sprintf("It is not known whether the guard was in force: its record of that begins at %s UTC, after the period.", minute(watched))
	case len(c.Unenforced) > 0:
		s.Standing, s.Label = interrupted, "Not enforcing"
		s.Summary = nothingRefused(c, namespace, watched, to) + " The guard was recording " + period
	case len(c.Gaps) > 0:
		s.Standing, s.Label = interrupted, plain.Count(len(c.Gaps), "gap")
	case watched.Sub(from) > startUp:
		s.Standing, s.Label = unknown, "Partly known"
	default:
		s.Standing, s.Label = inForce, "In force"
	}
	if isWatched {
		s.Strip = []stretch{newStretch(watched, to, from, to, inForce)}
		if watched.Sub(from) > startUp {
			s.Summary += " It is not known whether it was before then."
		}
		if c.Since.Sub(watched) > startUp {
			s.Summary += fmt.Sprintf(" Its mode before %s UTC is not known.", minute(c.Since))
		}
	}
	for _, gap := range c.Unenforced {
		s.Details = append(s.Details, fmt.Sprintf("Nothing was refused for a time %s: %s.", timeOf(gap), gapReason(gap)))
		s.Strip = append(s.Strip, gapStretch(gap, from, to))
	}
	for _, gap := range c.Gaps {
		s.Details = append(s.Details, fmt.Sprintf("Gap (%s) %s: %s.", gap.Cause, timeOf(gap), gapReason(gap)))
		s.Strip = append(s.Strip, gapStretch(gap, from, to))
	}
	return s
}

// nothingRefused leads the summary of a period in which the mode was not always enforce.
func nothingRefused(c history.Coverage, namespace string, from, to time.Time) string {
	var total time.Duration
	for _, gap := range c.Unenforced {
		if gap.From.After(from) {
			from = gap.From
		}
		if end := cmp.Or(gap.To, to); end.After(from) {
			total, from = total+min(end.Sub(from), to.Sub(from)), end
		}
	}
	if namespace != "" {
		return fmt.Sprintf("Nothing was being refused for %s, because the mode was not enforce.", duration.HumanDuration(total))
	}
	return fmt.Sprintf("Nothing was being refused for %s, because the cluster's mode was not enforce, unless a namespace had its own.", duration.HumanDuration(total))
}

// leniency names the namespaces in which a guard that was in force refused nothing.
func leniency(c history.Coverage) (sentences []string) {
	const (
		enforce   = string(config.ModeEnforce)
		mostNamed = 10
	)
	var lenient []string
	for _, namespace := range slices.Sorted(maps.Keys(c.NamespaceModes)) {
		if mode := c.NamespaceModes[namespace]; mode != enforce {
			lenient = append(lenient, namespace+" ("+mode+")")
		}
	}
	if count := len(lenient); count > 0 {
		if count > mostNamed {
			lenient = append(lenient[:mostNamed], "...")
		}
		sentences = append(sentences, fmt.Sprintf("When the records were read, %s had a mode that does not refuse hand edits: %s.",
			plain.Count(count, "namespace"), strings.Join(lenient, ", ")))
	}
	return sentences
}

var discardReasons = map[v1alpha1.DiscardReason]string{
	v1alpha1.DiscardAge:     "discarded as too old",
	v1alpha1.DiscardCount:   "discarded to stay within the cap",
	v1alpha1.DiscardDropped: "dropped before being stored",
}

// completeness says where the records begin, and which are gone.
func completeness(c history.Coverage, from time.Time) (sentences []string) {
	if !c.Since.IsZero() {
		sentence := fmt.Sprintf("The records begin at %s UTC", minute(c.Since))
		if c.Since.Sub(from) > startUp {
			sentence += ", after the start of the period"
		}
		sentences = append(sentences, sentence+".")
	}
	for _, discard := range c.Discards {
		records := plain.Count(discard.Count, discard.Kind+" record")
		if discard.Namespace != "" {
			records += " of namespace " + discard.Namespace
		}
		sentences = append(sentences, fmt.Sprintf("%s %s, the newest from %s UTC.",
			records, cmp.Or(discardReasons[discard.Reason], "discarded"), minute(discard.Through.Time)))
	}
	return sentences
}

func gapReason(gap history.Gap) string {
	switch gap.Cause {
	case history.GapUnreachable:
		return "the cluster's records could not be read: " + gap.Detail
	case history.GapNotExported:
		return "neither the exports nor the cluster have all the records"
	case history.GapNotEnforcing:
		return "the mode was " + gap.Detail + ", which records hand edits and does not refuse them"
	default:
		return records.WhyGap(gap.Cause, gap.Detail)
	}
}

func timeOf(gap history.Gap) string {
	switch {
	case gap.From.IsZero():
		return "over the whole period"
	case gap.To.IsZero():
		return fmt.Sprintf("since %s UTC, and not over", gap.From.UTC().Format(time.DateTime))
	case gap.To.Equal(gap.From):
		return fmt.Sprintf("of under a second, at %s UTC", gap.From.UTC().Format(time.DateTime))
	default:
		return fmt.Sprintf("of %s, from %s to %s UTC",
			duration.HumanDuration(gap.To.Sub(gap.From)), gap.From.UTC().Format(time.DateTime), gap.To.UTC().Format(time.DateTime))
	}
}

func gapStretch(gap history.Gap, from, to time.Time) stretch {
	if gap.IsUnread() {
		return newStretch(cmp.Or(gap.From, from), cmp.Or(gap.To, to), from, to, unknown)
	}
	return newStretch(gap.From, cmp.Or(gap.To, to), from, to, interrupted)
}

// newStretch keeps even a gap of seconds in a year wide enough to see.
func newStretch(start, end, from, to time.Time, standing standing) stretch {
	const narrowest = 0.4
	position := func(at time.Time) float64 {
		return min(max(100*at.Sub(from).Seconds()/max(to.Sub(from).Seconds(), 1), 0), 100)
	}
	width := max(position(end)-position(start), narrowest)
	return stretch{X: min(position(start), 100-width), Width: width, Standing: standing}
}
