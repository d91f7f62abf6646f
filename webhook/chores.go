package webhook

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/guard/controller"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/records"
)

// addControllers starts the reconcilers that keep the records true.
func (s *server) addControllers() error {
	g := s.guard
	resources, err := discovery.NewDiscoveryClientForConfigAndClient(s.manager.GetConfig(), s.manager.GetHTTPClient())
	if err != nil {
		return err
	}
	rollback := &controller.Rollback{Client: s.live, Store: g.store, Metrics: s.metrics, Cluster: g.cluster}
	relay := &controller.Relay{Rollback: rollback}
	return errors.Join(
		s.every(time.Second/5, metrics.StageWindow, relay.Pass),
		s.every(time.Second, metrics.StageWindow, relay.Watch),
		s.every(time.Second/5, metrics.StageWindow, relay.BindHubs),
		s.every(5*time.Second, metrics.StageWindow, relay.Tidy),
		(&controller.Expiry{Store: g.store, Metrics: s.metrics}).SetupWithManager(s.manager),
		(&controller.Parts{Store: g.store, Metrics: s.metrics}).SetupWithManager(s.manager),
		(&controller.Evidence{Store: g.store, Hasher: g.hasher, Metrics: s.metrics, Cluster: g.cluster, Ready: s.cachesSynced}).SetupWithManager(s.manager),
		(&controller.Created{Client: s.live, Discovery: resources, Store: g.store, Metrics: s.metrics}).SetupWithManager(s.manager),
		rollback.SetupWithManager(s.manager),
		(&controller.PauseTrace{Client: s.live, Store: g.store, Metrics: s.metrics}).SetupWithManager(s.manager),
		(&controller.Resume{Client: s.live, Store: g.store, Metrics: s.metrics}).SetupWithManager(s.manager),
	)
}

// addChores schedules the rest of the work that no request waits for.
func (s *server) addChores(file *configFiles, certificate getCertificate) error {
	return errors.Join(
		s.every(time.Second, metrics.StageConfig, file.load),
		s.every(time.Second, metrics.StageAudit, s.modeRecorder()),
		s.every(time.Second, metrics.StageAudit, s.recordRescuer()),
		s.every(time.Second, metrics.StageWindow, controller.NewWaker(s.live, s.guard.store, s.guard.cluster).WakeOwners),
		s.every(10*time.Second, metrics.StageAudit, func(ctx context.Context) error { return records.Seal(ctx, s.live, s.guard.hasher) }),
		s.every(10*time.Second, metrics.StageConfig, s.misconfigurationReporter()),
		s.every(time.Second, metrics.StageWatch, s.missingCRDReporter()),
		s.every(time.Second/2, metrics.StageCertificate, func(context.Context) error {
			if serving, _ := certificate(nil); serving != nil && serving.Leaf != nil {
				s.metrics.CertificateExpiry.Set(float64(serving.Leaf.NotAfter.Unix()))
			}
			return nil
		}),
	)
}

// every repeats a chore, and more slowly while it fails.
func (s *server) every(period time.Duration, stage metrics.Stage, chore func(context.Context) error) error {
	const longestPause = 10 * time.Second
	return s.manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		for pause := period; ; {
			if err := chore(ctx); err != nil && ctx.Err() == nil {
				s.metrics.Error(stage, err)
				pause = min(2*pause, longestPause)
			} else {
				pause = period
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(pause):
			}
		}
	}))
}

func (s *server) modeRecorder() func(context.Context) error {
	var recorded config.Mode
	return func(ctx context.Context) error {
		mode := s.guard.cluster().Config.Mode
		if mode == recorded {
			return nil
		}
		err := s.guard.trail.RecordMode(ctx, s.Name, mode)
		if err == nil {
			recorded = mode
		}
		return err
	}
}

// recordRescuer saves the records of each terminating namespace once.
func (s *server) recordRescuer() func(context.Context) error {
	rescued := map[string]bool{}
	return func(ctx context.Context) (faults error) {
		terminating := map[string]bool{}
		for _, namespace := range s.guard.cluster().TerminatingNamespaces() {
			var err error
			if !rescued[namespace.Name] && namespace.Name != s.Namespace {
				err = errors.Join(s.guard.store.Rescue(ctx, namespace.Name), s.guard.trail.Rescue(ctx, namespace.Name))
			}
			terminating[namespace.Name], faults = err == nil, errors.Join(faults, err)
		}
		rescued = terminating
		return faults
	}
}
