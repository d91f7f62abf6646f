package ownership

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
)

// ReadOwner digests an owner as the API server has it now. It is nil if the owner cannot be read.
func (r Resolver) ReadOwner(ctx context.Context, ref v1alpha1.OwnerRef) *gitops.Owner {
	for _, adapter := range r.Engines {
		key, isItsOwner := adapter.OwnerKey(ref)
		if !isItsOwner {
			continue
		}
		_, object, err := r.ReadByKey(ctx, key)
		for _, kind := range adapter.Kinds() {
			if err == nil && kind.Key(key.Namespace, key.Name) == key {
				owner, _ := kind.Digest(object).(*gitops.Owner)
				return owner
			}
		}
	}
	return nil
}

// ReportsOnThisCluster tells whether the status of the owner that a mark names is about the objects here. Where
// owners live in another cluster, one of the same name that deploys elsewhere is only a namesake.
func (r Resolver) ReportsOnThisCluster(owner *gitops.Owner) bool {
	return owner != nil && (owner.Local || !r.Config.RemoteOwners)
}

// ReadByKey gets an object of a kind that the catalog keeps, and names it as a record does.
func (r Resolver) ReadByKey(ctx context.Context, key catalog.Key) (v1alpha1.ObjectRef, *fields.Object, error) {
	ref := v1alpha1.ObjectRef{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
	resource, served := r.Catalog.Serves(key)
	if !served || r.Reader == nil {
		return ref, nil, fmt.Errorf("%s cannot be read", ref)
	}
	object, err := r.Reader.Read(ctx, resource, key.Namespace, key.Name)
	if err != nil {
		return ref, nil, err
	}
	ref.Version, ref.Resource, ref.UID = resource.Version, resource.Resource, types.UID(object.Get("metadata", "uid").Text())
	return ref, object, nil
}

// DeployingTo lists the owners that have objects in a namespace.
func (r Resolver) DeployingTo(namespace string) []*gitops.Owner {
	return catalog.About[*gitops.Owner](r.Catalog, gitops.ContentsOf(namespace))
}
