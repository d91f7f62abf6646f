// Package trace reads and writes what the guard leaves on an object so that the API server can tell, with no call, that
// an engine's write to it is the guard's business. charts/gitonly/templates/_traces.tpl reads the same in CEL.
//
// The guard may not write most objects, so it changes a trace only within someone else's write. That is why a trace says
// when it ends: the API server stops waiting for the guard by then, even if nobody has written the object since.
package trace

import (
	"reflect"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// A scale can carry no annotation, but its entries in managedFields reach its parent.
const (
	// heldScale is followed by a time.
	heldScale    = "gitonly-held-until-"
	driftedScale = "gitonly-drifted"
)

var managedFields = fields.Of("metadata", "managedFields")

// Trace has times in RFC 3339 and UTC, so they sort as text. Its zero value is that of an object with no trace.
type Trace struct {
	// HeldUnder names a window that has changed the object. HeldUntil is empty if the hold does not end by the clock.
	HeldUnder, HeldUntil string
	// Scaled is set if a scale under a window has left its entry. The next write that can carry HeldUnder replaces it by that.
	Scaled      bool
	PausedUntil string
	// DriftedAt is set by a change from outside any window. ScaledAdrift stands in for it after a scale.
	DriftedAt    string
	ScaledAdrift bool
	// LetSyncThrough can only have been set while the guard was down.
	LetSyncThrough string
}

func (t *Trace) annotations() map[string]*string {
	return map[string]*string{
		v1alpha1.AnnotationBreakGlassHeld: &t.HeldUnder, v1alpha1.AnnotationBreakGlassHeldUntil: &t.HeldUntil,
		v1alpha1.AnnotationPausedUntil: &t.PausedUntil, v1alpha1.AnnotationDriftedAt: &t.DriftedAt,
		v1alpha1.AnnotationLetSyncThrough: &t.LetSyncThrough,
	}
}

// Of reads an object's trace.
func Of(object *fields.Object) Trace {
	var t Trace
	for key, value := range t.annotations() {
		*value = object.Annotation(key)
	}
	for _, manager := range object.Managers() {
		t.Scaled, t.ScaledAdrift = t.Scaled || strings.HasPrefix(manager.Name, heldScale), t.ScaledAdrift || manager.Name == driftedScale
	}
	return t
}

// ShowsFix reports whether the object was changed under a window, and may still have that change.
func (t Trace) ShowsFix() bool { return t.HeldUnder != "" || t.Scaled }

// WriteTo sets the trace on an unstructured object. It can remove a scale's entry, but not add one.
func (t Trace) WriteTo(object map[string]any) {
	for key, value := range t.annotations() {
		if *value == "" {
			fields.Annotation(key).Remove(object)
		} else {
			fields.Annotation(key).Set(object, *value, 0)
		}
	}
	entries := entriesOf(object)
	if len(entries) == 0 {
		return
	}
	owner := t.owningEntry(object["apiVersion"])
	entries = slices.DeleteFunc(entries, func(entry any) bool {
		manager := managerOf(entry)
		return !t.Scaled && strings.HasPrefix(manager, heldScale) || !t.ScaledAdrift && manager == driftedScale ||
			manager == fields.TraceManager && !reflect.DeepEqual(entry, owner)
	})
	if owner != nil && !slices.ContainsFunc(entries, func(entry any) bool { return managerOf(entry) == fields.TraceManager }) {
		entries = append(entries, owner)
	}
	managedFields.Set(object, entries, 0)
}

// owningEntry is nil unless the trace shows a fix. A server-side apply that no guard sees can remove annotations that nobody owns.
func (t Trace) owningEntry(apiVersion any) any {
	if t.HeldUnder == "" {
		return nil
	}
	owned := map[string]any{"f:" + v1alpha1.AnnotationBreakGlassHeld: map[string]any{}}
	if t.HeldUntil != "" {
		owned["f:"+v1alpha1.AnnotationBreakGlassHeldUntil] = map[string]any{}
	}
	return map[string]any{
		"manager": fields.TraceManager, "operation": "Update", "apiVersion": apiVersion,
		"fieldsType": "FieldsV1", "fieldsV1": map[string]any{"f:metadata": map[string]any{"f:annotations": owned}},
	}
}

// MarkHeldScale adds the entry of a fix to an unstructured Scale.
func MarkHeldScale(scale map[string]any, heldUntil string) { markScale(scale, heldScale+heldUntil) }

// MarkDriftedScale adds the entry of a change from outside any window.
func MarkDriftedScale(scale map[string]any) { markScale(scale, driftedScale) }

// markScale makes a manager share the replicas with the person's own entry, so it goes when they change.
func markScale(scale map[string]any, manager string) {
	others := slices.DeleteFunc(entriesOf(scale), func(entry any) bool { return managerOf(entry) == manager })
	managedFields.Set(scale, append(others, map[string]any{
		"manager": manager, "operation": "Update", "subresource": "scale", "apiVersion": "autoscaling/v1",
		"fieldsType": "FieldsV1", "fieldsV1": map[string]any{"f:spec": map[string]any{"f:replicas": map[string]any{}}},
	}), 0)
}

func entriesOf(object map[string]any) []any {
	value, _ := managedFields.Get(object)
	entries, _ := value.([]any)
	return entries
}

func managerOf(entry any) string {
	members, _ := entry.(map[string]any)
	name, _ := members["manager"].(string)
	return name
}
