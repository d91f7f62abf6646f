package webhook

import (
	"context"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/records"
)

const (
	// answerWithin keeps a slow record from making the webhook fail open, which would lose a fix or its trace.
	answerWithin = 1500 * time.Millisecond
	evidenceWait = 500 * time.Millisecond
	// lateTimeout bounds what is stored after the answer has been sent.
	lateTimeout = 30 * time.Second
)

// admit carries out the plan for a write.
func (g *guard) admit(ctx context.Context, request *wire.Request) (wire.Response, error) {
	snapshot := g.snapshot(time.Now())
	denial, warnings := g.vetOwnSettings(request, snapshot)
	if denial != "" {
		return wire.Response{Denial: denial, Warnings: warnings}, nil
	}
	if response, decision := g.judgeDeletionOfCRD(request); decision != nil {
		return g.recorded(ctx, request, response, decision), nil
	}
	plan, err := g.evaluate(ctx, admission.Mutate, request, snapshot)
	if err == nil {
		// A window counts for nothing unless its record has the write, so a failure here changes the verdict.
		if snapshot.RecordFailure = g.carryOut(ctx, plan, snapshot.Now); snapshot.RecordFailure != nil {
			if plan, err = g.evaluate(ctx, admission.Mutate, request, snapshot); err == nil {
				err = g.carryOut(ctx, plan, snapshot.Now)
			}
		}
	}
	if err != nil {
		return wire.Response{}, err
	}

	if plan.HubWriter != nil {
		g.hubWriters.Saw(*plan.HubWriter, request.User)
	}
	if plan.Held {
		g.metrics.Holds.Inc()
	}
	if plan.Input != nil && !request.DryRun {
		g.metrics.Decisions.WithLabelValues(string(plan.Decision.Verdict), plan.Input.Actor.Kind).Inc()
	}
	if plan.Audit != nil {
		plan.Response.AuditAnnotations = g.trail.Record(ctx, request.UID, plan.Audit, plan.NewValues, plan.Drift, snapshot.Now)
	}
	// An engine's dry run, which no policy is asked about, can show that Git has a value. Anyone else's shows nothing.
	if g.drift != nil && plan.Response.Denial == "" && (!request.DryRun || plan.Input == nil) {
		g.drift.Saw(request, snapshot.Now)
	}
	plan.Response.Warnings = append(plan.Response.Warnings, warnings...)
	return plan.Response, nil
}

// carryOut stores what a plan asks of a window, and then its evidence. What is slow is finished in the background,
// unless the write would then be stored unrecorded: that is so if no validating webhook waits for the record.
func (g *guard) carryOut(ctx context.Context, plan admission.Plan, askedAt time.Time) error {
	if plan.Window == nil {
		g.storeEvidence(ctx, plan, time.Now().Add(evidenceWait))
		return nil
	}
	type outcome struct {
		record *v1alpha1.BreakGlass
		err    error
	}
	deadline, stored := askedAt.Add(answerWithin), make(chan outcome, 1)
	var tooSlow <-chan time.Time
	if plan.AwaitedByValidation {
		ctx, tooSlow = context.WithoutCancel(ctx), time.After(time.Until(deadline))
	}
	go func() {
		ctx, cancel := context.WithTimeout(ctx, answerWithin+recordWait)
		defer cancel()
		record, err := g.updateWindow(ctx, plan, deadline)
		stored <- outcome{record, err}
	}()
	result := outcome{record: plan.Window.Record}
	select {
	case result = <-stored:
	case <-tooSlow:
	}
	if result.err == nil && plan.Audit != nil {
		plan.Audit.Window = result.record.Namespace + "/" + result.record.Name
	}
	return result.err
}

func (g *guard) updateWindow(ctx context.Context, plan admission.Plan, deadline time.Time) (*v1alpha1.BreakGlass, error) {
	record, err := g.store.Write(ctx, plan.Window.Record, plan.Windows.Records, plan.Window.Events...)
	if err != nil {
		err = records.ExplainWindowError(err, g.catalog)
		g.metrics.Error(metrics.StageWindow, err)
		return nil, err
	}
	plan.Windows.Records = append(breakglass.Others(plan.Windows.Records, record), record)
	g.storeEvidence(ctx, plan, deadline)
	return record, nil
}

// storeEvidence waits until the deadline for the records to be written, and finishes that in the background if it is slow.
func (g *guard) storeEvidence(ctx context.Context, plan admission.Plan, deadline time.Time) {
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
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lateTimeout)
		defer cancel()
		g.metrics.Error(metrics.StageWindow, learn(ctx, plan.Windows, plan.Evidence...))
	}()
	if plan.EvidenceCanWait {
		return
	}
	select {
	case <-stored:
	case <-time.After(time.Until(deadline)):
	}
}
