package link

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

const (
	beatEvery = 5 * time.Second
	// For eagerFor after a watched owner has changed, heartbeats come every second. A spoke names no commit until one vouches for it.
	eagerFor = 8 * time.Second
	tick     = time.Second / 4
	pageSize = 100
)

// keep mirrors until something fails.
func (c *connection) keep(ctx context.Context) error {
	events, err := c.listAndWatch(ctx)
	if err != nil {
		return fmt.Errorf("reading its mirrors: %w", err)
	}
	defer events.Stop()
	ticks := time.NewTicker(tick)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.retired:
			return c.api.Delete(ctx, c.record)
		case event, isOpen := <-events.ResultChan():
			stored, isMirror := event.Object.(*v1alpha1.Mirror)
			if !isOpen || !isMirror {
				return errors.New("the watch of its mirrors has ended")
			}
			c.saw(stored, event.Type == watch.Deleted)
			continue
		case <-c.owners.wake:
		case <-ticks.C:
			c.serveRequests(ctx)
		}
		if c.route.Load().version != c.way.version {
			return errRouteIsNew
		}
		if err := c.owners.each(func(ref v1alpha1.OwnerRef) error { return c.reflect(ctx, ref) }); err != nil {
			return err
		}
		if err := c.beat(ctx); err != nil {
			return fmt.Errorf("sending a heartbeat: %w", err)
		}
	}
}

func (c *connection) listAndWatch(ctx context.Context) (watch.Interface, error) {
	own := client.MatchingLabels{v1alpha1.LabelHub: c.record.Name}
	var page v1alpha1.MirrorList
	for first := true; first || page.Continue != ""; first = false {
		next := client.Continue(page.Continue)
		page = v1alpha1.MirrorList{}
		if err := c.api.List(ctx, &page, own, client.Limit(pageSize), next); err != nil {
			return nil, err
		}
		for i := range page.Items {
			c.saw(&page.Items[i], false)
		}
	}
	if err := c.adopt(ctx); err != nil {
		return nil, err
	}
	return watchtools.NewRetryWatcherWithContext(ctx, page.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return c.watching.Watch(ctx, &v1alpha1.MirrorList{}, own, &client.ListOptions{Raw: &options})
		},
	})
}

// beat vouches for the mirrors, if that is due and they are current.
func (c *connection) beat(ctx context.Context) error {
	now, period := time.Now(), beatEvery
	if now.Before(c.eagerUntil) {
		period = time.Second
	}
	if !c.seesHub() {
		c.since = time.Time{}
		return nil
	}
	if now.Sub(c.beatAt) < period || c.owners.isOverdue() || c.changes.isOverdue() {
		return nil
	}
	if c.since.IsZero() {
		c.since = now
	}
	spec := &c.record.Spec
	spec.Name, spec.Heartbeat, spec.Since = c.name(), new(metav1.NewTime(now)), new(metav1.NewTime(c.since))
	if err := c.api.Update(ctx, c.record); err != nil {
		return err
	}
	if c.beatAt = now; c.status.Problem != "" {
		c.log.InfoContext(ctx, "a spoke is linked", "spoke", c.way.Name)
	}
	if c.status.LastContact, c.status.Problem = spec.Heartbeat, ""; now.Sub(c.askedGuardAt) > reportEvery-beatEvery {
		c.askGuard(ctx)
		if err := c.removeEarlierHubs(ctx); err != nil {
			return err
		}
	}
	c.report(ctx)
	return nil
}
