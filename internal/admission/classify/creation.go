package classify

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/protocol"
)

// RunsOnce is true of the kinds that people create to do something now, and that do not belong in Git.
func RunsOnce(object v1alpha1.ObjectRef) bool {
	return object.Group == "" && object.Kind == "Pod" || object.Group == "batch" && object.Kind == "Job"
}

// IsEnginesOwnCreation is true of an object that an engine's UI makes for itself, and needs in order to start.
func IsEnginesOwnCreation(write gitops.Write) bool {
	return slices.ContainsFunc(engines.All, func(adapter gitops.Engine) bool {
		ruling, ruled := adapter.Rule(write, fields.Change{New: write.New.Value}, false)
		return ruled && ruling.Class == v1alpha1.ClassRoutine
	})
}

// IsPlaceForWindow is true of the empty ConfigMap that the plugin makes, to keep a window on an app or a namespace.
func IsPlaceForWindow(write gitops.Write) bool {
	return write.Ref.Group == "" && write.Ref.Kind == "ConfigMap" && write.New.Label("app.kubernetes.io/managed-by") == protocol.FieldManager &&
		write.New.Get("data").IsEmpty() && write.New.Get("binaryData").IsEmpty()
}
