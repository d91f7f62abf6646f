package admission

import (
	"context"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/hold"
	"gitonly.dev/gitonly/internal/breakglass/trace"
	"gitonly.dev/gitonly/internal/gitops/declared"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/object/irreversible"
)

func (e *evaluation) planEngineWrite(ctx context.Context, w write) (Plan, error) {
	plan := Plan{NotJudged: alwaysPasses}
	plan.Windows = e.windowsOver(ctx, w, func(cached breakglass.View) bool { return e.mayUndoFix(w, cached) || w.startsAutomatedSync() })
	plan.Evidence = e.evidenceIn(ctx, w, plan.Windows)
	windows := plan.Windows.After(e.Hasher, plan.Evidence...)
	if w.isDeletion() {
		return e.planEngineDeletion(ctx, w, windows, plan), nil
	}
	if !windows.Live && len(windows.Watching()) == 0 && trace.Of(w.Old) == trace.Of(w.New) && !w.startsAutomatedSync() {
		return plan, nil
	}

	next := w.New.Unstructured()
	admitted := e.admitSync(ctx, w, windows, next)
	plan.Evidence = append(plan.Evidence, admitted)
	plan.Held = hasEffect(admitted.Results, hold.Kept) && !w.request.DryRun
	annotations, traced := survivingAnnotations(windows, annotation.Of(w.Old), annotation.Of(w.New)), trace.Of(w.Old)
	// A trace that changes in a dry run looks like drift. An engine that tidies up after kubectl anyway then stores that change.
	if !w.request.DryRun || w.management != nil && w.management.RemovesKubectlFields {
		if traced = e.traceAfterSync(w, windows, admitted.Results); w.keepsEndedWindow(windows) {
			annotations = annotation.Values{}
		}
	}
	if w.bringsFromGit(v1alpha1.AnnotationDriftedAt) {
		traced.DriftedAt = trace.Of(w.New).DriftedAt
	}
	annotations.WriteTo(next)
	traced.WriteTo(next)
	w.amendAutomatedSync(windows, next)
	var err error
	plan.Response.Amended, err = fields.ObjectFrom(next)
	return plan, err
}

// keepsEndedWindow is true of an engine's write that leaves behind the annotations of a window that has ended. They would
// send each later write to the guard.
func (w write) keepsEndedWindow(windows breakglass.View) bool {
	old := annotation.Of(w.Old)
	return windows.Live && w.management != nil && old.By != "" && old == annotation.Of(w.New) && !old.Unexpired(windows.Now) &&
		!w.bringsFromGit(v1alpha1.AnnotationBreakGlass)
}

// bringsFromGit is true of an annotation that someone has committed along with a live object. Without it, the engine would never be in sync.
func (w write) bringsFromGit(annotation string) bool {
	return w.management != nil && slices.ContainsFunc(w.New.Managers(), func(manager fields.Manager) bool {
		return w.management.Kind.Engine.Role(manager.Name).WritesGit() && manager.Names(fields.Annotation(annotation))
	})
}

// admitSync keeps the fixes in next, and says what the engine's write then does to each.
func (e *evaluation) admitSync(ctx context.Context, w write, windows breakglass.View, next map[string]any) breakglass.Admitted {
	results := e.keepFixes(ctx, w, windows, next)
	admitted := breakglass.Admitted{Write: w.admitted(), Results: results, Secret: func(edit handedit.Edit) bool { return engines.IsSecretField(w.Ref, edit.Path) }}
	if hasEffect(results, hold.Adopted, hold.Replaced) {
		admitted.Commit = e.commitBehind(ctx, w)
	}
	return admitted
}

// keepFixes changes next, the object that the engine sent.
func (e *evaluation) keepFixes(ctx context.Context, w write, windows breakglass.View, next map[string]any) []hold.Result {
	if w.management == nil {
		return nil
	}
	stored := w.Old.Unstructured()
	return hold.Keep(handedit.Net(stored, windows.Holdable(), e.Hasher), hold.Sync{
		Live: stored, Next: next, WindowOpen: windows.Holding(w.owner()), Hasher: e.Hasher,
		Git: declared.ReadSync(e.Cluster, w.Write, w.management, w.request.FieldManager),
		Refuses: func(edit handedit.Edit, value any) bool {
			return e.refuses(ctx, irreversible.Update{Object: w.Ref, Stored: stored, Path: edit.Path, To: value})
		},
	})
}

func hasEffect(results []hold.Result, effects ...hold.Effect) bool {
	return slices.ContainsFunc(results, func(result hold.Result) bool { return slices.Contains(effects, result.Effect) })
}

// survivingAnnotations keeps an open window's annotations through the write of an engine or a controller.
func survivingAnnotations(windows breakglass.View, old, sent annotation.Values) annotation.Values {
	if old.Match(windows.Targeting()) {
		return old
	}
	return sent
}
