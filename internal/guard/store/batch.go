package store

import (
	"context"
	"slices"
	"sync"
	"time"
)

// batchTimeout is longer than any webhook's. A batch belongs to no single caller, so it cannot take a caller's deadline.
const batchTimeout = 30 * time.Second

// batcher lets many callers share one API call. For each key one batch runs at a time, and all who arrive meanwhile
// form the next. Unlike with singleflight, nobody gets the result of a call that began before they asked.
type batcher[Key comparable, Request, Result any] struct {
	// serve gives each call its result.
	serve func(context.Context, Key, []*call[Request, Result])
	// longestRest bounds the pause between two batches, which otherwise is as long as the first of them took.
	longestRest time.Duration

	mutex sync.Mutex
	// waiting has a key for as long as its batches are being served.
	waiting map[Key][]*call[Request, Result]
}

type call[Request, Result any] struct {
	request Request
	result  Result
	err     error

	abandoned func() error
	served    chan struct{}
}

func (b *batcher[Key, Request, Result]) do(ctx context.Context, key Key, request Request) (result Result, err error) {
	own := &call[Request, Result]{request: request, abandoned: ctx.Err, served: make(chan struct{})}
	b.mutex.Lock()
	if b.waiting == nil {
		b.waiting = map[Key][]*call[Request, Result]{}
	}
	others, running := b.waiting[key]
	b.waiting[key] = append(others, own)
	b.mutex.Unlock()
	if !running {
		go b.run(context.WithoutCancel(ctx), key)
	}

	select {
	case <-own.served:
		return own.result, own.err
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

func (b *batcher[Key, Request, Result]) run(ctx context.Context, key Key) {
	for calls := b.next(key); len(calls) > 0; calls = b.next(key) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(ctx, batchTimeout)
		b.serve(ctx, key, calls)
		cancel()
		for _, call := range calls {
			close(call.served)
		}
		if b.longestRest > 0 && b.hasWaiting(key) {
			time.Sleep(min(time.Since(start), b.longestRest))
		}
	}
}

func (b *batcher[Key, Request, Result]) hasWaiting(key Key) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return len(b.waiting[key]) > 0
}

// next takes the calls whose callers are still waiting.
func (b *batcher[Key, Request, Result]) next(key Key) []*call[Request, Result] {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	calls := slices.DeleteFunc(b.waiting[key], func(call *call[Request, Result]) bool { return call.abandoned() != nil })
	if b.waiting[key] = nil; len(calls) == 0 {
		delete(b.waiting, key)
	}
	return calls
}
