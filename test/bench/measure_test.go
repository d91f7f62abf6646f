//go:build linux

package bench

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"gitonly.dev/gitonly/test/cluster"
)

const (
	atOnce = 8
	rounds = 5
	// roundLength takes in one write of the guard's audit queue, and one turn of its chores.
	roundLength = time.Second
	// roundCPU makes a round longer on a busy machine, where background work would fall on too few reviews.
	roundCPU = 250 * time.Millisecond
)

// trial is one server answering one review.
type trial struct {
	server *server
	review *review
}

// cpuPerReview is each trial's median over the rounds. Every round has an order of its own, so that a
// busy spell of the machine does not fall on one server.
func cpuPerReview(t cluster.T, trials []trial) map[trial]time.Duration {
	t.Helper()
	for _, trial := range trials {
		trial.server.process.WaitUntil(t, func() error { return trial.server.answer(t.Context(), trial.review) })
		trial.load(t, roundLength/10)
	}
	samples := map[trial][]time.Duration{}
	for range rounds {
		for _, i := range rand.Perm(len(trials)) {
			trial := trials[i]
			samples[trial] = append(samples[trial], trial.round(t))
		}
	}
	medians := map[trial]time.Duration{}
	for trial, times := range samples {
		medians[trial] = median(times)
	}
	return medians
}

// round returns the server's CPU time for each review.
func (tr trial) round(t cluster.T) time.Duration {
	t.Helper()
	var (
		used     time.Duration
		answered int64
	)
	for before := cpuTime(t, tr.server.process); used < roundCPU; used = cpuTime(t, tr.server.process) - before {
		answered += tr.load(t, roundLength)
	}
	return used / time.Duration(answered)
}

// load keeps the server busy for a while, and returns how many reviews it answered.
func (tr trial) load(t cluster.T, length time.Duration) int64 {
	t.Helper()
	var (
		callers  errgroup.Group
		answered atomic.Int64
	)
	end := time.Now().Add(length)
	for range atOnce {
		callers.Go(func() error {
			for more := true; more; more = time.Now().Before(end) {
				if err := tr.server.answer(t.Context(), tr.review); err != nil {
					return err
				}
				answered.Add(1)
			}
			return nil
		})
	}
	cluster.Must(t, callers.Wait())
	return answered.Load()
}

// interleaved times two calls in turn, each pair in a random order, and returns their medians.
func interleaved(t cluster.T, pairs int, first, second func() error) (ofFirst, ofSecond time.Duration) {
	t.Helper()
	calls, times := [2]func() error{first, second}, [2][]time.Duration{}
	for range pairs {
		for _, i := range rand.Perm(len(calls)) {
			start := time.Now()
			cluster.Must(t, calls[i]())
			times[i] = append(times[i], time.Since(start))
		}
	}
	return median(times[0]), median(times[1])
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
