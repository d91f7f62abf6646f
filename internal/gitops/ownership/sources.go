package ownership

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
)

// withOwnerSources adds to Helm sources where their owner is declared, since its manifest may hold the values.
func (c Cluster) withOwnerSources(sources []v1alpha1.Source, owner *gitops.Owner, subject gitops.Subject) []v1alpha1.Source {
	if IsMirrored(owner) || !slices.ContainsFunc(sources, func(source v1alpha1.Source) bool { return source.Helm != nil }) {
		return sources
	}
	var declaredIn []v1alpha1.OwnerSource
	for _, source := range c.whereDeclared(owner, subject) {
		if source.Path != "" {
			declaredIn = append(declaredIn, v1alpha1.OwnerSource{URL: source.URL, Path: source.Path, Revision: source.Revision})
		}
	}
	sources = slices.Clone(sources) // Digests are shared.
	for i, source := range sources {
		if source.Helm != nil {
			helm := *source.Helm
			helm.OwnerSources, sources[i].Helm = declaredIn, &helm
		}
	}
	return sources
}

// whereDeclared are the sources of the owner that deploys another. There are none for one that was applied by hand.
func (c Cluster) whereDeclared(owner *gitops.Owner, subject gitops.Subject) []v1alpha1.Source {
	parent := first(c.Owners.Listing(engines.KeyOf(owner.Ref)))
	if parent == nil {
		return nil
	}
	return c.treatment(parent.Kind, subject, parent).Sources
}

// SourcesOf are the sources of an object that is itself an owner, and nil for any other.
func (c Cluster) SourcesOf(subject gitops.Subject) []v1alpha1.Source {
	if kind, self := engines.AsOwner(subject.Ref); kind != nil {
		return kind.Engine.Treatment(c.View, subject, c.Owners.Get(self)).Sources
	}
	return nil
}
