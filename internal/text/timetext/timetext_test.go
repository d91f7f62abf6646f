package timetext_test

import (
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/internal/text/timetext"
)

func TestADurationIsReadHoweverItIsSpelt(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30m": 30 * time.Minute, "30 MIN": 30 * time.Minute, "2H": 2 * time.Hour, " 1 hour, 15 Minutes\n": 75 * time.Minute, "1.5h": 90 * time.Minute,
		"2w": 14 * timetext.Day, "1w 1d 12h": 204 * time.Hour, "10m0s": 10 * time.Minute, "500ms": time.Second / 2, "0": 0,
	} {
		if got, err := timetext.ParseDuration(text); err != nil || got != want {
			t.Errorf("%q is %s, %v", text, got, err)
		}
	}
}

func TestADurationThatCouldMeanTwoThingsIsRefusedWithItsCause(t *testing.T) {
	const notOne = "is not a length of time"
	for text, cause := range map[string]string{
		"6M": "months or minutes", "6 M": "months or minutes", "1y6M": "months or minutes", "6mo": "in days", "2 Years": "in days",
		"6m 2d": notOne, "1h1h": notOne, "1h30": notOne, "30": notOne, "1,5h": notOne, "-5m": notOne, "": notOne, "1e9h": notOne,
		strings.Repeat("9", 400) + "d": "100 years",
	} {
		if got, err := timetext.ParseDuration(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q is %s, %v; want %q", text, got, err, cause)
		}
	}
}

func TestWhereMonthsAreLikelyMinutesMustBeSpeltOut(t *testing.T) {
	for text, accepted := range map[string]bool{"6m": false, "13 m": false, "6M": false, "6min": true, "1h30m": true, "180d": true} {
		if _, err := timetext.ParseLongDuration(text); (err == nil) != accepted {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestATimeSaysWhetherItsZoneWasGiven(t *testing.T) {
	at := time.Date(2027, time.January, 5, 7, 13, 0, 0, time.UTC)
	for text, want := range map[string]timetext.Time{
		"2027-01-05 07:13 UTC": {Time: at, HasZone: true}, "2027-01-05t07:13:00z": {Time: at, HasZone: true}, "2027-01-05 08:13 +0100": {Time: at, HasZone: true},
		"2027-01-05 07:13": {Time: at}, "2027-01-05": {Time: at.Truncate(timetext.Day), IsDate: true},
	} {
		if got, err := timetext.ParseTime(text); err != nil || got != want || !timetext.IsTime(text) {
			t.Errorf("%q is %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"2027-01-05 07:13 IST", "01/05/2027", "2027-02-30", "07:13", "2027-01-05 07:13 +0100 UTC"} {
		if got, err := timetext.ParseTime(text); err == nil {
			t.Errorf("%q is %+v", text, got)
		}
	}
}
