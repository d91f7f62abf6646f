package drift

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/results"
)

// Field was set by hand. Before is Git's value, if the object shows that Git has another.
type Field struct {
	results.Field `json:",inline"`

	// At is the tool's last write to the object. A scale has no time.
	Tool string       `json:"tool"`
	At   *metav1.Time `json:"at,omitempty"`
	// Switch is set if the field pauses a controller, injects a sidecar, or exempts the object from its engine.
	Switch bool `json:"switch,omitempty"`
	// Unconfirmed is set if only Git can tell whether it gives the field a value of its own.
	Unconfirmed bool `json:"unconfirmed,omitempty"`

	// Edit has the values that Field may conceal.
	Edit handedit.Edit `json:"-"`
	// Class is the one that the guard would give to setting the field.
	Class v1alpha1.Class `json:"-"`
	// IsReplicas is set for the field that a scale writes.
	IsReplicas bool `json:"-"`
	// IsData is set if taking the field back may delete data.
	IsData bool `json:"-"`
}

// keepsData is true of a Secret's value, which may be the only copy of a key, and of a field that keeps Kubernetes from deleting a volume.
func (f Field) keepsData(object v1alpha1.ObjectRef, live *fields.Object) bool {
	path, retention := f.Edit.Path, live.Get("spec", "persistentVolumeClaimRetentionPolicy")
	switch {
	case object.IsSecret():
		return path.Under("data")
	case path.Under("spec", "replicas") || path.Under("spec", "ordinals"):
		return retention.Get("whenScaled").Text() == "Delete"
	default:
		return (path.Under("spec", "persistentVolumeClaimRetentionPolicy") || path.Under("spec", "persistentVolumeReclaimPolicy")) && f.Edit.After != "Delete"
	}
}

func newField(object *fields.Object, path fields.Path, manager fields.Manager) Field {
	field := Field{Tool: manager.Name, Edit: handedit.Edit{Path: path, After: object.At(path).Decode()}}
	if at := timeOf(manager); !at.IsZero() {
		field.At = new(metav1.NewTime(at))
	}
	return field
}

// shown does not call a field added if it may have had another value.
func (f Field) shown(object v1alpha1.ObjectRef) results.Field {
	shown := Shown(object, f.Edit)
	if value, isAdded := strings.CutPrefix(shown.Summary, shown.Path+": added "); isAdded && (f.Unconfirmed || isSuspension(f.Edit.Path)) {
		shown.Summary = shown.Path + ": set to " + value
	}
	return shown
}

// Shown is an edit as a result has it, with no value of a Secret.
func Shown(object v1alpha1.ObjectRef, edit handedit.Edit) results.Field {
	if engines.IsSecretField(object, edit.Path) {
		conceal := func(value any) any { return handedit.Decode(handedit.NewHasher(nil).Encode(edit.Path, value, true)) }
		edit.Before, edit.After = conceal(edit.Before), conceal(edit.After)
	}
	return results.OfEdit(object, edit)
}

// timeOf is zero for a scale.
func timeOf(manager fields.Manager) time.Time {
	at, _ := time.Parse(time.RFC3339, manager.Time)
	return at
}
