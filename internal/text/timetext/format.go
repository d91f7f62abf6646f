package timetext

import (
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
