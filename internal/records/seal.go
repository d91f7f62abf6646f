package records

import (
	"context"
	"fmt"
	"math/rand/v2"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/credential"
)

// sealedAtOnce spreads the work over time, after a flood or an upgrade.
const sealedAtOnce = 100

// Seal labels some of the guard's records with their UID. A record counts without that, but the API server takes
// a copy of it only while a guard runs to mark the copy. Earlier releases sealed nothing, so this is also where their records
// lose the credentials that they kept.
func Seal(ctx context.Context, cluster client.Client, hasher *handedit.Hasher) error {
	for _, kind := range []string{"BreakGlass", "BreakGlassPart", "Coverage", "AuditEntry"} {
		var unsealed metav1.PartialObjectMetadataList
		unsealed.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
		fromWatchCache := &metav1.ListOptions{ResourceVersion: "0", LabelSelector: "!" + v1alpha1.LabelSeal}
		if err := cluster.List(ctx, &unsealed, &client.ListOptions{Raw: fromWatchCache}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("listing the %s records that have no seal: %w", kind, err)
		}
		// In this order, two replicas seldom seal the same ones.
		for _, i := range rand.Perm(len(unsealed.Items))[:min(len(unsealed.Items), sealedAtOnce)] {
			key := client.ObjectKeyFromObject(&unsealed.Items[i])
			if err := seal(ctx, cluster, kind, key, hasher); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
				return fmt.Errorf("sealing %s %s: %w", kind, key, err)
			}
		}
	}
	return nil
}

func seal(ctx context.Context, cluster client.Client, kind string, key client.ObjectKey, hasher *handedit.Hasher) error {
	empty, _ := cluster.Scheme().New(v1alpha1.GroupVersion.WithKind(kind)) // The guard's scheme has every record.
	record, _ := empty.(client.Object)
	if err := cluster.Get(ctx, key, record); err != nil {
		return err
	}
	stored, _ := record.DeepCopyObject().(client.Object)
	record.SetLabels(labels.Merge(record.GetLabels(), labels.Set{v1alpha1.LabelSeal: string(record.GetUID())}))
	conceal(record, hasher)
	return cluster.Patch(ctx, record, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
}

// conceal leaves a record of this release as it is.
func conceal(record client.Object, hasher *handedit.Hasher) {
	var (
		texts   []*string
		changes []v1alpha1.Change
	)
	switch record := record.(type) {
	case *v1alpha1.AuditEntry:
		texts, changes = []*string{&record.Spec.Reason, &record.Spec.Ticket}, record.Changes
		for i := range record.Spec.Fields {
			field := &record.Spec.Fields[i]
			field.From, field.To = credential.Conceal(field.Path, field.From), credential.Conceal(field.Path, field.To)
		}
	case *v1alpha1.BreakGlass:
		changes = record.Status.Changes
		for i := range record.Spec.Grants {
			texts = append(texts, &record.Spec.Grants[i].Reason, &record.Spec.Grants[i].Ticket)
		}
		for i := range record.Status.Reviews {
			texts = append(texts, &record.Status.Reviews[i].Comment, &record.Status.Reviews[i].Ticket)
		}
	}
	for _, text := range texts {
		*text = credential.Redact(*text)
	}
	for i := range changes {
		hasher.Conceal(&changes[i])
	}
}
