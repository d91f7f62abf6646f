package records

import (
	"context"
	"fmt"
	"math/rand/v2"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// sealedAtOnce spreads the work over time, after a flood or an upgrade.
const sealedAtOnce = 100

// Seal labels some of the guard's records with their UID. A record counts without that, but the API server takes
// a copy of it only while a guard runs to mark the copy.
func Seal(ctx context.Context, cluster client.Client) error {
	for _, kind := range []string{"BreakGlass", "BreakGlassPart", "Coverage", "AuditEntry"} {
		var unsealed metav1.PartialObjectMetadataList
		unsealed.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
		fromWatchCache := &metav1.ListOptions{ResourceVersion: "0", LabelSelector: "!" + v1alpha1.LabelSeal}
		if err := cluster.List(ctx, &unsealed, &client.ListOptions{Raw: fromWatchCache}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("listing the %s records that have no seal: %w", kind, err)
		}
		// In this order, two replicas seldom seal the same ones.
		for _, i := range rand.Perm(len(unsealed.Items))[:min(len(unsealed.Items), sealedAtOnce)] {
			record := &unsealed.Items[i]
			record.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
			patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "labels": {%q: %[1]q}}}`, record.UID, v1alpha1.LabelSeal)
			// A record that has been replaced meanwhile has another UID, which makes the patch invalid.
			if err := cluster.Patch(ctx, record, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil && !apierrors.IsInvalid(err) {
				return fmt.Errorf("sealing %s %s: %w", kind, client.ObjectKeyFromObject(record), err)
			}
		}
	}
	return nil
}
