package ownership

import (
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/slice"
)

// ResolveRelease finds the owner of the Helm release that a Secret is a revision of, or nil. Such a Secret has no mark, and is
// in no inventory. This looks at every owner, so it is only for the rare write that installs or removes a release by hand.
func (c Cluster) ResolveRelease(revision gitops.Subject) *Management {
	release, isRevision := gitops.ReleaseIn(revision.Ref, revision.Old)
	if !isRevision {
		return nil
	}
	owner := first(slice.Where(c.Owners.All(), func(owner *gitops.Owner) bool {
		releaser, releases := owner.Kind.Engine.(gitops.Releaser)
		return releases && releaser.ReleaseOf(owner) == release && owner.InCluster
	}))
	if owner == nil {
		return nil
	}
	return c.management(owner.Ref, owner, revision, Managed)
}
