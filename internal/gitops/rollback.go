package gitops

import (
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Rollbacker is the part of a Pauser that brings an owner to an earlier revision.
type Rollbacker interface {
	// PlanRollback finds the revision that to names or, if that is empty, the one that ran before the deployed one.
	PlanRollback(view View, owner *fields.Object, to string, past Past) (RollbackPlan, error)
	// RollbackProgress reads the status of an owner, and of the object that is pinned for it, which may be nil.
	RollbackProgress(owner, pinned *fields.Object, rollback *v1alpha1.Rollback, before v1alpha1.RollbackPhase) v1alpha1.RollbackStatus
	// Treats says what an owner makes of an object, by that object's own kind, labels and annotations.
	Treats(owner v1alpha1.OwnerRef, object *fields.Object) (asHook, neverPruned bool)
}

// Past is what the windows' records know to have run. An engine's own history may lack it.
type Past struct {
	Merges []v1alpha1.Merge
	// Rollbacks are those that succeeded.
	Rollbacks []v1alpha1.Rollback
}

// RollbackPlan says how an owner is rolled back.
type RollbackPlan struct {
	v1alpha1.Rollback

	// Pin is the field, of the object Pinned, that is set to the rollback's ID. If there is none, the engine is a Rehearser.
	Pin    fields.Path
	Pinned catalog.Key
	// IsDeployed is set if the owner is at that revision already.
	IsDeployed bool
	// NeverRan is set if the owner's history lacks the revision.
	NeverRan bool
	// Caveat says what the rollback will not do, or is empty.
	Caveat string
	// Recipe is for a responder who may not read the owner. It is nil if only the engine can render the owner's sources.
	Recipe *Recipe
}

// Recipe is all that it takes to render an owner at two revisions.
type Recipe struct {
	// Deployed and Earlier are the sources, each at a commit or a chart's version.
	Deployed []v1alpha1.Source `json:"deployed"`
	Earlier  []v1alpha1.Source `json:"earlier"`
	// Namespace is for the objects that name none.
	Namespace string `json:"namespace,omitempty"`
	// Recurse is set if a folder of manifests includes those below it.
	Recurse bool `json:"recurse,omitempty"`
	Prunes  bool `json:"prunes,omitempty"`
	// Manifest is that of a mirrored owner whose source is pinned.
	Manifest map[string]any `json:"manifest,omitempty"`
}

// Rehearser is a Pauser whose engine rolls back by a sync, and can say beforehand what that sync would do. next is the owner as it is to be stored.
type Rehearser interface {
	// RehearseRollback does nothing while another sync runs, or once it has been done.
	RehearseRollback(owner *fields.Object, of *v1alpha1.Rollback, next map[string]any)
	// Rehearsed reports false unless the last thing that the engine did was that rehearsal. Of an object's content, it knows only the earlier images.
	Rehearsed(owner *fields.Object, of *v1alpha1.Rollback, isNamespaced func(v1alpha1.ObjectRef) bool) ([]rollback.Difference, bool)
	// StartRollback does nothing unless Rehearsed reports true. The sync leaves out the objects that the plan keeps.
	StartRollback(owner *fields.Object, of *v1alpha1.Rollback, plan *v1alpha1.RollbackPlan, next map[string]any)
}

// KeepMarkManager is the field manager of a KeepMark. It starts with "kubectl", so that Flux removes a mark that is left behind.
const KeepMarkManager = "kubectl-gitonly-keep"

// Pinner is a Pauser whose engine rolls back because the owner's source is pinned.
type Pinner interface {
	// KeepMark is the annotation that stops an owner from pruning an object.
	KeepMark(owner v1alpha1.OwnerRef) (key, value string)
	// HasCaughtUp reports whether an object that was pinned now offers what its spec asks for.
	HasCaughtUp(pinned *fields.Object) bool
	// Offers reports whether a pinned source has fetched a revision.
	Offers(pinned *fields.Object, revision string) bool
	// StopsAtRefusal reports whether an owner's sync fails halfway if one of its deletions is refused.
	StopsAtRefusal(owner v1alpha1.OwnerRef) bool
	// SourceRef names the source that an owner deploys from.
	SourceRef(owner *fields.Object) v1alpha1.ObjectRef
	// Recipe says how to render an owner at two revisions. If its source is nil, url stands in for it.
	Recipe(owner, source *fields.Object, url, deployed, earlier string) Recipe
	// RetryUnlessReady makes the engine try an owner again at once.
	RetryUnlessReady(owner *fields.Object, next map[string]any, now time.Time)
}
