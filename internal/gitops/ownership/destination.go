package ownership

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
)

// An owner may know this cluster by another name or URL, which only a Secret resolves. That does not matter for
// a marked object. A CRD has no mark, so the owner's other objects must show that it deploys here.

// mostSampleReads bounds the work on a hub, where hundreds of owners list a CRD of the same name.
const mostSampleReads = 8

// ReadLive reads an object whose reference has its resource and version.
func (c Cluster) ReadLive(ctx context.Context, ref v1alpha1.ObjectRef) (gitops.Subject, error) {
	live, err := c.Reader.Read(ctx, schema.GroupVersionResource{Group: ref.Group, Version: ref.Version, Resource: ref.Resource}, ref.Namespace, ref.Name)
	return gitops.Subject{Ref: ref, Old: live}, err
}

// sampler reads each sample once, and no more than mostSampleReads of them.
type sampler struct {
	Cluster

	read map[v1alpha1.ObjectRef]sampled
}

// sampled says whose mark a sample has. known is false if it could not be read.
type sampled struct {
	owner *gitops.Owner
	known bool
}

func (s *sampler) ownerOf(ctx context.Context, ref v1alpha1.ObjectRef) sampled {
	found, done := s.read[ref]
	if done || len(s.read) == mostSampleReads {
		return found
	}
	subject, err := s.ReadLive(ctx, ref)
	if found.known = err == nil || apierrors.IsNotFound(err); err == nil {
		found.owner = s.listingOwner(subject)
	}
	s.read[ref] = found
	return found
}

// listingOwner is the owner that an object's mark names, if it has the object in Git.
func (c Cluster) listingOwner(subject gitops.Subject) *gitops.Owner {
	for _, adapter := range engines.All {
		for _, claim := range adapter.Claims(c.View, subject) {
			if owner := c.cachedOwner(claim, subject.Ref); owner.Lists(subject.Ref).InGit() {
				return owner
			}
		}
	}
	return nil
}

// unconfirmedOwnerOfCRD finds an owner that is not known to be local, but lists a CRD that its engine has written here.
// An owner whose sample is absent here, or another's, deploys elsewhere.
func (c Cluster) unconfirmedOwnerOfCRD(ctx context.Context, subject gitops.Subject) *gitops.Owner {
	if !catalog.CRDs.Is(subject.Ref) || len(subject.Old.Managers()) == 0 {
		return nil
	}
	var unrefuted *gitops.Owner
	samples := sampler{c, map[v1alpha1.ObjectRef]sampled{}}
	for _, candidate := range slices.SortedFunc(slices.Values(c.Owners.MaybeListing(catalog.KeyOf(subject.Ref))), byName) {
		if !gitops.WrittenBy(candidate.Kind.Engine, subject.Old) {
			continue
		}
		var found sampled
		if own := candidate.Samples(); len(own) > 0 {
			found = samples.ownerOf(ctx, own[0])
		}
		if found.owner != nil && found.owner.Ref == candidate.Ref {
			return candidate
		}
		if !found.known && unrefuted == nil {
			unrefuted = candidate
		}
	}
	return unrefuted
}
