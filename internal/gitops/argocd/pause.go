package argocd

import (
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/plain"
)

var operationState = fields.Of("status", "operationState")

// pauser is also a gitops.SyncDropper and a gitops.Rehearser.
type pauser struct{}

// PlanPause implements gitops.Pauser.
func (pauser) PlanPause(owner *fields.Object) (plan gitops.PausePlan) {
	if owner.Get("operation") != nil {
		name := owner.Get("metadata", "namespace").Text() + "/" + owner.Get("metadata", "name").Text()
		plan.Syncing = activityOf(owner.At(operationState)) + ". Wait for it to end, or stop it\nTo stop it:  argocd app terminate-op " + plain.ShellWord(name)
	}
	return plan
}

// StartsAutomatedSync implements gitops.SyncDropper. Auto-sync and self-heal both start with this write. So does a
// promoter's sync, which may overwrite an operation that is running.
func (pauser) StartsAutomatedSync(write gitops.Write) bool {
	automated := fields.Of("operation", "initiatedBy", "automated")
	return write.New.At(automated).IsTrue() && !write.Old.At(automated).IsTrue()
}

// DropAutomatedSync implements gitops.SyncDropper. The write also clears the last operation's state, which
// is put back so that a rollback's result stays readable.
func (pauser) DropAutomatedSync(write gitops.Write, next map[string]any) {
	for _, path := range []fields.Path{fields.Of("operation"), operationState} {
		path.Set(next, write.Old.At(path).Decode(), 0)
	}
}
