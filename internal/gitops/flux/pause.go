package flux

import (
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

var suspend = fields.Of("spec", "suspend")

// pauser is also a gitops.Pinner.
type pauser struct{}

// PlanPause implements gitops.Pauser. Health checks do not count as a sync, since they change nothing.
func (pauser) PlanPause(owner *fields.Object) gitops.PausePlan {
	plan := gitops.PausePlan{Suspend: suspend}
	switch wait := longWaitOf(owner); {
	case !isReconciling(owner) || owner.At(suspend).IsTrue() || isCheckingHealth(owner):
	case wait != "":
		plan.Syncing, plan.QueuesRollback = wait+". Nothing can stop that, but a rollback can be queued behind it", true
	default:
		plan.Syncing = "Flux is applying it, which nothing can stop. Try again when that has ended"
	}
	return plan
}

func isReconciling(owner *fields.Object) bool {
	return readyCondition(owner).Get("status").Text() == "Unknown"
}

// isCheckingHealth is true of a Kustomization that has applied and pruned, and now only waits.
func isCheckingHealth(owner *fields.Object) bool {
	return isReconciling(owner) && conditionOf(owner, "Healthy").Get("status").Text() == "Unknown"
}

// readyCondition is that of any of Flux's objects, or nil.
func readyCondition(object *fields.Object) *jsonview.Value { return conditionOf(object, "Ready") }

func conditionOf(object *fields.Object, name string) *jsonview.Value {
	for condition := range object.Get("status", "conditions").Items() {
		if condition.Get("type").Text() == name {
			return condition
		}
	}
	return nil
}
