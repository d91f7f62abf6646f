// Package byref reads the object that a reference names.
package byref

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Get reads the object that now has a reference's name.
func Get(ctx context.Context, cluster client.Reader, ref v1alpha1.ObjectRef) (*unstructured.Unstructured, error) {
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

// Read is Get, for reading fields.
func Read(ctx context.Context, cluster client.Reader, ref v1alpha1.ObjectRef) (*fields.Object, error) {
	object, err := Get(ctx, cluster, ref)
	if err != nil {
		return nil, err
	}
	return fields.ObjectFrom(object.Object)
}
