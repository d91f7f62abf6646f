package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LabelOrigin is on a record in the guard's namespace that its own namespace could not keep, and names that one.
const LabelOrigin = Group + "/origin"

// Origin is the namespace that a record belongs to. home is the guard's. Elsewhere the label counts for nothing,
// since a tenant could set it.
func Origin(record metav1.Object, home string) string {
	if origin := record.GetLabels()[LabelOrigin]; origin != "" && record.GetNamespace() == home {
		return origin
	}
	return record.GetNamespace()
}
