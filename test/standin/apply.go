package standin

import (
	"bytes"
	"encoding/base64"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"gitonly.dev/gitonly/test/cluster"
)

// withLastApplied is the object as a client-side apply sends it.
func withLastApplied(t cluster.T, object *Object) *Object {
	t.Helper()
	object = object.DeepCopy()
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), nil))
	lastApplied := string(toJSON(t, object)) + "\n"
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: lastApplied}))
	return object
}

// threeWayPatch sets all that is desired, and removes only what was applied before.
func threeWayPatch(t cluster.T, before []byte, desired, live *Object) (kind types.PatchType, patch []byte) {
	t.Helper()
	typed, err := scheme.Scheme.New(desired.GroupVersionKind())
	if err != nil {
		patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch(before, toJSON(t, desired), toJSON(t, live))
		cluster.Must(t, err)
		return types.MergePatchType, patch
	}
	keys, err := strategicpatch.NewPatchMetaFromStruct(typed)
	cluster.Must(t, err)
	patch, err = strategicpatch.CreateThreeWayMergePatch(before, toJSON(t, desired), toJSON(t, live), keys, true)
	cluster.Must(t, err)
	return types.StrategicMergePatchType, patch
}

func forceApply(t cluster.T, c client.Client, object *Object, manager string, options ...client.PatchOption) error {
	t.Helper()
	patch := client.RawPatch(types.ApplyPatchType, toJSON(t, object))
	return c.Patch(t.Context(), object, patch, append(options, client.FieldOwner(manager), client.ForceOwnership)...)
}

// operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// takeOver gives the fields of other managers to the engine, whose next apply then removes those that Git lacks.
func takeOver(t cluster.T, live *Object, engine string, from func(manager string) bool) []operation {
	t.Helper()
	entries := live.GetManagedFields()
	taken := func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "" && from(entry.Manager) }
	if !slices.ContainsFunc(entries, taken) {
		return nil
	}

	fields := &fieldpath.Set{}
	entries = slices.DeleteFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		if !taken(entry) && (entry.Manager != engine || entry.Operation != metav1.ManagedFieldsOperationApply) {
			return false
		}
		owned := &fieldpath.Set{}
		cluster.Must(t, owned.FromJSON(bytes.NewReader(toJSON(t, entry.FieldsV1))))
		fields = fields.Union(owned)
		return true
	})
	merged, err := fields.ToJSON()
	cluster.Must(t, err)
	own := metav1.ManagedFieldsEntry{
		Manager: engine, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion(),
		Time: new(metav1.Now()), FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{},
	}
	cluster.Must(t, own.FieldsV1.UnmarshalJSON(merged))
	return []operation{{Op: "replace", Path: "/metadata/managedFields", Value: append(entries, own)}}
}

func applyOperations(t cluster.T, c client.Client, live *Object, operations []operation) error {
	t.Helper()
	if len(operations) == 0 {
		return nil
	}
	return c.Patch(t.Context(), live.DeepCopy(), client.RawPatch(types.JSONPatchType, toJSON(t, operations)))
}

// sameContent compares two objects as the API server would store them, apart from its bookkeeping.
func sameContent(t cluster.T, a, b *Object) bool {
	t.Helper()
	return equality.Semantic.DeepEqual(content(t, a), content(t, b))
}

func content(t cluster.T, object *Object) any {
	t.Helper()
	object = object.DeepCopy()
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	object.SetGeneration(0)
	delete(object.Object, "status")

	plain, _, _ := unstructured.NestedStringMap(object.Object, "stringData")
	for key, value := range plain {
		cluster.Must(t, unstructured.SetNestedField(object.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key))
	}
	delete(object.Object, "stringData")

	// In its Go type, a quantity of 0.5 equals one of 500m.
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return object
	}
	cluster.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))
	return typed
}
