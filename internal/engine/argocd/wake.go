package argocd

import (
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/engine"
	"gitonly.dev/gitonly/internal/fields"
)

// stopOf leaves out a sync that Argo CD still retries, and one that a person started, who has seen it fail.
func stopOf(app *fields.Object) engine.Stop {
	status := app.Get("status")
	if app.Get("operation") != nil || status.Get("sync", "status").Text() == "Synced" {
		return engine.NotStopped
	}
	if stop := stopOfLastSync(app); stop != engine.NotStopped {
		return stop
	}
	for condition := range status.Get("conditions").Items() {
		// The dry run of a server-side diff was refused. Other conditions repeat the last sync's message.
		if stop := engine.StopIn(condition.Get("message").Text()); stop != engine.NotStopped && condition.Get("type").Text() == "ComparisonError" {
			return stop
		}
	}
	return engine.NotStopped
}

// stopOfLastSync is for an automated sync that Argo CD would start today, had it not given up on that commit.
func stopOfLastSync(app *fields.Object) engine.Stop {
	state := app.At(operationState)
	operation := state.Get("operation")
	if state.Get("phase").Text() == "Succeeded" || !operation.Get("initiatedBy", "automated").IsTrue() ||
		!syncsByItself(app) || commitIn(operation.Get("sync")) != commitIn(app.Get("status", "sync")) {
		return engine.NotStopped
	}
	return engine.StopIn(state.Get("message").Text())
}

// Retry implements engine.Retrier. It repeats the very operation, so that a self-heal runs no hooks. The guard's own
// writes pass no webhook, so a paused Application is left alone here.
func (e Engine) Retry(owner *fields.Object, next map[string]any, _ time.Time) {
	switch {
	case stopOf(owner) == engine.NotStopped || owner.Annotation(v1alpha1.AnnotationPausedUntil) != "":
	case stopOfLastSync(owner) != engine.NotStopped:
		fields.Of("operation").Set(next, owner.Get("status", "operationState", "operation").Decode(), 0)
	default:
		e.Recompare(next)
	}
}

// Recompare implements engine.Recomparer. Server-side diff keeps a dry run's result until the object, the
// commit or the Application changes, and a periodic refresh does not count as a change. One that is asked for does.
func (Engine) Recompare(next map[string]any) {
	request := fields.Annotation(keyPrefix + "refresh")
	if _, pending := request.Get(next); !pending {
		request.Set(next, "normal", 0)
	}
}
