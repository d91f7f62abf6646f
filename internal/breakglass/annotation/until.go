// Package annotation reads a window's annotations, and what a write asks for by changing them. It has no client and no clock.
package annotation

import (
	"errors"
	"fmt"
	"time"

	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// ParseUntil reads when a window should end, from a duration or a time. The result is in the future,
// in UTC, and a whole second.
func ParseUntil(text string, now time.Time) (time.Time, error) {
	const unreadable = "is neither a duration with a unit nor a time with an offset"
	if timetext.IsTime(text) {
		at, ok := parseTime(text)
		if !ok {
			return time.Time{}, refusal(text, unreadable, now)
		}
		return inFuture(at, now, refusal(text, "is in the past", now))
	}
	switch length, err := timetext.ParseDuration(text); {
	case errors.Is(err, timetext.ErrNotADuration):
		return time.Time{}, refusal(text, unreadable, now)
	case err != nil:
		return time.Time{}, err
	default:
		return inFuture(now.Add(length), now, refusal(text, "is too short", now))
	}
}

// parseTime insists on a zone, since the guard does not know the responder's.
func parseTime(text string) (time.Time, bool) {
	if !timetext.IsTime(text) {
		return time.Time{}, false
	}
	at, err := timetext.ParseTime(text)
	return at.Time, err == nil && at.HasZone && !at.IsDate
}

func inFuture(until, now time.Time, otherwise error) (time.Time, error) {
	if until = until.UTC().Truncate(time.Second); until.After(now) {
		return until, nil
	}
	return time.Time{}, otherwise
}

func refusal(text, fault string, now time.Time) error {
	return fmt.Errorf("%q %s; write for example 30m, 1h30m or %s",
		plain.Shorten(text, 60), fault, timetext.Format(now.Add(time.Hour).Truncate(time.Minute)))
}
