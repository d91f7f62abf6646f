package ownership

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Reader reads an object live.
type Reader interface {
	Read(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*fields.Object, error)
}

// noReads is the Reader of a Cluster that asks the API server nothing.
type noReads struct{}

func (noReads) Read(_ context.Context, resource schema.GroupVersionResource, _, name string) (*fields.Object, error) {
	return nil, fmt.Errorf("%s %s cannot be read", resource.Resource, name)
}

// ReadByKey gets an object of a kind that the catalog keeps, and names it as a record does.
func (c Cluster) ReadByKey(ctx context.Context, key catalog.Key) (v1alpha1.ObjectRef, *fields.Object, error) {
	ref := v1alpha1.ObjectRef{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
	resource, served := c.Catalog.Serves(key)
	if !served {
		return ref, nil, fmt.Errorf("%s cannot be read", ref)
	}
	object, err := c.Reader.Read(ctx, resource, key.Namespace, key.Name)
	if err != nil {
		return ref, nil, err
	}
	ref.Version, ref.Resource, ref.UID = resource.Version, resource.Resource, types.UID(object.Get("metadata", "uid").Text())
	return ref, object, nil
}

// localOwners implements gitops.Owners with the owners that are stored in this cluster.
type localOwners struct{ cluster Cluster }

func (l *localOwners) Get(ref v1alpha1.OwnerRef) *gitops.Owner {
	return catalog.Get[*gitops.Owner](l.cluster.Catalog, engines.KeyOf(ref))
}

func (l *localOwners) Read(ctx context.Context, ref v1alpha1.OwnerRef) (owner *gitops.Owner, isGone bool) {
	_, object, err := l.cluster.ReadByKey(ctx, engines.KeyOf(ref))
	if err != nil {
		return nil, apierrors.IsNotFound(err)
	}
	return engines.KindOf(ref).Read(object), false
}

// Placement takes an owner for a namesake of the one that a mark names, if the settings say that those are in another cluster.
func (l *localOwners) Placement(owner *gitops.Owner) gitops.Placement {
	switch {
	case owner.InCluster:
		return gitops.Here
	case l.cluster.Config.RemoteOwners:
		return gitops.Elsewhere
	default:
		return gitops.Unknown
	}
}

func (l *localOwners) about(topic catalog.Topic) []*gitops.Owner {
	return catalog.About[*gitops.Owner](l.cluster.Catalog, topic)
}

func (l *localOwners) All() []*gitops.Owner                    { return catalog.All[*gitops.Owner](l.cluster.Catalog) }
func (l *localOwners) Stopped() []*gitops.Owner                { return l.about(gitops.Stopped) }
func (l *localOwners) Listing(key catalog.Key) []*gitops.Owner { return l.about(catalog.TopicOf(key)) }
func (l *localOwners) DeployingTo(name string) []*gitops.Owner {
	return l.about(gitops.ContentsOf(name))
}
func (l *localOwners) MaybeListing(crd catalog.Key) []*gitops.Owner {
	return l.about(gitops.MayDeclare(crd))
}
func (l *localOwners) MaybeDeployingTo(name string) []*gitops.Owner {
	return l.about(gitops.MayDeployTo(name))
}

// lastSeen are owners that are never read again.
type lastSeen struct{ gitops.Owners }

func (lastSeen) Read(context.Context, v1alpha1.OwnerRef) (owner *gitops.Owner, isGone bool) {
	return nil, false
}
