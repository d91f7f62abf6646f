package webhook

import (
	"context"
	"crypto/rand"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// authorize implements admission.Authorizer. Nothing is cached, so a binding made at 2 a.m. works at once.
func (s *server) authorize(ctx context.Context, user actor.User, verb, namespace string) (bool, error) {
	return s.isAllowed(ctx, user, authorizationv1.ResourceAttributes{Group: v1alpha1.Group, Resource: v1alpha1.ResourceBreakGlasses, Verb: verb, Namespace: namespace})
}

func (s *server) isAllowed(ctx context.Context, user actor.User, right authorizationv1.ResourceAttributes) (bool, error) {
	access := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Name, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{}, ResourceAttributes: &right,
	}}
	for key, values := range user.Extra {
		access.Spec.Extra[key] = values
	}
	if err := s.live.Create(ctx, access); err != nil {
		return false, fmt.Errorf("checking the verb %s: %w", right.Verb, err)
	}
	return access.Status.Allowed, nil
}

// sharedHasher reads the replicas' common key. The first to start creates it, so that the chart has nothing random in it.
func (s *server) sharedHasher(ctx context.Context) (*handedit.Hasher, error) {
	const field = "key"
	name := client.ObjectKey{Namespace: s.Namespace, Name: s.Name + "-hash-key"}
	secret := &corev1.Secret{}
	err := s.live.Get(ctx, name, secret)
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
			Immutable:  new(true), Data: map[string][]byte{field: []byte(rand.Text() + rand.Text())},
		}
		if err = s.live.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
			secret = &corev1.Secret{}
			err = s.live.Get(ctx, name, secret)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Secret %s: %w", name, err)
	}
	if len(secret.Data[field]) == 0 {
		return nil, fmt.Errorf("the Secret %s has no %q; delete it, and the guard makes a new one", name, field)
	}
	return handedit.NewHasher(secret.Data[field]), nil
}
