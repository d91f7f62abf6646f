package store

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersWhoArriveDuringABatchShareTheNextOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var batches [][]int
		release := make(chan struct{})
		b := &batcher[string, int, int]{serve: func(_ context.Context, _ string, calls []*call[int, int]) {
			<-release
			var requests []int
			for _, call := range calls {
				requests, call.result = append(requests, call.request), -call.request
			}
			batches = append(batches, requests)
		}}

		var callers sync.WaitGroup
		impatient, giveUp := context.WithCancel(t.Context())
		for request := 1; request <= 4; request++ {
			callers.Go(func() {
				if request == 3 {
					if _, err := b.do(impatient, "key", request); !errors.Is(err, context.Canceled) {
						t.Errorf("the caller who gave up got %v", err)
					}
				} else if result, err := b.do(t.Context(), "key", request); result != -request || err != nil {
					t.Errorf("request %d got %d, %v", request, result, err)
				}
			})
			synctest.Wait()
		}
		giveUp()
		synctest.Wait()
		close(release)
		callers.Wait()
		synctest.Wait()

		if want := [][]int{{1}, {2, 4}}; !reflect.DeepEqual(batches, want) {
			t.Errorf("the batches were %v, want %v", batches, want)
		}
		if len(b.waiting) != 0 {
			t.Errorf("the batcher still has %v", b.waiting)
		}
	})
}

func TestABusyBatcherRestsAsLongAsItWorkedUpToALimit(t *testing.T) {
	for work, want := range map[time.Duration]time.Duration{time.Second: 2 * time.Second, 9 * time.Second: 14 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var starts []time.Time
			b := &batcher[string, int, int]{longestRest: 5 * time.Second, serve: func(context.Context, string, []*call[int, int]) {
				starts = append(starts, time.Now())
				time.Sleep(work)
			}}
			var callers sync.WaitGroup
			for range 2 {
				callers.Go(func() { _, _ = b.do(t.Context(), "key", 0) })
				synctest.Wait()
			}
			callers.Wait()
			if got := starts[1].Sub(starts[0]); got != want {
				t.Errorf("after %s of work, the next batch started at %s, want %s", work, got, want)
			}
		})
	}
}
