package argocd

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// RehearseRollback implements gitops.Rehearser.
func (p pauser) RehearseRollback(app *fields.Object, of *v1alpha1.Rollback, next map[string]any) {
	if isFor(app.Get("status", "operationState", "operation"), of) {
		return
	}
	p.request(app, of, next, func(sync map[string]any) {
		// Without this option, a dry run calls every object that exists configured.
		options := append(syncOptions(app), "ApplyOutOfSyncOnly=true")
		sync["dryRun"], sync["syncOptions"] = true, asList(options)
	})
}

func rehearsalResults(app *fields.Object, of *v1alpha1.Rollback) (results []*jsonview.Value, isDone bool) {
	state := app.Get("status", "operationState")
	if operation := state.Get("operation"); app.Get("operation") != nil || !isFor(operation, of) || !isDryRun(operation) || state.Get("phase").Text() != "Succeeded" {
		return nil, false
	}
	return slices.Collect(state.Get("syncResult", "resources").Items()), true
}

// Rehearsed implements gitops.Rehearser.
func (pauser) Rehearsed(app *fields.Object, of *v1alpha1.Rollback, isNamespaced func(v1alpha1.ObjectRef) bool) ([]rollback.Difference, bool) {
	results, isDone := rehearsalResults(app, of)
	if !isDone {
		return nil, false
	}
	inGit, namespacedKinds := map[string]bool{}, map[[2]string]bool{}
	for resource := range app.Get("status", "resources").Items() {
		object := objectIn(resource)
		inGit[rollback.ID(object)], namespacedKinds[[2]string{object.Group, object.Kind}] = !resource.Get("requiresPruning").IsTrue(), object.Namespace != ""
	}
	var differences []rollback.Difference
	for _, result := range results {
		d, status := rollback.Difference{Object: objectIn(result), Action: v1alpha1.ActionChange}, result.Get("status").Text()
		if status == "Pruned" || status == "PruneSkipped" {
			d.Action, d.NeverPruned = v1alpha1.ActionDelete, status == "PruneSkipped"
			differences = append(differences, d)
			continue
		}
		// Argo CD gives the destination's namespace also to a cluster-scoped object that it applies.
		if !namespacedKinds[[2]string{d.Object.Group, d.Object.Kind}] && !isNamespaced(d.Object) {
			d.Object.Namespace = ""
		}
		if strings.Contains(result.Get("message").Text(), " created") {
			d.Action = v1alpha1.ActionCreate
		}
		d.After, d.LeftGit, d.NeverPruned = result.Get("images").Texts(), !inGit[rollback.ID(d.Object)], isUntracked(app, d.Object)
		differences = append(differences, d)
	}
	return differences, true
}

// isUntracked is true of the objects that Argo CD applies without a mark, and so never prunes.
func isUntracked(app *fields.Object, object v1alpha1.ObjectRef) bool {
	createsNamespace := slices.Contains(syncOptions(app), "CreateNamespace=true")
	return object.Kind == kindCRD || createsNamespace && object.IsNamespace() && object.Name == app.Get("spec", "destination", "namespace").Text()
}

// StartRollback implements gitops.Rehearser. It names objects only if it must, since such a sync does not enter the history.
func (p pauser) StartRollback(app *fields.Object, of *v1alpha1.Rollback, plan *v1alpha1.RollbackPlan, next map[string]any) {
	results, isDone := rehearsalResults(app, of)
	var wanted []any
	for _, step := range plan.Steps {
		if object := step.Object; step.Action != v1alpha1.ActionKeep {
			wanted = append(wanted, map[string]any{"group": object.Group, "kind": object.Kind, "namespace": object.Namespace, "name": object.Name})
		}
	}
	rehearsed := slices.DeleteFunc(results, func(result *jsonview.Value) bool { return result.Get("status").Text() == "PruneSkipped" })
	leavesOut := len(wanted) < len(rehearsed)
	// To Argo CD, an empty list means every object.
	if !isDone || leavesOut && len(wanted) == 0 {
		return
	}
	p.request(app, of, next, func(sync map[string]any) {
		if leavesOut {
			sync["resources"] = wanted
		}
	})
}
