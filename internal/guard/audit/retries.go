package audit

// The API server admits a write again after a conflict, or when its cache was stale, and nothing in the
// request says so. So when a user sends the same new values to the same object twice in a row, within
// moments, that is counted as one write. A denial ends its request, so each one counts.

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
)

const retryPeriod = 2 * time.Second

// retries remembers each user's latest write to each object.
type retries struct {
	mutex  sync.Mutex
	latest map[writer]attempt
}

type writer struct {
	user   string
	object types.UID
}

type attempt struct {
	verdict   v1alpha1.Verdict
	operation string
	newValues uint64
	at        time.Time
}

// isRetry reports whether a write repeats the one before it, and else remembers it.
func (r *retries) isRetry(decision *v1alpha1.Decision, newValues uint64, now time.Time) bool {
	if decision.Verdict == v1alpha1.VerdictDenied {
		return false
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	key := writer{decision.User, decision.Object.UID}
	last := r.latest[key]
	if last.verdict == decision.Verdict && last.operation == decision.Operation && last.newValues == newValues && now.Sub(last.at) < retryPeriod {
		return true
	}
	if r.latest == nil {
		r.latest = map[writer]attempt{}
	}
	r.latest[key] = attempt{decision.Verdict, decision.Operation, newValues, now}
	return false
}

func (r *retries) forgetOld(now time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.latest, func(_ writer, last attempt) bool { return now.Sub(last.at) >= retryPeriod })
}
