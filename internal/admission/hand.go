package admission

import (
	"context"
	"errors"
	"slices"
	"sync"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/trace"
	"gitonly.dev/gitonly/internal/gitops/declared"
)

// judged is a write with its verdict.
type judged struct {
	write

	use      windowUse
	classes  classify.Result
	input    *policy.Input
	decision policy.Decision
}

func (e *evaluation) planHandWrite(ctx context.Context, sent write) (Plan, error) {
	seen := e.windowsOver(ctx, sent, func(cached breakglass.View) bool { return e.mayUseWindow(sent, cached) })
	plan := Plan{Windows: seen, Evidence: e.evidenceIn(ctx, sent, seen)}
	windows := seen.After(e.Hasher, plan.Evidence...)
	j, err := e.judge(ctx, sent, windows)
	if plan.Classes, plan.Input, plan.Decision = j.classes, j.input, j.decision; err != nil || e.Policy == nil {
		return plan, err
	}

	if j.decision.Refused {
		plan.Response.Denial, plan.Response.Causes = e.denial(j), j.causes()
	} else {
		plan = e.admit(ctx, j, windows, plan)
		if plan.Response, err = e.amend(ctx, j, sent, windows, plan.Response); err != nil {
			return Plan{}, err
		}
	}
	e.replyTo(j)
	if !sent.request.DryRun && j.decision.Verdict != policy.Passed {
		plan.Audit, plan.NewValues, plan.Drift = e.auditRecord(j, plan.Window), digestOfNewValues(j.classes), e.drift(j)
	}
	return plan, nil
}

// judge gives only the classes if the snapshot has no policy.
func (e *evaluation) judge(ctx context.Context, sent write, windows breakglass.View) (j judged, err error) {
	if j.use, err = e.readWindowUse(ctx, sent, windows); err != nil {
		return j, err
	}
	if j.write, err = e.withMarksRestored(sent); err != nil {
		return j, err
	}
	if j.classes = e.classify(ctx, j.write, windows); e.Policy == nil {
		return j, nil
	}
	return e.decide(ctx, j)
}

// decide asks the policy about a write whose changes have their classes.
func (e *evaluation) decide(ctx context.Context, j judged) (_ judged, err error) {
	if j.input, err = e.policyInput(ctx, j.write, j.use, j.classes); err != nil {
		return j, err
	}
	j.decision, err = e.Policy.Decide(ctx, j.input)
	if failure := j.decision.Custom.Failure; failure != "" {
		e.fault(faultPolicy, errors.New(failure))
	}
	return j, err
}

// mayUseWindow tells whether the windows must be read live. The usual denial needs only the cache.
func (e *evaluation) mayUseWindow(w write, cached breakglass.View) bool {
	old, sent := annotation.Of(w.Old), annotation.Of(w.New)
	if w.actor.Kind != actor.Person {
		return old != sent && old.Unexpired(e.Now)
	}
	return old != sent || old.Unexpired(e.Now) || cached.Holding(w.owner()) || cached.ExpectsWindow || trace.Of(w.Old).ShowsFix()
}

func (e *evaluation) classify(ctx context.Context, w write, windows breakglass.View) classify.Result {
	switch {
	case w.management == nil:
		return classify.Result{}
	case w.isUnchecked():
		return asOneChange(v1alpha1.ClassDeclared)
	}
	replicas := w.replicas
	if replicas == nil {
		replicas = e.Cluster.ReplicasOf(ctx, w.Ref)
	}
	classes := classify.Write(ctx, e.Cluster, classify.Input{
		Write: w.Write, Management: w.management, Changes: w.changes, Replicas: replicas,
		FieldManager: w.creditedManager(), ByPerson: w.actor.Kind == actor.Person, ViaUI: w.actor.UI,
		Records: windows.Changes(), Hasher: e.Hasher, Taken: sync.OnceValue(func() map[string]declared.Taking { return e.taken(ctx, w) }),
	})
	e.allowKeepMarks(ctx, w, windows, classes.Changes)
	e.fault(faultIgnoreRule, errors.Join(classes.Faults...))
	return classes
}

// isValidated reports whether the validating webhook will judge a write again, and refuse what the mutating one has missed.
func (e *evaluation) isValidated(w write, mode config.Mode) bool {
	return mode == config.ModeEnforce && !e.PeopleSkipValidation && e.Filter != nil && e.Filter.Validates(w.request.User, w.request.Object)
}

// admit completes the plan of a write that goes through.
func (e *evaluation) admit(ctx context.Context, j judged, windows breakglass.View, plan Plan) Plan {
	changes := e.changesToRecord(ctx, j)
	if len(changes) > 0 && j.isDeletion() && !j.request.DryRun {
		changes[0].Evidence.Deleted = e.deletedObject(j, windows)
	}
	plan.Response.Warnings = e.warnings(j, changes)
	if j.request.DryRun {
		return plan
	}
	if len(j.decision.Objections) == 0 && e.RecordFailure == nil {
		plan.Window = e.windowUpdate(j, windows, plan.Evidence, changes)
		plan.AwaitedByValidation = e.isValidated(j.write, j.decision.Mode)
	}
	repeated := breakglass.Repeated{Changes: changes, ResourceVersion: j.resourceVersion()}
	if plan.Window != nil && j.use.Action == annotation.None && windows.Live && repeated.IsIn(plan.Window.Record, e.Now) {
		plan.Window.Events, plan.Evidence = nil, append(plan.Evidence, repeated)
	}
	if j.request.Subresource != "status" {
		effect := e.effectOnFixes(j.write, windows, changes)
		plan.Evidence, plan.EvidenceCanWait = append(plan.Evidence, effect...), plan.Window != nil && !slices.ContainsFunc(effect, endsFix)
	}
	return plan
}
