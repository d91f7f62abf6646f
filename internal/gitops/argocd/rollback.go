package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// PlanRollback implements gitops.Rollbacker. to is an ID of the history, or the start of a revision in it.
func (pauser) PlanRollback(_ gitops.View, app *fields.Object, to string, past gitops.Past) (plan gitops.RollbackPlan, err error) {
	history := historyOf(app, past)
	deployed := deployedIn(app, history)
	var target release
	if to == "" {
		target, err = releaseBefore(deployed, app, history)
	} else {
		target, err = releaseNamed(to, history)
	}
	switch {
	case err != nil:
		return plan, err
	case len(target.sources) != len(target.revisions):
		return plan, fmt.Errorf("entry %s of its history names no source", target.id)
	}
	plan.ID, plan.IsDeployed = target.id, target.equals(deployed)
	for i, source := range target.sources {
		step := v1alpha1.RollbackSource{URL: credential.Redact(source.Get("repoURL").Text()), To: target.revisions[i]}
		if i < len(deployed.revisions) && i < len(deployed.sources) && jsonview.Equal(source.Get("repoURL"), deployed.sources[i].Get("repoURL")) {
			step.From = deployed.revisions[i]
		}
		step.Git = source.Get("chart").Text() == "" && !strings.HasPrefix(step.URL, "oci://")
		plan.Sources = append(plan.Sources, step)
	}
	plan.Recipe = recipeFor(app, deployed, target)
	plan.Caveat = "Sync hooks do not run, as in any rollback by Argo CD."
	return plan, nil
}

// Treats implements gitops.Rollbacker. Argo CD marks no CRD as an Application's, and so prunes none.
func (pauser) Treats(_ v1alpha1.OwnerRef, object *fields.Object) (asHook, neverPruned bool) {
	return Engine{}.RunsAsHook(object), slices.Contains(syncOptionsOf(object), noPruning) || object.Get("kind").Text() == kindCRD
}

const (
	noPruning = "Prune=false"
	kindCRD   = "CustomResourceDefinition"
)

func objectIn(resource *jsonview.Value) v1alpha1.ObjectRef {
	return v1alpha1.ObjectRef{
		Group: resource.Get("group").Text(), Version: resource.Get("version").Text(), Kind: resource.Get("kind").Text(),
		Namespace: resource.Get("namespace").Text(), Name: resource.Get("name").Text(),
	}
}

// An operation says under these names which rollback it is for, and what was deployed before it. Argo CD's UI shows them.
const (
	rollbackInfo = "gitonly rollback"
	deployedInfo = "gitonly rollback from"
)

func stampOf(rollback *v1alpha1.Rollback) string {
	return rollback.At.UTC().Format(metav1.RFC3339Micro)
}

func infoIn(operation *jsonview.Value, name string) string {
	for info := range operation.Get("info").Items() {
		if info.Get("name").Text() == name {
			return info.Get("value").Text()
		}
	}
	return ""
}

// isFor is true of a rollback's rehearsal, and of its sync.
func isFor(operation *jsonview.Value, rollback *v1alpha1.Rollback) bool {
	return infoIn(operation, rollbackInfo) == stampOf(rollback)
}

func isDryRun(operation *jsonview.Value) bool { return operation.Get("sync", "dryRun").IsTrue() }

func entryFor(app *fields.Object, rollback *v1alpha1.Rollback) *jsonview.Value {
	for entry := range app.Get("status", "history").Items() {
		if entry.Get("id").Raw() == entryID(rollback.ID) {
			return entry
		}
	}
	return nil
}

// request asks for a sync to a rollback's revision, which amend may change first.
func (pauser) request(app *fields.Object, rollback *v1alpha1.Rollback, next map[string]any, amend func(sync map[string]any)) {
	entry := entryFor(app, rollback)
	if entry == nil || app.Get("operation") != nil || len(rollback.Sources) == 0 {
		return
	}
	sync := map[string]any{"prune": contentsOf(app).Prunes, "syncStrategy": map[string]any{"apply": map[string]any{}}}
	if len(entry.Get("sources").Members()) > 0 {
		sync["sources"], sync["revisions"] = entry.Get("sources").Decode(), asList(revisionsOf(rollback))
	} else {
		sync["source"], sync["revision"] = entry.Get("source").Decode(), rollback.Sources[0].To
	}
	if options := app.Get("spec", "syncPolicy", "syncOptions"); options != nil {
		sync["syncOptions"] = options.Decode()
	}
	amend(sync)
	deployed := deployedIn(app, historyOf(app, gitops.Past{}))
	// Argo CD merges an operation into the state of the last one, so a rehearsal's dryRun would stay, or a self-heal's list of objects.
	operationState.Remove(next)
	next["operation"] = map[string]any{
		"sync": sync, "initiatedBy": map[string]any{"username": rollback.By},
		"info": []any{
			map[string]any{"name": rollbackInfo, "value": stampOf(rollback)},
			map[string]any{"name": deployedInfo, "value": strings.Join(deployed.revisions, ",")},
		},
	}
}

func asList(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}

// RollbackProgress implements gitops.Rollbacker.
func (pauser) RollbackProgress(app, _ *fields.Object, rollback *v1alpha1.Rollback, before v1alpha1.RollbackPhase) v1alpha1.RollbackStatus {
	state := app.Get("status", "operationState")
	isLatest, phase := isFor(state.Get("operation"), rollback), state.Get("phase").Text()
	latest := cmp.Or(app.Get("operation"), state.Get("operation"))
	switch {
	case isFor(latest, rollback) && isDryRun(latest) && (app.Get("operation") != nil || phase == "Succeeded"):
		return v1alpha1.RollbackStatus{Phase: before, Message: "in a rehearsal, " + activityOf(state)}
	case isLatest && phase == "Succeeded" && !isDryRun(state.Get("operation")):
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackSucceeded}
	case isLatest && (phase == "Failed" || phase == "Error"):
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackFailed, Message: whyFailed(state)}
	case isLatest || isFor(app.Get("operation"), rollback):
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackRunning, Message: activityOf(state)}
	case before == v1alpha1.RollbackPending && entryFor(app, rollback) == nil:
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackFailed, Message: "the revision has left the Application's history"}
	case before == v1alpha1.RollbackPending:
		return v1alpha1.RollbackStatus{Phase: before}
	case slices.Equal(deployedIn(app, historyOf(app, gitops.Past{})).revisions, revisionsOf(rollback)):
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackSucceeded}
	case before == v1alpha1.RollbackFailed:
		return v1alpha1.RollbackStatus{Phase: before}
	default:
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackUndone, Message: "Argo CD has since synced another revision"}
	}
}

func whyFailed(state *jsonview.Value) string {
	results := state.Get("syncResult", "resources")
	var refused []string
	for result := range results.Items() {
		if result.Get("status").Text() == "SyncFailed" {
			refused = append(refused, result.Get("kind").Text()+"/"+result.Get("name").Text())
		}
	}
	switch {
	case len(refused) > 0:
		return "Argo CD could not apply " + plain.Shorten(strings.Join(refused, ", "), 300)
	case len(results.Members()) == 0:
		return "Argo CD applied nothing, as when it has not cached that revision and cannot reach Git"
	default:
		return "Argo CD's sync ended as " + state.Get("phase").Text()
	}
}
