package v1alpha1

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Rollback is set on a pause for which the owner is brought to an earlier revision.
type Rollback struct {
	By string           `json:"by"`
	At metav1.MicroTime `json:"at"`
	// ID names the earlier revision exactly: the value that pins a Flux source, or an entry of an Application's history.
	// A commit that this history lacks follows, after a plus sign, the entry whose sources it is rendered with.
	ID      string           `json:"id"`
	Sources []RollbackSource `json:"sources"`
	// SharedWith are the other owners that use the pinned source, and so go back too.
	SharedWith []OwnerRef `json:"sharedWith,omitempty"`
	// DeleteData lets the engine delete objects that hold data, where the owner prunes.
	DeleteData bool `json:"deleteData,omitempty"`
	// RehearseOnly stops the rollback once the engine has said what it would do.
	RehearseOnly bool `json:"rehearseOnly,omitempty"`
	// Everywhere is set if By is a responder cluster-wide. If not, the rollback may write only where
	// the owner deploys already, and in Namespaces.
	Everywhere bool     `json:"everywhere,omitempty"`
	Namespaces []string `json:"namespaces,omitempty"`
	// Plan is what the plugin worked out from Git, and showed. Like a reason, it is the responder's own word.
	Plan *RollbackPlan `json:"plan,omitempty"`
}

// RollbackPlan lists what a rollback does. Of an object's content, it has only the images.
type RollbackPlan struct {
	// Steps that change an image come first. More counts those that are left out.
	Steps []RollbackStep `json:"steps,omitempty"`
	More  int            `json:"more,omitempty"`
	// Namespaces are all that the rollback writes to. The empty name stands for cluster-scoped objects.
	Namespaces []string `json:"namespaces,omitempty"`
	// Unknown says what could not be learned. The steps are then not all that the rollback does.
	Unknown string `json:"unknown,omitempty"`
}

// RollbackStep is what a rollback does to one object.
type RollbackStep struct {
	Action RollbackAction `json:"action"`
	Object ObjectRef      `json:"object"`
	// From are the images that go, and To are those that come.
	From []string `json:"from,omitempty"`
	To   []string `json:"to,omitempty"`
	// Data is set if deleting the object would destroy data. If the rollback creates or changes the object,
	// it is set only where Git no longer has the object, so that the engine deletes it when the window ends.
	Data bool `json:"data,omitempty"`
}

// RollbackAction is the kind of a step.
type RollbackAction string

// The actions.
const (
	ActionChange RollbackAction = "Change"
	ActionCreate RollbackAction = "Create"
	ActionDelete RollbackAction = "Delete"
	// ActionKeep leaves an object as it is, although the earlier revision lacks it or has it otherwise.
	ActionKeep RollbackAction = "Keep"
)

// RollbackSource is the step back in one source. From and To are commits if Git is set, and otherwise chart versions or digests.
type RollbackSource struct {
	URL  string `json:"url,omitempty"`
	Git  bool   `json:"git,omitempty"`
	From string `json:"from"`
	To   string `json:"to"`
}

// RollbackStatus is what the engine has reported of a rollback.
type RollbackStatus struct {
	Phase RollbackPhase `json:"phase"`
	// Message is in the guard's words. The engine's own are not kept, since they can quote a Secret.
	Message string `json:"message,omitempty"`
	// Plan is from the engine's own rehearsal. Only Argo CD makes one.
	Plan *RollbackPlan `json:"plan,omitempty"`
}

// RollbackReport is a rollback, and how it stands or ended.
type RollbackReport struct {
	Rollback `json:",inline"`

	Phase   RollbackPhase `json:"phase,omitempty"`
	Message string        `json:"message,omitempty"`
}

// Merge is a commit that brought a fix into Git. Argo CD finds nothing to sync then, so its history lacks the commit.
type Merge struct {
	Owner  OwnerRef `json:"owner"`
	Commit string   `json:"commit"`
	// FixedAt is when the fix was made, and At is when Git was seen to have it.
	FixedAt metav1.Time `json:"fixedAt"`
	At      metav1.Time `json:"at"`
}

// RollbackPhase is how far a rollback has come.
type RollbackPhase string

// The phases.
const (
	RollbackPending RollbackPhase = "Pending"
	// RollbackRehearsed ends a rollback that was only to be rehearsed.
	RollbackRehearsed RollbackPhase = "Rehearsed"
	// RollbackRefused means that the guard did not let the rollback start, so nothing has changed.
	RollbackRefused   RollbackPhase = "Refused"
	RollbackRunning   RollbackPhase = "Running"
	RollbackSucceeded RollbackPhase = "Succeeded"
	RollbackFailed    RollbackPhase = "Failed"
	// RollbackUndone means that the engine deployed another revision while the window was still open.
	RollbackUndone RollbackPhase = "Undone"
)

// Rollback is the window's latest, or nil.
func (b *BreakGlass) Rollback() *Rollback {
	if b.Spec.Pause == nil {
		return nil
	}
	return b.Spec.Pause.Rollback
}

// Rollbacks are all of the window's, oldest first. Each has the engine's plan, or else the one that was shown.
func (b *BreakGlass) Rollbacks() []RollbackReport {
	rollback := b.Rollback()
	if rollback == nil {
		return nil
	}
	latest := RollbackReport{Rollback: *rollback}
	if status := b.Status.Rollback; status != nil {
		latest.Phase, latest.Message, latest.Plan = status.Phase, status.Message, cmp.Or(status.Plan, rollback.Plan)
	}
	return append(slices.Clip(b.Status.EarlierRollbacks), latest)
}
