// Package timetext reads every duration and time that a person types: in a flag, an annotation or a setting.
// It refuses text that could mean two things.
package timetext

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gitonly.dev/gitonly/internal/text/plain"
)

// Day is always 24 hours long.
const Day = 24 * time.Hour

// longest is far below where a Duration overflows.
const longest = 100 * 365 * Day

// ErrNotADuration is for text that does not look like a duration at all. Any other error names a better way to write it.
var ErrNotADuration = errors.New("is not a length of time such as 30m, 1h30m, 7d or 2w")

// units are in the only order that is accepted, since 6m 2d may well start with months.
// The chart's gitonly.checkDurations has the same rules, and a test compares the two.
var units = []struct {
	names  string
	length time.Duration
}{
	{"w|weeks?", 7 * Day}, {"d|days?", Day}, {"h|hrs?|hours?", time.Hour},
	{"m|mins?|minutes?", time.Minute}, {"s|secs?|seconds?", time.Second}, {"ms", time.Millisecond},
}

var (
	duration = func() *regexp.Regexp {
		var parts []string
		for _, unit := range units {
			parts = append(parts, `(?:(\d+(?:\.\d+)?)\s*(?:`+unit.names+`)[\s,]*)?`)
		}
		return regexp.MustCompile(`(?i)^` + strings.Join(parts, "") + `$`)
	}()
	capitalM      = regexp.MustCompile(`\d\s*M([^A-Za-z]|$)`)
	leadingM      = regexp.MustCompile(`^[\d.]+\s*m([^A-Za-z]|$)`)
	monthsOrYears = regexp.MustCompile(`(?i)\d\s*(mos?|months?|y|yrs?|years?)([^a-z]|$)`)
)

// ParseDuration reads 30m, 1h30m, 2H, 30 min, 1.5 hours, 100d, 2w, 0 and the like.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	amounts := duration.FindStringSubmatch(text)
	switch {
	case text == "0":
		return 0, nil
	case capitalM.MatchString(text):
		return 0, monthsOrMinutes(text)
	case monthsOrYears.MatchString(text):
		return 0, fmt.Errorf("%s is in months or years, whose lengths vary; write it in days, such as 180d", quote(text))
	case text == "" || amounts == nil:
		return 0, fmt.Errorf("%s %w", quote(text), ErrNotADuration)
	}
	total := 0.0
	for i, unit := range units {
		amount, _ := strconv.ParseFloat(amounts[i+1], 64) // A unit that is left out gives 0, and too many digits give infinity.
		total += amount * float64(unit.length)
	}
	if total > float64(longest) {
		return 0, fmt.Errorf("%s is longer than 100 years", quote(text))
	}
	return time.Duration(total), nil
}

// ParseLongDuration is ParseDuration where months are likelier than minutes, so that 6m is ambiguous too.
func ParseLongDuration(text string) (time.Duration, error) {
	if text = strings.TrimSpace(text); leadingM.MatchString(text) {
		return 0, monthsOrMinutes(text)
	}
	return ParseDuration(text)
}

func monthsOrMinutes(text string) error {
	return fmt.Errorf("%s could mean months or minutes; write days, such as 180d, or minutes, such as 6min", quote(text))
}

func quote(text string) string { return strconv.Quote(plain.Shorten(text, 60)) }

// Flag is the value of a command-line flag that takes a duration.
type Flag time.Duration

// Set implements pflag.Value.
func (f *Flag) Set(text string) error {
	length, err := ParseDuration(text)
	*f = Flag(length)
	return err
}

func (f *Flag) String() string { return time.Duration(*f).String() }

// Type implements pflag.Value.
func (*Flag) Type() string { return "duration" }
