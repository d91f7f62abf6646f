package ownership

import (
	"context"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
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
		marked, doubt = c.searchNamespace(ctx, container)
	case searches && catalog.CRDs.Is(container.Ref) && definedBy(container.Old).Group != v1alpha1.Group:
		marked, doubt = c.searchKind(ctx, definedBy(container.Old))
	}
	if isDisposable, _ := strconv.ParseBool(container.Old.Annotation(v1alpha1.AnnotationDisposable)); isDisposable {
		return marked, ""
	}
	return marked, doubt
}

func anyOwner(v1alpha1.OwnerRef) bool { return true }

const notListed = "The guard could not list them all in time, so trying again may help."

func (c Cluster) searchNamespace(ctx context.Context, namespace gitops.Subject) (marked []v1alpha1.OwnerRef, doubt string) {
	usual, others := c.searchIn(ctx, namespace.Ref.Name, anyOwner)
	all := usual.with(others)
	if len(all.owners) > 0 || usual.failed {
		return all.owners, notListed
	}
	// Secrets are hidden in every namespace, so counting them would stop every deletion. A hub's come back from Git.
	hidden, sign := slice.Without(all.hidden, v1alpha1.ObjectRef.IsSecret), c.signOfHub()
	if sign == "" && (others.failed || len(hidden) > 0) && (c.looksLikeSpoke() || len(c.unlinkedIdentities()) > 0) {
		sign, _ = c.markOfHub(ctx)
	}
	switch maker := c.unnamedOwnerOf(namespace.Old); {
	case maker != nil:
		return nil, maker.Engine + " has made it, perhaps from a hub with no link, and the guard may not list every kind, such as Secrets."
	// With no hub, inventories have the rest, so one slow API among hundreds must not stop every deletion.
	case others.failed && (sign != "" || c.looksLikeSpoke()):
		return nil, notListed
	default:
		return nil, doubtAbout(hidden, sign)
	}
}

func (c Cluster) searchKind(ctx context.Context, kind v1alpha1.ObjectRef) (marked []v1alpha1.OwnerRef, doubt string) {
	found, sign := c.search(ctx, []v1alpha1.ObjectRef{kind}, anyOwner), c.signOfHub()
	if found.failed {
		return found.owners, notListed
	}
	if sign == "" && len(found.hidden) > 0 {
		if sign, found.failed = c.markOfHub(ctx); found.failed {
			sign = "The search for a hub's marks did not end in time."
		}
	}
	return found.owners, doubtAbout(found.hidden, sign)
}

// doubtAbout is empty unless kinds are hidden in a cluster that a hub may deploy to. Where every owner is known, so is every object.
func doubtAbout(hidden []v1alpha1.ObjectRef, signOfHub string) string {
	if len(hidden) == 0 || signOfHub == "" {
		return ""
	}
	var names []string
	for _, kind := range hidden {
		names = append(names, schema.GroupResource{Group: kind.Group, Resource: kind.Resource}.String())
	}
	return fmt.Sprintf("%s These could not be listed: %s. The guard lists a custom kind only if the role view or the chart's value rbac.readGroups has it.",
		signOfHub, plain.Some(slice.SortedSet(names), 3))
}
