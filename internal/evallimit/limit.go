// Package evallimit bounds the evaluation of other people's expressions.
package evallimit

import (
	"context"
	"fmt"
	"runtime/metrics"
	"time"
)

// maxGrowth is how far the heap may grow during one evaluation.
const maxGrowth = 128 << 20

// Evaluation returns a context that ends, with a cause that names the limit, once the timeout passes or
// the heap has grown too far. Neither gojq nor OPA counts memory, and an expression that doubles a
// string would fill the pod well before any timeout.
func Evaluation(parent context.Context, timeout time.Duration) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		expired, check := time.After(timeout), time.Tick(2*time.Millisecond)
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for start := uint64(0); ; {
			select {
			case <-ctx.Done():
				return
			case <-expired:
				cancel(fmt.Errorf("it ran past the limit of %s", timeout))
			case <-check:
				metrics.Read(heap)
				if size := heap[0].Value.Uint64(); start == 0 {
					start = size
				} else if size > start+maxGrowth {
					cancel(fmt.Errorf("it used more than the limit of %d MiB", maxGrowth>>20))
				}
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
