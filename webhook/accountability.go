package webhook

import (
	"context"
	"errors"
	"time"

	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/misconfig"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/guard/controller"
	"gitonly.dev/gitonly/internal/guard/coverage"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/notify"
)

// addAccountability starts what auditors and the team rely on: coverage, retention, the outcomes of drift, and notifications.
func (s *server) addAccountability(files *configFiles, certificate getCertificate) error {
	g := s.guard
	settings := func() *config.Config { return g.cluster().Config }
	keeper := &coverage.Keeper{
		Cache: s.manager.GetCache(), Live: s.live, Mutating: s.names().Mutating(), Validating: s.Name,
		ClusterName: func() string { return settings().ClusterName }, Stopping: s.stopping.Load, CallsArrive: s.metrics.CallsArrive,
		Misconfiguration: func(guardedGroups []string) string {
			return misconfig.OfCoverage(g.cluster(), guardedGroups, len(files.inForce.Load().Faults) > 0)
		},
		Hubs:    func() []*ownership.Hub { return g.cluster().MirroringHubs() },
		OnError: func(err error) { s.metrics.Error(metrics.StageAudit, err) },
	}
	s.coverage = keeper
	changes := &coverage.Changes{Cached: s.manager.GetClient(), Live: s.live, Trail: g.trail, ConfigMap: s.Name}
	g.trail.Discarded = keeper.Discarded
	g.drift = &controller.Drift{Live: s.live, Metrics: s.metrics, Snapshot: g.snapshot, Ready: s.cachesSynced}

	whenReady := func(chore func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			if serving, _ := certificate(nil); serving == nil || s.cachesSynced() != nil {
				return nil //nolint:nilerr // Readiness is reported elsewhere.
			}
			return chore(ctx)
		}
	}
	return errors.Join(
		s.manager.Add(keeper),
		s.every(time.Second/2, metrics.StageLookup, whenReady(s.roster.Keep)),
		s.every(time.Second/2, metrics.StageLookup, whenReady(s.survey.Keep)),
		s.every(time.Second/2, metrics.StageConfig, whenReady(s.publishHubs)),
		s.every(time.Second/5, metrics.StageConfig, whenReady(s.publishHiddenKinds)),
		s.every(time.Second, metrics.StageAudit, whenReady(func(ctx context.Context) error { return changes.Record(ctx, g.cluster()) })),
		(&controller.Retention{
			Client: s.live, Metrics: s.metrics, Windows: g.store.All, Home: s.Namespace,
			Limits: func() config.Audit { return settings().Audit }, Discarded: keeper.Discarded,
		}).SetupWithManager(s.manager),
		(&controller.InUse{Cached: s.manager.GetClient(), Live: s.live, Metrics: s.metrics, Windows: g.store.Heads}).SetupWithManager(s.manager),
		(&controller.Orphans{Client: s.live, Store: g.store, Metrics: s.metrics}).SetupWithManager(s.manager),
		g.drift.SetupWithManager(s.manager),
		runtimemetrics.Registry.Register(metrics.Unreviewed(g.store.All)),
		s.manager.Add(notify.New(notify.Options{
			Cached: s.manager.GetClient(), Live: s.live, Windows: g.store.All, Settings: settings, Namespace: s.Namespace, Name: s.Name,
			Registry: runtimemetrics.Registry, OnError: func(err error) { s.metrics.Error(metrics.StageNotification, err) },
		})),
	)
}
