package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RosterName is the name of a cluster's only Roster.
const RosterName = "cluster"

// MostOnRoster is how many owners a Roster lists, which keeps it within etcd's limit. The objects of one that is left out stay guarded when it goes.
const MostOnRoster = 10_000

// Roster lists the owners that the guard has seen. An object whose owner is missing is an orphan only if that owner is listed:
// any other may be on a hub. Only the guard writes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=rosters,scope=Cluster
type Roster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Owners are by KIND/NAMESPACE/NAME, which @HUB follows for a mirrored one. A value is when the owner was found gone, or empty.
	Owners map[string]string `json:"owners,omitempty"`
	// HubAccounts are the ServiceAccounts here that an engine's tools make for a hub, as user names.
	HubAccounts []string `json:"hubAccounts,omitempty"`
	// HubWriters are the users that seem to be hubs with no link.
	HubWriters []HubWriter `json:"hubWriters,omitempty"`
	// SurveyedAt is when the guard last looked through the cluster for marks of unknown owners that it had missed.
	SurveyedAt *metav1.Time `json:"surveyedAt,omitempty"`
	// SurveyedHubs are the names of the Hubs that there were then.
	SurveyedHubs []string `json:"surveyedHubs,omitempty"`
	// UnknownMarks are those marks, while they are there: one for each engine and namespace.
	UnknownMarks []UnknownMark `json:"unknownMarks,omitempty"`
}

// UnknownMark is on an object whose owner the guard has never seen.
type UnknownMark struct {
	Object ObjectRef `json:"object"`
	Owner  OwnerRef  `json:"owner"`
	// FoundAt is the time of that survey. The mark says nothing about a Namespace or a CRD that is newer.
	FoundAt metav1.Time `json:"foundAt"`
	// MayBeLeftover is set if a deleted app of a local or linked engine may have left it, and no engine has written to it since.
	MayBeLeftover bool `json:"mayBeLeftover,omitempty"`
}

// HubWriter is a user who has sent a write as an engine does, for an object that no owner here lists.
type HubWriter struct {
	User string `json:"user"`
	// Namespace is the only one in which this counts. It is empty if the user may write that kind in all of them, or it has no namespaces.
	Namespace string `json:"namespace,omitempty"`
	// Object is one that was written to, and Owner is what its mark names. A CRD and a Helm release's Secret name none.
	Object ObjectRef `json:"object"`
	Owner  OwnerRef  `json:"owner"`
	// MayBeLinked is set for a create by a link's identity, or while a link was down. It says nothing about other namespaces.
	MayBeLinked bool `json:"mayBeLinked,omitempty"`
	// Until is set if the user has sent only dry runs, as a person's `flux diff` does too. Each further one moves it.
	Until *metav1.Time `json:"until,omitempty"`
}

// CountsIn reports whether the writer may have objects in a namespace.
func (w HubWriter) CountsIn(namespace string) bool {
	if w.Namespace == "" {
		return !w.MayBeLinked
	}
	return w.Namespace == namespace
}

// RosterList is a list of Roster.
//
// +kubebuilder:object:root=true
type RosterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Roster `json:"items"`
}
