package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RollbackLimit tells the API server what an engine may not do during one rollback. The chart's admission
// policy enforces it, so it holds while the guard is down. The guard creates it, and deletes it afterwards.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=rollbacklimits,scope=Cluster
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.windowNamespace`
// +kubebuilder:printcolumn:name="Window",type=string,JSONPath=`.spec.window`
// +kubebuilder:printcolumn:name="App",type=string,JSONPath=`.spec.apps[0].object.name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RollbackLimit struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RollbackLimitSpec `json:"spec"`
}

// RollbackLimitSpec says whom the limit binds, and to what.
type RollbackLimitSpec struct {
	WindowNamespace string `json:"windowNamespace"`
	Window          string `json:"window"`
	// Pin is the field that holds the apps at the earlier revision. The limit stays until that has lost its effect.
	Pin *PauseField `json:"pin,omitempty"`
	// Apps are the owner, and then those that share its source.
	Apps []LimitedApp `json:"apps"`
	// Everywhere and DeleteData are the rollback's.
	Everywhere bool `json:"everywhere"`
	DeleteData bool `json:"deleteData"`
	// Hubs are the identities that hubs write as, if the apps are on one. Apps that share a source can each have their own.
	Hubs []string `json:"hubs,omitempty"`
	// Data has the apps' objects of the kinds that can hold data, as KIND/NAMESPACE/NAME.
	Data []string `json:"data,omitempty"`
}

// LimitedApp is an owner that a rollback brings to an earlier revision.
type LimitedApp struct {
	Object ObjectRef `json:"object"`
	// Namespaces are where it may write. The empty name stands for cluster-scoped objects.
	Namespaces []string `json:"namespaces,omitempty"`
	Prunes     bool     `json:"prunes"`
	// Listed is set if the owner has an inventory, so that Data has its objects.
	Listed bool `json:"listed"`
}

// RollbackLimitList is a list of RollbackLimit.
//
// +kubebuilder:object:root=true
type RollbackLimitList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RollbackLimit `json:"items"`
}
