package webhook

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/actor/pods"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/policy/opa"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/guard/audit"
	"gitonly.dev/gitonly/internal/guard/controller"
	"gitonly.dev/gitonly/internal/guard/crdrules"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/store"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// guard takes a snapshot for each request, has it evaluated, and carries out the plan. It is safe for
// concurrent use, once it has been configured.
type guard struct {
	// namespace and name are those of the guard's own release.
	namespace, name string
	chartVersion    string

	catalog   *catalog.Catalog
	reader    ownership.Reader
	windows   admission.Windows
	authorize admission.Authorizer
	hasher    *handedit.Hasher
	// peopleSkipValidation is set while the validating webhook judges nobody.
	peopleSkipValidation atomic.Bool

	metrics *metrics.Metrics
	store   *store.Store
	trail   *audit.Trail
	drift   *controller.Drift

	hubWriters controller.HubWriters

	// configured is the part of every snapshot that follows from one configuration.
	configured atomic.Pointer[admission.Snapshot]
}

// configure puts a configuration into force. After an error, the last good one stays.
func (g *guard) configure(ctx context.Context, settings *config.Config, options ...opa.Option) error {
	compiled, err := opa.Compile(ctx, settings.Policies, options...)
	if err != nil {
		return err
	}
	cluster := ownership.New(g.catalog, settings, g.reader)
	// The link opens windows, as only a person can.
	release, withLink := filter.New(settings, g.namespace, g.name), *settings
	withLink.Identities.People = append(slices.Clip(settings.Identities.People), release.LinkAccount())
	g.configured.Store(&admission.Snapshot{
		Cluster: cluster, Directory: actor.NewDirectory(&withLink), Filter: release,
		Policy: compiled, CustomRules: crdrules.NewRules(g.reader), Pods: pods.NewCache(),
	})
	return nil
}

func (g *guard) cluster() ownership.Cluster {
	cluster := g.configured.Load().Cluster
	cluster.Now = time.Now()
	return cluster
}

func (g *guard) snapshot(now time.Time) admission.Snapshot {
	snapshot := *g.configured.Load()
	snapshot.Now, snapshot.Windows, snapshot.Authorize, snapshot.Hasher = now, g.windows, g.authorize, g.hasher
	snapshot.Cluster.Now, snapshot.Directory = now, snapshot.Directory.WithHubs(snapshot.Cluster.HubIdentities())
	snapshot.PeopleSkipValidation = g.peopleSkipValidation.Load()
	if g.drift != nil {
		snapshot.FollowsDrift, snapshot.Taken = g.drift.Follows, g.trail.Taken
	}
	return snapshot
}

func (g *guard) evaluate(ctx context.Context, stage admission.Stage, request *wire.Request, snapshot admission.Snapshot) (admission.Plan, error) {
	if request.Subresource != "" {
		snapshot.Directory = snapshot.Directory.WithHubs(nil) // No engine scales, but a person who shares a hub's certificate may.
	}
	plan, err := admission.Evaluate(ctx, stage, request, snapshot)
	for _, fault := range plan.Faults {
		g.metrics.Error(metrics.Stage(fault.Stage), fault.Err)
	}
	return plan, err
}
