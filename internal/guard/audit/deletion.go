package audit

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Deletion is the decision that records the deletion of a record, given as JSON. It keeps the gist of what is gone.
func Deletion(user string, object v1alpha1.ObjectRef, record []byte) *v1alpha1.Decision {
	decision := &v1alpha1.Decision{
		Verdict: v1alpha1.VerdictRecordDeleted, User: user, Operation: "DELETE", Object: object,
		Reason: "deleted the record of when the guard was in force",
	}
	// The API server has checked the record against its schema.
	var metadata metav1.PartialObjectMetadata
	if _ = json.Unmarshal(record, &metadata); v1alpha1.IsRestored(&metadata) {
		// Anyone may have written what it says, and there can be thousands.
		decision.Object.Name, decision.Object.UID, decision.Reason = "*", "", "deleted records that the guard had not made"
		return decision
	}
	switch object.Kind {
	case "BreakGlass":
		var window v1alpha1.BreakGlass
		_ = json.Unmarshal(record, &window)
		opening := window.Opening()
		decision.Owner, decision.Window = window.Spec.Owner, object.Namespace+"/"+object.Name
		decision.Reason = fmt.Sprintf("deleted the window that %s opened on %s at %s, with %d change(s): %s",
			opening.By, window.Spec.Target, opening.At.UTC().Format(time.RFC3339), len(window.Status.Changes)+window.ChangesInParts(), credential.Redact(opening.Reason))
	case "BreakGlassPart":
		var part v1alpha1.BreakGlassPart
		_ = json.Unmarshal(record, &part)
		decision.Window = v1alpha1.WindowOfPart(types.NamespacedName{Namespace: object.Namespace, Name: object.Name}).String()
		decision.Reason = fmt.Sprintf("deleted %d change(s) of window %s", len(part.Changes), decision.Window)
	case "AuditEntry":
		var entry v1alpha1.AuditEntry
		_ = json.Unmarshal(record, &entry)
		if gone := entry.Spec; IsRare(gone.Verdict) {
			decision.Owner = gone.Owner
			decision.Reason = fmt.Sprintf("deleted the %s entry of %s on %s, by %q: %s",
				gone.Verdict, entry.Status.LastSeen.UTC().Format(time.RFC3339), gone.Object, gone.User, gone.Reason)
		} else {
			// These fold into one entry, so that deleting thousands does not make thousands.
			decision.Object.Name, decision.Object.UID = "*", ""
			decision.Reason = fmt.Sprintf("deleted entries with the verdict %s", gone.Verdict)
		}
	}
	decision.Reason = plain.Shorten(decision.Reason, 1500)
	return decision
}
