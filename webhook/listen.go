package webhook

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimewebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"gitonly.dev/gitonly/internal/guard/certs"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/secretpath"
)

type getCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error)

type certificateSource interface {
	manager.Runnable
	GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

// listen adds the HTTPS server, and the source of its certificate, to the manager.
func (s *server) listen(connection *rest.Config, clientCAs func() *x509.CertPool) (getCertificate, error) {
	source, err := s.certificateSource(connection)
	if err != nil {
		return nil, fmt.Errorf("reading the serving certificate: %w", err)
	}
	if err := s.manager.Add(source); err != nil {
		return nil, err
	}
	settings := []func(*tls.Config){func(config *tls.Config) {
		config.GetCertificate = source.GetCertificate
		// The API server uses HTTP/1.1 for webhooks, so HTTP/2 would only be more to attack.
		config.NextProtos = []string{"http/1.1"}
	}}
	if s.ClientCA != "" {
		settings = append(settings, func(config *tls.Config) {
			config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
				current := config.Clone()
				if current.ClientCAs = clientCAs(); current.ClientCAs != nil {
					current.ClientAuth = tls.RequireAndVerifyClientCert
				}
				return current, nil
			}
		})
	}
	server := runtimewebhook.NewServer(runtimewebhook.Options{Host: s.BindAddress, Port: s.WebhookPort, TLSOpts: settings})
	secret := &secretpath.Keeper{Cached: s.manager.GetClient(), Live: s.live, Name: s.names().Mutating()}
	for path, handler := range s.guard.handlers(s.cachesSynced, secret.Accepts) {
		server.Register(path, s.finishingAtShutdown(handler))
	}
	return source.GetCertificate, errors.Join(s.manager.Add(server), s.every(time.Second/5, metrics.StageCertificate, secret.Publish))
}

// finishingAtShutdown lets a review in flight end in an answer. controller-runtime cancels the context
// of every request as soon as its server starts to stop, and not only when the caller hangs up.
func (s *server) finishingAtShutdown(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		stop := context.AfterFunc(r.Context(), func() {
			if !s.stopping.Load() {
				cancel()
			}
		})
		defer stop()
		handler.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (s *server) certificateSource(connection *rest.Config) (certificateSource, error) {
	if s.CertDir != "" {
		return certwatcher.New(filepath.Join(s.CertDir, "tls.crt"), filepath.Join(s.CertDir, "tls.key"))
	}
	return certs.NewSelfSigned(s.names(), connection, s.manager.GetClient(), func(err error) { s.metrics.Error(metrics.StageCertificate, err) }), nil
}
