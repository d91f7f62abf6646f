package notify

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"gitonly.dev/gitonly/internal/guard/fair"
	"gitonly.dev/gitonly/internal/slice"
)

const (
	// queueLimit is how many messages may wait for one receiver. Past it, some are dropped.
	queueLimit = 1000
	// lateness is how much older than its record's arrival a message can be. Delivered ones are remembered that long.
	lateness = time.Hour
	// mostRemembered fits in an annotation.
	mostRemembered = 4000
	longestBackoff = 5 * time.Minute
	// attemptsIfRefused is for a message that the receiver calls bad, and that would block all after it.
	attemptsIfRefused = 5
)

// progress is how far delivery to one receiver has got. The replicas share it.
type progress struct {
	// Floor is the time before which no message is due.
	Floor time.Time `json:"floor"`
	// Done has the keys of the later messages that were delivered or given up, with their times in seconds.
	Done map[string]int64 `json:"done,omitempty"`
	// DroppedThrough is, for each namespace that has overfilled the queue, the time of its newest message that was dropped.
	DroppedThrough map[string]time.Time `json:"droppedThrough,omitempty"`
	// Failures counts the attempts since the last success, and NotBefore is when to try again.
	Failures  int       `json:"failures,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Refusals counts the answers, in a row, that called the message bad.
	Refusals int         `json:"refusals,omitempty"`
	Denials  denialTally `json:"denials,omitzero"`
	// Receiver is a digest of the receiver's settings. New ones end a backoff.
	Receiver string `json:"receiver,omitempty"`
}

// due are the messages that are still to be sent, oldest first.
func (p *progress) due(messages []message) []message {
	messages = slice.Without(messages, func(m message) bool {
		_, done := p.Done[m.key]
		return done || m.Timestamp.Before(p.Floor) || !m.Timestamp.After(p.DroppedThrough[m.namespace])
	})
	slices.SortStableFunc(messages, func(a, b message) int { return a.Timestamp.Compare(b.Timestamp) })
	return messages
}

// finish takes messages off the queue. waiting are those that stay on it.
func (p *progress) finish(finished, waiting []message, now time.Time) {
	if p.Done == nil {
		p.Done = map[string]int64{}
	}
	for _, m := range finished {
		p.Done[m.key] = m.Timestamp.Unix()
	}
	floor := now.Add(-lateness)
	if times := slices.Sorted(maps.Values(p.Done)); len(times) > mostRemembered {
		floor = later(floor, time.Unix(times[len(times)-mostRemembered]+1, 0))
	}
	if len(waiting) > 0 && waiting[0].Timestamp.Before(floor) {
		floor = waiting[0].Timestamp
	}
	p.Floor = later(p.Floor, floor.Truncate(time.Second))
	maps.DeleteFunc(p.Done, func(_ string, at int64) bool { return at < p.Floor.Unix() })
	maps.DeleteFunc(p.DroppedThrough, func(_ string, at time.Time) bool { return at.Before(p.Floor) })
}

// dropSurplus takes messages off a queue that is too long, and returns how many. The namespace that fills it loses its oldest.
func (p *progress) dropSurplus(due []message) int {
	describe := func(m message) fair.Item { return fair.Item{Namespace: m.namespace, Name: m.key, Made: m.Timestamp} }
	for _, m := range fair.Surplus(due, queueLimit, queueLimit, describe) {
		if p.DroppedThrough == nil {
			p.DroppedThrough = map[string]time.Time{}
		}
		p.DroppedThrough[m.namespace] = later(p.DroppedThrough[m.namespace], m.Timestamp)
	}
	return len(due) - len(p.due(due))
}

// attempted notes how an attempt ended, and reports whether the message is to be given up.
func (p *progress) attempted(err error, now time.Time) (giveUp bool) {
	if err == nil {
		p.Failures, p.Refusals, p.NotBefore = 0, 0, time.Time{}
		return false
	}
	refusal, _ := errors.AsType[*refusalError](err)
	refusal = cmp.Or(refusal, &refusalError{})
	p.NotBefore = now.Add(max(min(time.Second<<min(p.Failures, 16), longestBackoff), refusal.retryAfter))
	p.Failures++
	if p.Refusals++; !refusal.isAboutMessage() {
		p.Refusals = 0
	}
	if giveUp = p.Refusals >= attemptsIfRefused; giveUp {
		p.Failures, p.Refusals = 0, 0
	}
	return giveUp
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
