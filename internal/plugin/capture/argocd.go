package capture

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/internal/object/fields"
)

// concealSyncManifests is for an Application. A sync may carry whole manifests, and its status may quote them.
func concealSyncManifests(object map[string]any) {
	if manifests, _, _ := unstructured.NestedSlice(object, "operation", "sync", "manifests"); len(manifests) > 0 {
		mapAt(object, "operation", "sync")["manifests"] = []any{"concealed"}
	}
	fields.RemoveAll(object, "status.operationState.operation.sync.manifests")
}
