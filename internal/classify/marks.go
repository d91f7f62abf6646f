package classify

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/fields"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/jsonview"
)

// MarkAt tells whether ownership or an exemption rests on a field.
func MarkAt(resolver gitops.Resolver, object v1alpha1.ObjectRef, path fields.Path) gitops.Mark {
	key, isKey := path.MetadataKey()
	switch {
	case path.Under("metadata", "ownerReferences"), path.Under("metadata", "managedFields"), key == fields.LastApplied:
		return gitops.Tracking
	case !isKey, isRequestToGuard(object, path):
		return gitops.NoMark
	case strings.HasPrefix(key, v1alpha1.Group+"/"):
		return gitops.Exemption
	default:
		return resolver.Mark(key)
	}
}

// isRequestToGuard is true of the keys that are judged on their own: a window's, and a Namespace's mode.
func isRequestToGuard(object v1alpha1.ObjectRef, path fields.Path) bool {
	return IsWindowAnnotation(path) || object.IsNamespace() && path.Is("metadata", "labels", v1alpha1.LabelMode)
}

// IsWindowAnnotation reports whether a field is one of the three annotations of a window.
func IsWindowAnnotation(path fields.Path) bool {
	return len(path) == 3 && path.Under("metadata", "annotations") && slices.Contains([]string{
		v1alpha1.AnnotationBreakGlass, v1alpha1.AnnotationBreakGlassReason, v1alpha1.AnnotationBreakGlassBy,
	}, path[2].Field)
}

// forgesManagedFields reports whether a write wipes managedFields, credits the engine with a field,
// or takes from the engine a field that the write does not change.
func forgesManagedFields(resolver gitops.Resolver, write gitops.Write, engine gitops.Engine) bool {
	olds, nexts := write.Old.Managers(), write.New.Managers()
	if len(nexts) == 0 {
		return len(olds) > 0
	}
	counterpart := func(manager fields.Manager, entries []fields.Manager) fields.Manager {
		if i := slices.IndexFunc(entries, manager.SameEntry); i >= 0 {
			return entries[i]
		}
		return fields.Manager{}
	}
	for _, next := range nexts {
		if engine.Role(next.Name).WritesGit() {
			for range next.Without(counterpart(next, olds)) {
				return true
			}
		}
	}
	for _, old := range olds {
		if !engine.Role(old.Name).WritesGit() || old.Subresource != "" {
			continue
		}
		for path := range old.Without(counterpart(old, nexts)) {
			// The guard itself puts marks and window annotations back, after the server has noted them gone.
			putBack := path.Is("metadata", "annotations") || path.Is("metadata", "labels") ||
				IsWindowAnnotation(path) || MarkAt(resolver, write.Ref, path) != gitops.NoMark
			if value := write.Old.At(path); value != nil && !putBack && !isBookkeeping(path) && jsonview.Equal(value, write.New.At(path)) {
				return true
			}
		}
	}
	return false
}
