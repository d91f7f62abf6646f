package admission

// A write by a person or a controller goes one way through these steps: what it asks of a window, the
// class of each change, the policy's verdict, and then the response and what to store.

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/message"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/classify"
	"gitonly.dev/gitonly/internal/policy"
	"gitonly.dev/gitonly/internal/trace"
	"gitonly.dev/gitonly/internal/window"
)

// judged is a write with its verdict.
type judged struct {
	write

	use      windowUse
	classes  classify.Result
	input    *policy.Input
	decision policy.Decision
}

func (l *lookups) planHandWrite(ctx context.Context, sent write) (Plan, error) {
	seen := l.windowsOver(ctx, sent, func(cached window.View) bool { return l.mayUseWindow(sent, cached) })
	plan := Plan{Windows: seen, Evidence: l.evidenceIn(ctx, sent, seen)}
	windows := seen.After(l.Hasher, plan.Evidence...)
	j, err := l.judge(ctx, sent, windows)
	if plan.Classes, plan.Input, plan.Decision = j.classes, j.input, j.decision; err != nil || l.Policy == nil {
		return plan, err
	}

	if j.decision.Refused {
		plan.Response.Denial = l.denial(j)
	} else {
		plan = l.admit(ctx, j, windows, plan)
		if plan.Response, err = l.amend(ctx, j, sent, windows, plan.Response); err != nil {
			return Plan{}, err
		}
	}
	if sent.request.DryRun && sent.request.FieldManager == message.RehearsalFieldManager {
		plan.Response.Warnings = l.rehearsal(j)
	}
	if !sent.request.DryRun && j.decision.Verdict != policy.Passed {
		plan.Audit, plan.NewValues, plan.Drift = l.auditRecord(j, plan.Window), digestOfNewValues(j.classes), l.drift(j)
	}
	return plan, nil
}

// judge gives only the classes if the snapshot has no policy.
func (l *lookups) judge(ctx context.Context, sent write, windows window.View) (j judged, err error) {
	if j.use, err = l.readWindowUse(ctx, sent, windows); err != nil {
		return j, err
	}
	if j.write, err = l.withMarksRestored(sent); err != nil {
		return j, err
	}
	if j.classes = l.classify(ctx, j.write, windows); l.Policy == nil {
		return j, nil
	}
	if j.input, err = l.policyInput(ctx, j.write, j.use, j.classes); err != nil {
		return j, err
	}
	j.decision, err = l.Policy.Decide(ctx, j.input)
	if failure := j.decision.Custom.Failure; failure != "" {
		l.fault(faultPolicy, errors.New(failure))
	}
	return j, err
}

// mayUseWindow tells whether the windows must be read live. The usual denial needs only the cache.
func (l *lookups) mayUseWindow(w write, cached window.View) bool {
	old, sent := breakglass.AnnotationsOf(w.Old), breakglass.AnnotationsOf(w.New)
	if w.actor.Kind != actor.Person {
		return old != sent && old.Unexpired(l.Now)
	}
	return old != sent || old.Unexpired(l.Now) || cached.Holding(w.owner()) || cached.ExpectsWindow || trace.Of(w.Old).ShowsFix()
}

func (l *lookups) classify(ctx context.Context, w write, windows window.View) classify.Result {
	if w.management == nil {
		return classify.Result{}
	}
	replicas := w.replicas
	if replicas == nil {
		replicas = l.Cluster.ReplicasOf(ctx, w.Ref)
	}
	classes := classify.Write(ctx, l.Cluster, classify.Input{
		Write: w.Write, Management: w.management, Changes: w.changes, Replicas: replicas,
		FieldManager: w.creditedManager(), ByPerson: w.actor.Kind == actor.Person, ViaUI: w.actor.UI,
		Records: windows.Changes(), Hasher: l.Hasher, Taken: sync.OnceValue(func() map[string]time.Time { return l.taken(ctx, w) }),
	})
	l.allowKeepMarks(ctx, w, windows, classes.Changes)
	l.fault(faultIgnoreRule, errors.Join(classes.Faults...))
	return classes
}

// admit completes the plan of a write that goes through.
func (l *lookups) admit(ctx context.Context, j judged, windows window.View, plan Plan) Plan {
	changes := l.changesToRecord(ctx, j)
	plan.Response.Warnings = l.warnings(j, changes)
	if j.request.DryRun {
		return plan
	}
	if len(j.decision.Objections) == 0 && l.RecordFailure == nil {
		plan.Window = l.windowUpdate(j, windows, plan.Evidence, changes)
		plan.AwaitedByValidation = j.decision.Mode == config.ModeEnforce && !l.PeopleSkipValidation && l.Filter.Validates(j.request.User, j.request.Object)
	}
	repeated := window.Repeated{Changes: changes, ResourceVersion: j.resourceVersion()}
	if plan.Window != nil && j.use.Action == breakglass.None && windows.Live && repeated.IsIn(plan.Window.Record, l.Now) {
		plan.Window.Events, plan.Evidence = nil, append(plan.Evidence, repeated)
	}
	if j.request.Subresource != "status" {
		effect := l.effectOnFixes(j.write, windows, changes)
		plan.Evidence, plan.EvidenceCanWait = append(plan.Evidence, effect...), plan.Window != nil && !slices.ContainsFunc(effect, endsFix)
	}
	return plan
}
