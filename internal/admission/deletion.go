package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// An engine deletes an object to prune it, or to create it again. No webhook sees an engine's create, so a fix cannot
// be kept in one, and the guard can only refuse the deletion.

func (e *evaluation) planEngineDeletion(ctx context.Context, w write, windows breakglass.View, plan Plan) Plan {
	if len(windows.Pending()) == 0 || w.request.DryRun {
		return plan
	}
	if plan.Response.Denial = e.whyNotDeleted(ctx, w, windows); plan.Response.Denial != "" {
		plan.Evidence = append(plan.Evidence, breakglass.UndoRefused{Object: w.Ref})
		return plan
	}
	admitted := w.admitted()
	admitted.Commit = e.commitBehind(ctx, w)
	toRecreate := w.management != nil && w.management.Recreation == gitops.AlwaysRecreates && !e.surelyPrunes(ctx, w)
	plan.Evidence = append(plan.Evidence, breakglass.DeletionAdmitted{Write: admitted, ToRecreate: toRecreate})
	return plan
}

// whyNotDeleted is empty if an engine may delete an object.
func (e *evaluation) whyNotDeleted(ctx context.Context, w write, windows breakglass.View) string {
	if w.management == nil || w.request.DryRun || w.Old.Terminating() {
		return ""
	}
	var live []*v1alpha1.Change
	for _, edit := range handedit.Net(w.Old.Unstructured(), windows.Holdable(), e.Hasher) {
		live = append(live, edit.Changes...)
	}
	pathsOf := func(test func(*v1alpha1.Change) bool) string {
		var paths []string
		for _, change := range live {
			if !change.Outcome.Settled() && !change.Transient && test(change) {
				paths = append(paths, change.Path)
			}
		}
		return plain.Shorten(strings.Join(slices.Compact(paths), ", "), 200)
	}
	// Flux with force deletes an object whose dry run is refused. If that dry run tried to undo a fix, the fix may be the
	// cause, as when another webhook lets a value only grow. From now on, the dry runs have the fix in them.
	if paths := pathsOf(func(change *v1alpha1.Change) bool {
		return breakglass.UndoRefused{Object: w.Ref}.Concerns(change, e.Now)
	}); paths != "" {
		return plain.Line(fmt.Sprintf(
			"%s is not deleted yet: the refused dry run tried to undo a break-glass change of %s. That change now stays held, so try again.", w.Ref, paths))
	}
	recreation := w.management.Recreation
	irreversible, held := pathsOf(func(change *v1alpha1.Change) bool { return change.Irreversible }), pathsOf(func(*v1alpha1.Change) bool { return true })
	switch {
	// The guard may have missed the dry run, so nothing tells this deletion from a prune.
	case irreversible != "" && recreation != gitops.NeverRecreates && !e.surelyPrunes(ctx, w):
		return plain.Line(fmt.Sprintf("%s is not deleted: it has a break-glass change of %s that nobody can undo, and %s would create it again, empty. "+
			"Commit that change. If the object must go, delete it by hand under a window.", w.Ref, irreversible, w.management.Owner.Engine))
	case held != "" && recreation == gitops.AlwaysRecreates && windows.Holding(w.owner()) && !e.surelyPrunes(ctx, w):
		return plain.Line(fmt.Sprintf("%s %s of %s, which %s would lose by deleting it and creating it again. "+
			"Commit that change, or close its window. The sync then goes on by itself.", w.Ref, gitops.WaitsForHold, held, w.management.Owner.Engine))
	default:
		return ""
	}
}

// surelyPrunes reads the owner live, since an engine starts to delete moments after it has noted why.
func (e *evaluation) surelyPrunes(ctx context.Context, w write) bool {
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	owner, _ := e.Cluster.ReadOwner(ctx, w.management.Owner)
	if w.management.Hub != "" {
		owner, _ = e.Cluster.StatusOf(w.management.Owner, w.Ref)
	}
	return owner != nil && (owner.Terminating || owner.Lists(w.Ref) == gitops.Dropped)
}
