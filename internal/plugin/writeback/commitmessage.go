package writeback

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/writeback/git"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// cause is why a change is made: the windows of a fix, or else the reason for a proposal.
type cause struct {
	windows []*windows.Window
	// fixedBy made the recorded changes.
	fixedBy []string
	reason  string
}

// change words a commit. Each piece of other people's text stays on its own line, so none can add a trailer.
func (c cause) change(user string, items []Item, result Delivery) git.Change {
	subject, trailers := c.reason, []string{"Reason: " + c.reason}
	if len(c.windows) > 0 {
		subject, trailers = "Keep the fix for: "+c.windows[0].Opening().Reason, nil
	} else if user != "" {
		trailers = append(trailers, "Proposed-by: "+user)
	}
	for _, window := range c.windows {
		for _, grant := range window.Spec.Grants {
			if reason := "Reason: " + grant.Reason; !slices.Contains(trailers, reason) {
				trailers = append(trailers, reason)
			}
		}
		trailers = append(trailers, fmt.Sprintf("Break-glass-window: %s/%s, opened by %s, %s to %s", window.Namespace, window.Name, window.Opening().By,
			window.Opening().At.UTC().Format(time.RFC3339), window.EndsAt().UTC().Format(time.RFC3339)))
	}
	for _, person := range slice.SortedSet(c.fixedBy) {
		trailers = append(trailers, "Fixed-by: "+person)
	}

	var changes, values []string
	for _, item := range items {
		changes = append(changes, item.Object.String())
		for _, change := range item.Changes {
			changes = append(changes, "  "+change.Summary)
		}
	}
	for _, value := range result.Values {
		values = append(values, fmt.Sprintf("Helm value %s, in %s", value.Key, value.In))
	}
	var message strings.Builder
	for _, paragraph := range [][]string{{plain.Shorten(plain.Line(credential.Redact(subject)), 72)}, changes, values, result.Notes, trailers} {
		for _, line := range paragraph {
			message.WriteString(plain.Line(credential.Redact(line)) + "\n")
		}
		message.WriteString("\n") // Git drops the empty lines that are too many.
	}
	return git.Change{Message: message.String(), Topic: items[0].Object.Name, Author: user}
}
