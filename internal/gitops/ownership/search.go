package ownership

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// No inventory here lists the objects of a hub with no link, or of an owner that knows this cluster by another name.
// Only their marks show them, so those are searched when a container is deleted, and when a responder names an app.

const (
	// longestSearch is for a caller that sets no deadline of its own.
	longestSearch = 10 * time.Second
	listsAtOnce   = 8
)

// Searcher is a Reader that can list.
type Searcher interface {
	Visit(ctx context.Context, kind v1alpha1.ObjectRef, visit func(*fields.Object) bool) error
	NamespacedKinds() []v1alpha1.ObjectRef
}

// findings are what some lists have shown.
type findings struct {
	// owners manage some of the objects, and are sorted.
	owners []v1alpha1.OwnerRef
	// hidden are the kinds that RBAC keeps from being listed.
	hidden []v1alpha1.ObjectRef
	// failed is set if a list did not get to its end. That is also so once a wanted owner has been found.
	failed bool
}

func (f findings) with(other findings) findings {
	owners := slices.Concat(f.owners, other.owners)
	slices.SortFunc(owners, func(a, b v1alpha1.OwnerRef) int { return cmp.Compare(a.String(), b.String()) })
	return findings{slices.Compact(owners), slices.Concat(f.hidden, other.hidden), f.failed || other.failed}
}

// MarkedIn lists the owners that manage objects in a namespace, as far as it can list those. It stops at one that is wanted.
func (c Cluster) MarkedIn(ctx context.Context, namespace string, isWanted func(v1alpha1.OwnerRef) bool) []v1alpha1.OwnerRef {
	usual, others := c.searchIn(ctx, namespace, isWanted)
	return usual.with(others).owners
}

// searchIn lists the kinds that nearly every app has first, and the others only if no wanted owner has those.
func (c Cluster) searchIn(ctx context.Context, namespace string, isWanted func(v1alpha1.OwnerRef) bool) (usual, others findings) {
	searcher, searches := c.Reader.(Searcher)
	if !searches {
		return usual, others
	}
	among := func(kinds []v1alpha1.ObjectRef) findings {
		for i := range kinds {
			kinds[i].Namespace = namespace
		}
		return c.search(ctx, kinds, isWanted)
	}
	if usual = among(gitops.UsualResources()); slices.ContainsFunc(usual.owners, isWanted) || ctx.Err() != nil {
		return usual, findings{failed: true}
	}
	return usual, among(slice.Without(searcher.NamespacedKinds(), func(kind v1alpha1.ObjectRef) bool {
		// No engine manages these, or they come with a Service.
		return kind.Kind == "Event" || kind.Kind == "Endpoints" || kind.Group == coordinationv1.GroupName || kind.Group == v1alpha1.Group || slices.Contains(gitops.UsualResources(), kind)
	}))
}

// search lists the objects of some kinds, until one has an owner that is wanted. The Reader must be a Searcher.
func (c Cluster) search(ctx context.Context, kinds []v1alpha1.ObjectRef, isWanted func(v1alpha1.OwnerRef) bool) (all findings) {
	searcher, _ := c.Reader.(Searcher)
	ctx, stop := context.WithTimeout(ctx, longestSearch)
	defer stop()
	c.Reader = ReadOnce(c.Reader)
	var (
		lists errgroup.Group
		mutex sync.Mutex
	)
	lists.SetLimit(listsAtOnce)
	for _, kind := range kinds {
		lists.Go(func() error {
			var found findings
			err := searcher.Visit(ctx, kind, func(object *fields.Object) bool {
				if owner := c.note(ctx, &found, kind, object); owner != nil && isWanted(*owner) {
					stop()
				}
				return ctx.Err() == nil
			})
			if apierrors.IsForbidden(err) {
				found.hidden = append(found.hidden, kind)
			} else if !apierrors.IsNotFound(err) {
				found.failed = cmp.Or(err, ctx.Err()) != nil
			}
			mutex.Lock()
			defer mutex.Unlock()
			all = all.with(found)
			return nil
		})
	}
	_ = lists.Wait() // None fails.
	return all
}

// note adds what one object shows, and returns its owner if it is managed.
func (c Cluster) note(ctx context.Context, found *findings, kind v1alpha1.ObjectRef, object *fields.Object) *v1alpha1.OwnerRef {
	if object.Terminating() {
		return nil
	}
	kind.Namespace, kind.Name = object.Get("metadata", "namespace").Text(), object.Get("metadata", "name").Text()
	management, _ := c.Resolve(ctx, gitops.Subject{Ref: kind, Old: object})
	// A read that was cut short makes an orphan look managed.
	if management == nil || management.Relation != Managed || management.Hook || ctx.Err() != nil {
		return nil
	}
	if !slices.Contains(found.owners, management.Owner) {
		found.owners = append(found.owners, management.Owner)
	}
	return &management.Owner
}
