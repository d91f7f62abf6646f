package webhook

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/actor/pods"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/review"
	"gitonly.dev/gitonly/internal/audit"
	"gitonly.dev/gitonly/internal/controller"
	"gitonly.dev/gitonly/internal/metrics"
	"gitonly.dev/gitonly/internal/oneway/crd"
	"gitonly.dev/gitonly/internal/ownership"
	"gitonly.dev/gitonly/internal/ownership/catalog"
	"gitonly.dev/gitonly/internal/policy/opa"
	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/internal/window"
	"gitonly.dev/gitonly/internal/window/hold"
	"gitonly.dev/gitonly/internal/window/store"
)

const (
	// evidenceWait keeps a slow record from making the mutating webhook fail open, which would lose the fix.
	evidenceWait    = 500 * time.Millisecond
	evidenceTimeout = 30 * time.Second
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
	hasher    *hold.Hasher
	// peopleSkipValidation is set while the validating webhook judges nobody.
	peopleSkipValidation atomic.Bool

	metrics    *metrics.Metrics
	store      *store.Store
	trail      *audit.Trail
	drift      *controller.Drift
	pauseTrace *controller.PauseTrace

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
	g.configured.Store(&admission.Snapshot{
		Cluster: cluster, Directory: actor.NewDirectory(settings, cluster.Engines), Filter: filter.New(settings, g.namespace, g.name),
		Policy: compiled, CustomRules: crd.NewRules(g.reader), Pods: pods.NewCache(),
	})
	return nil
}

func (g *guard) cluster() ownership.Cluster { return g.configured.Load().Cluster }

func (g *guard) snapshot(now time.Time) admission.Snapshot {
	snapshot := *g.configured.Load()
	snapshot.Now, snapshot.Windows, snapshot.Authorize, snapshot.Hasher = now, g.windows, g.authorize, g.hasher
	snapshot.PeopleSkipValidation = g.peopleSkipValidation.Load()
	if g.drift != nil {
		snapshot.FollowsDrift = g.drift.Follows
	}
	return snapshot
}

// admit answers one request. An error means that the guard could not decide, and leaves the write to the failure policy.
func (g *guard) admit(ctx context.Context, stage admission.Stage, request *review.Request) (review.Response, error) {
	if stage == recordsStage {
		return g.admitRecordWrite(ctx, request)
	}
	snapshot := g.snapshot(time.Now())
	denial, warnings := g.vetOwnSettings(stage, request, snapshot)
	if denial != "" {
		return review.Response{Denial: denial, Warnings: warnings}, nil
	}
	plan, err := g.evaluate(ctx, stage, request, snapshot)
	if err == nil && plan.Window != nil {
		// A window counts for nothing unless its record has the write, so a failure here changes the verdict.
		if plan, snapshot.RecordFailure = g.updateWindow(ctx, plan); snapshot.RecordFailure != nil {
			g.metrics.Error(metrics.StageWindow, snapshot.RecordFailure)
			plan, err = g.evaluate(ctx, stage, request, snapshot)
		}
	}
	if err != nil {
		return review.Response{}, err
	}

	g.storeEvidence(ctx, plan)
	if plan.Held {
		g.metrics.Holds.Inc()
	}
	if plan.Final {
		g.metrics.Decisions.WithLabelValues(string(plan.Decision.Verdict), plan.Input.Actor.Kind).Inc()
	}
	if plan.Audit != nil {
		plan.Response.AuditAnnotations = g.trail.Record(ctx, request.UID, plan.Audit, plan.NewValues, plan.Drift, snapshot.Now)
	}
	// An engine's dry run, which no policy is asked about, can show that Git has a value. Anyone else's shows nothing.
	if g.drift != nil && stage == admission.Mutate && plan.Response.Denial == "" && (!request.DryRun || plan.Input == nil) {
		g.drift.Saw(request, snapshot.Now)
	}
	plan.Response.Warnings = append(plan.Response.Warnings, warnings...)
	return plan.Response, nil
}

func (g *guard) evaluate(ctx context.Context, stage admission.Stage, request *review.Request, snapshot admission.Snapshot) (admission.Plan, error) {
	plan, err := admission.Evaluate(ctx, stage, request, snapshot)
	for _, fault := range plan.Faults {
		g.metrics.Error(metrics.Stage(fault.Stage), fault.Err)
	}
	return plan, err
}

// updateWindow stores what the write asks of its window, and returns the plan with the stored record in it.
func (g *guard) updateWindow(ctx context.Context, plan admission.Plan) (admission.Plan, error) {
	record, err := g.store.Write(ctx, plan.Window.Record, plan.Windows.Records, plan.Window.Events...)
	if err != nil {
		return plan, records.ExplainWindowError(err, g.catalog)
	}
	// The pause must be in force when the responder is told so. If the window is on the owner, this write has the trace itself.
	if pause := record.Spec.Pause; admission.DropsSyncs(pause) && plan.Windows.Object.UID == record.Spec.Target.UID && pause.Object.UID != record.Spec.Target.UID {
		g.metrics.Error(metrics.StageWindow, g.pauseTrace.Update(ctx, record))
	}
	isEarlierVersion := func(other *v1alpha1.BreakGlass) bool { return window.Same(other, record) }
	plan.Windows.Records = append(slices.DeleteFunc(slices.Clone(plan.Windows.Records), isEarlierVersion), record)
	if plan.Audit != nil {
		plan.Audit.Window, plan.Audit.Until = record.Namespace+"/"+record.Name, &record.Spec.ExpiresAt
	}
	return plan, nil
}

// storeEvidence waits a moment for the records to be written, and finishes that in the background if it is slow.
func (g *guard) storeEvidence(ctx context.Context, plan admission.Plan) {
	if len(plan.Evidence) == 0 || !plan.EvidenceCanWait && !g.store.WouldLearn(plan.Windows, plan.Evidence...) {
		return
	}
	learn := g.store.Learn
	if plan.EvidenceCanWait {
		learn = g.store.LearnSoon
	}
	stored := make(chan struct{})
	go func() {
		defer close(stored)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), evidenceTimeout)
		defer cancel()
		g.metrics.Error(metrics.StageWindow, learn(ctx, plan.Windows, plan.Evidence...))
	}()
	if plan.EvidenceCanWait {
		return
	}
	select {
	case <-stored:
	case <-time.After(evidenceWait):
	}
}
