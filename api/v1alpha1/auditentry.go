package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AuditEntry records a decision, and how often it was repeated within one clock hour. It lives in the
// object's namespace, or in the guard's if there is none. Only the guard writes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=auditentries,shortName=ae,categories=gitonly
// +kubebuilder:printcolumn:name="Verdict",type=string,JSONPath=`.spec.verdict`
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=`.spec.user`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.object.kind`
// +kubebuilder:printcolumn:name="Object",type=string,JSONPath=`.spec.object.name`
// +kubebuilder:printcolumn:name="Field",type=string,JSONPath=`.spec.fields[0].path`
// +kubebuilder:printcolumn:name="Owner",type=string,JSONPath=`.spec.owner.name`
// +kubebuilder:printcolumn:name="Count",type=integer,JSONPath=`.status.count`
// +kubebuilder:printcolumn:name="Last seen",type=date,JSONPath=`.status.lastSeen`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.spec.reason`,priority=1
type AuditEntry struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Decision `json:"spec"`
	// Status is absent only where a backup was restored without it.
	// +optional
	Status Occurrences `json:"status"`
	// Changes follow an emergency write, or one that the mode let through, to its end. They are never held.
	Changes []Change `json:"changes,omitempty"`
}

// Decision is what the guard made of one request. The log line, the audit annotation and the
// AuditEntry all carry it.
type Decision struct {
	Verdict Verdict `json:"verdict"`
	// Reason says why in one line. For the verdicts of a window it is the responder's reason.
	Reason string `json:"reason,omitempty"`
	// Mode is the mode that applied: enforce, warn or audit.
	Mode string `json:"mode,omitempty"`

	User string `json:"user,omitempty"`
	// Actor is person, controller, engine or system.
	Actor        string `json:"actor,omitempty"`
	FieldManager string `json:"fieldManager,omitempty"`
	// StartedBy says what started the pod that wrote, if that decided Actor: git, controller, hand or unreadable.
	StartedBy string `json:"startedBy,omitempty"`
	// ViaUI is set when User is an engine's UI, acting for someone else.
	ViaUI bool `json:"viaUI,omitempty"`
	// InitiatedBy is who the UI says that was. Without it, the write is unattributed.
	InitiatedBy string `json:"initiatedBy,omitempty"`

	// Operation is CREATE, UPDATE or DELETE.
	Operation   string    `json:"operation,omitempty"`
	Subresource string    `json:"subresource,omitempty"`
	Object      ObjectRef `json:"object"`
	Owner       *OwnerRef `json:"owner,omitempty"`
	// Fields are the first of the changes that mattered, and MoreFields counts the rest.
	Fields     []Field `json:"fields,omitempty"`
	MoreFields int     `json:"moreFields,omitempty"`

	// Window is the BreakGlass concerned, as NAMESPACE/NAME, and Until is when it expires.
	Window string       `json:"window,omitempty"`
	Until  *metav1.Time `json:"until,omitempty"`
	// Ticket is the one given with a window's opening, extension or sign-off.
	Ticket string `json:"ticket,omitempty"`
}

// Field is a changed field, with values that are shortened and safe to show. An absent value is empty.
type Field struct {
	Path  string `json:"path"`
	Class Class  `json:"class"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
	// GitValue is the value that an allowed write overwrote, if the engine had set it, and it is short and no credential.
	GitValue string `json:"gitValue,omitempty"`
}

// Verdict is the kind of a Decision.
type Verdict string

// Verdicts that are kept as an AuditEntry.
const (
	VerdictDenied Verdict = "denied"
	// VerdictWouldDeny was let through only because the mode is warn or audit.
	VerdictWouldDeny Verdict = "would-deny"
	VerdictWarned    Verdict = "warned"
	// VerdictAllowed makes an object differ from Git, but is a controller's, was excused by a policy, or creates a Pod or a Job.
	VerdictAllowed Verdict = "allowed"
	// VerdictEmergency is a write by a member of the emergency group.
	VerdictEmergency   Verdict = "emergency"
	VerdictModeChanged Verdict = "mode-changed"
	// VerdictSettingsChanged is a change of the guard's settings or of a namespace's mode, however it was made.
	VerdictSettingsChanged Verdict = "settings-changed"
	// VerdictRecordDeleted is the deletion of a record by anyone but the guard and Kubernetes itself.
	VerdictRecordDeleted Verdict = "record-deleted"
)

// Verdicts that are kept in a BreakGlass.
const (
	VerdictWindowOpened   Verdict = "window-opened"
	VerdictWindowExtended Verdict = "window-extended"
	VerdictWindowClosed   Verdict = "window-closed"
	// VerdictBreakGlass is a write under a window. It may be the write that opened it.
	VerdictBreakGlass Verdict = "break-glass"
	// VerdictSignedOff is a review of a window.
	VerdictSignedOff Verdict = "signed-off"
)

// Occurrences counts the repeats of a Decision.
type Occurrences struct {
	Count     int64       `json:"count"`
	FirstSeen metav1.Time `json:"firstSeen"`
	LastSeen  metav1.Time `json:"lastSeen"`
}

// AuditEntryList is a list of AuditEntry.
//
// +kubebuilder:object:root=true
type AuditEntryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AuditEntry `json:"items"`
}
