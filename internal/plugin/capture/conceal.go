package capture

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/credential"
)

// concealer replaces secret values by numbered placeholders. Equal values get the same one, so that the verdict stays the same.
type concealer struct {
	isMark func(key string) bool
	// stand maps each value to its placeholder.
	stand map[string]string
}

func (c concealer) placeholder(value string) string {
	if c.stand[value] == "" {
		c.stand[value] = fmt.Sprint("concealed-", len(c.stand)+1)
	}
	return c.stand[value]
}

func (c concealer) object(object map[string]any) {
	annotations := mapAt(object, "metadata", "annotations")
	var manifest map[string]any
	if text, _ := annotations[fields.LastApplied].(string); json.Unmarshal([]byte(text), &manifest) == nil && manifest != nil {
		manifest["apiVersion"], manifest["kind"] = fallback(manifest, object, "apiVersion"), fallback(manifest, object, "kind")
		c.object(manifest)
	}
	delete(annotations, fields.LastApplied)

	if object["apiVersion"] == "v1" && object["kind"] == "Secret" {
		c.secret(object, annotations)
	}
	concealSyncManifests(object)
	c.credentials(object)
	if manifest != nil {
		text, _ := json.Marshal(manifest) // It came from JSON.
		mapAt(object, "metadata", "annotations")[fields.LastApplied] = string(text)
	}
}

func fallback(first, second map[string]any, key string) any {
	if first[key] != nil {
		return first[key]
	}
	return second[key]
}

// secret also conceals annotations, since tools copy a Secret's data there.
func (c concealer) secret(object, annotations map[string]any) {
	replace := func(values map[string]any, with func(key, value string) string) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			values[key] = with(key, fmt.Sprint(values[key]))
		}
	}
	replace(mapAt(object, "stringData"), func(_, value string) string { return c.placeholder(value) })
	replace(mapAt(object, "data"), func(_, encoded string) string {
		value, _ := base64.StdEncoding.DecodeString(encoded) // The API server has checked it.
		return base64.StdEncoding.EncodeToString([]byte(c.placeholder(string(value))))
	})
	replace(annotations, func(key, value string) string {
		if c.isMark(key) || strings.HasPrefix(key, v1alpha1.Group+"/") {
			return value
		}
		return c.placeholder(value)
	})
}

// credentials gives each a placeholder, so that a new password is still a change. A window's reason stays readable.
func (c concealer) credentials(object map[string]any) {
	if annotations := mapAt(object, "metadata", "annotations"); annotations[v1alpha1.AnnotationBreakGlassReason] != nil {
		annotations[v1alpha1.AnnotationBreakGlassReason] = credential.Redact(fmt.Sprint(annotations[v1alpha1.AnnotationBreakGlassReason]))
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		// A Secret's values are placeholders already.
		if object["kind"] != "Secret" || key != "data" && key != "stringData" {
			object[key] = credential.Replace(key, object[key], func(text string) any { return "password=" + c.placeholder(text) })
		}
	}
}

// mapAt is nil where there is no map. It is the object's own, and no copy.
func mapAt(object map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	found, _ := value.(map[string]any)
	return found
}

// TrimOwner takes from an owner what a verdict never reads, and what may hold secrets: Helm values, variables, templates and messages.
// It leaves any other object as it is.
func TrimOwner(object map[string]any) {
	kind, _ := engines.AsOwner(byref.RefTo(&unstructured.Unstructured{Object: object}))
	if kind == nil {
		return
	}
	kind.Trim(object)
	fields.RemoveAll(object, "metadata.managedFields", "metadata.annotations")
	conditions, _ := mapAt(object, "status")["conditions"].([]any)
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		delete(condition, "message")
	}
}
