package history

import (
	"fmt"
	"strings"
	"time"

	"gitonly.dev/gitonly/internal/text/timetext"
)

// ParseSince reads the start of a period: an age, a date, or a time, which is in UTC unless it has an offset.
func ParseSince(text string, now time.Time) (time.Time, error) {
	start, _, err := parseMoment(text, now)
	return start, err
}

// ParseUntil reads the end of a period as ParseSince does, except that a date includes its whole day.
func ParseUntil(text string, now time.Time) (time.Time, error) {
	start, length, err := parseMoment(text, now)
	return start.Add(length), err
}

func parseMoment(text string, now time.Time) (start time.Time, length time.Duration, err error) {
	if strings.TrimSpace(text) == "" {
		return time.Time{}, 0, nil
	}
	if timetext.IsTime(text) {
		at, err := timetext.ParseTime(text)
		if at.IsDate {
			length = timetext.Day
		}
		return at.Time, length, err
	}
	age, err := timetext.ParseDuration(text)
	if err != nil {
		return time.Time{}, 0, fmt.Errorf("%w. A date (2026-03-31) or a time (2026-03-31T09:00:00Z) also works", err)
	}
	return now.Add(-age).UTC().Truncate(time.Second), 0, nil
}
