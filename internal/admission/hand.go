package admission

// A write by a person or a controller goes one way through these steps: what it asks of a window, the
// class of each change, the policy's verdict, and then the response and what to store.

import (
	"context"
	"errors"
	"slices"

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
	cached := l.cachedWindows(sent)
	if !l.mayUseWindow(sent, cached) {
		return l.planAmong(ctx, sent, cached)
	}
	// The last stage reads live. Before it, the cache is enough to let a fix pass, though not to refuse one.
	if !sent.isLastStage && isPlainFix(sent, cached) {
		if plan, err := l.planAmong(ctx, sent, cached); err != nil || plan.Decision.UnderWindow && !plan.Decision.Refused {
			return plan, err
		}
	}
	return l.planAmong(ctx, sent, l.refreshed(ctx, cached))
}

// isPlainFix is true of a write under an open window that asks nothing of that window.
func isPlainFix(w write, windows window.View) bool {
	old := breakglass.AnnotationsOf(w.Old)
	return !w.request.DryRun && old == breakglass.AnnotationsOf(w.New) && windows.Usable(w.owner(), &old) != nil
}

func (l *lookups) planAmong(ctx context.Context, sent write, windows window.View) (Plan, error) {
	plan := Plan{Windows: windows, Evidence: l.evidenceIn(ctx, sent, windows)}
	windows = windows.After(l.Hasher, plan.Evidence...)

	use, err := l.readWindowUse(ctx, sent, windows)
	if err != nil {
		return Plan{}, err
	}
	w, err := l.withMarksRestored(sent)
	if err != nil {
		return Plan{}, err
	}
	j := judged{write: w, use: use, classes: l.classify(ctx, w, windows)}
	if plan.Classes = j.classes; l.Policy == nil {
		return plan, nil
	}
	if j.input, err = l.policyInput(ctx, w, use, j.classes); err != nil {
		return Plan{}, err
	}
	if j.decision, err = l.Policy.Decide(ctx, j.input); err != nil {
		return Plan{}, err
	}
	if failure := j.decision.Custom.Failure; failure != "" {
		l.fault(faultPolicy, errors.New(failure))
	}
	if j.lacksTrace() && l.RecordFailure == nil {
		l.RecordFailure = errNoTrace
		return l.planAmong(ctx, sent, plan.Windows)
	}
	plan.Input, plan.Decision = j.input, j.decision

	// A denial ends admission, so it can be given at once. All else waits for the last stage, which sees the final object.
	switch {
	case j.decision.Refused:
		plan.Response.Denial = l.denial(j)
	case w.isLastStage:
		plan = l.admit(ctx, j, windows, plan)
		fallthrough
	default:
		if plan.Response, err = l.amend(ctx, j, sent, windows, plan.Response); err != nil {
			return Plan{}, err
		}
	}
	if w.request.DryRun && w.request.FieldManager == message.RehearsalFieldManager {
		plan.Response.Warnings = l.rehearsal(j)
	}
	if j.decision.UnderWindow && !j.decision.Refused && !w.isLastStage {
		plan.Evidence = nil // The last stage stores it, in one write with the change.
	}
	if plan.Final = (w.isLastStage || j.decision.Refused) && !w.request.DryRun; plan.Final && j.decision.Verdict != policy.Passed {
		plan.Audit, plan.NewValues, plan.Drift = l.auditRecord(j), digestOfNewValues(j.classes), l.drift(j)
	}
	return plan, nil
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
		Records: windows.Changes(), Hasher: l.Hasher,
	})
	l.allowKeepMarks(ctx, w, windows, classes.Changes)
	l.fault(faultIgnoreRule, errors.Join(classes.Faults...))
	return classes
}

// admit completes the plan of a write that goes through, at the last stage.
func (l *lookups) admit(ctx context.Context, j judged, windows window.View, plan Plan) Plan {
	changes := l.changesToRecord(ctx, j)
	plan.Response.Warnings = l.warnings(j, changes)
	if j.request.DryRun {
		return plan
	}
	if len(j.decision.Objections) == 0 && l.RecordFailure == nil {
		plan.Window = l.windowUpdate(j, windows, plan.Evidence, changes)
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
