package ownership

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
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

	Engine   gitops.Engine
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

// Reader reads an object live.
type Reader interface {
	Read(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*fields.Object, error)
}

// Resolver finds owners.
type Resolver struct {
	gitops.View

	Engines []gitops.Engine
	// Reader confirms that an owner is gone. Without one, the mark decides.
	Reader Reader
}

// Resolve returns nil for an object that no engine manages. The error then tells of any mark that
// could not be read.
func (r Resolver) Resolve(ctx context.Context, subject gitops.Subject) (*Management, error) {
	var (
		byMark *Management
		fault  error
	)
	for _, adapter := range r.Engines {
		for _, claim := range adapter.Claims(r.View, subject) {
			if fault = cmp.Or(claim.Fault, fault); claim.Fault != nil {
				continue
			}
			owner := r.cachedOwner(claim)
			if owner.Lists(subject.Ref).InGit() {
				management := r.management(adapter, owner.Ref, owner, subject, Managed)
				management.Hook = claim.Hook && subject.Ref.Kind != catalog.CRDs.Kind
				return management, nil
			}
			if !claim.Doubtful && (byMark == nil || byMark.Relation == Orphan) {
				byMark = r.byMark(ctx, adapter, claim, owner, subject)
				byMark.Hook = claim.Hook
			}
		}
	}
	if owner := r.firstAbout(catalog.TopicOf(catalog.KeyOf(subject.Ref))); owner != nil {
		return r.management(owner.Engine, owner.Ref, owner, subject, Managed), nil
	}
	if byMark != nil {
		return byMark, nil
	}
	if owner := r.unconfirmedOwnerOfCRD(ctx, subject); owner != nil {
		return r.management(owner.Engine, owner.Ref, owner, subject, Managed), nil
	}
	if adapter, self, ok := r.AsOwner(subject.Ref); ok {
		return &Management{Engine: adapter, Owner: self, Relation: Root, Treatment: gitops.Treatment{Sources: r.sourcesOf(adapter, self, subject)}}, nil
	}
	return nil, fault
}

// ResolveDeletion is Resolve for an object that is to be deleted. A Namespace's contents then count, whatever its own relation.
func (r Resolver) ResolveDeletion(ctx context.Context, subject gitops.Subject) (*Management, error) {
	own, fault := r.Resolve(ctx, subject)
	if !subject.Ref.IsNamespace() {
		return own, fault
	}
	contents := r.ResolveContents(subject)
	if contents == nil && (own == nil || own.Relation != Managed || own.Hook || len(own.Ignore) > 0) {
		if owner := r.unconfirmedOwnerIn(ctx, subject.Ref.Name); owner != nil {
			contents = r.management(owner.Engine, owner.Ref, owner, subject, Container)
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
func (r Resolver) ResolveContents(namespace gitops.Subject) *Management {
	owner := r.firstAbout(gitops.ContentsOf(namespace.Ref.Name))
	if owner == nil {
		return nil
	}
	return r.management(owner.Engine, owner.Ref, owner, namespace, Container)
}

// AsOwner names an object that is itself an owner.
func (r Resolver) AsOwner(object v1alpha1.ObjectRef) (gitops.Engine, v1alpha1.OwnerRef, bool) {
	for _, adapter := range r.Engines {
		if owner, ok := adapter.AsOwner(object); ok {
			return adapter, owner, true
		}
	}
	return nil, v1alpha1.OwnerRef{}, false
}

// SourcesOf are the sources of an object that is itself an owner, and nil for any other.
func (r Resolver) SourcesOf(subject gitops.Subject) []v1alpha1.Source {
	if adapter, self, ok := r.AsOwner(subject.Ref); ok {
		return r.sourcesOf(adapter, self, subject)
	}
	return nil
}

// Owner returns an owner's digest, or nil.
func (r Resolver) Owner(ref v1alpha1.OwnerRef) *gitops.Owner {
	for _, adapter := range r.Engines {
		if key, ok := adapter.OwnerKey(ref); ok {
			return catalog.Get[*gitops.Owner](r.Catalog, key)
		}
	}
	return nil
}

// WhyNotHeld says why no window could hold a fix against an owner's engine, or pause it. It is empty if nothing is known against that.
func (r Resolver) WhyNotHeld(ref *v1alpha1.OwnerRef) string {
	if ref == nil {
		return ""
	}
	if owner := r.Owner(*ref); owner != nil {
		if doubter, doubts := owner.Engine.(gitops.Doubter); doubts {
			return doubter.Unrecognised(r.View, owner)
		}
	}
	return ""
}

// Mark tells what a label or annotation of an object, which may be nil, is to any engine.
func (r Resolver) Mark(object *fields.Object, key string) gitops.Mark {
	for _, adapter := range r.Engines {
		if mark := adapter.Mark(r.View, object, key); mark != gitops.NoMark {
			return mark
		}
	}
	return gitops.NoMark
}

// Role tells what a field manager is to any engine.
func (r Resolver) Role(manager string) gitops.Role { return gitops.RoleAmong(r.Engines, manager) }

func (r Resolver) cachedOwner(claim gitops.Claim) *gitops.Owner {
	for _, key := range claim.Candidates {
		if owner := catalog.Get[*gitops.Owner](r.Catalog, key); owner != nil {
			return owner
		}
	}
	return nil
}

func (r Resolver) byMark(ctx context.Context, adapter gitops.Engine, claim gitops.Claim, owner *gitops.Owner, subject gitops.Subject) *Management {
	switch {
	case r.Config.RemoteOwners:
		// An owner of that name here does not list the object, so it may be a namesake.
		return r.management(adapter, claim.Owner, nil, subject, Managed)
	case owner == nil && r.gone(ctx, claim):
		return r.management(adapter, claim.Owner, nil, subject, Orphan)
	case owner == nil:
		return r.management(adapter, claim.Owner, nil, subject, Managed)
	case !claim.Hook && (owner.Lists(subject.Ref) == gitops.Dropped || owner.Complete):
		return r.management(adapter, owner.Ref, owner, subject, Orphan)
	default:
		return r.management(adapter, owner.Ref, owner, subject, Managed)
	}
}

// gone is true only if the API server says so: the catalog may just be behind.
func (r Resolver) gone(ctx context.Context, claim gitops.Claim) bool {
	for _, key := range claim.Candidates {
		resource, served := r.Catalog.Serves(key)
		if !served || r.Reader == nil {
			return false
		}
		if _, err := r.Reader.Read(ctx, resource, key.Namespace, key.Name); !apierrors.IsNotFound(err) {
			return false
		}
	}
	return len(claim.Candidates) > 0
}

// firstAbout picks by name, so that every replica names the same owner.
func (r Resolver) firstAbout(topic catalog.Topic) *gitops.Owner {
	owners := catalog.About[*gitops.Owner](r.Catalog, topic)
	if len(owners) == 0 {
		return nil
	}
	return slices.MinFunc(owners, byName)
}

func byName(a, b *gitops.Owner) int {
	return cmp.Or(cmp.Compare(a.Ref.Namespace, b.Ref.Namespace), cmp.Compare(a.Ref.Name, b.Ref.Name))
}

func (r Resolver) management(adapter gitops.Engine, ref v1alpha1.OwnerRef, owner *gitops.Owner, subject gitops.Subject, relation Relation) *Management {
	management := &Management{
		Treatment: adapter.Treatment(r.View, subject, owner), Engine: adapter, Owner: ref, Relation: relation, Listing: owner.Lists(subject.Ref),
	}
	if owner != nil {
		management.Revision, management.ComparedAt = owner.Revision, owner.ComparedAt
		management.Sources = r.withOwnerSources(management.Sources, owner, subject)
		management.Failure = owner.Failure
		if ref.Kind == "ApplicationSet" || ref.Kind == "ResourceSet" {
			management.Sources = append(r.sourcesOfGenerator(adapter, ref), management.Sources...)
		}
	}
	return management
}

// sourcesOfGenerator finds where Git keeps an owner that holds its objects' templates itself. It is nil for one applied by hand.
func (r Resolver) sourcesOfGenerator(adapter gitops.Engine, generator v1alpha1.OwnerRef) []v1alpha1.Source {
	key, _ := adapter.OwnerKey(generator)
	parent := r.firstAbout(catalog.TopicOf(key))
	if parent == nil {
		return nil
	}
	return slices.Clip(r.sourcesOf(parent.Engine, parent.Ref, gitops.Subject{Old: fields.NewObject(nil)}))
}

func (r Resolver) sourcesOf(adapter gitops.Engine, owner v1alpha1.OwnerRef, subject gitops.Subject) []v1alpha1.Source {
	return adapter.Treatment(r.View, subject, r.Owner(owner)).Sources
}
