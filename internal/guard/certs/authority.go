// Package certs gives the webhook server a certificate with no set-up, and rotates it without a failed handshake.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	servertls "github.com/cert-manager/cert-manager/pkg/server/tls"
	"github.com/cert-manager/cert-manager/pkg/server/tls/authority"
	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// propagation is how long API servers get to notice a new CA bundle before a certificate depends on it.
const propagation = 5 * time.Second

// Names are those of the chart's objects.
type Names struct{ Namespace, Name string }

func (n Names) secret() client.ObjectKey {
	return client.ObjectKey{Namespace: n.Namespace, Name: n.Name + "-ca"}
}

// Mutating is the name of the MutatingWebhookConfiguration.
func (n Names) Mutating() string { return "zz-" + n.Name }

// CacheOptions narrow a cache to the three objects that SelfSigned reads, which is all that its RBAC allows.
func (n Names) CacheOptions() map[client.Object]cache.ByObject {
	named := func(name string) fields.Selector { return fields.OneTermEqualSelector("metadata.name", name) }
	return map[client.Object]cache.ByObject{
		&corev1.Secret{}: {Field: named(n.secret().Name), Namespaces: map[string]cache.Config{n.Namespace: {}}},
		&admissionv1.MutatingWebhookConfiguration{}:   {Field: named(n.Mutating())},
		&admissionv1.ValidatingWebhookConfiguration{}: {Field: named(n.Name)},
	}
}

// SelfSigned serves certificates from a CA that the replicas share in a Secret.
//
// cert-manager's source switches to a new CA at once. SelfSigned holds each new certificate back until
// the webhook configurations have trusted its CA for a while.
type SelfSigned struct {
	names   Names
	client  client.Client
	source  *servertls.DynamicSource
	onError func(error)

	serving atomic.Pointer[tls.Certificate]
	// next is trusted since nextTrusted, and not served yet.
	next        *tls.Certificate
	nextTrusted time.Time
}

// NewSelfSigned takes a client that reads from a cache with Names.CacheOptions.
func NewSelfSigned(names Names, config *rest.Config, cached client.Client, onError func(error)) *SelfSigned {
	return &SelfSigned{names: names, client: cached, onError: onError, source: &servertls.DynamicSource{
		DNSNames:      []string{names.Name + "." + names.Namespace + ".svc"},
		RetryInterval: 200 * time.Millisecond,
		Authority: &authority.DynamicAuthority{
			SecretNamespace: names.Namespace, SecretName: names.secret().Name, CommonName: names.Name + "-ca", RESTConfig: config,
		},
	}}
}

// GetCertificate is for tls.Config.
func (s *SelfSigned) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := s.serving.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("the webhook configurations do not trust a certificate of this replica yet")
}

// Start runs until the context ends.
func (s *SelfSigned) Start(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.source.Start(ctx) })
	for ctx.Err() == nil {
		pause := 200 * time.Millisecond
		if err := s.advance(ctx); err != nil && ctx.Err() == nil {
			s.onError(fmt.Errorf("publishing the CA: %w", err))
			pause = wait.Jitter(2*time.Second, 1)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return group.Wait()
}

func (s *SelfSigned) advance(ctx context.Context) error {
	latest, err := s.source.GetCertificate(nil)
	if errors.Is(err, servertls.ErrNotAvailable) {
		return nil
	}
	trusted, err := s.publish(ctx)
	if err != nil || latest == s.serving.Load() {
		return err
	}
	if latest != s.next {
		if !trustedByAll(latest.Leaf, trusted) {
			return nil
		}
		s.next, s.nextTrusted = latest, time.Now()
	}
	// With nothing to serve meanwhile, a short wait for the API server has to do.
	if waited := time.Since(s.nextTrusted); waited > propagation || s.serving.Load() == nil && waited > propagation/10 {
		s.serving.Store(latest)
	}
	return nil
}

func trustedByAll(leaf *x509.Certificate, bundles [][]byte) bool {
	for _, bundle := range bundles {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(bundle)
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots}); err != nil {
			return false
		}
	}
	return len(bundles) > 0
}
