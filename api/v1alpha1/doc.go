// Package v1alpha1 holds gitonly's records, and the keys that people set on their own objects.
//
// +kubebuilder:object:generate=true
// +groupName=gitonly.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Group is the API group of the records, and the prefix of every annotation and label.
const Group = "gitonly.dev"

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha1"}

// AddToScheme registers the record types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &BreakGlass{}, &BreakGlassList{}, &BreakGlassPart{}, &BreakGlassPartList{},
		&AuditEntry{}, &AuditEntryList{}, &Coverage{}, &CoverageList{})
	scheme.AddKnownTypes(GroupVersion, &RollbackLimit{}, &RollbackLimitList{}, &Roster{}, &RosterList{},
		&Hub{}, &HubList{}, &Mirror{}, &MirrorList{}, &Spoke{}, &SpokeList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
