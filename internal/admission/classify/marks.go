package classify

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// MarkAt tells whether ownership or an exemption rests on a field.
func MarkAt(known ownership.Cluster, object gitops.Subject, path fields.Path) gitops.Mark {
	key, isKey := path.MetadataKey()
	switch {
	case path.Under("metadata", "ownerReferences"), path.Under("metadata", "managedFields"), key == fields.LastApplied:
		return gitops.Tracking
	case !isKey, isRequestToGuard(object.Ref, path):
		return gitops.NoMark
	case strings.HasPrefix(key, v1alpha1.Group+"/"):
		return gitops.Exemption
	default:
		return known.Mark(object.Old, key)
	}
}

// isRequestToGuard is true of the keys that are judged on their own: a window's, and a Namespace's settings.
func isRequestToGuard(object v1alpha1.ObjectRef, path fields.Path) bool {
	return IsWindowAnnotation(path) || object.IsNamespace() && (path.Is("metadata", "labels", v1alpha1.LabelMode) || path.Is("metadata", "labels", v1alpha1.LabelCreates))
}

// IsWindowAnnotation reports whether a field is one of the annotations of a window, or of a trace.
func IsWindowAnnotation(path fields.Path) bool {
	return len(path) == 3 && path.Under("metadata", "annotations") && slices.Contains([]string{
		v1alpha1.AnnotationBreakGlass, v1alpha1.AnnotationBreakGlassReason, v1alpha1.AnnotationBreakGlassBy, v1alpha1.AnnotationBreakGlassHeld,
		v1alpha1.AnnotationBreakGlassTicket, v1alpha1.AnnotationBreakGlassOptions, v1alpha1.AnnotationBreakGlassPlan, v1alpha1.AnnotationBreakGlassHeldUntil,
		v1alpha1.AnnotationPausedUntil, v1alpha1.AnnotationDriftedAt, v1alpha1.AnnotationLetSyncThrough,
	}, path[2].Field)
}

// forgeries are changes to the evidence that a diff leaves out: managedFields, and an owner's status.
func (c *classifier) forgeries(rules []ignore.Rule) []fields.Change {
	if c.New.Value == nil || isOutdated(c.Write) {
		return nil
	}
	var forged []fields.Change
	if c.Management.Relation == ownership.Managed && c.forgesManagedFields(rules) {
		forged = append(forged, fields.Change{Path: fields.Of("metadata", "managedFields")})
	}
	if kind, _ := engines.AsOwner(c.Ref); kind != nil && c.ByPerson && !c.ViaUI {
		for _, path := range kind.TrustedStatus {
			// Clearing it is harmless, and kubectl replace does so in passing.
			if next := c.New.At(path); next != nil && !jsonview.Equal(c.Old.At(path), next) {
				forged = append(forged, fields.Change{Path: path})
			}
		}
	}
	return forged
}

// isOutdated is true of a write that is based on an older version than the stored one, and so has that version's evidence.
// The API server refuses it with a conflict, but only after the mutating stage. Clients retry a conflict, and not a denial.
func isOutdated(write gitops.Write) bool {
	order, err := resourceversion.CompareResourceVersion(write.New.Get("metadata", "resourceVersion").Text(), write.Old.Get("metadata", "resourceVersion").Text())
	return err == nil && order < 0
}

// forgesManagedFields reports whether a write wipes managedFields, credits a field to the engine or to a
// manager that an ignore rule trusts, or takes from the engine a field that the write does not change.
func (c *classifier) forgesManagedFields(rules []ignore.Rule) bool {
	known, write, adapter := c.cluster, c.Write, c.Management.Kind.Engine
	trusted := func(manager string) bool {
		return c.ByPerson && !fields.IsHandTool(manager) &&
			slices.ContainsFunc(rules, func(rule ignore.Rule) bool { return slices.Contains(rule.Managers, manager) })
	}
	olds, nexts := write.Old.Managers(), write.New.Managers()
	if len(nexts) == 0 {
		return len(olds) > 0
	}
	for _, next := range nexts {
		if (adapter.Role(next.Name).WritesGit() || trusted(next.Name)) && hasMoreThan(next, sameEntryIn(olds, next)) {
			return true
		}
	}
	for _, old := range olds {
		if !adapter.Role(old.Name).WritesGit() || old.Subresource != "" {
			continue
		}
		for path := range old.Without(sameEntryIn(nexts, old)) {
			if value := write.Old.At(path); value != nil && jsonview.Equal(value, write.New.At(path)) && !lostInPassing(known, write, path) {
				return true
			}
		}
	}
	return false
}

// lostInPassing is true of the fields that an engine can lose to an honest write that leaves them unchanged.
func lostInPassing(known ownership.Cluster, write gitops.Write, path fields.Path) bool {
	// The guard puts marks and window annotations back only after the server has noted them gone.
	putBack := path.Is("metadata", "annotations") || path.Is("metadata", "labels") ||
		IsWindowAnnotation(path) || MarkAt(known, write.Subject, path) != gitops.NoMark
	// To a server-side apply, 0.5 differs from the 500m that is stored.
	respelled := path.IsQuantity() && slices.ContainsFunc(write.New.Managers(), func(manager fields.Manager) bool {
		return manager.Applied && manager.Owns(path)
	})
	return putBack || respelled || path.IsBookkeeping()
}
