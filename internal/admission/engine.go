package admission

// An engine's write is never judged. It is admitted with the fixes of open windows kept in it, in a
// dry run too, so that what the engine plans is what it gets.

import (
	"context"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/classify"
	"gitonly.dev/gitonly/internal/fields"
	"gitonly.dev/gitonly/internal/oneway"
	"gitonly.dev/gitonly/internal/trace"
	"gitonly.dev/gitonly/internal/window"
	"gitonly.dev/gitonly/internal/window/hold"
)

func (l *lookups) planEngineWrite(ctx context.Context, w write) (Plan, error) {
	plan := Plan{NotJudged: alwaysPasses}
	plan.Windows = l.windowsOver(ctx, w, func(cached window.View) bool { return l.mayUndoFix(w, cached) || l.startsAutomatedSync(w) })
	plan.Evidence = l.evidenceIn(ctx, w, plan.Windows)
	windows := plan.Windows.After(l.Hasher, plan.Evidence...)
	if w.isDeletion() {
		return l.planEngineDeletion(ctx, w, windows, plan), nil
	}
	if !windows.Live && len(windows.Watching()) == 0 && trace.Of(w.Old) == trace.Of(w.New) && !l.startsAutomatedSync(w) {
		return plan, nil
	}

	next := w.New.Unstructured()
	admitted := l.admitSync(ctx, w, windows, next)
	plan.Evidence = append(plan.Evidence, admitted)
	plan.Held = hasEffect(admitted.Results, hold.Kept) && !w.request.DryRun
	annotations, traced := survivingAnnotations(windows, breakglass.AnnotationsOf(w.Old), breakglass.AnnotationsOf(w.New)), trace.Of(w.Old)
	// A trace that changes in a dry run looks like drift. An engine that tidies up after kubectl anyway then stores that change.
	if !w.request.DryRun || w.management != nil && w.management.RemovesKubectlFields {
		if traced = l.traceAfterSync(w, windows, admitted.Results); w.keepsEndedWindow(windows) {
			annotations = breakglass.Annotations{}
		}
	}
	if w.bringsFromGit(v1alpha1.AnnotationDriftedAt) {
		traced.DriftedAt = trace.Of(w.New).DriftedAt
	}
	annotations.WriteTo(next)
	traced.WriteTo(next)
	l.amendAutomatedSync(w, windows, next)
	var err error
	plan.Response.Amended, err = fields.ObjectFrom(next)
	return plan, err
}

// keepsEndedWindow is true of an engine's write that leaves behind the annotations of a window that has ended. They would
// send each later write to the guard.
func (w write) keepsEndedWindow(windows window.View) bool {
	old := breakglass.AnnotationsOf(w.Old)
	return windows.Live && w.management != nil && old.By != "" && old == breakglass.AnnotationsOf(w.New) && !old.Unexpired(windows.Now) &&
		!w.bringsFromGit(v1alpha1.AnnotationBreakGlass)
}

// bringsFromGit is true of an annotation that someone has committed along with a live object. Without it, the engine would never be in sync.
func (w write) bringsFromGit(annotation string) bool {
	return w.management != nil && slices.ContainsFunc(w.New.Managers(), func(manager fields.Manager) bool {
		return w.management.Engine.Role(manager.Name).WritesGit() && manager.Names(fields.Annotation(annotation))
	})
}

// admitSync keeps the fixes in next, and says what the engine's write then does to each.
func (l *lookups) admitSync(ctx context.Context, w write, windows window.View, next map[string]any) window.Admitted {
	results := l.keepFixes(ctx, w, windows, next)
	admitted := window.Admitted{Write: w.admitted(), Results: results, Secret: func(edit hold.Edit) bool { return classify.IsSecretField(w.Ref, edit.Path) }}
	if hasEffect(results, hold.Adopted, hold.Replaced) {
		admitted.Commit = l.commitBehind(ctx, w)
	}
	return admitted
}

// keepFixes changes next, the object that the engine sent.
func (l *lookups) keepFixes(ctx context.Context, w write, windows window.View, next map[string]any) []hold.Result {
	if w.management == nil {
		return nil
	}
	stored := w.Old.Unstructured()
	return hold.Keep(hold.Net(stored, windows.Holdable(), l.Hasher), hold.Sync{
		Live: stored, Next: next, WindowOpen: windows.Holding(w.owner()), Hasher: l.Hasher,
		Git: classify.NewWitness(l.Cluster.Resolver, w.Write, w.management, w.request.FieldManager),
		Refuses: func(edit hold.Edit, value any) bool {
			return l.refuses(ctx, oneway.Update{Object: w.Ref, Stored: stored, Path: edit.Path, To: value})
		},
	})
}

func hasEffect(results []hold.Result, effects ...hold.Effect) bool {
	return slices.ContainsFunc(results, func(result hold.Result) bool { return slices.Contains(effects, result.Effect) })
}

// survivingAnnotations keeps an open window's annotations through the write of an engine or a controller.
func survivingAnnotations(windows window.View, old, sent breakglass.Annotations) breakglass.Annotations {
	if old.Match(windows.Targeting()) {
		return old
	}
	return sent
}
