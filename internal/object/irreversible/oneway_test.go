package irreversible_test

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/object/irreversible"
)

func TestWhatTheAPIServerRefusesToTakeBack(t *testing.T) {
	const (
		claim    = "spec: {resources: {requests: {storage: 2Gi}}, storageClassName: fast}"
		pod      = "spec: {activeDeadlineSeconds: 60, tolerations: [{key: a}, {key: b}]}"
		versions = "{spec: {versions: [{name: v1}, {name: v2, storage: true}, {name: v3}]}, status: {storedVersions: [v1]}}"
	)
	for _, test := range []struct {
		kind, stored, path, to string
		refused                bool
	}{
		{"PersistentVolumeClaim", claim, "spec.resources.requests.storage", "1Gi", true},
		{"PersistentVolumeClaim", claim, "spec.resources.requests.storage", "2048Mi", false},
		{"PersistentVolumeClaim", claim, "spec.resources.requests.storage", "3Gi", false},
		{"PersistentVolumeClaim", claim, "spec.storageClassName", "null", true},
		{"PersistentVolumeClaim", claim, "spec.volumeName", "disk", false},
		{"ConfigMap", "{immutable: true, data: {a: b}}", "immutable", "null", true},
		{"Secret", "{immutable: true, data: {a: b}}", "data.a", "c", true},
		{"ConfigMap", "{immutable: true, data: {a: b}}", "metadata.labels.tier", "web", false},
		{"ConfigMap", "data: {a: b}", "data.a", "c", false},
		{"Pod", pod, "spec.activeDeadlineSeconds", "600", true},
		{"Pod", pod, "spec.activeDeadlineSeconds", "30", false},
		{"Pod", pod, "spec.tolerations", "[{key: a}]", true},
		{"Pod", pod, "spec.schedulingGates", "[{name: wait}]", true},
		{"Node", "spec: {providerID: cloud}", "spec.providerID", "null", true},
		{"PersistentVolume", "spec: {nodeAffinity: {required: {}}}", "spec.nodeAffinity", "null", true},
		{"CustomResourceDefinition", versions, "spec.versions", "[{name: v1, storage: true}]", true},
		{"CustomResourceDefinition", versions, "spec.versions", "[{name: v2, storage: true}]", true},
		{"CustomResourceDefinition", versions, "spec.versions", "[{name: v1}, {name: v2, storage: true}]", false},
		{"Service", claim, "spec.resources.requests.storage", "1Gi", false},
	} {
		object := v1alpha1.ObjectRef{Kind: test.kind}
		if test.kind == "CustomResourceDefinition" {
			object.Group = "apiextensions.k8s.io"
		}
		update := irreversible.Update{
			Object: object, Stored: fieldstest.YAML(t, test.stored).Unstructured(),
			Path: fields.Of(strings.Split(test.path, ".")...), To: fieldstest.YAML(t, "to: "+test.to).Unstructured()["to"],
		}
		if got := irreversible.Refuses(update); got != test.refused {
			t.Errorf("%s %s: setting %s to %s is refused: %v", test.kind, test.stored, test.path, test.to, got)
		}
	}
}
