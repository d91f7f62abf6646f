package ownership

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// An engine may leave a CRD or a Namespace unmarked, so on a spoke with no link only managedFields show who made it.
// That counts only for an engine whose owners this cluster does not know. Any other may have left the object behind.

// writtenBy is the topic of the Namespaces that an engine has written.
type writtenBy struct{ engine string }

// writersOf has a kind of owner for each engine's entry in an object's managedFields.
func writersOf(object *fields.Object) (kinds []*gitops.OwnerKind) {
	for _, manager := range object.Managers() {
		for _, engine := range engines.All {
			if own := engine.OwnerKinds(); engine.Role(manager.Name).WritesGit() {
				kinds = append(kinds, own[max(0, slices.IndexFunc(own, func(kind *gitops.OwnerKind) bool { return kind.Account == manager.Name }))])
			}
		}
	}
	return kinds
}

// isStranger is true of an engine that has no owner or mirror here, nor one on the Roster, and of an engine with an unrouted owner.
func (c Cluster) isStranger(engine gitops.Engine) bool {
	if slices.ContainsFunc(catalog.About[*gitops.Owner](c.Catalog, gitops.Unrouted), func(lost *gitops.Owner) bool {
		return lost.Kind.Engine == engine && len(c.Owners.Mirrors(lost.Ref)) == 0
	}) {
		return true
	}
	for key := range c.Roster() {
		if slices.ContainsFunc(engine.OwnerKinds(), func(kind *gitops.OwnerKind) bool { return strings.HasPrefix(key, kind.Kind+"/") }) {
			return false
		}
	}
	return !slices.ContainsFunc(c.Owners.All(), func(owner *gitops.Owner) bool { return owner.Kind.Engine == engine })
}

// unnamedOwnerOf is nil unless an engine that is a stranger here has written an object. The owner has no name.
func (c Cluster) unnamedOwnerOf(object *fields.Object) *v1alpha1.OwnerRef {
	for _, kind := range writersOf(object) {
		if c.isStranger(kind.Engine) {
			return &v1alpha1.OwnerRef{Engine: kind.Engine.Name(), Kind: kind.Kind}
		}
	}
	return nil
}

// mayHaveUnlinkedHub is true if every engine is a stranger here, or if one that is has written a Namespace.
func (c Cluster) mayHaveUnlinkedHub() bool {
	strangers := slice.Where(engines.All, c.isStranger)
	return len(strangers) == len(engines.All) || slices.ContainsFunc(strangers, func(engine gitops.Engine) bool {
		return len(catalog.About[*Namespace](c.Catalog, catalog.TopicOf(writtenBy{engine.Name()}))) > 0
	})
}
