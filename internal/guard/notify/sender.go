package notify

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/config"
)

const (
	lookEvery = time.Second
	// recheckEvery is how often a replica that waits out a backoff reads the Lease, which another may have moved on.
	recheckEvery = 15 * time.Second
	// headStart lets a new receiver hear of what happened while the replicas were loading it.
	headStart    = 10 * time.Second
	storeTimeout = 5 * time.Second
)

// errRemoved is the cause with which a sender is stopped when its receiver has left the settings.
var errRemoved = errors.New("the receiver was removed")

// sender delivers to one receiver, in order. A dead receiver so delays no other.
type sender struct {
	*Notifier

	receiver config.Receiver
	start    time.Time
	// known is the Lease as it was at readAt. While it shows nothing due, the API server is not asked.
	known             *deliveryLease
	readAt, countedAt time.Time
	// derived are the messages as they were at derivedAt. A window that has lost a thousand fixes is not read again for each.
	derived   []message
	derivedAt time.Time
}

func (c *sender) key() client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: c.Name + "-notify-" + shortHash(c.receiver.Name)[:10]}
}

func (c *sender) run(ctx context.Context) {
	c.start = time.Now().Add(-headStart)
	for ctx.Err() == nil {
		pause := wait.Jitter(lookEvery, 0.2)
		switch sent, err := c.step(ctx, time.Now()); {
		case err != nil && ctx.Err() == nil && !isRace(err):
			c.OnError(fmt.Errorf("receiver %q: %w", c.receiver.Name, err))
			pause *= 2
		case sent:
			pause = 0
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	if errors.Is(context.Cause(ctx), errRemoved) {
		// If it came back months later, it would otherwise be told of all that it had missed.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		c.OnError(client.IgnoreNotFound(c.Live.Delete(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.key().Name}})))
	}
}

// isRace is true of a failure that another replica's write explains, or a cache that is a moment behind.
func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// step sends the next message, if one is due and no other replica is at it.
func (c *sender) step(ctx context.Context, now time.Time) (sent bool, err error) {
	if c.known != nil {
		due, err := c.due(ctx, c.known, now)
		backingOff := now.Before(c.known.NotBefore) && now.Sub(c.readAt) < recheckEvery
		if err != nil || backingOff || len(due) == 0 && !c.mayCountDenials(c.known, now) {
			return false, err
		}
	}
	if c.known, err = readLedger(ctx, c.Live, c.key(), c.receiver.Name, c.start); err != nil {
		return false, err
	}
	l := c.known
	c.readAt = now
	if settings := shortHash(fmt.Sprint(c.receiver)); l.Receiver != settings {
		l.Receiver, l.NotBefore, l.Failures = settings, time.Time{}, 0
	}
	due, err := c.due(ctx, l, now)
	if err != nil || l.isHeldByAnother(c.identity, now) {
		return false, err
	}
	if surplus := l.dropSurplus(due); surplus > 0 {
		if err := c.store(ctx, l, ""); err != nil {
			return false, err
		}
		c.dropped.WithLabelValues(c.receiver.Name).Add(float64(surplus))
		return false, fmt.Errorf("%d message(s) were dropped, because more than %d were waiting", surplus, queueLimit)
	}
	switch {
	case now.Before(l.NotBefore):
		return false, nil
	case len(due) > 0:
		return c.deliver(ctx, l, due[0], func() { l.finish(due[:1], due[1:], now) })
	case c.mayCountDenials(l, now):
		return c.deliverDenials(ctx, l, now)
	default:
		return false, nil
	}
}

func (c *sender) due(ctx context.Context, l *deliveryLease, now time.Time) ([]message, error) {
	var err error
	if now.Sub(c.derivedAt) >= lookEvery {
		if c.derived, err = c.messagesSince(ctx, l.Floor, now); err == nil {
			c.derivedAt = now
		}
	}
	due := l.due(c.derived)
	c.waiting.WithLabelValues(c.receiver.Name).Set(float64(len(due)))
	return due, err
}

func (c *sender) mayCountDenials(l *deliveryLease, now time.Time) bool {
	return c.receiver.Denials && now.Sub(l.Denials.At) >= batchEvery && now.Sub(c.countedAt) >= countEvery
}

func (c *sender) deliverDenials(ctx context.Context, l *deliveryLease, now time.Time) (bool, error) {
	c.countedAt = now
	tally := l.Denials
	tally.At = later(tally.At, l.Floor)
	entries, err := listDenials(ctx, c.Live, tally.hours(now))
	summary, next := tally.summarize(entries, now)
	if err != nil || summary == nil {
		return false, err
	}
	return c.deliver(ctx, l, *summary, func() { l.Denials = next })
}

// deliver makes one attempt under the Lease. finish takes the message off the queue.
func (c *sender) deliver(ctx context.Context, l *deliveryLease, m message, finish func()) (sent bool, err error) {
	if m, err = c.completed(ctx, m); err != nil {
		return false, err
	}
	if err := c.store(ctx, l, c.identity); err != nil {
		return false, err
	}
	receiver, failure := resolve(ctx, c.Live, c.Namespace, c.receiver)
	if failure == nil {
		failure = receiver.send(ctx, m, time.Now())
	}
	switch giveUp := l.attempted(failure, time.Now()); {
	case failure == nil:
		finish()
		c.delivered.WithLabelValues(c.receiver.Name).Inc()
	case giveUp:
		finish()
		c.dropped.WithLabelValues(c.receiver.Name).Inc()
		failure = fmt.Errorf("%s %s is dropped after %d attempts: %w", m.Type, m.ID, attemptsIfRefused, failure)
	default:
		failure = fmt.Errorf("%s %s will be tried again: %w", m.Type, m.ID, failure)
	}
	if failure != nil && ctx.Err() == nil {
		c.failed.WithLabelValues(c.receiver.Name).Inc()
		c.OnError(fmt.Errorf("receiver %q: %w", c.receiver.Name, failure))
	}
	return failure == nil, c.store(ctx, l, "")
}

// store also runs while the replica stops, so that the next one does not repeat a message.
func (c *sender) store(ctx context.Context, l *deliveryLease, holder string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	err := l.write(ctx, c.Live, holder)
	if err != nil {
		c.known = nil
	}
	return err
}
