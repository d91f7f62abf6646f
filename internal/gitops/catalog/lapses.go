package catalog

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

// briefLapse covers the renewal of a watch, which goes on where the last one ended.
const briefLapse = time.Second / 2

// lapses are the times in which a kind has no open watch. An error does not show how long that lasts, since the
// reflector then waits for up to a minute. It is safe for concurrent use.
type lapses struct {
	mutex sync.Mutex
	since map[string]time.Time
	// endedAt is when the last one that was not brief ended.
	endedAt time.Time
}

func (l *lapses) begin(resource string, now time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.since == nil {
		l.since = map[string]time.Time{}
	}
	if l.since[resource].IsZero() {
		l.since[resource] = now
	}
}

func (l *lapses) end(resource string, now time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if since, hasLapsed := l.since[resource]; hasLapsed && now.Sub(since) > briefLapse {
		l.endedAt = now
	}
	delete(l.since, resource)
}

func (l *lapses) latest(now time.Time) time.Time {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, since := range l.since {
		if now.Sub(since) > briefLapse {
			return now
		}
	}
	return l.endedAt
}

// noticedWatch tells when its reader has finished with it.
type noticedWatch struct {
	watch.Interface

	onStop func()
}

func (w noticedWatch) Stop() {
	w.onStop()
	w.Interface.Stop()
}
