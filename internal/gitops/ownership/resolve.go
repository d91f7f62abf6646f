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
	// Container is a Namespace that is not managed, but holds objects that are.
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
	// HoldsManaged is set, in a deletion, for a Namespace with managed objects in it. No ignore rule excuses deleting it.
	HoldsManaged bool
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
			owner := c.cachedOwner(claim)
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
	if kind, self := engines.AsOwner(subject.Ref); kind != nil {
		return &Management{Kind: kind, Owner: self, Relation: Root, Treatment: gitops.Treatment{Sources: c.SourcesOf(subject)}}, nil
	}
	return nil, fault
}

// ResolveDeletion is Resolve for an object that is to be deleted. A Namespace's contents then count, whatever its own relation.
func (c Cluster) ResolveDeletion(ctx context.Context, subject gitops.Subject) (*Management, error) {
	own, fault := c.Resolve(ctx, subject)
	if !subject.Ref.IsNamespace() {
		return own, fault
	}
	contents := c.ResolveContents(subject)
	if contents == nil && (own == nil || own.Relation != Managed || own.Hook || len(own.Ignore) > 0) {
		if owner := c.unconfirmedOwnerIn(ctx, subject.Ref.Name); owner != nil {
			contents = c.management(owner.Ref, owner, subject, Container)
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

// ResolveContents returns an owner of something in a Namespace, or nil.
func (c Cluster) ResolveContents(namespace gitops.Subject) *Management {
	owner := first(c.Owners.DeployingTo(namespace.Ref.Name))
	if owner == nil {
		return nil
	}
	return c.management(owner.Ref, owner, namespace, Container)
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

func (c Cluster) cachedOwner(claim gitops.Claim) *gitops.Owner {
	for _, ref := range claim.Candidates {
		if owner := c.Owners.Get(ref); owner != nil {
			return owner
		}
	}
	return nil
}

func (c Cluster) byMark(ctx context.Context, claim gitops.Claim, owner *gitops.Owner, subject gitops.Subject) *Management {
	switch {
	case c.Config.RemoteOwners:
		// An owner of that name here does not list the object, so it may be a namesake.
		return c.management(claim.Owner, nil, subject, Managed)
	case owner == nil && c.gone(ctx, claim):
		return c.management(claim.Owner, nil, subject, Orphan)
	case owner == nil:
		return c.management(claim.Owner, nil, subject, Managed)
	case !claim.Hook && (owner.Lists(subject.Ref) == gitops.Dropped || owner.Complete):
		return c.management(owner.Ref, owner, subject, Orphan)
	default:
		return c.management(owner.Ref, owner, subject, Managed)
	}
}

func byName(a, b *gitops.Owner) int {
	return cmp.Or(cmp.Compare(a.Ref.Namespace, b.Ref.Namespace), cmp.Compare(a.Ref.Name, b.Ref.Name))
}

// gone is true only if the API server says so: the catalog may just be behind.
func (c Cluster) gone(ctx context.Context, claim gitops.Claim) bool {
	for _, ref := range claim.Candidates {
		if _, isGone := c.Owners.Read(ctx, ref); !isGone {
			return false
		}
	}
	return len(claim.Candidates) > 0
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
	management := &Management{Treatment: kind.Engine.Treatment(c.View, subject, owner), Kind: kind, Owner: ref, Relation: relation, Listing: owner.Lists(subject.Ref)}
	if owner != nil {
		management.Revision, management.ComparedAt, management.Failure = owner.Revision, owner.ComparedAt, owner.Failure
		management.Sources = c.withOwnerSources(management.Sources, owner, subject)
		if kind.Generator {
			management.Sources = slices.Concat(c.whereDeclared(owner, gitops.Subject{Old: fields.NewObject(nil)}), management.Sources)
		}
	}
	return management
}

// ReportsOnThisCluster tells whether the status of the owner that a mark names, which may be nil, is about the objects here.
func (c Cluster) ReportsOnThisCluster(owner *gitops.Owner) bool {
	return owner != nil && c.Owners.Placement(owner) != gitops.Elsewhere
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
	if owner == nil || c.Owners.Placement(owner) != gitops.Here {
		return "", "", false
	}
	if doubter, doubts := owner.Kind.Engine.(gitops.Doubter); doubts {
		value = doubter.NamespacesValue()
		namespace, isRunning = doubter.Unrecognised(c.View, owner)
	}
	return value, namespace, isRunning
}
