package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LinkManager is the field manager of the link's writes to a spoke.
const LinkManager = "gitonly-link"

// Hub tells a spoke that another cluster's engine deploys to it, and as whom. That hub's link writes it every few seconds, as a
// heartbeat. The chart's admission policy lets only the identity that it names do so.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=hubs,scope=Cluster
// +kubebuilder:printcolumn:name="Hub",type=string,JSONPath=`.spec.name`
// +kubebuilder:printcolumn:name="Engine",type=string,JSONPath=`.spec.engine`
// +kubebuilder:printcolumn:name="Identity",type=string,JSONPath=`.spec.identity`
// +kubebuilder:printcolumn:name="Heartbeat",type=date,JSONPath=`.spec.heartbeat`
type Hub struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HubSpec `json:"spec"`
}

// HubSpec is what the link says of itself.
type HubSpec struct {
	// Cluster is the UID of the hub's Namespace kube-system, and Name is its value clusterName, or else the start of that UID.
	Cluster string `json:"cluster"`
	Name    string `json:"name"`
	Engine  string `json:"engine"`
	// Identity is the user that the link writes as. It ends in * if that is an AWS role, whose session name varies.
	Identity string `json:"identity"`
	// Heartbeat is sent only while every Mirror is current. Since is when the link last began to mirror without a break.
	// Both are absent until the first mirrors are complete.
	Heartbeat *metav1.Time `json:"heartbeat,omitempty"`
	Since     *metav1.Time `json:"since,omitempty"`
}

// HubList is a list of Hub.
//
// +kubebuilder:object:root=true
type HubList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Hub `json:"items"`
}
