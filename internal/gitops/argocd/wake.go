package argocd

import (
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/plain"
)

// stopOf is for an automated sync that Argo CD would start today, had it not given up on that commit. A person who
// started a sync has seen it fail.
func stopOf(app *fields.Object) gitops.Stop {
	state := app.At(operationState)
	operation := state.Get("operation")
	if app.Get("operation") != nil || state.Get("phase").Text() == "Succeeded" || !operation.Get("initiatedBy", "automated").IsTrue() ||
		!syncsByItself(app) || commitIn(operation.Get("sync")) != commitIn(app.Get("status", "sync")) {
		return gitops.NotStopped
	}
	return gitops.StopIn(state.Get("message").Text())
}

// Retry implements gitops.Retrier. It repeats the very operation, so that a self-heal runs no hooks. The guard's own
// writes pass no webhook, so a paused Application is left alone here.
func (Engine) Retry(owner *fields.Object, next map[string]any, _ time.Time) {
	if stopOf(owner) != gitops.NotStopped && owner.Annotation(v1alpha1.AnnotationPausedUntil) == "" {
		fields.Of("operation").Set(next, owner.Get("status", "operationState", "operation").Decode(), 0)
	}
}

// Recompare implements gitops.Recomparer. Server-side diff keeps a dry run's result until the object, the
// commit or the Application changes, and a periodic refresh does not count as a change. One that is asked for does.
// A refresh that someone else has asked for may have begun already, and its end would take a second request with it.
func (Engine) Recompare(next map[string]any) (asked bool) {
	request := fields.Annotation(keyPrefix + "refresh")
	_, pending := request.Get(next)
	return !pending && request.Set(next, "normal", 0)
}

// SyncPatch implements gitops.Recomparer. Argo CD takes the sync options from the operation, so they are copied into it.
// It would merge the operation into the last one's state, and so keep a self-heal's list of objects and its revision.
func (Engine) SyncPatch(app *fields.Object) string {
	sync := map[string]any{}
	if options := syncOptions(app); len(options) > 0 {
		sync["syncOptions"] = options
	}
	return plain.JSON(map[string]any{"operation": map[string]any{"sync": sync}, "status": map[string]any{"operationState": nil}})
}

// SyncAdvice implements gitops.Recomparer.
func (Engine) SyncAdvice(app v1alpha1.OwnerRef) string {
	return "Use Argo CD's UI, or ask someone who may to run:  argocd app sync " + plain.ShellWord(app.Namespace+"/"+app.Name)
}
