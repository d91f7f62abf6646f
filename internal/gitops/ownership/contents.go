package ownership

import (
	"context"
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
)

// UncheckedError says why nothing shows that the deletion of a Namespace or a CRD is harmless.
type UncheckedError struct{ Why string }

func (e *UncheckedError) Error() string { return e.Why }

// Management guards the container, and names no owner.
func (e *UncheckedError) Management() *Management {
	return &Management{Relation: Container, HoldsManaged: true, Unchecked: e.Why}
}

// ResolveDeletion is Resolve for an object that is to be deleted. What a Namespace or a CRD holds then counts, whatever its own
// relation. The error may be an UncheckedError. The search for contents ends with the context.
func (c Cluster) ResolveDeletion(ctx context.Context, subject gitops.Subject) (*Management, error) {
	own, fault := c.Resolve(ctx, subject)
	contents := c.ResolveContents(subject)
	if isGuarded := own != nil && own.Relation == Managed && !own.Hook && len(own.Ignore) == 0; contents == nil && !isGuarded {
		switch marked, doubt := c.searchContents(ctx, subject); {
		case len(marked) > 0:
			contents = c.management(marked[0], c.Owners.Get(marked[0]), subject, Container)
		case doubt != "" && own != nil && own.Relation == Managed:
			contents = own
		case doubt != "":
			return own, &UncheckedError{doubt}
		}
	}
	if contents == nil {
		return own, fault
	}
	if own != nil && own.Relation == Managed {
		contents = own
	}
	contents.HoldsManaged = true
	return contents, nil
}

// ResolveContents returns an owner that lists something in a Namespace, or of a CRD's kind. It may be nil, and makes no API call.
func (c Cluster) ResolveContents(container gitops.Subject) *Management {
	var owner *gitops.Owner
	if container.Ref.IsNamespace() {
		owner = first(c.Owners.DeployingTo(container.Ref.Name))
	} else if catalog.CRDs.Is(container.Ref) {
		kind := definedBy(container.Old)
		owner = first(c.Owners.Using(kind.Group, kind.Kind))
	}
	if owner == nil {
		return nil
	}
	return c.management(owner.Ref, owner, container, Container)
}

func definedBy(crd *fields.Object) v1alpha1.ObjectRef {
	spec := crd.Get("spec")
	kind := v1alpha1.ObjectRef{Group: spec.Get("group").Text(), Kind: spec.Get("names", "kind").Text(), Resource: spec.Get("names", "plural").Text()}
	for version := range spec.Get("versions").Items() {
		if version.Get("served").IsTrue() && (kind.Version == "" || version.Get("storage").IsTrue()) {
			kind.Version = version.Get("name").Text()
		}
	}
	return kind
}

// searchContents goes by marks. doubt says why it may have missed some, and matters only if it has found none.
func (c Cluster) searchContents(ctx context.Context, container gitops.Subject) (marked []v1alpha1.OwnerRef, doubt string) {
	switch _, searches := c.Reader.(Searcher); {
	case searches && container.Ref.IsNamespace():
		return c.searchNamespace(ctx, container)
	case searches && catalog.CRDs.Is(container.Ref) && definedBy(container.Old).Group != v1alpha1.Group:
		return c.searchKind(ctx, definedBy(container.Old))
	default:
		return nil, ""
	}
}

func anyOwner(v1alpha1.OwnerRef) bool { return true }

const (
	notListed  = "The guard could not list them all in time, so trying again may help."
	mayNotList = "The guard may not list %s until the chart's value rbac.readGroups has the group %q."
)

func (c Cluster) searchNamespace(ctx context.Context, namespace gitops.Subject) (marked []v1alpha1.OwnerRef, doubt string) {
	usual, others := c.searchIn(ctx, namespace.Ref.Name, anyOwner)
	all := usual.with(others)
	switch maker := c.unnamedOwnerOf(namespace.Old); {
	case usual.failed:
		doubt = notListed
	case maker != nil:
		doubt = maker.Engine + " has made it from a hub with no link, and the guard may not list every kind, such as Secrets."
	// Inventories have the rest, so one slow API among hundreds must not stop every deletion.
	case !c.mayHaveUnlinkedHub():
	case others.failed:
		doubt = notListed
	default:
		if kind, isHidden := all.hiddenParent(); isHidden {
			doubt = fmt.Sprintf("Something in it was made by a %s. "+mayNotList, kind.Kind, kind.Resource, kind.Group)
		}
	}
	return all.owners, doubt
}

func (c Cluster) searchKind(ctx context.Context, kind v1alpha1.ObjectRef) (marked []v1alpha1.OwnerRef, doubt string) {
	own := c.search(ctx, []v1alpha1.ObjectRef{kind}, anyOwner)
	switch {
	case own.failed:
		return own.owners, notListed
	case len(own.hidden) == 0:
		return own.owners, ""
	}
	// Where every owner is known, so is every object. Elsewhere a deletion that cannot be checked is not worth the data.
	isUnknown := func(ref v1alpha1.OwnerRef) bool { return c.Owners.Get(ref) == nil }
	elsewhere, hidden := c.search(ctx, gitops.UsualResources(), isUnknown), fmt.Sprintf(mayNotList, kind.Resource, kind.Group)
	if at := slices.IndexFunc(elsewhere.owners, isUnknown); at >= 0 {
		return nil, fmt.Sprintf("This cluster has objects of %s, which may be on a hub. %s", elsewhere.owners[at], hidden)
	}
	if elsewhere.failed {
		return nil, hidden
	}
	return nil, ""
}
