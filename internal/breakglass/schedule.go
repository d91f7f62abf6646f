package breakglass

import (
	"cmp"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// How often an object is read. A record must be right within 30 seconds.
const (
	lookSoonest   = 100 * time.Millisecond
	lookInFlight  = time.Second
	lookWhileOpen = 5 * time.Second
	lookAfterward = 15 * time.Second
	// lookAmongMany is for a window that has parts. Five seconds would make 200 gets a second for a thousand objects.
	lookAmongMany = 25 * time.Second
)

// AwaitsWrite reports whether a write to the view's object was admitted so recently that its fate is about to show.
func (v View) AwaitsWrite() bool { return v.Now.Sub(v.lastAdmission()) < StorageDelay+2*lookInFlight }

// NextLook is how long to wait before the view's object is read again. It is zero if no read can change a record.
func (v View) NextLook(readable bool) time.Duration {
	if v.AwaitsWrite() {
		return min(max(v.Now.Sub(v.lastAdmission())/2, lookSoonest), lookInFlight)
	}
	var delay time.Duration
	lookWithin := func(usual time.Duration, record *v1alpha1.BreakGlass) {
		if len(record.Status.Parts) > 0 && !record.Spec.Target.SameName(v.Object) {
			usual = lookAmongMany
		}
		delay = min(cmp.Or(delay, usual), usual)
	}
	for _, record := range v.Watching() {
		if record.OpenAt(v.Now) {
			lookWithin(lookWhileOpen, record)
		}
	}
	for record, change := range v.all() {
		// Only a request can confirm the end of a change that the guard may not read.
		if IsPending(record, change, v.Now) && (readable || !change.Outcome.Settled() || change.Outcome == v1alpha1.OutcomeInGit) {
			lookWithin(lookAfterward, record)
		}
	}
	return delay
}

// lastAdmission is when the guard last admitted a write to the object whose fate is unknown.
func (v View) lastAdmission() (last time.Time) {
	note := func(at time.Time) {
		if at.After(last) {
			last = at
		}
	}
	for _, record := range v.Records {
		if grants := record.Spec.Grants; record.Status.AwaitingAnnotation && record.OpenAt(v.Now) && record.Spec.Target.SameName(v.Object) {
			note(grants[len(grants)-1].At.Add(time.Second / 2)) // Grants keep time to the second.
		}
	}
	for _, change := range v.all() {
		if change.Evidence.AwaitingStorage {
			note(change.At.Time)
		}
		if attempt := change.Evidence.Attempt; attempt != nil && !attempt.Refused {
			note(attempt.At.Time)
		}
		if AwaitsCommit(change, v.Now) {
			note(change.SettledAt.Time)
		}
	}
	return last
}
