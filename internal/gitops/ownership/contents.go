package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// No inventory here lists the objects of a hub with no link, or of an owner that knows this cluster by another name.
// Only their marks show them, so those are searched when a container is deleted, and when a responder names an app.

const (
	// searchTimeout is within the validating webhook's.
	searchTimeout = 3500 * time.Millisecond
	listsAtOnce   = 8
)

// ErrContentsUnknown means that a list failed or took too long, so nothing shows that a deletion is harmless.
var ErrContentsUnknown = errors.New("could not list what this deletion would take with it")

// Searcher is a Reader that can list.
type Searcher interface {
	Visit(ctx context.Context, kind v1alpha1.ObjectRef, visit func(*fields.Object) bool) error
	NamespacedKinds() []v1alpha1.ObjectRef
}

// ResolveDeletion is Resolve for an object that is to be deleted. What a Namespace or a CRD holds then counts, whatever its own relation.
func (c Cluster) ResolveDeletion(ctx context.Context, subject gitops.Subject) (*Management, error) {
	own, fault := c.Resolve(ctx, subject)
	contents := c.ResolveContents(subject)
	if isGuarded := own != nil && own.Relation == Managed && !own.Hook && len(own.Ignore) == 0; contents == nil && !isGuarded {
		var err error
		if contents, err = c.searchContents(ctx, subject); err != nil {
			return own, fmt.Errorf("%w: %w", ErrContentsUnknown, err)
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

func (c Cluster) searchContents(ctx context.Context, container gitops.Subject) (*Management, error) {
	var (
		err        error
		found      []v1alpha1.OwnerRef
		unreadable bool
		anyOwner   = func(v1alpha1.OwnerRef) bool { return true }
	)
	if container.Ref.IsNamespace() {
		found, err = c.MarkedIn(ctx, container.Ref.Name, anyOwner)
	} else if catalog.CRDs.Is(container.Ref) && definedBy(container.Old).Group != v1alpha1.Group {
		if found, unreadable, err = c.search(ctx, []v1alpha1.ObjectRef{definedBy(container.Old)}, anyOwner); unreadable {
			// Where every owner is known, so is every object. Elsewhere a deletion that cannot be checked is not worth the data.
			isUnknown := func(ref v1alpha1.OwnerRef) bool { return c.Owners.Get(ref) == nil }
			found, _, err = c.search(ctx, gitops.UsualResources(), isUnknown)
			found = slice.Where(found, isUnknown)
		}
	}
	if len(found) == 0 {
		return nil, err
	}
	contents := c.management(found[0], c.Owners.Get(found[0]), container, Container)
	contents.IsUnchecked = unreadable
	return contents, nil
}

// MarkedIn lists the owners that manage objects in a namespace, as far as the guard may list those. It stops at one that is wanted.
// The error is only about the usual kinds, since one slow or broken API among hundreds must not stop every deletion.
func (c Cluster) MarkedIn(ctx context.Context, namespace string, isWanted func(v1alpha1.OwnerRef) bool) ([]v1alpha1.OwnerRef, error) {
	searcher, searches := c.Reader.(Searcher)
	if !searches {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	among := func(kinds []v1alpha1.ObjectRef) ([]v1alpha1.OwnerRef, error) {
		for i := range kinds {
			kinds[i].Namespace = namespace
		}
		found, _, err := c.search(ctx, kinds, isWanted)
		return found, err
	}
	usual := gitops.UsualResources()
	found, err := among(slices.Clone(usual))
	if slices.ContainsFunc(found, isWanted) {
		return found, nil
	}
	others, _ := among(slice.Without(searcher.NamespacedKinds(), func(kind v1alpha1.ObjectRef) bool {
		return kind.Kind == "Event" || kind.Group == v1alpha1.Group || slices.Contains(usual, kind)
	}))
	return sortedRefs(append(found, others...)), err
}

// search lists the owners that manage objects of some kinds. unreadable is set if RBAC hides one of those.
// fault is why a list did not get to its end, and matters only if no wanted owner was found.
func (c Cluster) search(ctx context.Context, kinds []v1alpha1.ObjectRef, isWanted func(v1alpha1.OwnerRef) bool) (found []v1alpha1.OwnerRef, unreadable bool, fault error) {
	searcher, searches := c.Reader.(Searcher)
	if !searches {
		return nil, false, nil
	}
	ctx, stop := context.WithTimeout(ctx, searchTimeout)
	defer stop()
	c.Reader = ReadOnce(c.Reader)
	var (
		lists errgroup.Group
		mutex sync.Mutex
	)
	lists.SetLimit(listsAtOnce)
	for _, kind := range kinds {
		lists.Go(func() error {
			err := searcher.Visit(ctx, kind, func(object *fields.Object) bool {
				ref := kind
				ref.Namespace, ref.Name = object.Get("metadata", "namespace").Text(), object.Get("metadata", "name").Text()
				management, _ := c.Resolve(ctx, gitops.Subject{Ref: ref, Old: object})
				// A read that was cut short makes an orphan look managed.
				if management != nil && management.Relation == Managed && !management.Hook && !object.Terminating() && ctx.Err() == nil {
					mutex.Lock()
					defer mutex.Unlock()
					if found = append(found, management.Owner); isWanted(management.Owner) {
						stop()
					}
				}
				return ctx.Err() == nil
			})
			mutex.Lock()
			defer mutex.Unlock()
			unreadable = unreadable || apierrors.IsForbidden(err)
			if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
				fault = cmp.Or(fault, err, ctx.Err())
			}
			return nil
		})
	}
	_ = lists.Wait() // None fails.
	return sortedRefs(found), unreadable, fault
}

func sortedRefs(refs []v1alpha1.OwnerRef) []v1alpha1.OwnerRef {
	slices.SortFunc(refs, func(a, b v1alpha1.OwnerRef) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(refs)
}
