package argocd

// A rollback is a sync to an entry of the Application's history, as argocd-server would write it. Argo CD
// keeps what it rendered for that entry in its cache, so this needs no Git for as long as the cache has it.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/engine"
	"gitonly.dev/gitonly/internal/fields"
	"gitonly.dev/gitonly/internal/jsonview"
	"gitonly.dev/gitonly/internal/ownership/catalog"
	"gitonly.dev/gitonly/internal/plain"
)

// release is what one sync deployed: an entry of the history, or a sync's result.
type release struct {
	id        string
	revisions []string
	sources   []*jsonview.Value
}

func releaseIn(holder *jsonview.Value) release {
	return release{holder.Get("id").Raw(), strings.Split(commitIn(holder), ","), sourceValues(holder)}
}

func (r release) equals(other release) bool {
	return slices.Equal(r.revisions, other.revisions) && slices.EqualFunc(r.sources, other.sources, sameButForRevision)
}

// historyOf is newest first.
func historyOf(app *fields.Object) []release {
	var history []release
	for entry := range app.Get("status", "history").Items() {
		history = append(history, releaseIn(entry))
	}
	slices.Reverse(history)
	return history
}

// deployedIn is the last release that a sync applied, even in part. One that failed is not in the history.
func deployedIn(app *fields.Object) release {
	state := app.Get("status", "operationState")
	if result := state.Get("syncResult"); len(result.Get("resources").Members()) > 0 && !state.Get("operation", "sync", "dryRun").IsTrue() {
		return releaseIn(result)
	}
	if history := historyOf(app); len(history) > 0 {
		return history[0]
	}
	return release{}
}

// PlanRollback implements engine.Pauser. to is an ID of the history, or the start of a revision in it.
func (Engine) PlanRollback(_ *catalog.Catalog, app *fields.Object, to string) (plan engine.RollbackPlan, err error) {
	deployed, history := deployedIn(app), historyOf(app)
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
		step := v1alpha1.RollbackSource{URL: plain.WithoutCredentials(source.Get("repoURL").Text()), To: target.revisions[i]}
		if i < len(deployed.revisions) && i < len(deployed.sources) && jsonview.Equal(source.Get("repoURL"), deployed.sources[i].Get("repoURL")) {
			step.From = deployed.revisions[i]
		}
		step.Git = source.Get("chart").Text() == "" && !strings.HasPrefix(step.URL, "oci://")
		plan.Sources = append(plan.Sources, step)
	}
	plan.Caveat = "Sync hooks do not run, as in any rollback by Argo CD."
	return plan, nil
}

// releaseBefore also skips what Git asks for now, which is a bad release that somebody has rolled back already.
func releaseBefore(deployed release, app *fields.Object, history []release) (release, error) {
	sync := app.Get("status", "sync")
	inGit := release{revisions: releaseIn(sync).revisions, sources: sourceValues(sync.Get("comparedTo"))}
	for _, earlier := range history {
		if !earlier.equals(deployed) && !earlier.equals(inGit) {
			return earlier, nil
		}
	}
	return release{}, errors.New("its history has no earlier revision")
}

func releaseNamed(name string, history []release) (release, error) {
	if at := slices.IndexFunc(history, func(entry release) bool { return entry.id == name }); at >= 0 {
		return history[at], nil
	}
	var matches []release
	for _, entry := range history {
		named := slices.ContainsFunc(entry.revisions, func(revision string) bool { return engine.NamesRevision(name, revision) })
		if named && !slices.ContainsFunc(matches, entry.equals) {
			matches = append(matches, entry)
		}
	}
	switch len(matches) {
	case 0:
		return release{}, fmt.Errorf("%q is not in its history, which has: %s", name, describe(history))
	case 1:
		return matches[0], nil
	default:
		return release{}, fmt.Errorf("%q fits several entries of its history; give the ID of one: %s", name, describe(matches))
	}
}

// describe reads like "4f2a9c1 (ID 7), 0b31d77 (ID 6)".
func describe(releases []release) string {
	var words []string
	for _, entry := range releases[:min(len(releases), 10)] {
		var revisions []string
		for _, revision := range entry.revisions {
			revisions = append(revisions, engine.ShortRevision(revision))
		}
		words = append(words, fmt.Sprintf("%s (ID %s)", strings.Join(revisions, "+"), entry.id))
	}
	return cmp.Or(strings.Join(words, ", "), "nothing")
}

// rollbackInfo is the name under which an operation says which rollback it is. Argo CD's UI shows it.
const rollbackInfo = "gitonly rollback"

func stampOf(rollback *v1alpha1.Rollback) string {
	return rollback.At.UTC().Format(metav1.RFC3339Micro)
}

func isFor(operation *jsonview.Value, rollback *v1alpha1.Rollback) bool {
	return slices.ContainsFunc(slices.Collect(operation.Get("info").Items()), func(info *jsonview.Value) bool {
		return info.Get("name").Text() == rollbackInfo && info.Get("value").Text() == stampOf(rollback)
	})
}

func entryFor(app *fields.Object, rollback *v1alpha1.Rollback) *jsonview.Value {
	for entry := range app.Get("status", "history").Items() {
		if entry.Get("id").Raw() == rollback.ID {
			return entry
		}
	}
	return nil
}

// StartRollback implements engine.SyncDropper.
func (Engine) StartRollback(app *fields.Object, rollback *v1alpha1.Rollback, next map[string]any) {
	entry := entryFor(app, rollback)
	if entry == nil || app.Get("operation") != nil || isFor(app.Get("status", "operationState", "operation"), rollback) {
		return
	}
	sync := map[string]any{"prune": true, "syncStrategy": map[string]any{"apply": map[string]any{}}}
	for key, value := range map[string]*jsonview.Value{
		"revision": entry.Get("revision"), "revisions": entry.Get("revisions"), "source": entry.Get("source"), "sources": entry.Get("sources"),
		"syncOptions": app.Get("spec", "syncPolicy", "syncOptions"),
	} {
		if value != nil {
			sync[key] = value.Decode()
		}
	}
	next["operation"] = map[string]any{
		"sync": sync, "initiatedBy": map[string]any{"username": rollback.By},
		"info": []any{map[string]any{"name": rollbackInfo, "value": stampOf(rollback)}},
	}
}

// RollbackProgress implements engine.Pauser.
func (Engine) RollbackProgress(app, _ *fields.Object, rollback *v1alpha1.Rollback, before v1alpha1.RollbackPhase) v1alpha1.RollbackStatus {
	state := app.Get("status", "operationState")
	isLatest, phase := isFor(state.Get("operation"), rollback), state.Get("phase").Text()
	switch {
	case isLatest && phase == "Succeeded":
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackSucceeded}
	case isLatest && (phase == "Failed" || phase == "Error"):
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackFailed, Message: whyFailed(state)}
	case isLatest || isFor(app.Get("operation"), rollback):
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackRunning, Message: activityOf(state)}
	case before == v1alpha1.RollbackPending && entryFor(app, rollback) == nil:
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackFailed, Message: "the revision has left the Application's history"}
	case before == v1alpha1.RollbackPending:
		return v1alpha1.RollbackStatus{Phase: before}
	case slices.EqualFunc(deployedIn(app).revisions, rollback.Sources, func(revision string, step v1alpha1.RollbackSource) bool { return revision == step.To }):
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
