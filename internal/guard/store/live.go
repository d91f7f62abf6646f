package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/parts"
)

// freshness is the resourceVersion that a list asks for.
type freshness string

const (
	fromWatchCache freshness = "0"
	consistent     freshness = ""
)

// Refresh reads from the API server the windows that are open, and the latest version of each that concerns the
// view's object. If it cannot, it returns the view as it was.
func (s *Store) Refresh(ctx context.Context, cached breakglass.View) (breakglass.View, error) {
	view, err := s.read(ctx, cached, fromWatchCache)
	if err == nil && lacksAWindow(view) {
		view, err = s.read(ctx, cached, consistent)
	}
	if err != nil {
		return cached, fmt.Errorf("reading the open windows: %w", err)
	}
	return view, nil
}

func lacksAWindow(view breakglass.View) bool {
	return view.Annotations.Unexpired(view.Now) && !slices.ContainsFunc(view.Watching(), view.Annotations.Match) ||
		view.ExpectsWindow && !view.Holding(view.Owner)
}

func (s *Store) read(ctx context.Context, cached breakglass.View, fresh freshness) (breakglass.View, error) {
	open, err := s.lists.do(ctx, fresh, struct{}{})
	if err != nil {
		return cached, err
	}
	view := cached
	view.Records, view.Live = nil, true
	listed := map[client.ObjectKey]string{}
	for i := range open {
		listed[client.ObjectKeyFromObject(&open[i])] = open[i].ResourceVersion
	}
	ahead := s.endedAheadOfParts(cached)
	known := breakglass.View{Object: cached.Object, Now: cached.Now, Records: union(s.Cached(cached.Object, cached.Now).Records, cached.Records, ahead)}
	watching := known.Watching()

	var toGet []client.ObjectKey
	for _, record := range known.Records {
		key := client.ObjectKeyFromObject(record)
		version, isListed := listed[key]
		delete(listed, key)
		isOpen := isListed || record.Status.State == v1alpha1.StateOpen
		if slices.Contains(watching, record) || slices.ContainsFunc(ahead, sameAs(record)) || isOpen && (version != record.ResourceVersion || record.Covers(view.Object, view.Owner)) {
			toGet = append(toGet, key)
		} else {
			view.Records = append(view.Records, record)
		}
	}
	for _, key := range slices.AppendSeq(toGet, maps.Keys(listed)) {
		if record, err := s.readAbout(ctx, key, view.Object); err == nil {
			view.Records = append(view.Records, record)
		} else if !apierrors.IsNotFound(err) {
			return cached, err
		}
	}
	return view, nil
}

func sameAs(record *v1alpha1.BreakGlass) func(*v1alpha1.BreakGlass) bool {
	return func(other *v1alpha1.BreakGlass) bool { return breakglass.Same(record, other) }
}

// endedAheadOfParts are the unsettled windows over a view's object of which the cache lacks a part. That part may hold
// a change that nobody can undo.
func (s *Store) endedAheadOfParts(view breakglass.View) []*v1alpha1.BreakGlass {
	return slices.DeleteFunc(s.lookUp(byStateWithParts, string(v1alpha1.StateUnsettled)), func(head *v1alpha1.BreakGlass) bool {
		return !head.Covers(view.Object, view.Owner) || len(s.uncachedParts(head)) == 0
	})
}

// readAbout gets a record, with those changes in its parts that were made to an object.
func (s *Store) readAbout(ctx context.Context, key client.ObjectKey, object v1alpha1.ObjectRef) (*v1alpha1.BreakGlass, error) {
	head, err := s.gets.do(ctx, key, struct{}{})
	if err != nil || len(head.Status.Parts) == 0 {
		return head, err
	}
	concerned, err := s.readParts(ctx, head, about(object))
	return parts.Join(head, concerned, about(object).wants).Record, err
}

// listOnce lists only metadata, so the size of other teams' windows does not matter.
func (s *Store) listOnce(ctx context.Context, fresh freshness, calls []*call[struct{}, []metav1.PartialObjectMetadata]) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("BreakGlassList"))
	err := s.options.Live.List(ctx, &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: string(fresh)}},
		client.MatchingLabels{v1alpha1.LabelState: string(v1alpha1.StateOpen)})
	answerAll(calls, list.Items, err)
}

func (s *Store) getOnce(ctx context.Context, key client.ObjectKey, calls []*call[struct{}, *v1alpha1.BreakGlass]) {
	record := &v1alpha1.BreakGlass{}
	answerAll(calls, record, s.options.Live.Get(ctx, key, record))
}

func answerAll[Request, Result any](calls []*call[Request, Result], result Result, err error) {
	for _, call := range calls {
		call.result, call.err = result, err
	}
}
