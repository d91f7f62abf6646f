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
	"gitonly.dev/gitonly/internal/slice"
)

// An owner may know this cluster by another name or URL, which only a Secret resolves. That does not matter for
// a marked object. A CRD has no mark, and the guard may not list every kind, so other objects must show that the owner deploys here.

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

// deploysHere reads an object of the owner, or of another with its destination. An absent one refutes it only if it was deployed.
func (s *sampler) deploysHere(ctx context.Context, owner *gitops.Owner) (isHere, isKnown bool) {
	witness, sample, wasDeployed := s.bestSample(owner)
	if witness == nil {
		return false, false
	}
	found := s.ownerOf(ctx, sample)
	isHere = found.owner != nil && found.owner.Ref == witness.Ref
	return isHere, isHere || found.known && wasDeployed
}

// bestSample prefers the owner's own, since apps that differ only in their destination then share one read.
func (c Cluster) bestSample(owner *gitops.Owner) (witness *gitops.Owner, sample v1alpha1.ObjectRef, wasDeployed bool) {
	deployedBy := func(owner *gitops.Owner) []v1alpha1.ObjectRef {
		return slice.Where(owner.Samples(), func(sample v1alpha1.ObjectRef) bool { return owner.Applied || owner.Lists(sample).InSync() })
	}
	if witness = owner; len(deployedBy(owner)) == 0 {
		witness = first(slice.Where(c.Owners.About(owner.Destination), func(other *gitops.Owner) bool { return len(deployedBy(other)) > 0 }))
	}
	if witness != nil {
		return witness, deployedBy(witness)[0], true
	}
	if own := owner.Samples(); len(own) > 0 {
		return owner, own[0], false
	}
	return nil, sample, false
}

// oneThatMayDeployHere picks among owners that are not known to be local. It is nil if each is shown to deploy elsewhere.
func (c Cluster) oneThatMayDeployHere(ctx context.Context, candidates []*gitops.Owner) (unrefuted *gitops.Owner, isConfirmed bool) {
	samples := sampler{c, map[v1alpha1.ObjectRef]sampled{}}
	for _, candidate := range slices.SortedFunc(slices.Values(candidates), byName) {
		isHere, isKnown := samples.deploysHere(ctx, candidate)
		if isHere {
			return candidate, true
		}
		if !isKnown && unrefuted == nil {
			unrefuted = candidate
		}
	}
	return unrefuted, false
}

// unconfirmedOwnerOfCRD finds an owner that is not known to be local, but lists a CRD that its engine has written here.
func (c Cluster) unconfirmedOwnerOfCRD(ctx context.Context, subject gitops.Subject) *gitops.Owner {
	if !catalog.CRDs.Is(subject.Ref) || len(subject.Old.Managers()) == 0 {
		return nil
	}
	listing := c.Owners.About(gitops.Perhaps(catalog.TopicOf(catalog.KeyOf(subject.Ref))))
	owner, _ := c.oneThatMayDeployHere(ctx, slice.Where(listing, func(owner *gitops.Owner) bool { return gitops.WrittenBy(owner.Kind.Engine, subject.Old) }))
	return owner
}
