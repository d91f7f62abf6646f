// Package breakglass reads what a write asks of a window. It has no client and no clock.
package breakglass

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gitonly.dev/gitonly/internal/plain"
)

var (
	durationPart = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-z]+)[\s,]*`)
	units        = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
	}
	// Each has an offset: a bare time would be read in the guard's zone, not the responder's.
	timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z0700"}
)

// ParseUntil reads when a window should end, from a duration or a time. The result is in the future,
// in UTC, and a whole second.
func ParseUntil(text string, now time.Time) (time.Time, error) {
	until, isTime := parseTime(text)
	if !isTime {
		length, ok := ParseDuration(text)
		if !ok {
			return time.Time{}, refusal(text, "is neither a duration with a unit nor a time with an offset", now)
		}
		until = now.Add(length)
	}
	until = until.UTC().Truncate(time.Second)
	switch {
	case until.After(now):
		return until, nil
	case isTime:
		return time.Time{}, refusal(text, "is in the past", now)
	default:
		return time.Time{}, refusal(text, "is too short", now)
	}
}

func refusal(text, fault string, now time.Time) error {
	return fmt.Errorf("%q %s; write for example 30m, 1h30m or %s",
		plain.Shorten(text, 60), fault, Format(now.Add(time.Hour).Truncate(time.Minute)))
}

// ParseDuration reads 30m, 1h30m, 2H, 30 min, 1.5 hours, 100d and the like.
func ParseDuration(text string) (time.Duration, bool) {
	const longest = 100 * 365 * 24 * float64(time.Hour) // far below where a Duration overflows
	total := 0.0
	for rest := strings.ToLower(strings.TrimSpace(text)); ; {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil || units[part[2]] == 0 {
			return 0, false
		}
		amount, _ := strconv.ParseFloat(part[1], 64) // out of range gives infinity, which is capped below
		total += amount * float64(units[part[2]])
		if rest = rest[len(part[0]):]; rest == "" {
			return time.Duration(min(total, longest)), true
		}
	}
}

func parseTime(text string) (time.Time, bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	text = strings.ReplaceAll(strings.Replace(text, " ", "T", 1), " ", "")
	for _, layout := range timeLayouts {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}

// Format writes a time as the guard stamps it.
func Format(until time.Time) string { return until.UTC().Format(time.RFC3339) }

// FormatDuration writes 4h or 1h30m, where Go would write 4h0m0s.
func FormatDuration(length time.Duration) string {
	text := length.Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
