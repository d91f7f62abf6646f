package doctor

import (
	"fmt"
	"io"
	"strings"

	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// mostShown keeps one setting that a thousand apps share from burying the rest.
const mostShown = 20

// WriteText prints the report for a person.
func (r *Report) WriteText(out io.Writer) error {
	var text strings.Builder
	say := func(format string, args ...any) { text.WriteString(plain.Line(fmt.Sprintf(format, args...)) + "\n") }

	statuses, severities := map[Status]int{}, map[Severity]int{}
	for _, outcome := range r.Checks {
		statuses[outcome.Status]++
		findings := slice.Where(r.Findings, func(finding Finding) bool { return finding.ID == outcome.ID })
		if severities[outcome.Severity] += len(findings); len(findings) > 0 {
			say("%s  %s", strings.ToUpper(string(outcome.Severity)), outcome.ID)
			sayFindings(say, findings)
			say("")
		}
	}
	if statuses[Incomplete] > 0 {
		say("NOT FULLY CHECKED")
		for _, outcome := range r.Checks {
			if outcome.Status == Incomplete {
				say("  %s: %s", outcome.ID, outcome.Reason)
			}
		}
		if len(r.MayNotList) > 0 {
			say("    Fix: Run this as an admin, or have one create this role and bind it to you.")
			say("      %s", kubectl("", "create", "clusterrole", "gitonly-doctor", "--verb=get,list", "--resource="+strings.Join(r.MayNotList, ",")))
		}
		say("")
	}
	say("%s, %s. Of %d checks, %d passed, %d could not be completed and %d were skipped.",
		plain.Count(severities[Error], "error"), plain.Count(severities[Warning], "warning"), len(r.Checks), statuses[Passed], statuses[Incomplete], statuses[Skipped])
	_, err := io.WriteString(out, text.String())
	return err
}

// sayFindings gives a fix once, after the last of the findings that share it.
func sayFindings(say func(string, ...any), findings []Finding) {
	shown := findings[:min(len(findings), mostShown)]
	for i, finding := range shown {
		say("  %s", finding.Message)
		fix := finding.Fix
		if i+1 < len(shown) && shown[i+1].Fix == fix {
			continue
		}
		say("    Fix: %s", fix.Advice)
		for line := range strings.Lines(fix.Values + fix.Command) {
			say("      %s", strings.TrimSuffix(line, "\n"))
		}
	}
	if more := len(findings) - len(shown); more > 0 {
		say("  And %d more. -o yaml lists them all.", more)
	}
}
