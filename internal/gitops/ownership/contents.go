package ownership

import (
	"context"
	"fmt"
	"slices"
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
		switch owner, doubt := c.searchContents(ctx, subject); {
		case owner != nil:
			contents = c.management(*owner, c.Owners.Get(*owner), subject, Container)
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
	if topic, isContainer := contentsOf(container); isContainer {
		if owner := first(c.Owners.About(topic)); owner != nil {
			return c.management(owner.Ref, owner, container, Container)
		}
	}
	return nil
}

// contentsOf is the topic of the owners that list something in a container.
func contentsOf(subject gitops.Subject) (topic catalog.Topic, isContainer bool) {
	switch {
	case subject.Ref.IsNamespace():
		return gitops.ContentsOf(subject.Ref.Name), true
	case catalog.CRDs.Is(subject.Ref):
		kind := definedBy(subject.Old)
		return gitops.InstancesOf(kind.Group, kind.Kind), true
	default:
		return 0, false
	}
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

// searchContents finds an owner that no local inventory shows. If there is none, doubt says why it may have missed one.
func (c Cluster) searchContents(ctx context.Context, container gitops.Subject) (owner *v1alpha1.OwnerRef, doubt string) {
	// With no hub, inventories have the other kinds, so one slow API among hundreds must not stop every deletion.
	needed, others := c.listContents(ctx, container)
	all := needed.with(others)
	if len(all.owners) > 0 {
		return &all.owners[0], ""
	}
	if !all.failed && len(all.hidden) == 0 {
		return nil, ""
	}
	topic, _ := contentsOf(container)
	afar, isHere := c.oneThatMayDeployHere(ctx, c.Owners.About(gitops.Perhaps(topic)))
	isDisposable, _ := strconv.ParseBool(container.Old.Annotation(v1alpha1.AnnotationDisposable))
	switch {
	case isHere:
		return &afar.Ref, ""
	case isDisposable:
		return nil, ""
	case needed.failed:
		return nil, "The guard could not list them all in time, so trying again may help."
	case afar != nil:
		doubt = fmt.Sprintf("%s declares such objects, and its destination may be this cluster.", afar.Ref)
	default:
		doubt = c.whyOwnersMayBeUnknown(ctx, container)
	}
	if doubt == "" {
		return nil, ""
	}
	return nil, all.whatIsMissing() + " " + doubt
}

// listContents goes by marks. A deletion is never harmless unless the needed lists got to their ends.
func (c Cluster) listContents(ctx context.Context, container gitops.Subject) (needed, others findings) {
	anyOwner := func(v1alpha1.OwnerRef) bool { return true }
	switch _, searches := c.Reader.(Searcher); {
	case container.Ref.IsNamespace():
		return c.searchIn(ctx, container.Ref.Name, anyOwner)
	case searches && catalog.CRDs.Is(container.Ref) && definedBy(container.Old).Group != v1alpha1.Group:
		needed = c.search(ctx, []v1alpha1.ObjectRef{definedBy(container.Old)}, anyOwner)
	}
	return needed, others
}

func (f findings) whatIsMissing() string {
	if f.failed {
		return "The guard could not list every kind."
	}
	var names []string
	for _, kind := range f.hidden {
		names = append(names, schema.GroupResource{Group: kind.Group, Resource: kind.Resource}.String())
	}
	// Only the link ends the doubt about Secrets, so more rights would not help.
	if slices.ContainsFunc(f.hidden, v1alpha1.ObjectRef.IsSecret) {
		return "The guard may not list every kind, such as Secrets."
	}
	return fmt.Sprintf("The guard may not list %s, unless the chart's value rbac.readGroups has its group.", plain.Some(slice.SortedSet(names), 3))
}
