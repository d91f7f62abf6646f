//go:build !linux

package cluster

// Isolated needs Linux.
func Isolated(t T, _ func(), _ func() int) int {
	t.Fatalf("this needs a network namespace, and so Linux")
	return 1
}
