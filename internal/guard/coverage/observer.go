package coverage

import (
	"cmp"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership"
)

// startUp is how long a replica's first probes may fail, because it is not in the Service yet. That time has no
// watcher, so it is a gap anyway unless another replica vouches for it.
const startUp = 10 * time.Second

// fault is why the guard is not in force. The zero value is none.
type fault struct {
	cause  v1alpha1.GapCause
	detail string
}

// observer remembers what one replica sees. It has no client and no clock, and is safe for concurrent use.
type observer struct {
	mutex sync.Mutex
	// since is zero while the replica is not watching. failingSince is set while its first probes fail.
	since, failingSince time.Time
	// inForceAt is when the last probe that reached the guard began.
	inForceAt time.Time
	// ofWebhooks has the fault of each webhook configuration.
	ofWebhooks map[string]fault
	// calls is the gap in the API server's calls that goes on, and settings the one that a setting causes.
	calls, settings *v1alpha1.Gap
	// link is the one in a hub's link, and heard has each hub's last heartbeat as of the last look.
	link  *v1alpha1.Gap
	heard map[string]time.Time
	ended []v1alpha1.Gap
}

func opened(f fault, at time.Time) *v1alpha1.Gap {
	return &v1alpha1.Gap{From: metav1.NewTime(at), Cause: f.cause, Detail: f.detail}
}

func (l *observer) end(gap **v1alpha1.Gap, at time.Time) {
	if *gap != nil {
		(*gap).To = new(metav1.NewTime(at))
		l.ended, *gap = append(l.ended, **gap), nil
	}
}

// sawWebhooks is told of every version of a configuration, so that no fault is too short to be seen.
func (l *observer) sawWebhooks(name string, f fault, now time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.ofWebhooks == nil {
		l.ofWebhooks = map[string]fault{}
	}
	if l.ofWebhooks[name] = f; f.cause != "" && l.calls == nil && !l.since.IsZero() {
		l.calls = opened(f, now)
	}
}

// probed notes a probe that began at start. Only one that reaches the guard ends a gap in the calls.
func (l *observer) probed(reached bool, misconfiguration string, start, now time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var f fault
	if !reached {
		f = fault{cause: v1alpha1.GapGuardUnreachable}
	}
	for _, other := range l.ofWebhooks {
		if other.cause != "" && (f.cause == "" || other.cause > f.cause) {
			f = other
		}
	}
	if l.since.IsZero() {
		if l.failingSince.IsZero() {
			l.failingSince = start
		}
		switch {
		case f.cause == "":
			l.since = start
		case f.cause == v1alpha1.GapGuardUnreachable && now.Sub(l.failingSince) < startUp:
			return
		default:
			l.since, l.inForceAt = l.failingSince, l.failingSince
		}
		l.failingSince = time.Time{}
	}
	if f.cause == "" {
		l.inForceAt = start
		l.end(&l.calls, now)
	} else if l.calls == nil {
		l.calls = opened(f, l.inForceAt)
	}
	if misconfiguration == "" {
		l.end(&l.settings, now)
	} else if l.settings == nil {
		l.settings = opened(fault{v1alpha1.GapMisconfigured, misconfiguration}, start)
	}
}

// sawLinks notes the hubs' last heartbeats. A gap begins with one, and may have ended since the last look.
func (l *observer) sawLinks(hubs []*ownership.Hub, now time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	before, isSilent := l.heard, false
	l.heard = map[string]time.Time{}
	for _, hub := range hubs {
		l.heard[hub.ID] = hub.HeardAt
		last, silent := cmp.Or(before[hub.ID], hub.HeardAt), now.Sub(hub.HeardAt) > ownership.LongestSilence
		if isSilent = isSilent || silent; l.link == nil && (silent || hub.HeardAt.Sub(last) > ownership.LongestSilence) {
			l.link = opened(fault{v1alpha1.GapLinkDown, hub.Name}, last)
		}
	}
	if !isSilent {
		l.end(&l.link, now)
	}
}

// interrupt says that the replica has not been watching, because it hung or could not ask the API server.
func (l *observer) interrupt() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.since, l.failingSince, l.heard = time.Time{}, time.Time{}, nil
}

// report is false while the replica is not watching. written must be called once the record has the report's gaps.
func (l *observer) report(now time.Time) (_ report, written func(), isWatching bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	r, ended := report{since: l.since, now: now, gaps: slices.Clone(l.ended)}, len(l.ended)
	for _, gap := range []*v1alpha1.Gap{l.calls, l.settings, l.link} {
		if gap != nil {
			r.gaps = append(r.gaps, *gap)
		}
	}
	return r, func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.ended = l.ended[ended:]
	}, !l.since.IsZero()
}

// isCalled reports whether the last probe found the API server's calls in order.
func (l *observer) isCalled() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.calls == nil
}
