package engines

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// IsSecretField reports whether a field's value must never be shown. Tools copy a Secret's data into its annotations.
func IsSecretField(object v1alpha1.ObjectRef, path fields.Path) bool {
	if object.IsSecret() {
		return !path.Under("metadata", "labels") && !path.Is("type") && !path.Is("immutable")
	}
	key, _ := path.MetadataKey()
	return key == fields.LastApplied || path.Under("operation") // A sync may carry whole manifests.
}
