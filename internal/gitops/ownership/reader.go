package ownership

import (
	"context"
	"fmt"
	"sync"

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

// ReadOwner is an owner of this cluster as it is now. It is nil if the owner cannot be read, or is known to be gone.
func (c Cluster) ReadOwner(ctx context.Context, ref v1alpha1.OwnerRef) (owner *gitops.Owner, isGone bool) {
	if ref.Namespace == "" || IsMirrored(c.Owners.Get(ref)) {
		return nil, false
	}
	_, object, err := c.ReadByKey(ctx, engines.KeyOf(ref))
	if err != nil {
		return nil, apierrors.IsNotFound(err)
	}
	return engines.KindOf(ref).Read(object), false
}

// ReadOnce spares the API server from repeats of the same read. It is safe for concurrent use.
func ReadOnce(reader Reader) Reader { return &readOnce{reader: reader} }

type readOnce struct {
	reader Reader
	reads  sync.Map
}

func (r *readOnce) Read(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*fields.Object, error) {
	stored, _ := r.reads.LoadOrStore([3]any{resource, namespace, name}, sync.OnceValues(func() (*fields.Object, error) {
		return r.reader.Read(ctx, resource, namespace, name)
	}))
	read, _ := stored.(func() (*fields.Object, error))
	return read()
}
