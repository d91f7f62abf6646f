package ownership

import (
	"slices"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/wildcard"
)

// AppliesAs reports whether an owner that lists an object, or whose mark is on it, writes as a user. Several owners can
// declare one object, such as a Namespace, and Resolve names only one of them.
func (c Cluster) AppliesAs(subject gitops.Subject, user string) bool {
	key := catalog.KeyOf(subject.Ref)
	owners := slices.Concat(c.Owners.Listing(key), c.Owners.About(gitops.Perhaps(catalog.TopicOf(key))))
	for _, adapter := range engines.All {
		for _, claim := range adapter.Claims(c.View, subject) {
			owners = append(owners, c.cachedOwner(claim, subject.Ref))
		}
	}
	return slices.ContainsFunc(owners, func(owner *gitops.Owner) bool {
		return owner != nil && c.treatment(owner.Kind, subject, owner).Impersonates(user)
	})
}

// isImpersonated reports whether any owner that deploys here writes as a user that a pattern matches.
func (c Cluster) isImpersonated(pattern string) bool {
	nothing := gitops.Subject{Old: fields.NewObject(nil)}
	return slices.ContainsFunc(c.Owners.All(), func(owner *gitops.Owner) bool {
		if !owner.InCluster {
			return false
		}
		treatment := c.treatment(owner.Kind, nothing, owner)
		return slices.ContainsFunc(append([]string{treatment.Account}, treatment.OtherAccounts...), func(user string) bool { return wildcard.Match(pattern, user) })
	})
}
