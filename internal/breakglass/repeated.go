package breakglass

// When several people write to one object, the API server admits each write again after every conflict. If each
// repeat waited for its record, it would be outdated by then, and conflict again.

import (
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Repeated notes a new attempt at changes that a record has already. It adds no change, so it may be stored late.
type Repeated Changed

// IsIn reports whether a record has an earlier attempt at each change, and will wait long enough for this one to be stored.
func (e Repeated) IsIn(record *v1alpha1.BreakGlass, now time.Time) bool {
	return len(e.Changes) > 0 && !slices.ContainsFunc(e.earlierAttempts(record), func(earlier *v1alpha1.Change) bool {
		return earlier == nil || now.Sub(earlier.At.Time) > StorageDelay/2
	})
}

func (e Repeated) applyTo(t *transition) error {
	for i, earlier := range e.earlierAttempts(t.record) {
		if earlier != nil && !isOlder(e.ResourceVersion, earlier.Evidence.ResourceVersion) {
			earlier.At, earlier.Evidence.ResourceVersion, earlier.Evidence.Attempt = e.Changes[i].At, e.ResourceVersion, nil
		}
	}
	return nil
}

// earlierAttempts has an item for each change, which is nil unless the record awaits the very same change.
func (e Repeated) earlierAttempts(record *v1alpha1.BreakGlass) []*v1alpha1.Change {
	attempts, latest := make([]*v1alpha1.Change, len(e.Changes)), latestByField(record.Status.Changes)
	for i := range e.Changes {
		change := &e.Changes[i]
		if at, known := latest[fieldOf(change)]; known {
			earlier := &record.Status.Changes[at]
			if earlier.Evidence.AwaitingStorage && !earlier.Outcome.Settled() && earlier.By == change.By && earlier.Before == change.Before && earlier.After == change.After {
				attempts[i] = earlier
			}
		}
	}
	return attempts
}
