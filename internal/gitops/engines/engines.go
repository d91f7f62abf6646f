// Package engines lists the adapters and their owner kinds. Its tests are the contract that each must keep.
package engines

import (
	"cmp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/flux"
	"gitonly.dev/gitonly/internal/object/fields"
)

// All are the supported engines.
var All = []gitops.Engine{argocd.Engine{}, flux.Engine{}}

// OwnerKinds are those of all engines.
var OwnerKinds = func() (kinds []*gitops.OwnerKind) {
	for _, engine := range All {
		kinds = append(kinds, engine.OwnerKinds()...)
	}
	return kinds
}()

// KindOf is nil for a kind that no adapter has.
func KindOf(owner v1alpha1.OwnerRef) *gitops.OwnerKind {
	for _, kind := range OwnerKinds {
		if kind.Kind == owner.Kind && kind.Engine.Name() == owner.Engine {
			return kind
		}
	}
	return nil
}

// AsOwner names an object that is itself an owner. The kind is nil for any other.
func AsOwner(object v1alpha1.ObjectRef) (*gitops.OwnerKind, v1alpha1.OwnerRef) {
	for _, kind := range OwnerKinds {
		if kind.Kind == object.Kind && kind.Group == object.Group {
			return kind, v1alpha1.OwnerRef{Engine: kind.Engine.Name(), Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name}
		}
	}
	return nil, v1alpha1.OwnerRef{}
}

// IsOwner reports whether an object is of an owner kind.
func IsOwner(object v1alpha1.ObjectRef) bool {
	kind, _ := AsOwner(object)
	return kind != nil
}

// ObjectOf is the reverse of AsOwner. It has no version.
func ObjectOf(owner v1alpha1.OwnerRef) v1alpha1.ObjectRef {
	kind := cmp.Or(KindOf(owner), &gitops.OwnerKind{})
	return v1alpha1.ObjectRef{Group: kind.Group, Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}
}

// KeyOf is an owner's key in the catalog.
func KeyOf(owner v1alpha1.OwnerRef) catalog.Key { return catalog.KeyOf(ObjectOf(owner)) }

// PauserOf is nil for an owner that is nil, or cannot be paused.
func PauserOf(owner *v1alpha1.OwnerRef) gitops.Pauser {
	if owner == nil || KindOf(*owner) == nil {
		return nil
	}
	return KindOf(*owner).Pauser
}

// RecomparerOf is nil unless an owner's engine is one.
func RecomparerOf(owner v1alpha1.OwnerRef) gitops.Recomparer {
	recomparer, _ := cmp.Or(KindOf(owner), &gitops.OwnerKind{}).Engine.(gitops.Recomparer)
	return recomparer
}

// Pinner is the one Pauser that pins sources.
func Pinner() (pinner gitops.Pinner) {
	for i := 0; pinner == nil; i++ {
		pinner, _ = OwnerKinds[i].Pauser.(gitops.Pinner)
	}
	return pinner
}

// Role is what a field manager is to the first engine that knows it.
func Role(manager string) gitops.Role {
	for _, engine := range All {
		if role := engine.Role(manager); role != gitops.Stranger {
			return role
		}
	}
	return gitops.Stranger
}

// HaveWritten reports whether an object's managedFields have an entry of some engine's.
func HaveWritten(object *fields.Object) bool {
	return slices.ContainsFunc(object.Managers(), func(manager fields.Manager) bool { return Role(manager.Name).WritesGit() })
}

// IsKeptManager is true of the field manager that an engine offers for hand edits. It stays on an object that another engine takes over.
func IsKeptManager(manager string) bool { return manager == flux.KeptManager }

// UsualNamespaces has the one in which each engine usually runs.
func UsualNamespaces() (namespaces []string) {
	for _, engine := range All {
		namespaces = append(namespaces, (*engine.Namespaces(config.Default()))[0])
	}
	return namespaces
}

// IsSecretField reports whether a field's value must never be shown. Tools copy a Secret's data into its annotations.
func IsSecretField(object v1alpha1.ObjectRef, path fields.Path) bool {
	if object.IsSecret() {
		return !path.Under("metadata", "labels") && !path.Is("type") && !path.Is("immutable")
	}
	key, _ := path.MetadataKey()
	return key == fields.LastApplied || slices.ContainsFunc(OwnerKinds, func(kind *gitops.OwnerKind) bool {
		return slices.ContainsFunc(kind.SecretFields, func(secret fields.Path) bool { return secret.Contains(path) })
	})
}

// KindNames lists the owner kinds for a sentence, with "or" before the last.
func KindNames() string {
	var names []string
	for _, kind := range OwnerKinds {
		names = append(names, kind.Kind)
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}
