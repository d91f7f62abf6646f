package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// LabelSeal tells the guard's records from all others. The API server lets only the guard create a record without it,
	// and the guard soon sets it to the record's UID. A copy gets another UID, so its seal does not fit.
	LabelSeal = Group + "/seal"
	// SealRestored is what a running guard puts into LabelSeal of a record that someone else creates.
	SealRestored = "restored"
	// AnnotationCreatedBy names who did that.
	AnnotationCreatedBy = Group + "/created-by"
)

// IsRestored reports whether someone other than the guard created a record. Such a record is no evidence, and has no effect.
func IsRestored(record metav1.Object) bool {
	seal, isSealed := record.GetLabels()[LabelSeal]
	return isSealed && seal != string(record.GetUID())
}

// RestoredBy is empty if no guard answered when the record was created.
func RestoredBy(record metav1.Object) string {
	if record.GetLabels()[LabelSeal] != SealRestored {
		return ""
	}
	return record.GetAnnotations()[AnnotationCreatedBy]
}
