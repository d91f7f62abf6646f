package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
)

// read returns nil for an object that is gone, or whose name another has taken.
func read(ctx context.Context, cluster client.Client, ref v1alpha1.ObjectRef) (*fields.Object, error) {
	stored, err := byref.Get(ctx, cluster, ref)
	if err != nil || stored.GetUID() != ref.UID {
		return nil, client.IgnoreNotFound(err)
	}
	return fields.ObjectFrom(stored.Object)
}

// amendment changes next, which starts as a copy of stored.
type amendment = func(stored *fields.Object, next map[string]any)

// edit and editStatus are the guard's only writes to an owner or a source. They do nothing to an object that is gone, or that change leaves as it is.
func edit(ctx context.Context, cluster client.Client, ref v1alpha1.ObjectRef, change amendment) error {
	return amend(ctx, cluster, ref, change, func(next client.Object, patch client.Patch) error { return cluster.Patch(ctx, next, patch) })
}

func editStatus(ctx context.Context, cluster client.Client, ref v1alpha1.ObjectRef, change amendment) error {
	return amend(ctx, cluster, ref, change, func(next client.Object, patch client.Patch) error { return cluster.Status().Patch(ctx, next, patch) })
}

func amend(ctx context.Context, cluster client.Client, ref v1alpha1.ObjectRef, change amendment, send func(client.Object, client.Patch) error) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := read(ctx, cluster, ref)
		if err != nil || stored == nil {
			return err
		}
		before, next := &unstructured.Unstructured{Object: stored.Unstructured()}, &unstructured.Unstructured{Object: stored.Unstructured()}
		if change(stored, next.Object); equality.Semantic.DeepEqual(before, next) {
			return nil
		}
		return send(next, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}))
}
