package ownership

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// Relation is how an object stands with its owner.
type Relation string

// The relations.
const (
	Managed Relation = "managed"
	// Orphan still carries the owner's mark, but Git is proved not to have it.
	Orphan Relation = "orphan"
	// Root is itself an owner, and nothing manages it. It is given as its own owner.
	Root Relation = "root"
	// Container is a Namespace or a CRD that is not managed, but holds objects that are.
	Container Relation = "container"
)

// Management says who manages an object, and how.
type Management struct {
	gitops.Treatment

	Kind     *gitops.OwnerKind
	Owner    v1alpha1.OwnerRef
	Relation Relation
	Listing  gitops.Listing
	// Hook is set if the owner runs the object as a hook.
	Hook bool
	// HoldsManaged is set, in a deletion, for a Namespace or a CRD with managed objects. No ignore rule excuses deleting it.
	HoldsManaged bool
	// Unchecked says why the guard cannot tell what a container holds. There is then no Kind and no Owner.
	Unchecked string
	// IsUnseen is set if the owner is neither in this cluster nor mirrored.
	IsUnseen bool
	// Hub is set for a mirrored owner, and Silence if its link is down.
	Hub, Silence string
	// Failure is the owner's.
	Failure string
	// Revision and ComparedAt are the owner's, if it could be read.
	Revision   string
	ComparedAt time.Time
}

// Resolve returns nil for an object that no engine manages. The error then tells of any mark that
// could not be read.
func (c Cluster) Resolve(ctx context.Context, subject gitops.Subject) (*Management, error) {
	var (
		byMark *Management
		fault  error
	)
	for _, adapter := range engines.All {
		for _, claim := range adapter.Claims(c.View, subject) {
			if fault = cmp.Or(claim.Fault, fault); claim.Fault != nil {
				continue
			}
			owner := c.cachedOwner(claim, subject.Ref)
			if owner.Lists(subject.Ref).InGit() {
				management := c.management(owner.Ref, owner, subject, Managed)
				management.Hook = claim.Hook && subject.Ref.Kind != catalog.CRDs.Kind
				return management, nil
			}
			if !claim.Doubtful && (byMark == nil || byMark.Relation == Orphan) {
				byMark = c.byMark(ctx, claim, owner, subject)
				byMark.Hook = claim.Hook
			}
		}
	}
	if owner := first(c.Owners.Listing(catalog.KeyOf(subject.Ref))); owner != nil {
		return c.management(owner.Ref, owner, subject, Managed), nil
	}
	if byMark != nil {
		return byMark, nil
	}
	if owner := c.unconfirmedOwnerOfCRD(ctx, subject); owner != nil {
		return c.management(owner.Ref, owner, subject, Managed), nil
	}
	if catalog.CRDs.Is(subject.Ref) {
		if owner := c.unnamedOwnerOf(subject.Old); owner != nil {
			return c.management(*owner, nil, subject, Managed), nil
		}
	}
	if kind, self := engines.AsOwner(subject.Ref); kind != nil {
		return &Management{Kind: kind, Owner: self, Relation: Root, Treatment: gitops.Treatment{Sources: c.SourcesOf(subject)}}, nil
	}
	return nil, fault
}

// Mark tells what a label or annotation of an object, which may be nil, is to any engine.
func (c Cluster) Mark(object *fields.Object, key string) gitops.Mark {
	for _, adapter := range engines.All {
		if mark := adapter.Mark(c.View, object, key); mark != gitops.NoMark {
			return mark
		}
	}
	return gitops.NoMark
}

// cachedOwner is the owner that a mark names, or nil. Of several namesakes, it is the one that lists the object.
func (c Cluster) cachedOwner(claim gitops.Claim, object v1alpha1.ObjectRef) *gitops.Owner {
	var named []*gitops.Owner
	for _, ref := range claim.Candidates {
		if owner := c.Owners.Get(ref); owner != nil {
			named = append(named, owner)
		}
	}
	if mirrors := c.Owners.Mirrors(claim.Owner); len(mirrors) > 0 {
		named = slices.Concat(slice.Where(named, func(owner *gitops.Owner) bool { return owner.InCluster }), []*gitops.Owner{freshest(c.Catalog, mirrors)}, mirrors)
	}
	if len(named) == 0 {
		return nil
	}
	return named[max(slices.IndexFunc(named, func(owner *gitops.Owner) bool { return owner.Lists(object).InGit() }), 0)]
}

func (c Cluster) byMark(ctx context.Context, claim gitops.Claim, owner *gitops.Owner, subject gitops.Subject) *Management {
	ref, relation := claim.Owner, Managed
	if owner != nil {
		ref = owner.Ref
	}
	if c.isOrphan(ctx, claim, owner, subject) {
		relation = Orphan
	}
	return c.management(ref, owner, subject, relation)
}

func byName(a, b *gitops.Owner) int {
	if order := cmp.Or(cmp.Compare(a.Ref.Namespace, b.Ref.Namespace), cmp.Compare(a.Ref.Name, b.Ref.Name)); order != 0 || !IsMirrored(a) || !IsMirrored(b) {
		return order
	}
	return cmp.Compare(a.Mirrored.Name, b.Mirrored.Name)
}

// first picks by name, so that every replica names the same owner. It is nil if there is none.
func first(owners []*gitops.Owner) *gitops.Owner {
	if len(owners) == 0 {
		return nil
	}
	return slices.MinFunc(owners, byName)
}

func (c Cluster) management(ref v1alpha1.OwnerRef, owner *gitops.Owner, subject gitops.Subject, relation Relation) *Management {
	kind := engines.KindOf(ref)
	management := &Management{Treatment: c.treatment(kind, subject, owner), Kind: kind, Owner: ref, Relation: relation, Listing: owner.Lists(subject.Ref), IsUnseen: owner == nil}
	if IsMirrored(owner) {
		hub := c.HubOf(owner)
		if management.Hub = hub.Name; !c.IsCurrent(hub) {
			management.Silence = c.Silence(hub)
		}
	}
	if owner != nil {
		management.Revision, management.ComparedAt, management.Failure = owner.Revision, owner.ComparedAt, owner.Failure
		management.Sources = c.withOwnerSources(management.Sources, owner, subject)
		if kind.Generator {
			management.Sources = slices.Concat(c.whereDeclared(owner, gitops.Subject{Old: fields.NewObject(nil)}), management.Sources)
		}
	}
	return management
}

// WhyNotHeld says why no window could hold a fix against an owner's engine, or pause it. It is empty if nothing is known against that.
// An admin who names engines has named this one's account too.
func (c Cluster) WhyNotHeld(ref *v1alpha1.OwnerRef) string {
	if ref == nil || len(c.Config.Identities.Engines) > 0 {
		return ""
	}
	if value, namespace, _ := c.Unrecognised(c.Owners.Get(*ref)); namespace != "" {
		return fmt.Sprintf("the guard does not recognise the %s in namespace %s. An admin must add that to the chart's value %s", ref.Engine, namespace, value)
	}
	return ""
}

// Unrecognised is gitops.Doubter's, for any owner that deploys here, or nil. value is the one that lacks the namespace.
func (c Cluster) Unrecognised(owner *gitops.Owner) (value, namespace string, isRunning bool) {
	if owner == nil || !owner.InCluster || IsMirrored(owner) {
		return "", "", false
	}
	if doubter, doubts := owner.Kind.Engine.(gitops.Doubter); doubts {
		value = doubter.NamespacesValue()
		namespace, isRunning = doubter.Unrecognised(c.View, owner)
	}
	return value, namespace, isRunning
}
