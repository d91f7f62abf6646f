package annotation_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/text/timetext"
)

var now = time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)

func TestSomeoneHalfAwakeIsUnderstood(t *testing.T) {
	for text, minutes := range map[string]int{
		"30m": 30, "1h30m": 90, "2H": 120, "30 min": 30, " 1 hour, 15 Minutes\n": 75, "1.5h": 90,
		"2026-03-01 02:13 UTC": 13, "2026-03-01T02:45:00Z": 45, "2026-03-01T04:00:00+01:00": 60, "2026-03-01 04:00 +0100": 60, "2026-02-28t22:00-05:00": 60,
	} {
		if got, err := annotation.ParseUntil(text, now); err != nil || got.Sub(now) != time.Duration(minutes)*time.Minute {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, cause := range map[string]string{
		"true": "neither", "30": "neither", "": "neither", "-5m": "neither", "1h30": "neither", "2026-03-01T03:00:00": "offset",
		"0m": "too short", "2026-03-01T01:00:00Z": "in the past",
	} {
		if _, err := annotation.ParseUntil(text, now); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "for example 30m") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzParseUntil(f *testing.F) {
	for _, seed := range []string{"30m", "1h 30 min", "2026-03-01T04:00:00+01:00", "99999999999999999999999d", "1e9h", "\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		until, err := annotation.ParseUntil(text, now)
		if err != nil || until.Year() > 9999 {
			return
		}
		if again, err := annotation.ParseUntil(timetext.Format(until), now); err != nil || !again.Equal(until) || !until.After(now) {
			t.Errorf("%q gave %v, which reads back as %v, %v", text, until, again, err)
		}
	})
}

func TestWhatAWriteAsksOfAWindow(t *testing.T) {
	type annotations = annotation.Values
	open := annotations{Until: "2026-03-01T02:30:00Z", Reason: "down", By: "first"}
	earlier := annotations{Until: "2026-03-01T03:00:00Z", Reason: "old", By: "other"}
	record := &v1alpha1.BreakGlass{Spec: v1alpha1.BreakGlassSpec{Grants: []v1alpha1.Grant{
		{At: metav1.NewTime(now.Add(-3 * time.Hour)), Until: metav1.NewTime(now.Add(30 * time.Minute))},
	}}}
	asking := func(until string) annotations { return annotations{Until: until, Reason: "down", By: "first"} }
	stamped := func(until string) annotations { return annotations{Until: until, Reason: "down", By: "me"} }

	for name, test := range map[string]struct {
		write   annotation.Write
		action  annotation.Action
		result  annotations
		problem string
	}{
		"open, with a forged stamp": {annotation.Write{New: asking("4h")}, annotation.Open, stamped("2026-03-01T06:00:00Z"), ""},
		"open for too long":         {annotation.Write{New: asking("5h")}, annotation.Open, annotations{}, "4h at most"},
		"open with no reason":       {annotation.Write{New: annotations{Until: "1h", Reason: " "}}, annotation.Open, annotations{}, "reason is required"},
		"extend":                    {annotation.Write{Old: open, New: asking("1h"), Record: record}, annotation.Extend, stamped("2026-03-01T03:00:00Z"), ""},
		"extend past the total":     {annotation.Write{Old: open, New: asking("2h"), Record: record}, annotation.Extend, annotations{}, "ends by 2026-03-01T03:00:00Z"},
		"close":                     {annotation.Write{Old: open, New: asking(""), Record: record}, annotation.Close, annotations{}, ""},
		"remove among other things": {annotation.Write{Old: open, Record: record, ChangesMore: true}, annotation.None, open, ""},
		"drop by replace":           {annotation.Write{Old: open, Record: record, Style: annotation.Wholesale}, annotation.None, open, ""},
		"tidy an ended one away":    {annotation.Write{Old: open, New: asking("")}, annotation.None, annotations{}, ""},
		"change only the stamp":     {annotation.Write{Old: open, New: stamped(open.Until), Record: record}, annotation.None, open, ""},
		"copy another's":            {annotation.Write{New: earlier}, annotation.None, annotations{}, ""},
		"roll back to Git's":        {annotation.Write{New: asking("30m"), Style: annotation.Rollback}, annotation.None, annotations{}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			test.write.User, test.write.Now, test.write.MaxDuration = "me", now, 4*time.Hour
			got := annotation.Interpret(test.write)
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
