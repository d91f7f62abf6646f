package windows

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Get reads the object that now has a reference's name.
func Get(ctx context.Context, cluster client.Client, ref v1alpha1.ObjectRef) (*unstructured.Unstructured, error) {
	object := Stub(ref)
	return object, cluster.Get(ctx, client.ObjectKeyFromObject(object), object)
}

// Stub is an object with only its kind and name, which is enough to patch or delete it.
func Stub(ref v1alpha1.ObjectRef) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: ref.Group, Version: ref.Version, Kind: ref.Kind})
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	return object
}

// RefTo names an object as a record does.
func RefTo(object *unstructured.Unstructured) v1alpha1.ObjectRef {
	kind := object.GroupVersionKind()
	return v1alpha1.ObjectRef{
		Group: kind.Group, Version: kind.Version, Kind: kind.Kind,
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
	}
}

// SameName reports whether two references name the same object, or one that replaced it.
func SameName(a, b v1alpha1.ObjectRef) bool {
	return a.Group == b.Group && a.Kind == b.Kind && a.Namespace == b.Namespace && a.Name == b.Name
}

// TypeAndName names an object as kubectl takes it.
func TypeAndName(object v1alpha1.ObjectRef) string {
	kind := strings.ToLower(object.Kind)
	if strings.Contains(object.Group, ".") {
		kind += "." + object.Group
	}
	return kind + "/" + object.Name
}
