package admission

// Drift is a write that got in although the policy objects to it: one by the emergency group, or one that the
// mode let through. Its AuditEntry follows its changes to their end.

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/review"
	"gitonly.dev/gitonly/internal/classify"
	"gitonly.dev/gitonly/internal/window"
)

// longestDriftValue keeps entries small, since there can be thousands. A longer value is followed by its hash.
const longestDriftValue = 1 << 10

// drift is empty for any other write. It makes no lookup.
func (l *lookups) drift(j judged) []v1alpha1.Change {
	if verdict := j.decision.Verdict; j.decision.UnderWindow || verdict != v1alpha1.VerdictEmergency && verdict != v1alpha1.VerdictWouldDeny {
		return nil
	}
	letIn := window.LetIn{ResourceVersion: j.resourceVersion()}
	for _, classed := range j.classes.Changes {
		if !slices.Contains(heldClasses, classed.Class) || len(letIn.Changes) == fieldsOnRecord {
			continue
		}
		hashed := classify.IsSecretField(j.Ref, classed.Path) || max(len(classed.Old.Raw()), len(classed.New.Raw())) > longestDriftValue
		letIn.Changes = append(letIn.Changes, v1alpha1.Change{
			Object: j.Ref, Owner: j.owner(), Revision: j.management.Revision, By: j.actor.Name, At: metav1.NewMicroTime(l.Now),
			Class: classed.Class, Drifted: classed.Drifted, Transient: classed.Transient,
			Path: classed.Path.String(), Steps: classed.Path.Steps(), Position: classed.Position,
			Before: l.Hasher.Encode(classed.Path, classed.Old.Decode(), hashed), After: l.Hasher.Encode(classed.Path, classed.New.Decode(), hashed),
		})
	}
	// LetIn does not fail.
	record, _ := window.Apply(window.DriftRecord(&v1alpha1.AuditEntry{}), window.Context{Now: l.Now, Hasher: l.Hasher}, letIn)
	return record.Status.Changes
}

// DriftEvidence is what a request that was admitted at snapshot.Now shows of the drift on its object, and
// what it would do to that drift. It is called after the request has been answered, so its lookups delay nobody.
func DriftEvidence(ctx context.Context, request *review.Request, snapshot Snapshot, drift window.View) ([]window.Event, error) {
	l := &lookups{Snapshot: snapshot}
	w, needsPlan, err := l.readWrite(ctx, Mutate, request)
	if !needsPlan {
		return nil, err
	}
	drift.Object, drift.Now = w.Ref, l.Now
	// The owner's status is newer than the request by now, so it says nothing about the request's object.
	events := slices.DeleteFunc(window.AboutDrift(l.evidenceIn(ctx, w, drift)), func(event window.Event) bool {
		_, isStatus := event.(window.Reported)
		return isStatus
	})
	drift = drift.After(l.Hasher, events...)

	if w.actor.Kind == actor.Engine && !w.isDeletion() {
		return append(events, l.admitSync(ctx, w, drift, w.New.Unstructured())), nil
	}
	var own []v1alpha1.Change
	for _, change := range drift.Pending() {
		if change.Evidence.AwaitingStorage && change.Evidence.ResourceVersion == w.resourceVersion() {
			own = append(own, *change)
		}
	}
	return append(events, l.effectOnFixes(w, drift, own)...), nil
}
