package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BreakGlass records one window: who opened it and why, every change made under it, and how each
// ended. It lives in the namespace of the annotated object, in a Namespace itself, or in the guard's
// namespace for other cluster-scoped objects. Only the guard writes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=breakglasses,shortName=bg,categories=gitonly
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.target.kind`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.target.name`
// +kubebuilder:printcolumn:name="By",type=string,JSONPath=`.spec.grants[0].by`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expiresAt`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.spec.grants[0].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.spec.grants[0].at`
type BreakGlass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BreakGlassSpec   `json:"spec"`
	Status BreakGlassStatus `json:"status,omitzero"`
}

// BreakGlassSpec is the window as it was asked for.
type BreakGlassSpec struct {
	Scope Scope `json:"scope"`
	// Target is the object that carries the annotation. In the scopes Owner and Namespace it may be a ConfigMap
	// that stands for them, and the window then covers nothing outside that ConfigMap's namespace.
	Target ObjectRef `json:"target"`
	// Owner manages the target or, in the scope Owner, is the owner whose objects are covered.
	Owner *OwnerRef `json:"owner,omitempty"`
	// Grants are the opening, then each extension.
	// +kubebuilder:validation:MinItems=1
	Grants []Grant `json:"grants"`
	// ExpiresAt is the end of the latest grant.
	ExpiresAt metav1.Time `json:"expiresAt"`
	// UIAllowedBy is set if writes through Argo CD's UI may use the window. They are recorded under this name.
	UIAllowedBy string   `json:"uiAllowedBy,omitempty"`
	Pause       *Pause   `json:"pause,omitempty"`
	Relayed     *Relayed `json:"relayed,omitempty"`
}

// Scope says what a window covers, besides its target.
type Scope string

// The scopes.
const (
	ScopeObject    Scope = "Object"
	ScopeOwner     Scope = "Owner"
	ScopeNamespace Scope = "Namespace"
)

// Grant is one opening or extension.
type Grant struct {
	By     string      `json:"by"`
	Reason string      `json:"reason"`
	At     metav1.Time `json:"at"`
	Until  metav1.Time `json:"until"`
	Ticket string      `json:"ticket,omitempty"`
}

// BreakGlassStatus is what happened under the window.
type BreakGlassStatus struct {
	// State follows the clock within seconds while a guard runs. OpenAt is exact.
	State WindowState `json:"state,omitempty"`
	// AwaitingAnnotation is set from the admission of an opening, or of a pause, until the guard has read its annotation
	// back from the stored object. Meanwhile the guard pauses nothing, rolls nothing back and notifies nobody.
	AwaitingAnnotation bool `json:"awaitingAnnotation,omitempty"`
	// ClosedAt is set when the window ended before it expired.
	ClosedAt *metav1.Time `json:"closedAt,omitempty"`
	ClosedBy string       `json:"closedBy,omitempty"`
	// CloseCause says why a window ended that nobody closed: Deleted or AnnotationMissing.
	CloseCause Cause `json:"closeCause,omitempty"`
	// ResumedAt is when the guard ended the window's pause.
	ResumedAt *metav1.Time    `json:"resumedAt,omitempty"`
	Rollback  *RollbackStatus `json:"rollback,omitempty"`
	Relay     *RelayStatus    `json:"relay,omitempty"`
	// EarlierRollbacks are the last few that a later rollback in this window has replaced.
	EarlierRollbacks []RollbackReport `json:"earlierRollbacks,omitempty"`
	// Merges are the commits that brought the window's fixes into Git. A later rollback may go back to one.
	Merges []Merge `json:"merges,omitempty"`
	// Created are the objects, of the kinds that the guard may list, that people created in the window's namespaces
	// while it was open. CreatedComplete is set once the guard has looked after the window's end.
	Created         []CreatedObject `json:"created,omitempty"`
	CreatedComplete bool            `json:"createdComplete,omitempty"`
	// WarnedFor is the expiry of which an Event has given notice.
	WarnedFor *metav1.Time `json:"warnedFor,omitempty"`
	// Changes are in the order in which they were admitted.
	Changes []Change `json:"changes,omitempty"`
	// Parts hold the changes that are not in Changes. Only a window over many objects has any.
	Parts []PartSummary `json:"parts,omitempty"`
	// Reviews are the sign-offs. Adding one is the only change that a person can make to a record.
	// +kubebuilder:validation:MaxItems=20
	Reviews []Review `json:"reviews,omitempty"`
}

// WindowState sums a window up.
type WindowState string

// The states.
const (
	StateOpen WindowState = "Open"
	// StateUnsettled is an ended window with changes that are neither in Git nor undone, or with a pause that its hub has yet to end.
	StateUnsettled WindowState = "Unsettled"
	StateSettled   WindowState = "Settled"
)

// Change is one field changed, or one object deleted, under a window.
type Change struct {
	Object  ObjectRef        `json:"object"`
	Owner   *OwnerRef        `json:"owner,omitempty"`
	Sources []Source         `json:"sources,omitempty"`
	By      string           `json:"by"`
	At      metav1.MicroTime `json:"at"`
	Class   Class            `json:"class"`

	// Path names the field for people. It is empty when the object was deleted.
	Path string `json:"path,omitempty"`
	// Steps name the field for programs, as managedFields does: f:spec, f:ports, k:{"port":80}.
	Steps []string `json:"steps,omitempty"`
	// Before and After are JSON, and empty where the field is absent. Secret values,
	// credentials and very long strings are replaced by "gitonly-hash:" and a keyed hash.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Position is where a removed list item stood.
	Position int `json:"position,omitempty"`
	// Drifted is set when Before was not Git's value either.
	Drifted bool `json:"drifted,omitempty"`
	// Transient is set on a request that the engine consumes, such as a sync. It is never held.
	Transient bool `json:"transient,omitempty"`
	// PartOfPause is set on a field that pauses the owner. The guard puts it back, and it is not meant for Git.
	PartOfPause bool `json:"partOfPause,omitempty"`
	// Replacement is set if the object was deleted, and then created with this change. By is who deleted it.
	Replacement bool `json:"replacement,omitempty"`
	// ViaUI is set if the change was made through Argo CD's UI. By is then who allowed that.
	ViaUI bool `json:"viaUI,omitempty"`
	// Revision identifies what the owner had last compared when the change was made.
	Revision string `json:"revision,omitempty"`
	// Irreversible is set if the API server lets nobody undo the change. It stays held until Git has it.
	Irreversible bool `json:"irreversible,omitempty"`

	Outcome Outcome `json:"outcome"`
	Cause   Cause   `json:"cause,omitempty"`
	// Commit is the revision that brought an InGit or an Overridden.
	Commit string `json:"commit,omitempty"`
	// Unconfirmed is set while the outcome rests on a write that was admitted, and has not been seen stored.
	Unconfirmed bool         `json:"unconfirmed,omitempty"`
	SettledAt   *metav1.Time `json:"settledAt,omitempty"`
	Evidence    Evidence     `json:"evidence,omitzero"`
}

// IsDeletion reports whether the whole object was deleted.
func (c *Change) IsDeletion() bool { return len(c.Steps) == 0 }

// Confirmed reports whether there is evidence for the outcome. A change with no cause was recorded by a
// release that kept no evidence.
func (c *Change) Confirmed() bool { return !c.Unconfirmed && c.Cause != "" }

// Opening is the grant that opened the window.
func (b *BreakGlass) Opening() Grant {
	if len(b.Spec.Grants) == 0 {
		return Grant{}
	}
	return b.Spec.Grants[0]
}

// Ticket is the first that was given, at the opening or with an extension. It may be empty.
func (b *BreakGlass) Ticket() string {
	for _, grant := range b.Spec.Grants {
		if grant.Ticket != "" {
			return grant.Ticket
		}
	}
	return ""
}

// EndsAt is when the window was closed, or else when it expires.
func (b *BreakGlass) EndsAt() time.Time {
	if b.Status.ClosedAt != nil {
		return b.Status.ClosedAt.Time
	}
	return b.Spec.ExpiresAt.Time
}

// OpenAt reports whether the window is neither closed nor expired.
func (b *BreakGlass) OpenAt(now time.Time) bool {
	return b.Status.ClosedAt == nil && now.Before(b.Spec.ExpiresAt.Time)
}

// StateAt is the window's state by the clock.
func (b *BreakGlass) StateAt(now time.Time) WindowState {
	switch {
	case b.OpenAt(now):
		return StateOpen
	// A relayed pause's fields are on the hub, so no change here shows that they are still set.
	case b.Outstanding() > 0 || b.Relay() != nil && b.Status.ResumedAt == nil:
		return StateUnsettled
	default:
		return StateSettled
	}
}

// Outstanding counts the changes that are not settled.
func (b *BreakGlass) Outstanding() int {
	count := b.outstandingInParts()
	for i := range b.Status.Changes {
		if !b.Status.Changes[i].Outcome.Settled() {
			count++
		}
	}
	return count
}

// OutstandingFixes is Outstanding without the fields of a pause, which are not meant for Git.
func (b *BreakGlass) OutstandingFixes() int {
	count := b.outstandingInParts()
	for i := range b.Status.Changes {
		if change := &b.Status.Changes[i]; !change.Outcome.Settled() && !change.PartOfPause {
			count++
		}
	}
	return count
}

// OutstandingIrreversible counts the changes that stay held after the window, because nobody can undo them.
func (b *BreakGlass) OutstandingIrreversible() int {
	count := 0
	for _, summary := range b.Status.Parts {
		count += summary.Irreversible
	}
	for i := range b.Status.Changes {
		if change := &b.Status.Changes[i]; !change.Outcome.Settled() && change.Irreversible {
			count++
		}
	}
	return count
}

// Covers reports whether an object, managed by owner (which may be nil), is in the window's scope.
func (b *BreakGlass) Covers(object ObjectRef, owner *OwnerRef) bool {
	switch {
	case object.UID == b.Spec.Target.UID || b.Spec.Pause.Sets(object):
		return true
	case b.OnConfigMap() && object.Namespace != b.Spec.Target.Namespace:
		return false
	case b.Spec.Scope == ScopeNamespace:
		return object.Namespace == b.Spec.Target.HomeNamespace()
	case b.Spec.Scope == ScopeOwner:
		return owner != nil && b.Spec.Owner != nil && *owner == *b.Spec.Owner
	default:
		return false
	}
}

// Subject names what the window is on. That is its target, unless the target only stands for an app or a namespace.
func (b *BreakGlass) Subject() string {
	switch namespace := b.Spec.Target.Namespace; {
	case !b.OnConfigMap():
		return b.Spec.Target.String()
	case b.Spec.Relayed != nil:
		return b.Spec.Owner.String() + " for the spoke " + b.Spec.Relayed.Spoke
	case b.Spec.Scope == ScopeOwner && b.Spec.Owner != nil:
		return b.Spec.Owner.String() + " in namespace " + namespace
	default:
		return "Namespace " + namespace
	}
}

// OnConfigMap reports whether the target is a ConfigMap that stands for an app's objects in its namespace, or for that namespace.
func (b *BreakGlass) OnConfigMap() bool {
	return b.Spec.Scope != ScopeObject && b.Spec.Target.Group == "" && b.Spec.Target.Kind == "ConfigMap"
}

// BreakGlassList is a list of BreakGlass.
//
// +kubebuilder:object:root=true
type BreakGlassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []BreakGlass `json:"items"`
}
