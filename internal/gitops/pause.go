package gitops

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// Pauser keeps an engine from syncing an owner, and can bring that to an earlier revision meanwhile.
type Pauser interface {
	Rollbacker

	PlanPause(owner *fields.Object) PausePlan
	// Foresee names what would stop or stall a pause or a rollback.
	Foresee(View, Intent) Outlook
}

// PausePlan says how an owner is paused.
type PausePlan struct {
	// Syncing is set while a sync runs, which a pause would not stop. It says what the engine is doing, and what a user can do.
	Syncing string
	// QueuesRollback is set if a rollback may be asked for all the same. The engine starts it when that sync has ended.
	QueuesRollback bool
	// Suspend is the owner's field that stops it. If there is none, the engine is a SyncDropper.
	Suspend fields.Path
}

// SyncDropper is a Pauser whose engine starts a sync when a request is written to the owner, as it does itself for an automated one.
// next is the owner as it is to be stored.
type SyncDropper interface {
	StartsAutomatedSync(Write) bool
	// DropAutomatedSync is for a write that starts one.
	DropAutomatedSync(write Write, next map[string]any)
	// StopRollback takes back what is left of a rollback whose window has ended, and reports whether anything was.
	StopRollback(owner *fields.Object, rollback *v1alpha1.Rollback, next map[string]any) bool
	// Resume makes the engine roll out whatever it missed during a pause, with a full sync and at once.
	Resume(owner *fields.Object, next map[string]any)
	// CompleteSync is for a write that starts an automated sync just after a pause. It makes that sync a full one, if one was missed.
	CompleteSync(write Write, next map[string]any)
	// Generator is the object that made an owner, and that may be what starts its syncs.
	Generator(owner *fields.Object) (v1alpha1.ObjectRef, bool)
	// RollOutAgain tells a generator, through its status, that the named owner is no longer at the revision that it rolled out.
	RollOutAgain(generator *fields.Object, name string, next map[string]any)
}

// Reach lists the namespaces in which the owner has objects. The empty name stands for cluster-scoped objects other than Namespaces.
func (o *Owner) Reach() []string {
	return slice.SortedSet(slices.Concat(o.namespaces, o.clusterScoped))
}

func (o *Owner) noteClusterScoped(key catalog.Key) {
	home := ""
	if key.Group == "" && key.Kind == "Namespace" {
		home = key.Name
	}
	if !slices.Contains(o.clusterScoped, home) {
		o.clusterScoped = append(o.clusterScoped, home)
	}
}
