package admission

import (
	"context"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
)

// podTimeout leaves time to record a write whose pod is slow to read, before the mutating webhook fails open.
const podTimeout = 1200 * time.Millisecond

// identify classes the writer of an object whose owner is known. A pod is read only for a write that is guarded.
func (e *evaluation) identify(ctx context.Context, w write) actor.Actor {
	var impersonated string
	if e.isImpersonated(w) {
		impersonated = w.User
	}
	who := e.Directory.Identify(w.request.User, w.identifyingManager(), impersonated)
	if w.management == nil && !w.isCreation() || e.Pods == nil || !who.NeedsPod() {
		return who
	}
	ctx, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	origin, err := e.Pods.Origin(ctx, e.Cluster, who.Pod())
	e.fault(faultLookup, err)
	return who.StartedBy(origin)
}

// isImpersonated reports whether an owner that applies the object writes as the request's user.
func (e *evaluation) isImpersonated(w write) bool {
	switch {
	case w.management != nil && w.management.Impersonates(w.User):
		return true
	// An account that is impersonated has no pod, so operators are spared these lookups.
	case w.actor.Kind == actor.Engine || !w.actor.IsServiceAccount() || w.actor.Pod().Name != "":
		return false
	case e.Cluster.AppliesAs(w.Subject, w.User):
		return true
	default:
		// An owner lists an object only once it has applied it. The first time, only the mark that it sends shows who it is.
		return engines.Role(w.creditedManager()).WritesGit() && e.Cluster.AppliesAs(gitops.Subject{Ref: w.Ref, Old: w.New}, w.User)
	}
}

// identifyingManager is the field manager that tells a person from a controller. A Scale shows one only to the
// mutating stage, and operators and people both scale with kubectl's libraries, so there only a dashboard's counts.
func (w write) identifyingManager() string {
	manager := w.creditedManager()
	if w.request.Subresource == "scale" && !fields.IsConsole(manager) {
		return w.request.FieldManager
	}
	return manager
}

// creditedManager is who will own the changed fields.
func (w write) creditedManager() string {
	if w.manager == "" && w.request.Subresource == "scale" && w.actor.Kind == actor.Person {
		return "kubectl"
	}
	return w.manager
}

// managerOf is the field manager that a request names, or else the one whose entry it changes.
func managerOf(request *wire.Request) string {
	if request.FieldManager != "" || request.Operation == wire.Delete {
		return request.FieldManager
	}
	return fields.Writer(request.Old, request.New)
}

// ownChanges leaves out what other mutating webhooks did to a person's or a controller's update.
func (e *evaluation) ownChanges(w write) []fields.Change {
	if e.HandMadeRequest || w.actor.Kind == actor.Engine || w.request.Subresource != "" {
		return w.changes
	}
	return classify.OwnChanges(e.Cluster, w.Write, w.request.FieldManager, w.changes)
}

// deletionBySharedAccount is the record of a deletion that may be a prune or a person's click. A deletion has no field
// manager, so nothing tells the two apart where an engine and its UI use one account. It is nil for any other write.
func (e *evaluation) deletionBySharedAccount(w write) *v1alpha1.Decision {
	management := w.management
	if !w.isDeletion() || w.request.DryRun || w.Old.Terminating() ||
		management == nil || management.Relation == ownership.Orphan || management.Hook {
		return nil
	}
	if !e.Directory.SharesAccountWithUI(w.actor.User, management.Kind.Engine) {
		return nil
	}
	return &v1alpha1.Decision{
		Verdict: v1alpha1.VerdictAllowed, Reason: "deleted by an account that an engine shares with its UI, so it may be a prune or a person",
		User: w.actor.Name, Actor: string(w.actor.Kind), Operation: w.request.Operation, Object: w.Ref, Owner: w.owner(),
	}
}
