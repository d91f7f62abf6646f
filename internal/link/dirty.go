package link

import (
	"cmp"
	"sync"
	"time"

	"gitonly.dev/gitonly/internal/gitops/ownership"
)

// dirty is a set of things that await a goroutine's attention. It is safe for concurrent use.
type dirty[T comparable] struct {
	// wake has a value whenever the set may not be empty.
	wake chan struct{}

	mutex sync.Mutex
	items map[T]bool
	// since is when the oldest item was added that has not been dealt with, and takenSince is that of the items being dealt with.
	since, takenSince time.Time
}

func newDirty[T comparable]() *dirty[T] {
	return &dirty[T]{wake: make(chan struct{}, 1), items: map[T]bool{}}
}

func (d *dirty[T]) add(item T) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.items[item] = true; d.since.IsZero() {
		d.since = time.Now()
	}
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// each hands over the items that there are now. After an error, the rest stay in the set.
func (d *dirty[T]) each(handle func(T) error) (err error) {
	d.mutex.Lock()
	items := d.items
	d.items, d.since, d.takenSince = map[T]bool{}, time.Time{}, d.since
	d.mutex.Unlock()
	for item := range items {
		if err == nil {
			err = handle(item)
		}
		if err != nil {
			d.add(item)
		}
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.takenSince = time.Time{}
	return err
}

// isOverdue reports whether an item has waited for so long that a heartbeat would promise too much.
func (d *dirty[T]) isOverdue() bool {
	const longestWait = ownership.LinkLag / 2
	d.mutex.Lock()
	defer d.mutex.Unlock()
	oldest := cmp.Or(d.takenSince, d.since)
	return !oldest.IsZero() && time.Since(oldest) > longestWait
}
