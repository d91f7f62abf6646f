package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// subjectOf says what a window covers.
func subjectOf(window *windows.Window) string {
	switch window.Spec.Scope {
	case v1alpha1.ScopeNamespace:
		return "all of namespace " + window.Spec.Target.HomeNamespace()
	case v1alpha1.ScopeOwner:
		return "all of " + window.Subject()
	default:
		return window.Spec.Target.String()
	}
}

// standing reads like "open until 07:30 UTC (28m left)".
func standing(record *windows.Window, now time.Time) string {
	end := record.EndsAt()
	if record.OpenAt(now) {
		return "open until " + timeLeft(record, now)
	}
	ended := fmt.Sprintf("ended at %s (%s ago)", clockTime(end, now), roughly(now.Sub(end)))
	if cause := record.Status.CloseCause; cause != "" {
		ended += ", because " + breakglass.WhyClosed(cause)
	}
	return ended
}

// timeLeft reads like "07:30 UTC (28m left)".
func timeLeft(record *windows.Window, now time.Time) string {
	return fmt.Sprintf("%s (%s left)", clockTime(record.EndsAt(), now), roughly(record.EndsAt().Sub(now)))
}

// clockTime is in UTC, as everyone on the call can compare it, and has a date unless it is today.
func clockTime(moment, now time.Time) string {
	if moment = moment.UTC(); moment.Format(time.DateOnly) == now.UTC().Format(time.DateOnly) {
		return moment.Format("15:04 UTC")
	}
	return moment.Format("2006-01-02 15:04 UTC")
}

func roughly(length time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case length >= 2*day:
		return fmt.Sprintf("%d days", length/day)
	case length >= 2*time.Minute:
		return timetext.FormatDuration(length.Round(time.Minute))
	default:
		return timetext.FormatDuration(max(length, 0))
	}
}

func latestGrant(window *windows.Window) v1alpha1.Grant {
	return window.Spec.Grants[len(window.Spec.Grants)-1]
}

// transition reads like "3 -> 10".
func transition(before, after any) string {
	switch {
	case before == nil:
		return "added " + brief(after)
	case after == nil:
		return "removed " + brief(before)
	}
	if isHidden(before) || isHidden(after) {
		return brief(before) + " -> " + brief(after)
	}
	was, now := plain.Contrast(compactJSON(before), compactJSON(after), briefLength)
	return was + " -> " + now
}

const briefLength = 70

func brief(value any) string {
	if isHidden(value) {
		return "(hidden)"
	}
	return plain.Shorten(compactJSON(value), briefLength)
}

func compactJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Values come from JSON, so they encode.
	return strings.TrimSuffix(text.String(), "\n")
}

// listing says lines under the name of their object, which it gives once.
type listing struct {
	*responder
	object v1alpha1.ObjectRef
}

func (l *listing) add(object v1alpha1.ObjectRef, format string, args ...any) {
	if !windows.SameName(object, l.object) {
		l.object = object
		l.say("  %s", object)
	}
	l.say("    "+format, args...)
}

// listOutcomes says which fields a verb has written, and which it could not, under a heading each.
func (r *responder) listOutcomes(doneHeading string, done []fieldResult, failedHeading string, failed []notUndoneResult) {
	if len(done) > 0 {
		r.say("%s", doneHeading)
	}
	lines := listing{responder: r}
	for _, field := range done {
		lines.add(field.Object, "%s", field.summary)
	}
	if len(failed) > 0 {
		r.say("%s", failedHeading)
	}
	lines = listing{responder: r}
	for _, field := range failed {
		lines.add(field.Object, "%s", field.summary)
		r.say("      %s", field.Reason)
	}
}
