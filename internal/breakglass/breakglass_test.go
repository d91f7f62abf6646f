package breakglass_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
)

var now = time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)

func TestSomeoneHalfAwakeIsUnderstood(t *testing.T) {
	for text, minutes := range map[string]int{
		"30m": 30, "1h30m": 90, "2H": 120, "30 min": 30, " 1 hour, 15 Minutes\n": 75, "1.5h": 90,
		"2026-03-01 02:13 UTC": 13, "2026-03-01T02:45:00Z": 45, "2026-03-01T04:00:00+01:00": 60, "2026-03-01 04:00 +0100": 60, "2026-02-28t22:00-05:00": 60,
	} {
		if got, err := breakglass.ParseUntil(text, now); err != nil || got.Sub(now) != time.Duration(minutes)*time.Minute {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, cause := range map[string]string{
		"true": "neither", "30": "neither", "": "neither", "-5m": "neither", "1h30": "neither", "2026-03-01T03:00:00": "offset",
		"0m": "too short", "2026-03-01T01:00:00Z": "in the past",
	} {
		if _, err := breakglass.ParseUntil(text, now); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "for example 30m") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzParseUntil(f *testing.F) {
	for _, seed := range []string{"30m", "1h 30 min", "2026-03-01T04:00:00+01:00", "99999999999999999999999d", "1e9h", "\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		until, err := breakglass.ParseUntil(text, now)
		if err != nil || until.Year() > 9999 {
			return
		}
		if again, err := breakglass.ParseUntil(breakglass.Format(until), now); err != nil || !again.Equal(until) || !until.After(now) {
			t.Errorf("%q gave %v, which reads back as %v, %v", text, until, again, err)
		}
	})
}

func TestWhatAWriteAsksOfAWindow(t *testing.T) {
	type annotations = breakglass.Annotations
	open := annotations{Until: "2026-03-01T02:30:00Z", Reason: "down", By: "first"}
	earlier := annotations{Until: "2026-03-01T03:00:00Z", Reason: "old", By: "other"}
	record := &v1alpha1.BreakGlass{Spec: v1alpha1.BreakGlassSpec{Grants: []v1alpha1.Grant{
		{At: metav1.NewTime(now.Add(-3 * time.Hour)), Until: metav1.NewTime(now.Add(30 * time.Minute))},
	}}}
	asking := func(until string) annotations { return annotations{Until: until, Reason: "down", By: "first"} }
	stamped := func(until string) annotations { return annotations{Until: until, Reason: "down", By: "me"} }

	for name, test := range map[string]struct {
		write   breakglass.Write
		action  breakglass.Action
		result  annotations
		problem string
	}{
		"open, with a forged stamp": {breakglass.Write{New: asking("4h")}, breakglass.Open, stamped("2026-03-01T06:00:00Z"), ""},
		"open for too long":         {breakglass.Write{New: asking("5h")}, breakglass.Open, annotations{}, "4h at most"},
		"open with no reason":       {breakglass.Write{New: annotations{Until: "1h", Reason: " "}}, breakglass.Open, annotations{}, "reason is required"},
		"extend":                    {breakglass.Write{Old: open, New: asking("1h"), Record: record}, breakglass.Extend, stamped("2026-03-01T03:00:00Z"), ""},
		"extend past the total":     {breakglass.Write{Old: open, New: asking("2h"), Record: record}, breakglass.Extend, annotations{}, "ends by 2026-03-01T03:00:00Z"},
		"close":                     {breakglass.Write{Old: open, New: asking(""), Record: record}, breakglass.Close, annotations{}, ""},
		"remove among other things": {breakglass.Write{Old: open, Record: record, ChangesMore: true}, breakglass.None, open, ""},
		"drop by replace":           {breakglass.Write{Old: open, Record: record, Style: breakglass.Wholesale}, breakglass.None, open, ""},
		"tidy an ended one away":    {breakglass.Write{Old: open, New: asking("")}, breakglass.None, annotations{}, ""},
		"change only the stamp":     {breakglass.Write{Old: open, New: stamped(open.Until), Record: record}, breakglass.None, open, ""},
		"copy another's":            {breakglass.Write{New: earlier}, breakglass.None, annotations{}, ""},
		"roll back to Git's":        {breakglass.Write{New: asking("30m"), Style: breakglass.Rollback}, breakglass.None, annotations{}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			test.write.User, test.write.Now, test.write.MaxDuration = "me", now, 4*time.Hour
			got := breakglass.Interpret(test.write)
			fits := got.Problem == nil && got.Result == test.result
			if test.problem != "" {
				fits = got.Problem != nil && strings.Contains(got.Problem.Error(), test.problem)
			}
			if got.Action != test.action || !fits {
				t.Errorf("got %+v", got)
			}
		})
	}
}
