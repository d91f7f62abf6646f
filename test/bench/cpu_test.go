//go:build linux

package bench

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
)

// BenchmarkDenial compares the CPU time of a denial with that of other servers on the same review.
func BenchmarkDenial(b *testing.B) {
	w := newWorld(b, cluster.Options{})
	cases := []struct {
		review *review
		target float64
		// alone leaves the peers out: flux-drift-webhook would not deny it.
		alone bool
	}{
		{review: w.setEnvUnderFlux(b), target: noTarget},
		{review: w.setEnvUnderArgoCD(b), target: noTarget, alone: true},
		{review: w.oneValue(b, 500_000), target: 0.2},
		{review: w.manyKeys(b, 5000, 1), target: 0.15},
	}
	guard := w.guardServer(b)
	empty, bare := w.startBaselines(b)
	others := append([]*server{bare}, w.startPeers(b)...)

	var trials []trial
	for _, c := range cases {
		trials = append(trials, trial{guard, c.review}, trial{empty, c.review})
		for _, other := range others {
			if !c.alone {
				trials = append(trials, trial{other, c.review})
			}
		}
	}
	cpu := cpuPerReview(b, trials)
	w.checkRecorded(b, guard.answered.Load())
	if logged := strings.Count(w.guard.Log(), `"msg":"decision"`); int64(logged) < guard.answered.Load() {
		b.Errorf("the log has %d of %d denials", logged, guard.answered.Load())
	}

	for _, c := range cases {
		what, measured := "CPU: "+c.review.name, cpu[trial{guard, c.review}]
		results.ratio(what, measured, empty.name, cpu[trial{empty, c.review}], c.target)
		for _, other := range others {
			if theirs, tried := cpu[trial{other, c.review}]; tried {
				results.ratio(what, measured, other.name, theirs, noTarget)
			}
		}
	}
}

// BenchmarkGrowth compares the CPU time of a denial with that of one a tenth of its size.
func BenchmarkGrowth(b *testing.B) {
	w := newWorld(b, cluster.Options{})
	pairs := [][2]*review{
		{w.oneValue(b, 50_000), w.oneValue(b, 500_000)},
		{w.manyKeys(b, 500, 1), w.manyKeys(b, 5000, 1)},
		{w.manyKeys(b, 500, 500), w.manyKeys(b, 5000, 5000)},
		{w.manyListItems(b, 100), w.manyListItems(b, 1000)},
	}
	guard := w.guardServer(b)
	var trials []trial
	for _, pair := range pairs {
		trials = append(trials, trial{guard, pair[0]}, trial{guard, pair[1]})
	}
	cpu := cpuPerReview(b, trials)
	for _, pair := range pairs {
		results.ratio("Growth: "+pair[1].name, cpu[trial{guard, pair[1]}], "a tenth of it", cpu[trial{guard, pair[0]}], 12)
	}
}
