// Package webhook runs the guard.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/installs"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/guard/audit"
	"gitonly.dev/gitonly/internal/guard/certs"
	"gitonly.dev/gitonly/internal/guard/controller"
	"gitonly.dev/gitonly/internal/guard/coverage"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/notify"
	"gitonly.dev/gitonly/internal/guard/store"
	"gitonly.dev/gitonly/internal/records"
)

// Options are the flags of `gitonly serve`.
type Options struct {
	ConfigFile string
	// Namespace and Name are those of the chart's Service, after which its other objects are named.
	Namespace, Name string
	// ChartVersion is the appVersion of the chart that started the guard. Settings of any other are vetted less strictly.
	ChartVersion string
	// BindAddress is empty for every address.
	BindAddress                          string
	WebhookPort, MetricsPort, HealthPort int
	// CertDir holds tls.crt and tls.key. Without it, the guard is its own certificate authority.
	CertDir string
	// ClientCA is a file of CAs, one of which must have signed each caller's certificate.
	ClientCA string
	// ShutdownDelay is how long to go on answering once the context has ended.
	ShutdownDelay time.Duration
}

func (o Options) address(port int) string { return net.JoinHostPort(o.BindAddress, strconv.Itoa(port)) }

func (o Options) names() certs.Names { return certs.Names{Namespace: o.Namespace, Name: o.Name} }

// server is the running guard.
type server struct {
	Options

	log     *slog.Logger
	metrics *metrics.Metrics
	manager manager.Manager
	// live is a client with no cache. Like the cache, it sees only the records that the guard has made.
	live     client.Client
	watcher  *catalog.Watcher
	guard    *guard
	archive  store.Archive
	coverage *coverage.Keeper
	roster   *controller.Roster
	survey   *controller.Survey

	synced, stopping atomic.Bool
}

// Serve runs the guard until the context ends, and then finishes its requests and writes out its records.
func Serve(ctx context.Context, options Options, connection *rest.Config, log *slog.Logger) error {
	// All parts outlive ctx, and stop in order below.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	defer stopBackground()

	s := &server{Options: options, log: log, metrics: metrics.New(runtimemetrics.Registry, log)}
	if err := s.assemble(ctx, background, connection); err != nil {
		return err
	}

	var recording sync.WaitGroup
	untilDrained, drain := context.WithCancel(background)
	recording.Go(func() {
		s.guard.trail.Run(untilDrained)
		// What could not be written must show in the reports.
		ctx, cancel := context.WithTimeout(background, 2*time.Second)
		defer cancel()
		s.metrics.Error(metrics.StageAudit, s.coverage.FlushDiscards(ctx))
	})
	defer recording.Wait()
	defer drain()

	serving, stopServing := context.WithCancel(background)
	defer stopServing()
	// The Service goes on sending requests for a moment after a pod is told to stop.
	context.AfterFunc(ctx, func() {
		s.stopping.Store(true)
		time.AfterFunc(options.ShutdownDelay, stopServing)
	})
	return s.manager.Start(serving)
}

func (s *server) assemble(ctx, background context.Context, connection *rest.Config) error {
	connection = rest.CopyConfig(connection)
	connection.UserAgent = "gitonly"
	connection.QPS = -1 // Waiting here would lose holds. The API server's priority and fairness still apply.

	if err := s.connect(connection); err != nil {
		return fmt.Errorf("connecting to the API server: %w", err)
	}
	source, err := catalog.NewSource(connection)
	if err != nil {
		return err
	}
	s.watcher = &catalog.Watcher{
		Source: source, Catalog: catalog.New(), Kinds: append(slices.Concat(ownership.Kinds(), installs.HubAccountKinds()), filter.APIServices),
		OnError: func(err error) { s.metrics.Error(metrics.StageWatch, err) },
	}
	s.guard = &guard{
		namespace: s.Namespace, name: s.Name, catalog: s.watcher.Catalog, reader: source, authorize: s.authorize, metrics: s.metrics,
		chartVersion: s.ChartVersion,
	}
	s.roster = &controller.Roster{Live: s.live, Bindings: s.manager.GetClient(), Cluster: s.guard.cluster, HubWriters: &s.guard.hubWriters, IsAllowed: s.isAllowed}
	s.watcher.Catalog.OnChange = s.roster.Saw
	if s.survey, err = controller.NewSurvey(connection, s.live, s.manager.GetClient(), s.guard.cluster); err != nil {
		return err
	}
	// The manager's cache starts only after the first settings have been loaded.
	finder, bindings := &installs.Finder{Client: s.live}, client.Reader(s.live)
	configFile := &configFiles{
		configPath: s.ConfigFile, clientCAPath: s.ClientCA, guard: s.guard, metrics: s.metrics, log: s.log,
		withEngines: func(ctx context.Context, settings *config.Config) *config.Config {
			ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			completed, err := finder.Complete(ctx, bindings, settings)
			if !errors.Is(ctx.Err(), context.Canceled) {
				s.metrics.Error(metrics.StageLookup, err)
			}
			return completed
		},
	}
	if err := configFile.load(ctx); err != nil {
		return err
	}
	bindings = s.manager.GetClient()
	if err := s.openRecords(ctx, background, connection); err != nil {
		return err
	}
	certificate, err := s.listen(connection, configFile.clientCAs)
	if err != nil {
		return err
	}
	return errors.Join(
		s.manager.Add(s.watcher),
		s.watchValidatingWebhook(ctx),
		s.addControllers(),
		s.addAccountability(configFile, certificate),
		s.addChores(configFile, certificate),
		s.manager.AddHealthzCheck("ping", healthz.Ping),
		s.addReadiness("caches", s.cachesSynced),
		s.addReadiness("certificate", func() error { _, err := certificate(nil); return err }),
		s.addReadiness("running", func() error {
			if s.stopping.Load() {
				return errors.New("shutting down")
			}
			return nil
		}),
	)
}

// addReadiness logs each new cause, since /readyz withholds them.
func (s *server) addReadiness(name string, check func() error) error {
	var logged atomic.Value
	return s.manager.AddReadyzCheck(name, func(*http.Request) error {
		err := check()
		if err != nil && logged.Swap(err.Error()) != err.Error() {
			s.log.Info("not ready", "check", name, "cause", err)
		}
		return err
	})
}

// connect makes a manager with no leader election: losing a lease would end the process, and all
// housekeeping is safe to do twice.
func (s *server) connect(connection *rest.Config) (err error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	// An informer starts only when its kind is first read, so with a CertDir the CA's Secret is not watched.
	cached := s.names().CacheOptions()
	cached[&v1alpha1.BreakGlass{}] = cache.ByObject{Transform: s.archive.Compact}
	cached[&v1alpha1.BreakGlassPart{}] = cache.ByObject{Transform: s.archive.Compact}
	cached[&rbacv1.ClusterRoleBinding{}] = cache.ByObject{Transform: installs.OnlySubjects}
	cached[&v1alpha1.AuditEntry{}] = notify.CachedEntries()
	s.manager, err = manager.New(connection, manager.Options{
		Scheme:                  scheme,
		Cache:                   cache.Options{ByObject: cached, NewInformer: s.newInformer},
		MapperProvider:          records.NewMapper,
		Metrics:                 metricsserver.Options{BindAddress: s.address(s.MetricsPort), FilterProvider: s.metricsFilter},
		HealthProbeBindAddress:  s.address(s.HealthPort),
		GracefulShutdownTimeout: new(10 * time.Second),
	})
	if err != nil {
		return err
	}
	live, err := client.New(connection, client.Options{Scheme: scheme, Mapper: s.manager.GetRESTMapper(), HTTPClient: s.manager.GetHTTPClient()})
	s.live = records.Genuine(live)
	return err
}

func (s *server) newInformer(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	switch kind.(type) {
	case *v1alpha1.BreakGlass, *v1alpha1.BreakGlassPart, *v1alpha1.AuditEntry, *v1alpha1.Coverage:
		source = records.GenuineSource(source)
	}
	return s.archive.NewInformer(records.EmptyWhileMissing(source), kind, resync, indexers)
}

func (s *server) openRecords(ctx, background context.Context, connection *rest.Config) error {
	core, err := typedcorev1.NewForConfig(connection)
	if err != nil {
		return err
	}
	events := audit.NewEvents(background, core)
	s.guard.trail = &audit.Trail{Client: s.live, Events: events, Metrics: s.metrics, Log: s.log, Home: s.Namespace}
	if s.guard.hasher, err = s.sharedHasher(ctx); err != nil {
		return err
	}
	options := store.Options{
		Live: s.live, Events: events, Hasher: s.guard.hasher, Archive: &s.archive, Home: s.Namespace,
		RollingOut: s.isRollingOut, OnError: func(err error) { s.metrics.Error(metrics.StageWindow, err) },
	}
	if s.guard.store, err = store.New(ctx, s.manager.GetCache(), options); err != nil {
		return err
	}
	s.guard.windows = s.guard.store
	return runtimemetrics.Registry.Register(s.guard.store)
}

// cachesSynced stays true once it has been. A stale cache judges better than an absent guard, and a new
// engine's CRDs must not take every replica out of service at once.
func (s *server) cachesSynced() error {
	if s.synced.Load() {
		return nil
	}
	// The manager starts the watcher only once its own cache has synced.
	err := s.watcher.Synced()
	if err == nil {
		s.synced.Store(true)
	}
	return err
}
