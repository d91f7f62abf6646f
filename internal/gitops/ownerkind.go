package gitops

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
)

// OwnerKind is a kind of object that deploys others. Each has one value, in a file of its engine's adapter.
// The chart lists the same kinds, marks and field managers, and a test in the package engines holds it to these values.
type OwnerKind struct {
	Group, Kind, Resource string
	// Versions are tried in order, and then any other that the API server has.
	Versions []string
	Engine   Engine
	// Account is the name of the ServiceAccount that reconciles owners of this kind, if that shows where the engine runs.
	Account string
	// Generator is set if an owner holds its objects' templates itself.
	Generator bool
	// SyncedFromUI is set if the engine's UI asks for a sync by writing to the owner.
	SyncedFromUI bool

	// Marks and Managers are what the API server looks for on an object: a label or an annotation, or an entry of managedFields.
	Marks    func(*config.Config) []fields.Path
	Managers []string

	// Digest leaves it to Read to fill in the owner's kind.
	Digest   func(*fields.Object) *Owner
	Contents func(*fields.Object) Contents
	// TrustedStatus are the parts of an owner's status that a plain update can write, and that the guard or the engine acts on.
	TrustedStatus []fields.Path
	// SecretFields are those whose values must never be shown.
	SecretFields []fields.Path
	// Trim takes from an owner what a verdict never reads, and what may hold secrets.
	Trim func(owner map[string]any)

	// Pauser is nil if an owner cannot be paused, and WhyNoPause then says what to do instead.
	Pauser     Pauser
	WhyNoPause string
	// Remote is nil if an owner deploys only to its own cluster.
	Remote Remote
	// Checks may be nil.
	Checks Checks
}

// Read digests an owner.
func (k *OwnerKind) Read(object *fields.Object) *Owner {
	owner := k.Digest(object)
	owner.Kind, owner.Destination = k, catalog.TopicOf(k.DestinationOf(object))
	return owner
}

// CatalogKind says how the catalog keeps the owners.
func (k *OwnerKind) CatalogKind() catalog.Kind {
	return catalog.Kind{
		Group: k.Group, Kind: k.Kind, Resource: k.Resource, Versions: k.Versions, Custom: true,
		Digest: func(object *fields.Object) any { return k.Read(object) },
	}
}

// DestinationOf is zero for an owner that says it deploys to its own cluster.
func (k *OwnerKind) DestinationOf(owner *fields.Object) Destination {
	if k.Remote == nil {
		return Destination{}
	}
	return k.Remote.Destination(owner)
}

// GroupKind is the kind as Kubernetes' libraries name it.
func (k *OwnerKind) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.Group, Kind: k.Kind}
}

// Contents is what an owner deploys.
type Contents struct {
	// Objects are its inventory. Listed is false if it has none.
	Objects []v1alpha1.ObjectRef
	Listed  bool
	// Hooks are left out of Objects, since the engine deletes a hook whenever it runs it again.
	Hooks []v1alpha1.ObjectRef
	// Target is the namespace that its spec names, or empty.
	Target string
	// Namespaces are where it deploys. The empty name stands for cluster-scoped objects.
	Namespaces []string
	Prunes     bool
	// Local is set if it deploys to this cluster.
	Local bool
}
