package handmade

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Namespaces are those of a window's target and of its changes. An owner stands for the namespaces that it deploys to.
func (f *Finder) Namespaces(ctx context.Context, window *v1alpha1.BreakGlass) []string {
	target := window.Spec.Target
	namespaces := []string{target.HomeNamespace()}
	if window.Spec.Scope == v1alpha1.ScopeOwner && !window.OnConfigMap() {
		owner := &unstructured.Unstructured{}
		owner.SetGroupVersionKind(schema.GroupVersionKind{Group: target.Group, Version: target.Version, Kind: target.Kind})
		_ = f.Cluster.Get(ctx, client.ObjectKey{Namespace: target.Namespace, Name: target.Name}, owner) // Without it, the changes tell.
		namespaces = Destinations(owner)
	}
	for _, change := range window.Status.Changes {
		if change.Object.UID != target.UID && !window.Spec.Pause.Sets(change.Object) {
			namespaces = append(namespaces, change.Object.HomeNamespace())
		}
	}
	return withoutRepeats(namespaces)
}

// Destinations are the namespaces in an owner's spec and inventory.
func Destinations(owner *unstructured.Unstructured) []string {
	destination, _, _ := unstructured.NestedString(owner.Object, "spec", "destination", "namespace")
	targetNamespace, _, _ := unstructured.NestedString(owner.Object, "spec", "targetNamespace")
	if owner.GetKind() == "HelmRelease" {
		targetNamespace = cmp.Or(targetNamespace, owner.GetNamespace())
	}
	namespaces := []string{destination, targetNamespace}
	resources, _, _ := unstructured.NestedSlice(owner.Object, "status", "resources")
	inventory, _, _ := unstructured.NestedSlice(owner.Object, "status", "inventory", "entries")
	for _, item := range slices.Concat(resources, inventory) {
		entry, _ := item.(map[string]any)
		namespace, _ := entry["namespace"].(string)
		id, _ := entry["id"].(string)
		inID, _, _ := strings.Cut(id, "_")
		namespaces = append(namespaces, cmp.Or(namespace, inID))
	}
	return withoutRepeats(namespaces)
}

func withoutRepeats(namespaces []string) []string {
	slices.Sort(namespaces)
	return slices.DeleteFunc(slices.Compact(namespaces), func(namespace string) bool { return namespace == "" })
}
