package rollback

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

var (
	volumeKinds  = []string{"/PersistentVolumeClaim", "/PersistentVolume"}
	storageKinds = append([]string{"/Namespace", "apiextensions.k8s.io/CustomResourceDefinition"}, volumeKinds...)
)

const statefulSet = "apps/StatefulSet"

func kindOf(object v1alpha1.ObjectRef) string { return object.Group + "/" + object.Kind }

func isVolume(object v1alpha1.ObjectRef) bool { return slices.Contains(volumeKinds, kindOf(object)) }

func isStorage(object v1alpha1.ObjectRef) bool { return slices.Contains(storageKinds, kindOf(object)) }

// isCustom is true of the kinds that an operator acts on, an engine's apps included. Deleting one can delete a database,
// a bucket or all that an app deploys. Of Kubernetes' own groups, only those of volume snapshots can do that.
func isCustom(object v1alpha1.ObjectRef) bool {
	return strings.Contains(object.Group, ".") && !strings.HasSuffix(object.Group, ".k8s.io") || strings.HasSuffix(object.Group, ".storage.k8s.io")
}

// MayHoldData goes by an object's kind alone.
func MayHoldData(object v1alpha1.ObjectRef) bool {
	return isStorage(object) || isCustom(object) || kindOf(object) == statefulSet
}

// HoldsData reports whether deleting an object destroys data. Its content is nil if it cannot be read.
func HoldsData(object v1alpha1.ObjectRef, content *fields.Object) bool {
	if kindOf(object) == statefulSet && content != nil {
		return content.Get("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted").Text() == "Delete"
	}
	return MayHoldData(object)
}

// ID names an object in a RollbackLimit.
func ID(object v1alpha1.ObjectRef) string {
	return object.Kind + "/" + object.Namespace + "/" + object.Name
}

// Images lists the images in an object's lists of some names, such as "containers", at any depth of its spec.
func Images(content *fields.Object, lists ...string) []string {
	if content == nil {
		return nil
	}
	return imagesUnder(content.Get("spec"), lists)
}

func imagesUnder(value *jsonview.Value, lists []string) (images []string) {
	for _, list := range lists {
		for container := range value.Get(list).Items() {
			if image := container.Get("image").Text(); image != "" {
				images = append(images, image)
			}
		}
	}
	for child := range value.Items() {
		images = append(images, imagesUnder(child, lists)...)
	}
	return images
}
