package admission

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops/engines"
)

// longestDriftValue keeps entries small, since there can be thousands. A longer value is followed by its hash.
const longestDriftValue = 1 << 10

// drift is empty for any other write. It makes no lookup.
func (e *evaluation) drift(j judged) []v1alpha1.Change {
	if verdict := j.decision.Verdict; j.decision.UnderWindow || verdict != v1alpha1.VerdictEmergency && verdict != v1alpha1.VerdictWouldDeny {
		return nil
	}
	admitted := breakglass.DriftAdmitted{ResourceVersion: j.resourceVersion()}
	for _, classed := range j.classes.Changes {
		if !slices.Contains(heldClasses, classed.Class) || len(admitted.Changes) == fieldsOnRecord {
			continue
		}
		hashed := engines.IsSecretField(j.Ref, classed.Path) || max(len(classed.Old.Raw()), len(classed.New.Raw())) > longestDriftValue
		admitted.Changes = append(admitted.Changes, v1alpha1.Change{
			Object: j.Ref, Owner: j.owner(), Revision: j.management.Revision, By: j.actor.Name, At: metav1.NewMicroTime(e.Now),
			Class: classed.Class, Drifted: classed.Drifted, Transient: classed.Transient,
			Path: classed.Path.String(), Steps: classed.Path.Steps(), Position: classed.Position,
			Before: e.Hasher.Encode(classed.Path, classed.Old.Decode(), hashed), After: e.Hasher.Encode(classed.Path, classed.New.Decode(), hashed),
		})
	}
	// DriftAdmitted does not fail.
	record, _ := breakglass.Apply(breakglass.DriftRecord(&v1alpha1.AuditEntry{}), breakglass.Context{Now: e.Now, Hasher: e.Hasher}, admitted)
	return record.Status.Changes
}

// DriftEvidence is what a request that was admitted at snapshot.Now shows of the drift on its object, and
// what it would do to that drift. It is called after the request has been answered, so its lookups delay nobody.
func DriftEvidence(ctx context.Context, request *wire.Request, snapshot Snapshot, drift breakglass.View) ([]breakglass.Event, error) {
	e := &evaluation{Snapshot: snapshot}
	w, needsPlan, err := e.readWrite(ctx, Mutate, request)
	if !needsPlan {
		return nil, err
	}
	drift.Object, drift.Now = w.Ref, e.Now
	// The owner's status is newer than the request by now, so it says nothing about the request's object.
	events := slices.DeleteFunc(breakglass.AboutDrift(e.evidenceIn(ctx, w, drift)), func(event breakglass.Event) bool {
		_, isStatus := event.(breakglass.Reported)
		return isStatus
	})
	drift = drift.After(e.Hasher, events...)

	if w.actor.Kind == actor.Engine && !w.isDeletion() {
		return append(events, e.admitSync(ctx, w, drift, w.New.Unstructured())), nil
	}
	var own []v1alpha1.Change
	for _, change := range drift.Pending() {
		if change.Evidence.AwaitingStorage && change.Evidence.ResourceVersion == w.resourceVersion() {
			own = append(own, *change)
		}
	}
	return append(events, e.effectOnFixes(w, drift, own)...), nil
}
