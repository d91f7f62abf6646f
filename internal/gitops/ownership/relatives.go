package ownership

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// Ancestors are the owner that deploys or generates another, then that one's, and so on.
func (c Cluster) Ancestors(ref v1alpha1.OwnerRef) (ancestors []*gitops.Owner) {
	for owner := c.Owners.Get(ref); owner != nil; {
		if owner.Generator != nil {
			owner = c.Owners.Get(*owner.Generator)
		} else {
			child := owner
			owner = first(slice.Without(c.Owners.Listing(engines.KeyOf(child.Ref)), func(other *gitops.Owner) bool { return other == child }))
		}
		if owner == nil || owner.Ref == ref || slices.Contains(ancestors, owner) {
			break
		}
		ancestors = append(ancestors, owner)
	}
	return ancestors
}

// Neighbours are other owners that name one of the folders or values files of an owner, and at most a few for each of those.
// It looks at every owner, so it is only for the plugin's dry runs.
func (c Cluster) Neighbours(ref v1alpha1.OwnerRef) (neighbours []*gitops.Owner) {
	const mostForEach = 3
	self := c.Owners.Get(ref)
	if self == nil {
		return nil
	}
	own, found := placesOf(c.DeployedBy(self)), map[string]int{}
	for _, other := range slices.SortedFunc(slices.Values(c.Owners.All()), byName) {
		shared := slice.Where(placesOf(c.DeployedBy(other)), func(place string) bool { return slices.Contains(own, place) && found[place] < mostForEach })
		if other.Ref == ref || len(shared) == 0 {
			continue
		}
		neighbours = append(neighbours, other)
		for _, place := range shared {
			found[place]++
		}
	}
	return neighbours
}

// DeployedBy are an owner's sources.
func (c Cluster) DeployedBy(owner *gitops.Owner) []v1alpha1.Source {
	return owner.Kind.Engine.Treatment(c.View, gitops.Subject{Old: fields.NewObject(nil)}, owner).Sources
}

// placesOf names each folder and values file with its repository. The plugin decides which of them are really shared.
func placesOf(sources []v1alpha1.Source) (places []string) {
	add := func(source v1alpha1.Source, name string) {
		places = append(places, strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(source.URL), "/"), ".git")+" "+path.Join("/", name))
	}
	for _, source := range sources {
		if source.Path != "" {
			add(source, source.Path)
		}
		for _, file := range cmp.Or(source.Helm, &v1alpha1.HelmSource{}).ValueFiles {
			ref, rest, _ := strings.Cut(file, "/")
			switch lender := slices.IndexFunc(sources, func(other v1alpha1.Source) bool { return "$"+other.Ref == ref }); {
			case lender >= 0:
				add(sources[lender], rest)
			case ref == "":
				add(source, rest)
			case source.Path != "":
				add(source, path.Join(source.Path, file))
			}
		}
	}
	return places
}
