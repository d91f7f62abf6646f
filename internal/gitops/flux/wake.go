package flux

import (
	"time"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
)

const (
	requestedAt = "reconcile.fluxcd.io/requestedAt"
	resetAt     = "reconcile.fluxcd.io/resetAt"
)

// stopOf reads every condition that is false, since a HelmRelease's Ready may tell only of the rollback that followed a failed upgrade.
func stopOf(owner *fields.Object) gitops.Stop {
	requested := owner.Annotation(requestedAt)
	isWaiting := requested == "" || requested == owner.Get("status", "lastHandledReconcileAt").Text()
	if readyCondition(owner).Get("status").Text() != "False" || !isWaiting || owner.Get("spec", "suspend").IsTrue() || owner.Get("kind").Text() == kindResourceSet {
		return gitops.NotStopped
	}
	for condition := range owner.Get("status", "conditions").Items() {
		if stop := gitops.StopIn(condition.Get("message").Text()); stop != gitops.NotStopped && condition.Get("status").Text() == "False" {
			return stop
		}
	}
	return gitops.NotStopped
}

// Retry implements gitops.Retrier, as `flux reconcile --reset` does. A Kustomization would wait for its next
// interval, and a HelmRelease whose upgrade has failed would wait for another commit.
func (Engine) Retry(owner *fields.Object, next map[string]any, now time.Time) {
	if stopOf(owner) != gitops.NotStopped {
		requestReconcile(owner, next, now)
	}
}

// RetryUnlessReady implements gitops.Pinner.
func (pauser) RetryUnlessReady(owner *fields.Object, next map[string]any, now time.Time) {
	if readyCondition(owner).Get("status").Text() != "True" {
		requestReconcile(owner, next, now)
	}
}

func requestReconcile(owner *fields.Object, next map[string]any, now time.Time) {
	request := now.UTC().Format(time.RFC3339Nano)
	fields.Annotation(requestedAt).Set(next, request, 0)
	if owner.Get("kind").Text() == kindHelmRelease {
		fields.Annotation(resetAt).Set(next, request, 0)
	}
}
