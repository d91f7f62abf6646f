// Package store reads and writes the BreakGlass records and their parts. They are the only state of a window, so
// any replica can answer any request, and a restart loses nothing. What a record becomes is up to breakglass.Apply.
package store

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/guard/audit"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/slice"
)

// Options are what a Store works with.
type Options struct {
	// Live does not read from a cache.
	Live   client.Client
	Events audit.Events
	Hasher *handedit.Hasher
	// Archive must be the one that the cache was made with.
	Archive *Archive
	// Home is the guard's namespace, for records that have no other.
	Home string
	// RollingOut reports whether a replica of another release may be running.
	RollingOut func(context.Context) (bool, error)
	// OnError is told of failures that no caller waits for.
	OnError func(error)
}

// Store is safe for concurrent use.
type Store struct {
	options             Options
	cached, cachedParts toolscache.Indexer

	lists        batcher[freshness, struct{}, []metav1.PartialObjectMetadata]
	gets         batcher[client.ObjectKey, struct{}, *v1alpha1.BreakGlass]
	updates      batcher[client.ObjectKey, update, *v1alpha1.BreakGlass]
	lateEvidence batcher[v1alpha1.ObjectRef, lateEvidence, struct{}]
}

// New adds the records to a cache that has not started yet.
func New(ctx context.Context, informers cache.Informers, options Options) (*Store, error) {
	heads, err := watch(ctx, informers, &v1alpha1.BreakGlass{}, options.Archive, headIndexes())
	if err != nil {
		return nil, fmt.Errorf("watching BreakGlass records: %w", err)
	}
	ofParts, err := watch(ctx, informers, &v1alpha1.BreakGlassPart{}, options.Archive, changeIndexes())
	if err != nil {
		return nil, fmt.Errorf("watching BreakGlassPart records: %w", err)
	}
	return newStore(options, heads, ofParts), nil
}

func newStore(options Options, cached, cachedParts toolscache.Indexer) *Store {
	s := &Store{options: options, cached: cached, cachedParts: cachedParts}
	s.lists.serve, s.gets.serve, s.updates.serve, s.lateEvidence.serve = s.listOnce, s.getOnce, s.updateOnce, s.learnOnce
	s.updates.longestRest = turnForOthers
	return s
}

func watch(ctx context.Context, informers cache.Informers, kind client.Object, archive *Archive, indexes toolscache.Indexers) (toolscache.Indexer, error) {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return nil, err
	}
	indexed, ok := informer.(toolscache.SharedIndexInformer)
	if !ok {
		return nil, fmt.Errorf("the informer is a %T, which has no indexer", informer)
	}
	if err := indexed.AddIndexers(indexes); err != nil {
		return nil, err
	}
	_, err = indexed.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: archive.forget})
	return indexed.GetIndexer(), err
}

func (s *Store) lookUp(index, key string) []*v1alpha1.BreakGlass {
	objects, _ := s.cached.ByIndex(index, key) // It fails only for an index that was never added.
	records := make([]*v1alpha1.BreakGlass, 0, len(objects))
	for _, object := range objects {
		if record, ok := object.(*v1alpha1.BreakGlass); ok {
			records = append(records, record)
		}
	}
	return records
}

// Get is a record as the cache has it, without its parts, or nil. It must not be changed.
func (s *Store) Get(key client.ObjectKey) *v1alpha1.BreakGlass {
	object, _, _ := s.cached.GetByKey(key.String()) // A cache in memory does not fail.
	record, _ := object.(*v1alpha1.BreakGlass)
	return record
}

// Active are the cached records that are open or unsettled, without their parts.
func (s *Store) Active() []*v1alpha1.BreakGlass {
	return union(s.lookUp(byState, string(v1alpha1.StateOpen)), s.lookUp(byState, string(v1alpha1.StateUnsettled)))
}

// Cached is the view from this replica's cache, which may be a moment behind. Of a window's parts, it has only the
// changes to the object.
func (s *Store) Cached(object v1alpha1.ObjectRef, now time.Time) breakglass.View {
	records := union(s.lookUp(byState, string(v1alpha1.StateOpen)), s.lookUp(byObject, keyOf(object)))
	concerned := s.partsAbout(object)
	for part := range concerned {
		if head := s.Get(v1alpha1.WindowOfPart(part)); head != nil {
			records = union(records, []*v1alpha1.BreakGlass{head})
		}
	}
	for i, head := range records {
		records[i] = parts.Join(head, concerned, about(object).wants).Record
	}
	return breakglass.View{Object: object, Now: now, Records: records, All: s.All, Archived: func() []*v1alpha1.Change { return s.options.Archive.changesTo(object) }}
}

// union keeps the first version of each record. One can change between two lookups.
func union(records []*v1alpha1.BreakGlass, more ...[]*v1alpha1.BreakGlass) []*v1alpha1.BreakGlass {
	for _, list := range more {
		earlier := breakglass.View{Records: records}
		records = append(records, slice.Without(list, earlier.Has)...)
	}
	return records
}
