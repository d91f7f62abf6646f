//go:build !linux

package engines

import "gitonly.dev/gitonly/test/cluster"

func isolated() bool { return false }

func raiseLoopback(cluster.T) {}

func runIsolated(t cluster.T) int {
	t.Logf("skipped: the suite needs a network namespace, and so Linux")
	return 0
}
