package argocd

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // A sync window names its time zone, and the guard's image has no zone files.

	"github.com/robfig/cron/v3"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/plain"
)

// syncWindow is an entry of an AppProject's spec.syncWindows.
type syncWindow struct {
	Kind         string   `json:"kind"`
	Schedule     string   `json:"schedule"`
	Duration     string   `json:"duration"`
	TimeZone     string   `json:"timeZone"`
	Applications []string `json:"applications"`
	Clusters     []string `json:"clusters"`
	Namespaces   []string `json:"namespaces"`
	AndOperator  bool     `json:"andOperator"`
	ManualSync   bool     `json:"manualSync"`

	project string
}

var schedules = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

func (w syncWindow) String() string {
	return fmt.Sprintf("the %s window %q of AppProject %s", plain.Shorten(w.Kind, 10), plain.Shorten(w.Schedule, 40), w.project)
}

func (w syncWindow) appliesTo(app *fields.Object) bool {
	destination := app.Get("spec", "destination")
	var matches []bool
	selectBy := func(patterns []string, names ...string) {
		if len(patterns) > 0 {
			matches = append(matches, slices.ContainsFunc(names, func(name string) bool { return anyGlob(patterns, name) }))
		}
	}
	selectBy(w.Applications, app.Get("metadata", "name").Text())
	selectBy(w.Namespaces, destination.Get("namespace").Text())
	selectBy(w.Clusters, destination.Get("name").Text()+destination.Get("server").Text()) // Only one of the two may be set.
	return slices.Contains(matches, true) && (!w.AndOperator || !slices.Contains(matches, false))
}

// mostRepeats bounds the search for the end of a window whose periods run into each other.
const mostRepeats = 20_000

// period is the one that is in progress, or else the next. Its end is zero if none was found.
// Like Argo CD, it goes by the time zone's present offset.
func (w syncWindow) period(now time.Time) (start, end time.Time, err error) {
	schedule, err := schedules.Parse(w.Schedule)
	if err != nil {
		return start, end, err
	}
	length, err := time.ParseDuration(w.Duration)
	if err != nil {
		return start, end, err
	}
	zone, err := time.LoadLocation(w.TimeZone)
	if err != nil {
		zone = time.UTC
	}
	_, offset := now.In(zone).Zone()
	start = schedule.Next(now.In(time.FixedZone("", offset)).Add(-length))
	for i, latest := 0, start; i < mostRepeats && latest.Before(now.AddDate(1, 0, 0)); i++ {
		next := schedule.Next(latest)
		if end := latest.Add(length); next.After(end) || next.IsZero() {
			return start.UTC(), end.UTC(), nil
		}
		latest = next
	}
	return start.UTC(), time.Time{}, nil
}

// freezeOf says which of an Application's windows keeps a manual or an automated sync from running now. It is empty if none does.
func freezeOf(windows []syncWindow, manual bool, now time.Time) string {
	var denied, notAllowed string
	var isDenying, isAllowing bool
	for _, window := range windows {
		start, end, err := window.period(now)
		isActive, isExempt := start.Before(now), manual && window.ManualSync
		switch {
		case err != nil:
			return window.String() + " has a schedule or a duration that is not valid, so it blocks every sync"
		case window.Kind == "deny" && isActive:
			if isDenying = true; !isExempt {
				denied = window.String() + " blocks syncs" + until(end)
			}
		case window.Kind == "allow" && isActive:
			isAllowing = true
		case window.Kind == "allow" && !isExempt:
			notAllowed = fmt.Sprintf("syncs may run only in %s, which opens at %s", window, start.Format(time.RFC3339))
		}
	}
	if isDenying || isAllowing {
		return denied
	}
	return notAllowed
}

func until(end time.Time) string {
	if end.IsZero() {
		return ""
	}
	return " until " + end.Format(time.RFC3339)
}
