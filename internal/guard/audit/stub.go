package audit

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Stub is the transform of a cache of entries. It keeps only what is needed to decide which entry to read.
func Stub(object any) (any, error) {
	entry, isEntry := object.(*v1alpha1.AuditEntry)
	if !isEntry {
		return object, nil
	}
	return &v1alpha1.AuditEntry{
		ObjectMeta: metav1.ObjectMeta{Namespace: entry.Namespace, Name: entry.Name, ResourceVersion: entry.ResourceVersion},
		Spec:       v1alpha1.Decision{Verdict: entry.Spec.Verdict, Object: entry.Spec.Object},
		Status:     entry.Status,
	}, nil
}
