package webhook

import (
	"context"
	"time"

	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/guard/audit"
)

// recordWait is how long a write under a window waits for its record. It is within the webhook's default timeout.
const recordWait = 3500 * time.Millisecond

// verify refuses a write that the mutating webhook should have refused, changed or recorded.
func (g *guard) verify(ctx context.Context, request *wire.Request) (wire.Response, error) {
	deadline := time.Now().Add(recordWait)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second/2) {
		plan, err := g.evaluate(ctx, admission.Validate, request, g.snapshot(time.Now()))
		if err != nil || !plan.AwaitsRecord || time.Now().After(deadline) {
			if plan.Audit != nil {
				plan.Response.AuditAnnotations = audit.Annotations(plan.Audit)
			}
			return plan.Response, err
		}
		select {
		case <-ctx.Done():
			return wire.Response{}, ctx.Err()
		case <-time.After(pause):
		}
	}
}
