package handmade

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/slice"
)

// Namespaces are those of a window's target and of its changes. An owner stands for the namespaces that it deploys to.
func (f *Finder) Namespaces(ctx context.Context, window *v1alpha1.BreakGlass) []string {
	target := window.Spec.Target
	namespaces := []string{target.HomeNamespace()}
	if window.Spec.Scope == v1alpha1.ScopeOwner && !window.OnConfigMap() {
		namespaces = Destinations(ctx, f.Cluster, target)
	}
	for _, change := range window.Status.Changes {
		if change.Object.UID != target.UID && !window.Spec.Pause.Sets(change.Object) {
			namespaces = append(namespaces, change.Object.HomeNamespace())
		}
	}
	return slice.Without(slice.SortedSet(namespaces), func(namespace string) bool { return namespace == "" })
}

// Destinations are the namespaces in an owner's spec and inventory, with repeats. There are none if it cannot be read.
func Destinations(ctx context.Context, cluster client.Reader, ref v1alpha1.ObjectRef) []string {
	kind, _ := engines.AsOwner(ref)
	owner, err := byref.Read(ctx, cluster, ref)
	if err != nil || kind == nil {
		return nil
	}
	contents := kind.Contents(owner)
	namespaces := []string{contents.Target}
	for _, object := range slices.Concat(contents.Objects, contents.Hooks) {
		namespaces = append(namespaces, object.Namespace)
	}
	return namespaces
}
