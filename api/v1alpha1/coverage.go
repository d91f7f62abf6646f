package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CoverageName is the name of a cluster's only Coverage.
const CoverageName = "cluster"

// Coverage records when the guard was in force, and which records are gone. A cluster has one, and only the guard writes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=coverages,scope=Cluster
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.status.clusterName`
// +kubebuilder:printcolumn:name="Since",type=string,JSONPath=`.status.since`
// +kubebuilder:printcolumn:name="Last seen",type=date,JSONPath=`.status.lastSeen`
type Coverage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Status is absent only where a backup was restored without it.
	// +optional
	Status CoverageStatus `json:"status"`
}

// CoverageStatus is what the replicas have seen.
type CoverageStatus struct {
	// ClusterName is the chart's value of that name.
	ClusterName string `json:"clusterName,omitempty"`
	// Since is when a replica first wrote this record. Nothing is known of gaps before then.
	Since metav1.Time `json:"since"`
	// LastSeen is how far the replicas have watched. Up to then, any time that no gap covers is vouched for.
	LastSeen metav1.Time `json:"lastSeen"`
	// Gaps are the times when the guard was not in force, oldest first.
	Gaps []Gap `json:"gaps,omitempty"`
	// Discards count the records that retention deleted, or that were never stored.
	Discards []Discard `json:"discards,omitempty"`
	// InUse says which windows depend on the guard, and what to do about each. While it is set, the chart's
	// admission policy refuses to remove gitonly.
	InUse string `json:"inUse,omitempty"`

	// Webhooks has the UIDs of the webhook configurations, in a record that 0.2.0 began. Nothing reads it.
	Webhooks string `json:"webhooks,omitempty"`
	// Settings are those last in force, by path, in a form that is safe to show.
	Settings map[string]string `json:"settings,omitempty"`
	// NamespaceModes are the modes that namespaces' labels last set.
	NamespaceModes map[string]string `json:"namespaceModes,omitempty"`
	// SettingsChanges numbers the entries about settings, so that two replicas write one entry for one change.
	SettingsChanges int `json:"settingsChanges,omitempty"`
}

// Gap is a time when the guard was not in force.
type Gap struct {
	From metav1.Time `json:"from"`
	// To is absent while the gap lasts.
	To    *metav1.Time `json:"to,omitempty"`
	Cause GapCause     `json:"cause"`
	// Detail says what was wrong.
	Detail string `json:"detail,omitempty"`
	// LastSeen is when a replica last found that the gap goes on.
	LastSeen *metav1.Time `json:"lastSeen,omitempty"`
}

// GapCause says why the guard was not in force.
type GapCause string

// The causes of a gap.
const (
	// GapGuardDown means that no replica was watching.
	GapGuardDown GapCause = "guard-down"
	// GapWebhooksMissing means that the API server did not have both webhooks.
	GapWebhooksMissing GapCause = "webhooks-missing"
	// GapWebhooksAltered means that a webhook configuration was not what the chart had rendered.
	GapWebhooksAltered GapCause = "webhooks-altered"
	// GapGuardUnreachable means that the guard ran, but the API server's calls did not reach it.
	GapGuardUnreachable GapCause = "guard-unreachable"
	// GapMisconfigured means that a setting left managed objects unguarded, or could not be used.
	GapMisconfigured GapCause = "misconfigured"
	// GapLinkDown means that a hub's mirrors were not current. Edits were judged, and fixes held, all the same.
	GapLinkDown GapCause = "link-down"
)

// Discard counts the records of one kind that are gone for one reason.
type Discard struct {
	Kind   string        `json:"kind"`
	Reason DiscardReason `json:"reason"`
	// Namespace is the one that lost them. It is empty where any may have.
	Namespace string `json:"namespace,omitempty"`
	Count     int64  `json:"count"`
	// Through is when the newest of them was made.
	Through metav1.Time `json:"through"`
}

// DiscardReason says why records are gone.
type DiscardReason string

// The reasons.
const (
	// DiscardAge and DiscardCount are the limits by which retention deletes records.
	DiscardAge   DiscardReason = "age"
	DiscardCount DiscardReason = "count"
	// DiscardDropped is for decisions that were never stored.
	DiscardDropped DiscardReason = "dropped"
)

// CoverageList is a list of Coverage.
//
// +kubebuilder:object:root=true
type CoverageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Coverage `json:"items"`
}
