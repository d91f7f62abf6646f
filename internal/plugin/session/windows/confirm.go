package windows

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/object/byref"
)

const (
	// These keep `status` quick for a very wide window, and while no guard answers.
	mostShown    = 50
	showingLimit = 3 * time.Second
)

// ShowToGuard lets the guard see the objects whose state it lacks evidence for, and reports whether there were any.
// The guard may not get Secrets and some other kinds, but every request shows it the stored object. So this sends
// an empty patch as a dry run. It changes nothing, and does nothing for someone who may not patch.
func ShowToGuard(ctx context.Context, cluster client.Client, records []*Window, now time.Time) bool {
	var objects []v1alpha1.ObjectRef
	add := func(object v1alpha1.ObjectRef) {
		if len(objects) < mostShown && !slices.ContainsFunc(objects, object.SameName) {
			objects = append(objects, object)
		}
	}
	for _, record := range records {
		for i := range record.Status.Changes {
			change := &record.Status.Changes[i]
			attempt := change.Evidence.Attempt
			inDoubt := !change.Confirmed() || change.Evidence.AwaitingSync || attempt != nil && !attempt.Refused || change.Object.IsSecret()
			if inDoubt && breakglass.IsPending(record, change, now) {
				add(change.Object)
			}
		}
		if record.OpenAt(now) && record.Spec.Target.IsSecret() {
			add(record.Spec.Target)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, showingLimit)
	defer cancel()
	for _, ref := range objects {
		showToGuard(ctx, cluster, ref)
	}
	return len(objects) > 0
}

func showToGuard(ctx context.Context, cluster client.Client, ref v1alpha1.ObjectRef) {
	// After a failure the change simply stays unconfirmed, and says so.
	_ = cluster.Patch(ctx, byref.Stub(ref), client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll)
}
