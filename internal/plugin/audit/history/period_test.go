package history

import (
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, time.March, 31, 12, 0, 0, 0, time.UTC)

func TestAnAuditorWritesThePeriodInManyWays(t *testing.T) {
	for text, want := range map[string]string{
		"90m":                        "2026-03-31T10:30:00Z",
		"24h":                        "2026-03-30T12:00:00Z",
		"1.5h":                       "2026-03-31T10:30:00Z",
		"7D":                         "2026-03-24T12:00:00Z",
		" 1w 1d 12h ":                "2026-03-23T00:00:00Z",
		"2026-03-01":                 "2026-03-01T00:00:00Z",
		"2026-03-01 09:30":           "2026-03-01T09:30:00Z",
		"2026-03-01 09:30:15 UTC":    "2026-03-01T09:30:15Z",
		"2026-03-01t09:30:15z":       "2026-03-01T09:30:15Z",
		"2026-03-01T09:30+02:00":     "2026-03-01T07:30:00Z",
		"2026-03-01 09:30:15 -0500":  "2026-03-01T14:30:15Z",
		"2026-03-01T09:30:15.25123Z": "2026-03-01T09:30:15Z",
	} {
		if got, err := ParseSince(text, noon); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("%q is %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestAnAuditorsLastDayIsIncluded(t *testing.T) {
	if got, err := ParseUntil("2026-03-30", noon); err != nil || !got.Equal(noon.Add(-12*time.Hour)) {
		t.Errorf("the period ends at %s, %v; want the midnight after that day", got, err)
	}
}

func TestAnAuditorWhoWritesAnAmbiguousPeriodIsShownExamples(t *testing.T) {
	for _, text := range []string{"01/02/2026", "24", "3M", "-24h", "2026-02-30", "09:30", "99999999999h", "1..5h", "d"} {
		if got, err := ParseSince(text, noon); err == nil || !strings.Contains(err.Error(), "2026-03-31") {
			t.Errorf("%q is %s, %v; want an error with examples", text, got, err)
		}
	}
}
