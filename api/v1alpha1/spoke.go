package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Spoke is on a hub, and says how the link finds one cluster. Only the link writes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=spokes,scope=Cluster
// +kubebuilder:printcolumn:name="Spoke",type=string,JSONPath=`.status.name`
// +kubebuilder:printcolumn:name="Guard",type=string,JSONPath=`.status.guardVersion`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.status.mode`
// +kubebuilder:printcolumn:name="Owners",type=integer,JSONPath=`.status.owners`
// +kubebuilder:printcolumn:name="Last contact",type=date,JSONPath=`.status.lastContact`
// +kubebuilder:printcolumn:name="Problem",type=string,JSONPath=`.status.problem`
type Spoke struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   SpokeSpec   `json:"spec"`
	Status SpokeStatus `json:"status,omitzero"`
}

// SpokeSpec names the object that has the engine's credentials for the cluster.
type SpokeSpec struct {
	Engine    string `json:"engine"`
	Namespace string `json:"namespace"`
	// Secret is its name, and Key is the entry that an owner names. With ConfigMap, the engine uses a cloud's identity instead.
	Secret    string `json:"secret,omitempty"`
	Key       string `json:"key,omitempty"`
	ConfigMap string `json:"configMap,omitempty"`
}

// SpokeStatus is what the link last found.
type SpokeStatus struct {
	Name     string `json:"name,omitempty"`
	Server   string `json:"server,omitempty"`
	Identity string `json:"identity,omitempty"`
	// Owners counts those that deploy there.
	Owners int `json:"owners"`
	// ReportedAt is when the link wrote this, and LastContact when the cluster last answered it.
	ReportedAt  *metav1.Time `json:"reportedAt,omitempty"`
	LastContact *metav1.Time `json:"lastContact,omitempty"`
	// NoGuard is set if the cluster has answered that it has none. GuardSeen is when its guard last reported.
	NoGuard      bool         `json:"noGuard,omitempty"`
	GuardVersion string       `json:"guardVersion,omitempty"`
	GuardSeen    *metav1.Time `json:"guardSeen,omitempty"`
	Mode         string       `json:"mode,omitempty"`
	// IsHub is set if the credentials lead to the hub itself, which needs no link.
	IsHub bool `json:"isHub,omitempty"`
	// Problem says why the mirrors are not current.
	Problem string `json:"problem,omitempty"`
	// Merges are the spoke's latest that the link has seen their owners at. A rollback may go back to those.
	Merges []Merge `json:"merges,omitempty"`
}

// SpokeList is a list of Spoke.
//
// +kubebuilder:object:root=true
type SpokeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Spoke `json:"items"`
}
