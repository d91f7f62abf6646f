package timetext

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Time is a moment as it was typed, in UTC.
type Time struct {
	time.Time

	// HasZone is false if the text gave neither an offset nor UTC. It was then read as UTC.
	HasZone bool
	// IsDate is set if the text gave no time of day. Time is then the start of that day.
	IsDate bool
}

var (
	startsWithYear = regexp.MustCompile(`^\s*\d{4}-`)
	// Other abbreviations, such as IST and CST, each name several zones.
	utcByName = regexp.MustCompile(`\s*(UTC|GMT)$`)
)

// IsTime reports whether text is meant as a time, and not as a duration.
func IsTime(text string) bool { return startsWithYear.MatchString(text) }

// ParseTime reads 2026-03-31, 2026-03-31 09:00, 2026-03-31 09:00 UTC, 2026-03-31T09:00:00+02:00 and the like.
func ParseTime(text string) (Time, error) {
	// The guard reads its own stamps on the request path.
	if parsed, err := time.Parse(time.RFC3339, text); err == nil {
		return Time{Time: parsed.UTC(), HasZone: true}, nil
	}
	moment := utcByName.ReplaceAllString(strings.ToUpper(strings.TrimSpace(text)), "Z")
	moment = strings.ReplaceAll(strings.Replace(moment, " ", "T", 1), " ", "")
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, zone := range []string{"Z07:00", "Z0700", ""} {
			if parsed, err := time.Parse(time.DateOnly+clock+zone, moment); err == nil {
				return Time{Time: parsed.UTC(), HasZone: zone != "", IsDate: clock == ""}, nil
			}
		}
	}
	return Time{}, fmt.Errorf("%s is not a date or a time such as 2026-03-31, 2026-03-31 09:00 UTC or 2026-03-31T09:00+02:00", quote(text))
}
