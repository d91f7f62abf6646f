package windows

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
)

// These keep `close` quick for a very wide window.
const (
	releasesAtOnce = 4
	releasingLimit = 10 * time.Second
)

// ReleaseTraces writes each object that a closed window has changed, so that the guard can take its trace off, or date it back.
// The guard may not write them itself. After a failure, the trace ends by the clock, and goes with the engine's next write.
func ReleaseTraces(ctx context.Context, cluster client.Client, closed *Window) {
	ctx, cancel := context.WithTimeout(ctx, releasingLimit)
	defer cancel()
	var writes errgroup.Group
	writes.SetLimit(releasesAtOnce)
	written := map[types.UID]bool{closed.Spec.Target.UID: true}
	for i := range closed.Status.Changes {
		if change := &closed.Status.Changes[i]; !written[change.Object.UID] && !change.IsDeletion() {
			written[change.Object.UID] = true
			patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: null}}}`, change.Object.UID, v1alpha1.AnnotationBreakGlassHeld)
			writes.Go(func() error {
				return cluster.Patch(ctx, byref.Stub(change.Object), client.RawPatch(types.MergePatchType, patch))
			})
		}
	}
	_ = writes.Wait()
}
