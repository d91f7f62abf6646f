package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/wire"
)

const (
	// seenWritesBudget bounds the bytes that wait for a look. Without the write, an outcome rests on gets alone.
	seenWritesBudget = 8 << 20
	// sightingDelay lets the write be stored, and a write that is itself drift get its entry.
	sightingDelay = 500 * time.Millisecond
)

// seenWrite is an admitted write to an object with drift. It tells who ended a change, and it is all that the
// guard ever sees of a Secret. It stays in memory, until the object's next look.
type seenWrite struct {
	request *wire.Request
	at      time.Time
}

func (s seenWrite) size() int { return len(s.request.Old.Raw()) + len(s.request.New.Raw()) }

// Saw takes note of an admitted request. For an object with no drift, that is one lookup in memory.
func (d *Drift) Saw(request *wire.Request, at time.Time) {
	if d.Follows(request.Object) {
		d.seenWrites.add(objectKey(request.Object), seenWrite{request, at})
	}
}

// Follows reports whether an object has drift that is not over.
func (d *Drift) Follows(object v1alpha1.ObjectRef) bool {
	entries, _ := d.followed.ByIndex(byObject, objectKey(object)) // It fails only for an index that was never added.
	return len(entries) > 0
}

// seenWrites is a source of requests for the reconciler.
type seenWrites struct {
	mutex    sync.Mutex
	queue    workqueue.TypedRateLimitingInterface[string]
	byObject map[string][]seenWrite
	bytes    int
}

// Start implements source.TypedSource.
func (s *seenWrites) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[string]) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.queue, s.byObject = queue, map[string][]seenWrite{}
	return nil
}

// String keeps the requests out of controller-runtime's log of its sources.
func (*seenWrites) String() string { return "admitted writes" }

func (s *seenWrites) add(key string, seen seenWrite) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.queue == nil {
		return
	}
	if s.bytes+seen.size() <= seenWritesBudget {
		seen.request = seen.request.Detached()
		s.byObject[key], s.bytes = append(s.byObject[key], seen), s.bytes+seen.size()
	}
	s.queue.AddAfter(key, sightingDelay)
}

// of are an object's writes, oldest first.
func (s *seenWrites) of(key string) []seenWrite {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.byObject[key]
}

// forget drops an object's oldest writes.
func (s *seenWrites) forget(key string, count int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, seen := range s.byObject[key][:count] {
		s.bytes -= seen.size()
	}
	if s.byObject[key] = s.byObject[key][count:]; len(s.byObject[key]) == 0 {
		delete(s.byObject, key)
	}
}
