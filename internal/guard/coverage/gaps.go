// Package coverage keeps the record of whether the guard was in force: its gaps, its settings, and which
// records are gone. Every replica keeps it, off the request path, and each write is conditional.
package coverage

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/records"
)

const (
	// heartbeat is how often one of the replicas moves the record's LastSeen on.
	heartbeat = 4 * time.Second
	// handover is how long a replica that has just begun to watch waits for another to vouch for the time before.
	handover = 10 * time.Second
	// mostGaps bounds the record. Past it, neighbours are joined, so that no time in a gap ever passes for covered.
	mostGaps = 500
	// mostDiscards bounds it too. Past it, a further namespace's losses are counted without its name.
	mostDiscards = 200
)

// report is what one replica has seen. It vouches only for the time in which it has watched without a break.
type report struct {
	since, now time.Time
	// gaps are those that go on, or that the record may lack.
	gaps []v1alpha1.Gap
}

// apply brings the record up to date. It moves LastSeen on if that is older than every, or if there is other news.
// It reports false, and changes nothing, while another replica may yet vouch for the time before this one's.
func (r report) apply(status *v1alpha1.CoverageStatus, every time.Duration) bool {
	// The record keeps time to the second.
	since, now := metav1.NewTime(r.since.Truncate(time.Second)), metav1.NewTime(r.now.Truncate(time.Second))
	before := status.DeepCopy().Gaps
	if status.LastSeen.Before(&since) {
		if r.now.Sub(r.since) < handover && since.Sub(status.LastSeen.Time) <= records.LongestSilence {
			return false
		}
		status.Gaps = append(status.Gaps, v1alpha1.Gap{From: status.LastSeen, To: &since, Cause: v1alpha1.GapGuardDown})
	}
	for _, seen := range r.gaps {
		seen.From = latest(seen.From, status.Since)
		status.Gaps = withGap(status.Gaps, seen, now)
	}
	for i := range status.Gaps {
		// The replica that saw it is gone, and this one does not see it.
		if gap := &status.Gaps[i]; gap.To == nil && (gap.LastSeen == nil || now.Sub(gap.LastSeen.Time) > records.LongestSilence) {
			gap.To, gap.LastSeen = new(latest(since, *cmp.Or(gap.LastSeen, &since))), nil
		}
	}
	if len(status.Gaps) > mostGaps {
		status.Gaps = joinOldest(status.Gaps)
	}
	if now.Sub(status.LastSeen.Time) >= every || !equality.Semantic.DeepEqual(before, status.Gaps) {
		status.LastSeen = latest(status.LastSeen, now)
	}
	return true
}

// withGap joins a gap with the one of its cause that it overlaps, since every replica sees much the same.
func withGap(gaps []v1alpha1.Gap, seen v1alpha1.Gap, now metav1.Time) []v1alpha1.Gap {
	if seen.From = seen.From.Rfc3339Copy(); seen.To != nil {
		seen.To = new(seen.To.Rfc3339Copy())
	}
	at := slices.IndexFunc(gaps, func(gap v1alpha1.Gap) bool {
		return gap.Cause == seen.Cause && (gap.To == nil || !gap.To.Before(&seen.From)) && (seen.To == nil || !seen.To.Before(&gap.From))
	})
	if at < 0 {
		at, gaps = len(gaps), append(gaps, seen)
	}
	switch gap := &gaps[at]; {
	case seen.To != nil:
		gap.To, gap.LastSeen = new(latest(*seen.To, *cmp.Or(gap.To, seen.To))), nil
	case gap.LastSeen == nil || now.Sub(gap.LastSeen.Time) >= heartbeat:
		gap.To, gap.LastSeen = nil, &now
	}
	return gaps
}

func latest(a, b metav1.Time) metav1.Time {
	if a.Before(&b) {
		return b
	}
	return a
}

// joinOldest joins the oldest gap that has ended with the next one of its cause.
func joinOldest(gaps []v1alpha1.Gap) []v1alpha1.Gap {
	for i := range gaps {
		for j := i + 1; j < len(gaps); j++ {
			if gaps[i].To != nil && gaps[j].Cause == gaps[i].Cause {
				gaps[i].To, gaps[i].LastSeen = gaps[j].To, gaps[j].LastSeen
				return slices.Delete(gaps, j, j+1)
			}
		}
	}
	return gaps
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
