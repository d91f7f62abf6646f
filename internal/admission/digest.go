package admission

import (
	"hash/maphash"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/classify"
)

var digestSeed = maphash.MakeSeed()

// digestOfNewValues is the same for each attempt at one write. It covers only the changes that an AuditEntry is about.
func digestOfNewValues(classes classify.Result) uint64 {
	var digest maphash.Hash
	digest.SetSeed(digestSeed)
	for _, change := range classes.Changes {
		if change.Class == v1alpha1.ClassMark || slices.Contains(heldClasses, change.Class) {
			for _, step := range change.Path {
				maphash.WriteComparable(&digest, step)
			}
			maphash.WriteComparable(&digest, change.New.Raw())
		}
	}
	return digest.Sum64()
}
