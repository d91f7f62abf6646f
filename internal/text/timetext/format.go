package timetext

import (
	"fmt"
	"strings"
	"time"
)

// Format writes a time as the guard stamps it.
func Format(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }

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

// Clock is in UTC, as everyone on the call can compare it, and has a date unless it is today.
func Clock(moment, now time.Time) string {
	if moment = moment.UTC(); moment.Format(time.DateOnly) == now.UTC().Format(time.DateOnly) {
		return moment.Format("15:04 UTC")
	}
	return moment.Format("2006-01-02 15:04 UTC")
}

// Roughly rounds a length to minutes or days, if it is long enough.
func Roughly(length time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case length >= 2*day:
		return fmt.Sprintf("%d days", length/day)
	case length >= 2*time.Minute:
		return FormatDuration(length.Round(time.Minute))
	default:
		return FormatDuration(max(length, 0))
	}
}
