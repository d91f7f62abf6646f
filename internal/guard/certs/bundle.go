package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// overlap is how long a replaced CA stays trusted, for replicas that still serve its certificates.
const overlap = 10 * time.Minute

// publish adds the current CA to both webhook configurations. It returns the bundles that they had,
// as the cache shows them, which is none while there is no CA.
func (s *SelfSigned) publish(ctx context.Context) ([][]byte, error) {
	var secret corev1.Secret
	if err := s.client.Get(ctx, s.names.secret(), &secret); err != nil {
		return nil, client.IgnoreNotFound(err) // The authority is about to replace it.
	}
	authorities, err := cert.ParseCertsPEM(secret.Data[corev1.TLSCertKey])
	if err != nil {
		return nil, err
	}

	var (
		mutating   admissionv1.MutatingWebhookConfiguration
		validating admissionv1.ValidatingWebhookConfiguration
		published  [][]byte
	)
	// An admin may have deleted one of the two to get out of trouble. The other goes on working.
	if err := s.client.Get(ctx, client.ObjectKey{Name: s.names.Mutating()}, &mutating); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if err := s.client.Get(ctx, client.ObjectKey{Name: s.names.Name}, &validating); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	bundles := map[client.Object][]*[]byte{}
	for i := range mutating.Webhooks {
		bundles[&mutating] = append(bundles[&mutating], &mutating.Webhooks[i].ClientConfig.CABundle)
	}
	for i := range validating.Webhooks {
		bundles[&validating] = append(bundles[&validating], &validating.Webhooks[i].ClientConfig.CABundle)
	}
	for configuration, own := range bundles {
		for _, bundle := range own {
			published = append(published, *bundle)
		}
		if err := s.patch(ctx, configuration, own, authorities[0]); err != nil {
			return nil, err
		}
	}
	if len(published) == 0 {
		// No API server calls yet. Being ready anyway lets an installer that waits for the Deployment go on.
		published = append(published, secret.Data[corev1.TLSCertKey])
	}
	return published, nil
}

// patch changes nothing but a configuration's bundles, so it never fights a platform that rewrites the selectors.
func (s *SelfSigned) patch(ctx context.Context, configuration client.Object, bundles []*[]byte, authority *x509.Certificate) error {
	var before client.Object
	for _, bundle := range bundles {
		if wanted := withAuthority(*bundle, authority, time.Now()); !bytes.Equal(*bundle, wanted) {
			if before == nil {
				before, _ = configuration.DeepCopyObject().(client.Object)
			}
			*bundle = wanted
		}
	}
	if before == nil {
		return nil
	}
	err := s.client.Patch(ctx, configuration, client.StrategicMergeFrom(before, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return nil // Another replica was first.
	}
	return err
}

// withAuthority returns a bundle that has the current CA. Older ones go once the overlap has passed.
// A newer one stays, since another replica may have seen the Secret change before this one.
func withAuthority(bundle []byte, current *x509.Certificate, now time.Time) []byte {
	authorities, _ := cert.ParseCertsPEM(bundle) // An unreadable bundle is replaced.
	if !slices.ContainsFunc(authorities, current.Equal) {
		authorities = append(authorities, current)
	}
	if now.Sub(current.NotBefore) > overlap {
		authorities = slices.DeleteFunc(authorities, func(other *x509.Certificate) bool { return other.NotBefore.Before(current.NotBefore) })
	}
	encoded, _ := cert.EncodeCertificates(authorities...) // Writing to memory does not fail.
	return encoded
}
