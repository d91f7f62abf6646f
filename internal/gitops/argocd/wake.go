package argocd

import (
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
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
func (Engine) Recompare(next map[string]any) {
	request := fields.Annotation(keyPrefix + "refresh")
	if _, pending := request.Get(next); !pending {
		request.Set(next, "normal", 0)
	}
}
