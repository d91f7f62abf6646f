package history

import (
	"cmp"
	"slices"
	"time"
)

// reading is one cluster's coverage, as one export or one look at the cluster has it.
type reading struct {
	Coverage

	part *History
}

type span struct{ from, to time.Time }

func (r reading) end() time.Time { return earliest(r.Until, r.part.Filter.Until) }

// clipped moves a beginning forward to the reading's own period, if that starts after the report's.
func (r reading) clipped(beginning, periodStart time.Time) time.Time {
	if since := r.part.Filter.Since; !beginning.IsZero() && since.After(periodStart) {
		return latest(beginning, since)
	}
	return beginning
}

// spans are the times of which the reading has all the records, from a beginning on.
func (r reading) spans(from time.Time) (spans []span) {
	for _, gap := range r.Gaps {
		if gap.IsUnread() {
			spans, from = append(spans, span{from, gap.From}), gap.To
		}
	}
	return slices.DeleteFunc(append(spans, span{from, r.end()}), func(s span) bool { return s.from.IsZero() || !s.from.Before(s.to) })
}

// joinReadings takes one cluster's readings, newest first. The times in the period that none of them has become gaps.
func joinReadings(readings []reading, periodStart, periodEnd time.Time) Coverage {
	// One that has a Coverage record knows the cluster's name and its discards.
	joined := readings[max(slices.IndexFunc(readings, func(r reading) bool { return r.ID != "" }), 0)].Coverage
	joined.Since, joined.WatchedSince, joined.Until, joined.Gaps, joined.Unenforced = time.Time{}, time.Time{}, periodEnd, nil, nil
	var known []span
	for _, r := range slices.Backward(readings) {
		from := r.clipped(r.Since, periodStart)
		joined.Since = earliest(joined.Since, from)
		if r.ID == "" {
			from = cmp.Or(r.part.Filter.Since, from) // Its oldest record need not be where it begins.
		} else if !joined.WatchedSince.IsZero() {
			from = latest(from, r.WatchedSince) // If the Coverage record was made anew, the gaps before then are lost.
		}
		joined.WatchedSince = earliest(joined.WatchedSince, r.clipped(r.WatchedSince, periodStart))
		known = append(known, r.spans(from)...)
		joined.Gaps, joined.Unenforced = r.withGaps(joined.Gaps, r.Gaps, periodEnd), r.withGaps(joined.Unenforced, r.Unenforced, periodEnd)
	}
	for _, hole := range holes(known, periodStart, periodEnd) {
		gap := Gap{From: hole.from, To: hole.to, Cause: GapNotExported}
		for _, unread := range readings[0].Gaps {
			if unread.Cause == GapUnreachable && !unread.To.Before(hole.to) {
				gap.Cause, gap.Detail = GapUnreachable, unread.Detail
			}
		}
		// A cluster that was read, and has no records, has no gap for that.
		if len(known) > 0 || gap.Cause == GapUnreachable {
			joined.Gaps = append(joined.Gaps, gap)
		}
	}
	return joined
}

// withGaps adds the reading's own gaps to those of older ones. Of one that was open when the reading ended, no more is known.
func (r reading) withGaps(gaps, own []Gap, periodEnd time.Time) []Gap {
	for _, gap := range own {
		if gap.IsUnread() {
			continue
		}
		if gap.To.IsZero() && r.end().Before(periodEnd) {
			gap.To = r.end()
		}
		gaps = append(slices.DeleteFunc(gaps, func(older Gap) bool { return older.Cause == gap.Cause && older.From.Equal(gap.From) }), gap)
	}
	return gaps
}

// holes are the times between the spans, and after them. With no spans, that is the whole period.
func holes(spans []span, periodStart, periodEnd time.Time) (holes []span) {
	if len(spans) == 0 {
		return []span{{periodStart, periodEnd}}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from.Compare(b.from) })
	reached := spans[0].to
	for _, next := range append(spans[1:], span{periodEnd, periodEnd}) {
		if reached.Before(next.from) {
			holes = append(holes, span{reached, next.from})
		}
		reached = latest(reached, next.to)
	}
	return holes
}
