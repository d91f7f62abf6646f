package gitedit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// referenceKinds gives the kind that a member refers to, by the name of the member and of what holds it. A * is any holder.
var referenceKinds = map[[2]string]schema.GroupKind{
	{"configMap", "name"}:                  {Kind: "ConfigMap"},
	{"configMapRef", "name"}:               {Kind: "ConfigMap"},
	{"configMapKeyRef", "name"}:            {Kind: "ConfigMap"},
	{"secret", "name"}:                     {Kind: "Secret"},
	{"secretRef", "name"}:                  {Kind: "Secret"},
	{"secretKeyRef", "name"}:               {Kind: "Secret"},
	{"imagePullSecrets", "name"}:           {Kind: "Secret"},
	{"*", "secretName"}:                    {Kind: "Secret"},
	{"persistentVolumeClaim", "claimName"}: {Kind: "PersistentVolumeClaim"},
	{"*", "serviceAccountName"}:            {Kind: "ServiceAccount"},
	{"service", "name"}:                    {Kind: "Service"},
	{"backendRefs", "name"}:                {Kind: "Service"},
	{"spec", "serviceName"}:                {Kind: "Service"},
	{"*", "priorityClassName"}:             {Group: "scheduling.k8s.io", Kind: "PriorityClass"},
}

// referencesIn lists the objects that a document names.
func referencesIn(document any, namespace string) []v1alpha1.ObjectRef {
	var found []v1alpha1.ObjectRef
	add := func(kind schema.GroupKind, name, namespace string) {
		if slices.Contains([]string{"PriorityClass", "ClusterRole"}, kind.Kind) {
			namespace = ""
		}
		isBuiltIn := kind.Kind == "ServiceAccount" && name == "default" || kind.Kind == "User" || kind.Kind == "Group"
		if object := (v1alpha1.ObjectRef{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}); name != "" && !isBuiltIn && !slices.Contains(found, object) {
			found = append(found, object)
		}
	}
	var visit func(holder string, value any)
	visit = func(holder string, value any) {
		for _, item := range listAt(value) {
			visit(holder, item)
		}
		// A reference that says what it is to, as scaleTargetRef, roleRef and subjects do.
		if kind, name := textAt(value, "kind"), textAt(value, "name"); kind != "" && name != "" && holder != "ownerReferences" {
			group := schema.FromAPIVersionAndKind(textAt(value, "apiVersion"), kind).Group + textAt(value, "apiGroup") + textAt(value, "group")
			add(schema.GroupKind{Group: group, Kind: kind}, name, cmp.Or(textAt(value, "namespace"), namespace))
			return
		}
		for _, key := range slices.Sorted(maps.Keys(asMap(value))) {
			if kind := cmp.Or(referenceKinds[[2]string{holder, key}], referenceKinds[[2]string{"*", key}]); kind.Kind != "" {
				add(kind, textAt(value, key), namespace)
			} else if key != "status" {
				visit(key, valueAt(value, key))
			}
		}
	}
	visit("", document)
	return found
}

// NewReferences lists the objects that a request would have Git refer to, and that it did not before.
func NewReferences(request Request) []v1alpha1.ObjectRef {
	var known []v1alpha1.ObjectRef
	if !request.Create && request.Live != nil {
		known = referencesIn(request.applied(), request.Object.Namespace)
	}
	return slices.DeleteFunc(referencesIn(request.Live, request.Object.Namespace), func(object v1alpha1.ObjectRef) bool {
		return slices.Contains(known, object)
	})
}

// noteReferences tells of each new reference to an object that the owner's sources do not have.
func (d *Draft) noteReferences(ctx context.Context, written []Request) {
	for _, request := range written {
		for _, object := range NewReferences(request) {
			i := slices.IndexFunc(written, func(other Request) bool { return idOf(other.Object) == idOf(object) })
			if i >= 0 && !written[i].Delete {
				continue
			}
			if a := d.appFor(ctx, request); !a.has(ctx, object) && !a.parent.has(ctx, object) {
				d.note("%s now refers to %s, which is not in Git with %s.", request.Object, object, request.Owner)
			}
		}
	}
}
