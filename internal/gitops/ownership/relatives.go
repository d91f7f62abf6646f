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

// Relatives are what write-back must know of the owners around an object's. It looks at every owner, so it is only for the plugin's dry runs.
func (c Cluster) Relatives(ref v1alpha1.OwnerRef, object v1alpha1.ObjectRef) (ancestors, neighbours []v1alpha1.Relative) {
	switch owner := c.namedBy(ref, object); {
	case owner == nil:
		return nil, nil
	case IsMirrored(owner):
		return owner.Mirrored.Spec.Ancestors, owner.Mirrored.Spec.Neighbours
	default:
		return c.Ancestors(owner), c.Neighbourhood().Of(owner)
	}
}

// Ancestors are the owner that deploys or generates another, then that one's, and so on.
func (c Cluster) Ancestors(self *gitops.Owner) (ancestors []v1alpha1.Relative) {
	for line := []*gitops.Owner{self}; ; {
		child := line[len(line)-1]
		parent := first(slice.Without(c.Owners.Listing(engines.KeyOf(child.Ref)), func(other *gitops.Owner) bool { return other.Ref == child.Ref }))
		if child.Generator != nil {
			parent = c.Owners.Get(*child.Generator)
		}
		if parent == nil || slices.ContainsFunc(line, func(other *gitops.Owner) bool { return other.Ref == parent.Ref }) {
			return ancestors
		}
		line, ancestors = append(line, parent), append(ancestors, v1alpha1.Relative{Owner: parent.Ref, Sources: c.DeployedBy(parent)})
	}
}

// Neighbourhood has the first few owners that name each folder and values file.
type Neighbourhood struct {
	cluster Cluster
	readers map[string][]*gitops.Owner
}

// Neighbourhood looks at every owner.
func (c Cluster) Neighbourhood() Neighbourhood {
	const mostForEach = 4
	n := Neighbourhood{c, map[string][]*gitops.Owner{}}
	for _, owner := range slices.SortedFunc(slices.Values(c.Owners.All()), byName) {
		for _, place := range slice.SortedSet(placesOf(c.DeployedBy(owner))) {
			if len(n.readers[place]) < mostForEach {
				n.readers[place] = append(n.readers[place], owner)
			}
		}
	}
	return n
}

// Of are some of the other owners that name one of an owner's folders or values files.
func (n Neighbourhood) Of(self *gitops.Owner) (neighbours []v1alpha1.Relative) {
	for _, place := range placesOf(n.cluster.DeployedBy(self)) {
		for _, other := range n.readers[place] {
			if other.Ref != self.Ref && !slices.ContainsFunc(neighbours, func(known v1alpha1.Relative) bool { return known.Owner == other.Ref }) {
				neighbours = append(neighbours, v1alpha1.Relative{Owner: other.Ref, Sources: n.cluster.DeployedBy(other)})
			}
		}
	}
	return neighbours
}

// DeployedBy are an owner's sources.
func (c Cluster) DeployedBy(owner *gitops.Owner) []v1alpha1.Source {
	return c.treatment(owner.Kind, gitops.Subject{Old: fields.NewObject(nil)}, owner).Sources
}

// ManagementBy is how an owner manages an object that has no settings of its own.
func (c Cluster) ManagementBy(owner *gitops.Owner) *Management {
	return c.management(owner.Ref, owner, gitops.Subject{Old: fields.NewObject(nil)}, Managed)
}

// placesOf names each folder and values file with its repository. The plugin decides which of them are really shared.
func placesOf(sources []v1alpha1.Source) (places []string) {
	add := func(source v1alpha1.Source, name string) {
		places = append(places, repositoryOf(source.URL)+" "+path.Join("/", name))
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

// SameRepository reports whether two URLs differ only in case, or in how they end.
func SameRepository(a, b string) bool { return repositoryOf(a) == repositoryOf(b) }

func repositoryOf(url string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(url), "/"), ".git")
}
