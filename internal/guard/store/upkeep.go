package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/parts"
)

// FollowClockInPart is FollowClock for the changes in one part. It also brings the head's summary of that part up to date.
func (s *Store) FollowClockInPart(ctx context.Context, head *v1alpha1.BreakGlass, part *v1alpha1.BreakGlassPart) error {
	key := client.ObjectKeyFromObject(part)
	at := slices.Index(parts.Keys(head), key)
	if at < 0 {
		return nil
	}
	view, joined := s.Cached(v1alpha1.ObjectRef{}, time.Now()), parts.Join(head, parts.Set{key: part}, parts.Everything)
	if !parts.Lags(head.Status.Parts[at], part) && !s.wouldChange([]*v1alpha1.BreakGlass{joined.Record}, view, nil) {
		return nil
	}
	view, err := s.Refresh(ctx, view)
	if err == nil {
		_, err = s.update(ctx, head, update{others: view.Records, selected: selection{parts: []client.ObjectKey{key}}})
	}
	return client.IgnoreNotFound(err)
}

// PartsNamedAfter are the cached parts whose names belong to a head, whether or not it lists them.
func (s *Store) PartsNamedAfter(head client.ObjectKey) []*v1alpha1.BreakGlassPart {
	var named []*v1alpha1.BreakGlassPart
	for _, object := range s.cachedParts.List() {
		if part, ok := object.(*v1alpha1.BreakGlassPart); ok && v1alpha1.WindowOfPart(client.ObjectKeyFromObject(part)) == head {
			named = append(named, part)
		}
	}
	return named
}

// DiscardIfOrphaned deletes a part if the API server shows that its head is gone.
func (s *Store) DiscardIfOrphaned(ctx context.Context, part *v1alpha1.BreakGlassPart) error {
	if head := v1alpha1.WindowOfPart(client.ObjectKeyFromObject(part)); head.Name != "" {
		if _, err := s.gets.do(ctx, head, struct{}{}); !apierrors.IsNotFound(err) {
			return err
		}
	}
	return client.IgnoreNotFound(s.options.Live.Delete(ctx, part.DeepCopy(), client.Preconditions{UID: &part.UID}))
}

// ReportIfMissing tells of a part that a head lists, and that the API server does not have.
func (s *Store) ReportIfMissing(ctx context.Context, key client.ObjectKey) error {
	found, err := parts.Get(ctx, s.options.Live, []client.ObjectKey{key})
	if err != nil || len(found) > 0 {
		return err
	}
	head, err := s.gets.do(ctx, v1alpha1.WindowOfPart(key), struct{}{})
	if err == nil && lists(head, key) {
		message := fmt.Sprintf("BreakGlassPart %s of window %s is missing, so its changes are not held and are in no report. Make them again under a new window.", key, head.Name)
		s.options.Events.Send(head.Spec.Target, corev1.EventTypeWarning, "BreakGlassIncomplete", message)
		s.options.OnError(errors.New(message))
	}
	return client.IgnoreNotFound(err)
}
