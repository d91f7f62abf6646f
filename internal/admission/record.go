package admission

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/hold"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/object/irreversible"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// fieldsOnRecord bounds the size of a log line, an audit annotation and an AuditEntry.
const fieldsOnRecord = 10

var heldClasses = []v1alpha1.Class{v1alpha1.ClassDeclared, v1alpha1.ClassAdded, v1alpha1.ClassNote}

// heldChanges is empty unless the write is made under a window. It makes no lookup.
func (e *evaluation) heldChanges(j judged) []v1alpha1.Change {
	if !j.decision.UnderWindow {
		return nil
	}
	var changes []v1alpha1.Change
	for _, classed := range j.held() {
		secret := engines.IsSecretField(j.Ref, classed.Path)
		changes = append(changes, v1alpha1.Change{
			Object: j.Ref, Owner: j.owner(), Sources: j.management.Sources, Revision: j.management.Revision,
			By: j.responder(), ViaUI: j.actor.UI, At: metav1.NewMicroTime(e.Now), Class: classed.Class,
			Path: classed.Path.String(), Steps: classed.Path.Steps(), Position: classed.Position,
			Before: e.Hasher.Encode(classed.Path, classed.Old.Decode(), secret), After: e.Hasher.Encode(classed.Path, classed.New.Decode(), secret),
			Drifted: classed.Drifted, Transient: classed.Transient, Evidence: v1alpha1.Evidence{Manager: plain.Shorten(j.creditedManager(), 128)},
		})
	}
	return changes
}

// responder is whom the record of a write under a window names.
func (j judged) responder() string {
	if j.actor.UI {
		return j.use.record.Spec.UIAllowedBy // The UI does not say who is acting.
	}
	return j.actor.Name
}

func (j judged) held() []classify.Change {
	return slice.Where(j.classes.Changes, func(change classify.Change) bool { return slices.Contains(heldClasses, change.Class) })
}

// changesToRecord is heldChanges, with those marked that nobody can undo.
func (e *evaluation) changesToRecord(ctx context.Context, j judged) []v1alpha1.Change {
	changes := e.heldChanges(j)
	if len(changes) == 0 || j.isDeletion() || j.parentUnknown {
		return changes
	}
	stored := j.New.Unstructured()
	for i, classed := range j.held() {
		changes[i].Irreversible = e.refuses(ctx, irreversible.Update{Object: j.Ref, Stored: stored, Path: classed.Path, To: classed.Old.Decode()})
	}
	return changes
}

// windowUpdate is nil if the write neither asks anything of a window nor is made under one.
func (e *evaluation) windowUpdate(j judged, windows breakglass.View, evidence []breakglass.Event, changes []v1alpha1.Change) *WindowUpdate {
	if j.use.Action == annotation.None && !j.decision.UnderWindow {
		return nil
	}
	// The evidence goes first, so that a fix which is made again is told apart from the one that was lost.
	update := &WindowUpdate{Record: j.use.record, Events: slices.Clone(evidence)}
	switch {
	case j.use.Action == annotation.Close:
		update.Record, update.Events = windows.Targeting(), append(update.Events, breakglass.Closed{By: j.actor.Name})
	case j.use.asksForTime():
		update.Record = j.use.scope.record
		update.Events = append(update.Events, breakglass.Granted{
			Grant:     v1alpha1.Grant{By: j.actor.Name, Reason: j.use.Result.Reason, At: metav1.NewTime(e.Now), Until: metav1.NewTime(j.use.Until), Ticket: j.use.Result.Ticket},
			Annotated: annotation.Of(j.Old).Until, AllowUI: j.use.scope.allowUI, Pause: j.use.scope.pause,
		})
	}
	if j.decision.UnderWindow {
		update.Events = append(update.Events, breakglass.Changed{Changes: changes, ResourceVersion: j.resourceVersion()})
	}
	return update
}

// effectOnFixes tells the windows what the write would do to their earlier changes, if it is stored.
func (e *evaluation) effectOnFixes(w write, windows breakglass.View, recorded []v1alpha1.Change) []breakglass.Event {
	pending := windows.Holdable()
	switch {
	case len(pending) == 0:
		return nil
	case w.isDeletion():
		return []breakglass.Event{breakglass.DeletionAdmitted{Write: w.admitted()}}
	}
	own := make([]*v1alpha1.Change, len(recorded))
	for i := range recorded {
		own[i] = &recorded[i]
	}
	results := hold.HandWrite(handedit.Net(w.Old.Unstructured(), pending, e.Hasher), w.New.Unstructured(), own, e.Hasher)
	return []breakglass.Event{breakglass.Admitted{Write: w.admitted(), Results: results, Recorded: recorded}}
}

// endsFix is true of an effect that must be on record before its write is stored, since it explains a fix's end.
func endsFix(effect breakglass.Event) bool {
	update, isUpdate := effect.(breakglass.Admitted)
	return !isUpdate || hasEffect(update.Results, hold.Undone, hold.Replaced)
}

// auditRecord leaves out the window's name, which is known once its record is stored. update may be nil.
func (e *evaluation) auditRecord(j judged, update *WindowUpdate) *v1alpha1.Decision {
	wording := e.wording(j)
	changed := wording.FieldsOnRecord()
	shown := min(len(changed), fieldsOnRecord)
	decision := &v1alpha1.Decision{
		Verdict: j.decision.Verdict, Reason: wording.Reason(), Mode: string(j.decision.Mode),
		User: j.actor.Name, Actor: string(j.actor.Kind), FieldManager: plain.Shorten(j.actor.FieldManager, 128), ViaUI: j.actor.UI,
		StartedBy: string(j.actor.Origin),
		Operation: j.request.Operation, Subresource: j.request.Subresource, Object: j.Ref, Owner: j.owner(),
		Fields: slices.Clone(changed[:shown]), MoreFields: len(changed) - shown,
	}
	if j.decision.Refused {
		// What never reached the cluster is not for gitonly to keep.
		for i := range decision.Fields {
			field := &decision.Fields[i]
			field.To = credential.WithoutFreeText(field.Path, field.To)
		}
	}
	if update != nil {
		if decision.Until = new(update.Record.Spec.ExpiresAt); j.use.asksForTime() {
			decision.Until.Time = j.use.Until
		}
	}
	for _, change := range j.classes.Changes {
		// Anyone else could put any name there.
		if change.InitiatedBy != "" && j.actor.UI {
			decision.InitiatedBy = plain.Shorten(change.InitiatedBy, 256)
		}
	}
	if usesWindow := j.decision.UnderWindow || j.use.Action != annotation.None; usesWindow && len(j.decision.Objections) == 0 {
		decision.Reason = j.use.facts.Reason
		if j.use.asksForTime() {
			decision.Ticket = j.use.Result.Ticket
		}
	}
	return decision
}
