package argocd

import (
	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
)

// stepWaiting is the state of an Application whose turn in a RollingSync has yet to come.
const stepWaiting = "Waiting"

func syncsByItself(app *fields.Object) bool {
	automated := app.Get("spec", "syncPolicy", "automated")
	return automated != nil && automated.Get("enabled").Raw() != "false"
}

// StopRollback implements gitops.SyncDropper. It removes the operation, because Argo CD does not even terminate one
// while a sync window blocks it. A rollback runs no hooks, so there is nothing to clean up.
// It also removes the operation's state. Argo CD merges the next sync into that, which would then skip its hooks,
// and go to the rollback's revision if it is retried.
func (pauser) StopRollback(app *fields.Object, rollback *v1alpha1.Rollback, next map[string]any) (found bool) {
	if isFor(app.Get("operation"), rollback) {
		delete(next, "operation")
		found = true
	}
	if isFor(app.At(operationState).Get("operation"), rollback) {
		operationState.Remove(next)
		found = true
	}
	return found
}

// Resume implements gitops.SyncDropper. RollingSync leaves the last operation's state in place, and Argo CD can then take its results for the new sync's.
func (p pauser) Resume(app *fields.Object, next map[string]any) {
	compared, state := app.Get("status", "sync"), app.At(operationState)
	isBehind := compared.Get("status").Text() != "Synced" && commitIn(compared) != commitIn(state.Get("syncResult"))
	_, isGenerated := p.Generator(app)
	if isBehind && (syncsByItself(app) || isGenerated) && app.Get("operation") == nil {
		operationState.Remove(next)
	}
	Engine{}.Recompare(next)
}

// CompleteSync implements gitops.SyncDropper.
func (pauser) CompleteSync(write gitops.Write, next map[string]any) {
	if write.Old.Get("operation") == nil {
		operationState.Remove(next) // This sync has come before StopRollback and Resume.
	}
	sync := write.New.Get("operation", "sync")
	if sync.Get("autoHealAttemptsCount") != nil && commitIn(sync) != commitIn(write.Old.At(operationState).Get("syncResult")) {
		fields.Of("operation", "sync", "autoHealAttemptsCount").Remove(next)
		fields.Of("operation", "sync", "resources").Remove(next)
	}
}

// Generator implements gitops.SyncDropper.
func (pauser) Generator(app *fields.Object) (v1alpha1.ObjectRef, bool) {
	for parent := range app.Get("metadata", "ownerReferences").Items() {
		if parent.Get("kind").Text() == kindApplicationSet {
			return v1alpha1.ObjectRef{
				Group: group, Version: "v1alpha1", Kind: kindApplicationSet, Namespace: app.Get("metadata", "namespace").Text(),
				Name: parent.Get("name").Text(), UID: types.UID(parent.Get("uid").Text()),
			}, true
		}
	}
	return v1alpha1.ObjectRef{}, false
}

// RollOutAgain implements gitops.SyncDropper. RollingSync syncs an Application once for each revision, and does not notice
// a rollback. An Application that is Waiting again is synced in its turn, so no commit skips an earlier step.
func (pauser) RollOutAgain(set *fields.Object, name string, next map[string]any) {
	if !rollsOutInSteps(set) {
		return
	}
	listed, _ := fields.Of("status", "applicationStatus").Get(next)
	entries, _ := listed.([]any)
	for _, item := range entries {
		if entry, _ := item.(map[string]any); entry["application"] == name && entry["status"] != stepWaiting {
			entry["status"], entry["message"] = stepWaiting, "A rollback by gitonly has ended, so the Application needs a sync"
		}
	}
}

func rollsOutInSteps(set *fields.Object) bool {
	return set.Get("spec", "strategy", "type").Text() == "RollingSync"
}
