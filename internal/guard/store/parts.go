package store

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/parts"
)

// selection says which changes of a window's parts a read or a write is about.
type selection struct {
	objects []v1alpha1.ObjectRef
	parts   []client.ObjectKey
}

func about(objects ...v1alpha1.ObjectRef) selection { return selection{objects: objects} }

func (s selection) wants(part *v1alpha1.BreakGlassPart, change *v1alpha1.Change) bool {
	return slices.Contains(s.parts, client.ObjectKeyFromObject(part)) ||
		slices.ContainsFunc(s.objects, func(object v1alpha1.ObjectRef) bool { return object.SameName(change.Object) })
}

// Part is a part as the cache has it, or nil. It must not be changed.
func (s *Store) Part(key client.ObjectKey) *v1alpha1.BreakGlassPart {
	object, _, _ := s.cachedParts.GetByKey(key.String()) // A cache in memory does not fail.
	part, _ := object.(*v1alpha1.BreakGlassPart)
	return part
}

// Whole is a cached head with the changes of its cached parts. It must not be changed.
func (s *Store) Whole(head *v1alpha1.BreakGlass) *v1alpha1.BreakGlass {
	cached := parts.Set{}
	for _, key := range parts.Keys(head) {
		cached[key] = s.Part(key)
	}
	return parts.Whole(head, cached)
}

// WithPart is the cached head that lists a part, with that part's changes. It is nil unless the cache has both.
func (s *Store) WithPart(key client.ObjectKey) *v1alpha1.BreakGlass {
	head, part := s.Get(v1alpha1.WindowOfPart(key)), s.Part(key)
	if part == nil || !lists(head, key) {
		return nil
	}
	return parts.Join(head, parts.Set{key: part}, parts.Everything).Record
}

func lists(head *v1alpha1.BreakGlass, part client.ObjectKey) bool {
	return head != nil && slices.Contains(parts.Keys(head), part)
}

// partsAbout are the cached parts, of any window, with changes to some objects.
func (s *Store) partsAbout(objects ...v1alpha1.ObjectRef) parts.Set {
	found := parts.Set{}
	for _, object := range objects {
		indexed, _ := s.cachedParts.ByIndex(byObject, keyOf(object)) // It fails only for an index that was never added.
		for _, item := range indexed {
			if part, ok := item.(*v1alpha1.BreakGlassPart); ok {
				found.Add(part)
			}
		}
	}
	return found
}

func (s *Store) uncachedParts(head *v1alpha1.BreakGlass) []client.ObjectKey {
	return slices.DeleteFunc(parts.Keys(head), func(key client.ObjectKey) bool { return s.Part(key) != nil })
}

// readParts gets those of a head's parts that may have selected changes.
func (s *Store) readParts(ctx context.Context, head *v1alpha1.BreakGlass, selected selection) (parts.Set, error) {
	// This comes before the lookup, so that a part which reaches the cache in between is not missed.
	uncached := s.uncachedParts(head)
	concerned := s.partsAbout(selected.objects...)
	return parts.Get(ctx, s.options.Live, slices.DeleteFunc(parts.Keys(head), func(key client.ObjectKey) bool {
		return concerned[key] == nil && !slices.Contains(uncached, key) && !slices.Contains(selected.parts, key)
	}))
}

// storeHead updates a head. If that has grown too large, its earlier changes first go into new parts.
func (s *Store) storeHead(ctx context.Context, before, after *v1alpha1.BreakGlass) error {
	var shed []*v1alpha1.BreakGlassPart
	if len(after.Status.Changes) > len(before.Status.Changes) {
		var err error
		if after, shed, err = s.shed(ctx, after); err != nil {
			// A fix matters more than its speed, so the head keeps the changes while it has room.
			s.options.OnError(fmt.Errorf("window %s/%s keeps all its changes in one record: %w", after.Namespace, after.Name, err))
		}
	}
	err := s.options.Live.Update(ctx, untracked(after.DeepCopy()))
	if apierrors.IsConflict(err) {
		s.deleteParts(ctx, shed) // After any other error, the head may have been stored.
	}
	return err
}

// shed creates the parts that a head needs, and returns the head that lists them. If it creates none, that is the head as it was.
func (s *Store) shed(ctx context.Context, head *v1alpha1.BreakGlass) (*v1alpha1.BreakGlass, []*v1alpha1.BreakGlassPart, error) {
	smaller, made := parts.Shed(head)
	if len(made) == 0 {
		return head, nil, nil
	}
	// A replica of 0.2.0 holds no fix that is in a part, and drops status.parts when it writes the head.
	if rollingOut, err := s.options.RollingOut(ctx); rollingOut || err != nil {
		return head, nil, err
	}
	for i, part := range made {
		if err := s.options.Live.Create(ctx, untracked(part.DeepCopy())); err != nil {
			s.deleteParts(ctx, made[:i])
			return head, nil, err
		}
	}
	return smaller, made, nil
}

func (s *Store) deleteParts(ctx context.Context, unused []*v1alpha1.BreakGlassPart) {
	for _, part := range unused {
		_ = s.options.Live.Delete(ctx, part) // If this fails, the part counts for nothing, and goes with its head.
	}
}

// untracked keeps the API server from tracking every change's fields, which would double a record for nothing.
func untracked(record client.Object) client.Object {
	record.SetManagedFields([]metav1.ManagedFieldsEntry{{}})
	return record
}
