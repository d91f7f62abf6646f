package ownership

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/slice"
)

// cataloged implements gitops.Owners.
type cataloged struct{ *catalog.Catalog }

func (c cataloged) Get(ref v1alpha1.OwnerRef) *gitops.Owner {
	local := catalog.Get[*gitops.Owner](c.Catalog, engines.KeyOf(ref))
	if mirrors := c.Mirrors(ref); len(mirrors) > 0 && (local == nil || !local.InCluster) {
		return freshest(c.Catalog, mirrors)
	}
	return local
}

func (c cataloged) About(topic catalog.Topic) []*gitops.Owner {
	return slices.DeleteFunc(catalog.About[*gitops.Owner](c.Catalog, topic), c.isDisowned)
}

// isDisowned is true of a mirror that its Hub's identity did not write, whose Hub is gone, or that may no longer belong here.
func (c cataloged) isDisowned(owner *gitops.Owner) bool {
	return IsMirrored(owner) && (owner.Mirrored.Spec.Unrouted || hubNamed(c.Catalog, owner.Mirrored.Spec.Hub).Identity != owner.Mirrored.Spec.Identity)
}

func (c cataloged) All() []*gitops.Owner {
	return slices.DeleteFunc(catalog.All[*gitops.Owner](c.Catalog), c.isDisowned)
}
func (c cataloged) Stopped() []*gitops.Owner                { return c.About(gitops.Stopped) }
func (c cataloged) Listing(key catalog.Key) []*gitops.Owner { return c.About(catalog.TopicOf(key)) }
func (c cataloged) DeployingTo(name string) []*gitops.Owner { return c.About(gitops.ContentsOf(name)) }
func (c cataloged) Mirrors(ref v1alpha1.OwnerRef) []*gitops.Owner {
	return c.About(gitops.MirrorsOf(ref))
}

// among are the owners of one hub.
type among struct {
	gitops.Owners

	members []*gitops.Owner
}

func (a among) All() []*gitops.Owner { return a.members }

func (a among) Get(ref v1alpha1.OwnerRef) *gitops.Owner {
	return first(slice.Where(a.members, func(owner *gitops.Owner) bool { return owner.Ref == ref }))
}
