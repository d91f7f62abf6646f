package history

import (
	"cmp"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// windowStep is a stored write that opened, extended, used, closed or signed off a window.
type windowStep struct {
	v1alpha1.Decision
	at           time.Time
	impersonator string
}

// replay rebuilds a window from its steps in an audit log.
func replay(record string, steps []windowStep, now time.Time) Window {
	slices.SortStableFunc(steps, func(a, b windowStep) int { return a.at.Compare(b.at) })
	first := steps[0]
	window := Window{
		Record:       record,
		State:        StateEnded,
		Target:       first.Object,
		Owner:        first.Owner,
		OpenedBy:     first.User,
		Impersonator: first.impersonator,
		OpenedAt:     first.at,
		Reason:       first.Reason,
		Inferred:     first.Verdict != v1alpha1.VerdictWindowOpened,
		EndsAt:       first.until(),
		Changes:      []Change{},
	}
	for _, step := range steps {
		if step.Verdict == v1alpha1.VerdictSignedOff {
			window.Reviews = append(window.Reviews, Review{By: step.User, Impersonator: step.impersonator, At: step.at, Comment: step.Reason, Ticket: step.Ticket})
			continue
		}
		window.Ticket = cmp.Or(window.Ticket, step.Ticket)
		if step.Verdict == v1alpha1.VerdictBreakGlass {
			window.Changes = append(window.Changes, step.changes()...)
		} else {
			// Only these verdicts are sure to be about the annotated object.
			window.Target, window.Owner = step.Object, step.Owner
		}
		switch {
		case step.Verdict == v1alpha1.VerdictWindowClosed:
			window.Closed, window.ClosedBy, window.EndsAt = true, step.User, step.at
			window.ClosingImpersonator = step.impersonator
		case step.Until != nil && !window.Closed && !step.until().Equal(window.EndsAt):
			window.EndsAt = step.until()
			window.Extensions = append(window.Extensions, Extension{
				By: step.User, Impersonator: step.impersonator, At: step.at, Until: window.EndsAt, Reason: step.Reason, Ticket: step.Ticket,
			})
		}
	}
	if !window.Closed && now.Before(window.EndsAt) {
		window.State = v1alpha1.StateOpen
	}
	return window
}

func (s *windowStep) until() time.Time {
	if s.Until == nil {
		return s.at
	}
	return s.Until.UTC()
}

func (s *windowStep) changes() []Change {
	fields := s.Fields
	if len(fields) == 0 {
		fields = []v1alpha1.Field{{}}
	}
	changes := make([]Change, len(fields))
	for i, field := range fields {
		changes[i] = Change{By: s.User, Impersonator: s.impersonator, At: s.at, Object: s.Object, Owner: s.Owner, Operation: s.Operation, Field: field}
	}
	changes[len(changes)-1].MoreFields = s.MoreFields
	return changes
}
