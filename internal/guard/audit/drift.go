package audit

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// changesPerEntry bounds the size of an entry whose write is repeated for an hour.
const changesPerEntry = 50

// addChanges leaves out a change that the entry is already following, as when the API server repeats a write.
func addChanges(entry *v1alpha1.AuditEntry, changes []v1alpha1.Change) {
	for _, change := range changes {
		followed := slices.ContainsFunc(entry.Changes, func(known v1alpha1.Change) bool {
			return !known.Outcome.Settled() && slices.Equal(known.Steps, change.Steps) && known.After == change.After &&
				known.Evidence.ResourceVersion == change.Evidence.ResourceVersion
		})
		if !followed && len(entry.Changes) < changesPerEntry {
			entry.Changes = append(entry.Changes, change)
			metav1.SetMetaDataLabel(&entry.ObjectMeta, v1alpha1.LabelState, string(v1alpha1.StateUnsettled))
		}
	}
}

// hurry starts a flush now, so that drift is being followed before self-heal can undo it.
func (t *Trail) hurry(now time.Time) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if now.Sub(t.hurriedAt) < flushEvery/4 {
		return
	}
	select {
	case t.wake <- struct{}{}:
		t.hurriedAt = now
	default:
	}
}
