package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LabelHub is on a Mirror, and names its Hub.
const LabelHub = Group + "/hub"

// Mirror is what a spoke knows of one owner on a hub. The link writes its spec, and the spoke's guard its status.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=mirrors,scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.owner.kind`
// +kubebuilder:printcolumn:name="Owner",type=string,JSONPath=`.spec.owner.name`
// +kubebuilder:printcolumn:name="Hub",type=string,JSONPath=`.spec.hub`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.spec.sources[0].url`
type Mirror struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   MirrorSpec   `json:"spec"`
	Status MirrorStatus `json:"status,omitzero"`
}

// MirrorSpec has no credential, and of an owner's Helm values and patches only the names.
type MirrorSpec struct {
	// Identity is the writer's. A Mirror counts only while the Hub that it names has the same.
	Hub      string `json:"hub"`
	Identity string `json:"identity"`
	// Owner is named as its marks name it.
	Owner OwnerRef `json:"owner"`
	// Object is JSON: the owner's ignore rules, inventory, history and sync state, as if it deployed to its own cluster.
	Object  string   `json:"object"`
	Sources []Source `json:"sources,omitempty"`
	// Accounts are those that the engine may impersonate for the owner.
	Accounts []string `json:"accounts,omitempty"`
	// Ignore has the rules that the hub's engine applies to all owners.
	Ignore []IgnoreRule `json:"ignore,omitempty"`
	// Ancestors deploy or generate the owner. Neighbours read the same files, and have a name only if they deploy here too.
	Ancestors  []Relative `json:"ancestors,omitempty"`
	Neighbours []Relative `json:"neighbours,omitempty"`
	// Unrouted is set, and the owner's details are left out, if it still exists but the link cannot tell where it deploys.
	Unrouted bool `json:"unrouted,omitempty"`
	// Answers are to the status's requests.
	Answers []RelayAnswer `json:"answers,omitempty"`
	// Fingerprint lets the link tell whether the rest is current.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// IgnoreRule has the shape and the meaning of an entry of Argo CD's ignoreDifferences.
type IgnoreRule struct {
	Group                 string   `json:"group,omitempty"`
	Kind                  string   `json:"kind,omitempty"`
	Name                  string   `json:"name,omitempty"`
	Namespace             string   `json:"namespace,omitempty"`
	JSONPointers          []string `json:"jsonPointers,omitempty"`
	JQPathExpressions     []string `json:"jqPathExpressions,omitempty"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

// Relative is another owner that matters when a fix is written to Git.
type Relative struct {
	Owner   OwnerRef `json:"owner"`
	Sources []Source `json:"sources,omitempty"`
}

// MirrorStatus is what the spoke asks of the hub. The link takes none of it on trust.
type MirrorStatus struct {
	// WatchedUntil asks for every comparison to be mirrored, because a fix awaits its outcome.
	WatchedUntil *metav1.Time `json:"watchedUntil,omitempty"`
	// RecompareAt and RetryAt ask, whenever they change, that the engine compare afresh, or repeat a sync that the guard stopped.
	RecompareAt *metav1.MicroTime `json:"recompareAt,omitempty"`
	RetryAt     *metav1.MicroTime `json:"retryAt,omitempty"`
	// +kubebuilder:validation:MaxItems=20
	Requests []RelayRequest `json:"requests,omitempty"`
	// Merges are the latest commits that brought a fix into Git.
	// +kubebuilder:validation:MaxItems=20
	Merges []Merge `json:"merges,omitempty"`
}

// MirrorList is a list of Mirror.
//
// +kubebuilder:object:root=true
type MirrorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Mirror `json:"items"`
}
