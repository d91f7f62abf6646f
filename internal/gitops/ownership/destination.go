package ownership

import (
	"context"
	"maps"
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

// unconfirmedOwnerOfCRD finds an owner that is not known to be local, but lists a CRD that its engine has written here.
// An owner whose sample is absent here, or from another destination, deploys elsewhere.
func (c Cluster) unconfirmedOwnerOfCRD(ctx context.Context, subject gitops.Subject) *gitops.Owner {
	if !catalog.CRDs.Is(subject.Ref) || len(subject.Old.Managers()) == 0 {
		return nil
	}
	var unrefuted *gitops.Owner
	samples := sampler{c, map[v1alpha1.ObjectRef]sampled{}}
	for _, candidate := range slices.SortedFunc(slices.Values(c.Owners.About(gitops.Perhaps(catalog.TopicOf(catalog.KeyOf(subject.Ref))))), byName) {
		if !gitops.WrittenBy(candidate.Kind.Engine, subject.Old) {
			continue
		}
		var found sampled
		if own := candidate.Samples(); len(own) > 0 {
			found = samples.ownerOf(ctx, own[0])
		}
		if found.owner != nil && found.owner.Destination == candidate.Destination {
			return candidate
		}
		if !found.known && unrefuted == nil {
			unrefuted = candidate
		}
	}
	return unrefuted
}

// oneThatMayDeployHere picks among owners that are not known to be local, by the marks of any owner with the same destination.
// It is nil if each is shown to deploy elsewhere. The Reader must be a Searcher.
func (c Cluster) oneThatMayDeployHere(ctx context.Context, candidates []*gitops.Owner) (owner *gitops.Owner, isConfirmed bool) {
	if len(candidates) == 0 {
		return nil, false
	}
	byDestination := map[catalog.Topic]*gitops.Owner{}
	for _, candidate := range candidates {
		if earlier := byDestination[candidate.Destination]; earlier == nil || byName(candidate, earlier) < 0 {
			byDestination[candidate.Destination] = candidate
		}
	}
	shownBy := func(marked v1alpha1.OwnerRef) *gitops.Owner {
		if witness := c.Owners.Get(marked); witness != nil && !witness.InCluster {
			return byDestination[witness.Destination]
		}
		return nil
	}
	found := c.search(ctx, gitops.UsualResources(), func(marked v1alpha1.OwnerRef) bool { return shownBy(marked) != nil })
	for _, marked := range found.owners {
		if owner := shownBy(marked); owner != nil {
			return owner, true
		}
	}
	// Finding no mark rules a destination out only if an object of a usual kind was deployed there.
	isComplete := !found.failed && len(found.hidden) == 0
	return first(slice.Without(slices.Collect(maps.Values(byDestination)), func(candidate *gitops.Owner) bool {
		return isComplete && slices.ContainsFunc(c.Owners.About(candidate.Destination), (*gitops.Owner).HasDeployedSample)
	})), false
}
