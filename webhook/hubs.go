package webhook

import (
	"context"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/wire"
)

// noteCreation passes every create, and notes one that shows a hub with no link.
func (g *guard) noteCreation(_ context.Context, request *wire.Request) (wire.Response, error) {
	if writer := admission.CreatorOnHub(request, g.snapshot(time.Now())); writer != nil {
		g.hubWriters.Saw(*writer, request.User)
	}
	return wire.Response{}, nil
}

// publishHubs tells the API server which users are linked hubs, so that their usual writes pass while the guard is down.
func (s *server) publishHubs(ctx context.Context) error {
	stored := &admissionv1.ValidatingWebhookConfiguration{}
	if err := s.manager.GetClient().Get(ctx, client.ObjectKey{Name: s.Name}, stored, client.UnsafeDisableDeepCopy); err != nil {
		return client.IgnoreNotFound(err) // An installer makes it last, and an admin may delete it.
	}
	if next := filter.WithHubs(stored, s.guard.cluster().HubIdentities()); next != nil {
		return s.publish(ctx, "the linked hubs", stored, next)
	}
	return nil
}

// publishHiddenKinds tells the API server which creates noteCreation is to see.
func (s *server) publishHiddenKinds(ctx context.Context) error {
	stored := &admissionv1.MutatingWebhookConfiguration{}
	if err := s.manager.GetClient().Get(ctx, client.ObjectKey{Name: s.names().Mutating()}, stored, client.UnsafeDisableDeepCopy); err != nil {
		return client.IgnoreNotFound(err)
	}
	if next := filter.WithRulesForHubs(stored, filter.HiddenKinds(s.guard.catalog, filter.GuardedGroups(stored))); next != nil {
		return s.publish(ctx, "the kinds that the guard may not list", stored, next)
	}
	return nil
}

func (s *server) publish(ctx context.Context, what string, stored, next client.Object) error {
	if err := s.live.Patch(ctx, next, client.StrategicMergeFrom(stored, client.MergeFromWithOptimisticLock{})); err != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("naming %s in the webhook configuration %s: %w", what, stored.GetName(), err)
	}
	return nil // After a conflict, the next call sees what is left to do.
}
