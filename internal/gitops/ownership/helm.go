package ownership

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
)

// withOwnerSources adds to Helm sources where their owner is declared, since its manifest may hold the values.
func (r Resolver) withOwnerSources(sources []v1alpha1.Source, owner *gitops.Owner, subject gitops.Subject) []v1alpha1.Source {
	if !slices.ContainsFunc(sources, func(source v1alpha1.Source) bool { return source.Helm != nil }) {
		return sources
	}
	key, _ := owner.Engine.OwnerKey(owner.Ref)
	parent := r.firstAbout(catalog.TopicOf(key))
	if parent == nil {
		return sources
	}
	var declaredIn []v1alpha1.OwnerSource
	for _, source := range parent.Engine.Treatment(r.View, subject, parent).Sources {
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
