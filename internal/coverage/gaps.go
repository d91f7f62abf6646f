// Package coverage keeps the record of whether the guard was in force: its gaps, its settings, and which
// records are gone. Every replica keeps it, off the request path, and each write is conditional.
package coverage

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

const (
	// heartbeat is how often one of the replicas reports.
	heartbeat = 15 * time.Second
	// LongestSilence is how long no replica may report before that is a gap. It allows for three lost heartbeats.
	LongestSilence = time.Minute
	// mostGaps bounds the record. Past it, neighbours are joined, so that no time in a gap ever passes for covered.
	mostGaps = 500
	// mostDiscards bounds it too. Past it, a further namespace's losses are counted without its name.
	mostDiscards = 200
)

// report is what a ready replica sees.
type report struct {
	now time.Time
	// webhooks identifies the two webhook configurations. It is empty unless both are there.
	webhooks string
}

// apply notes the gaps that a report opens, closes or reveals.
func (r report) apply(status *v1alpha1.CoverageStatus) {
	now := metav1.NewTime(r.now)
	silent := r.now.Sub(status.LastSeen.Time) > LongestSilence
	replaced := status.Webhooks != "" && r.webhooks != "" && r.webhooks != status.Webhooks
	open := slices.IndexFunc(status.Gaps, func(gap v1alpha1.Gap) bool { return gap.To == nil })

	if silent {
		status.Gaps = append(status.Gaps, v1alpha1.Gap{From: status.LastSeen, To: &now, Cause: v1alpha1.GapGuardDown})
	}
	switch {
	case open >= 0 && r.webhooks != "":
		status.Gaps[open].To = &now
	case open < 0 && r.webhooks == "":
		status.Gaps = append(status.Gaps, v1alpha1.Gap{From: now, Cause: v1alpha1.GapWebhooksMissing})
	case open < 0 && replaced && !silent:
		// They were deleted and made again between two looks.
		status.Gaps = append(status.Gaps, v1alpha1.Gap{From: status.LastSeen, To: &now, Cause: v1alpha1.GapWebhooksMissing})
	}
	status.Webhooks = r.webhooks
	if r.now.After(status.LastSeen.Time) {
		status.LastSeen = now
	}
	if len(status.Gaps) > mostGaps {
		status.Gaps = joinOldest(status.Gaps)
	}
}

// joinOldest joins the oldest gap that has ended with the next one of its cause.
func joinOldest(gaps []v1alpha1.Gap) []v1alpha1.Gap {
	for i := range gaps {
		for j := i + 1; j < len(gaps); j++ {
			if gaps[i].To != nil && gaps[j].Cause == gaps[i].Cause {
				gaps[i].To = gaps[j].To
				return slices.Delete(gaps, j, j+1)
			}
		}
	}
	return gaps
}

// GapsAt are the recorded gaps, and the one that has begun if no replica has reported for too long.
func GapsAt(status *v1alpha1.CoverageStatus, now time.Time) []v1alpha1.Gap {
	if now.Sub(status.LastSeen.Time) <= LongestSilence {
		return status.Gaps
	}
	return append(slices.Clone(status.Gaps), v1alpha1.Gap{From: status.LastSeen, Cause: v1alpha1.GapGuardDown})
}

// addDiscard adds to the count of its kind, reason and namespace.
func addDiscard(discards []v1alpha1.Discard, more v1alpha1.Discard) []v1alpha1.Discard {
	i := slices.IndexFunc(discards, func(known v1alpha1.Discard) bool {
		return known.Kind == more.Kind && known.Reason == more.Reason && known.Namespace == more.Namespace
	})
	if i < 0 && more.Namespace != "" && len(discards) >= mostDiscards {
		more.Namespace = ""
		return addDiscard(discards, more)
	}
	if i < 0 {
		return append(discards, more)
	}
	if discards[i].Count += more.Count; discards[i].Through.Before(&more.Through) {
		discards[i].Through = more.Through
	}
	return discards
}
