package gitedit

import (
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// The types of a Patch, as kubectl patch --type names them.
const (
	StrategicPatch = "strategic"
	MergePatch     = "merge"
)

// Patch writes a request as a patch that Kustomize and kubectl both take: a strategic merge patch
// for Kubernetes' own kinds, and a JSON merge patch for the rest.
func Patch(request Request, live *unstructured.Unstructured) (patch map[string]any, patchType string, err error) {
	before := runtime.DeepCopyJSON(live.Object)
	for _, edit := range request.Edits {
		edit.Path.Set(before, runtime.DeepCopyJSONValue(edit.Before), edit.Position)
	}
	after, p := runtime.DeepCopyJSON(before), newPlan(request.Object, nil)
	for _, edit := range inOrder(request.Edits) {
		edit.Path.Set(after, p.withoutDefaults(nameOf(edit.Path), edit.After), edit.Position)
	}

	var encoded []byte
	if typed, unknown := scheme.Scheme.New(live.GroupVersionKind()); unknown == nil {
		patchType = StrategicPatch
		encoded, err = strategicpatch.CreateTwoWayMergePatch([]byte(plain.JSON(before)), []byte(plain.JSON(after)), typed)
	} else {
		patchType = MergePatch
		encoded, err = jsonpatch.CreateMergePatch([]byte(plain.JSON(before)), []byte(plain.JSON(after)))
	}
	if err != nil {
		return nil, "", err
	}
	patch, _ = handedit.Decode(string(encoded)).(map[string]any)
	dropDirectives(patch)
	named := unstructured.Unstructured{Object: patch}
	named.SetGroupVersionKind(live.GroupVersionKind())
	named.SetName(live.GetName())
	return named.Object, patchType, nil
}

// dropDirectives removes those that Kustomize does not know.
func dropDirectives(value any) {
	children, _ := value.([]any)
	if members, ok := value.(map[string]any); ok {
		maps.DeleteFunc(members, func(key string, _ any) bool {
			return key == "$retainKeys" || strings.HasPrefix(key, "$setElementOrder/")
		})
		children = slices.Collect(maps.Values(members))
	}
	for _, child := range children {
		dropDirectives(child)
	}
}
