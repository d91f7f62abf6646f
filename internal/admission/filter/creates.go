package filter

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// IsKept is false of what nobody would put in Git: questions to the API server, Events, Leases and gitonly's own records.
func IsKept(object v1alpha1.ObjectRef) bool {
	kind := object.Group + "/" + object.Kind
	return !slices.Contains(neverManaged, kind) && kind != "/Binding" && object.Group != "authorization.k8s.io" && object.Group != v1alpha1.Group
}

// asksForCreates is the term of the namespaceSelector by which the API server sends the guard no other namespace's creates.
func asksForCreates(term metav1.LabelSelectorRequirement) bool {
	return term.Key == v1alpha1.LabelCreates && term.Operator == metav1.LabelSelectorOpIn &&
		slices.Equal(term.Values, []string{string(v1alpha1.CreatesWarn), string(v1alpha1.CreatesDeny)})
}
