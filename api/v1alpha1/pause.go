package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pause is set on a window during which the engine does not sync the window's owner.
type Pause struct {
	// Object is the owner.
	Object ObjectRef `json:"object"`
	// Fields are those that the responder sets for the pause, and that the guard puts back when it ends.
	// The suspension comes first, and then any pin. There are none under Argo CD, where the guard drops automated syncs.
	Fields   []PauseField `json:"fields,omitempty"`
	Rollback *Rollback    `json:"rollback,omitempty"`
	// Relay is set if the owner is on a hub. Object is then only its name, and there are no Fields.
	Relay *Relay `json:"relay,omitempty"`
	// By and At are of the grant that first asked for the pause. 0.2.0 did not record them.
	By string       `json:"by,omitempty"`
	At *metav1.Time `json:"at,omitempty"`
}

// PauseField is an owner's spec.suspend, or the field that pins its source to a revision.
type PauseField struct {
	Object ObjectRef `json:"object"`
	Path   []string  `json:"path"`
	// Value and Before are JSON. Before is empty if the field was absent.
	Value  string `json:"value"`
	Before string `json:"before,omitempty"`
}

// Sets reports whether the pause, which may be nil, has a field of an object.
func (p *Pause) Sets(object ObjectRef) bool {
	return p != nil && slices.ContainsFunc(p.Fields, func(field PauseField) bool { return field.Object.UID == object.UID })
}

// Suspension is the field that stops the owner, or nil.
func (p *Pause) Suspension() *PauseField { return p.field(0) }

// Pin is the field that holds the owner at its rollback's revision, or nil.
func (p *Pause) Pin() *PauseField { return p.field(1) }

func (p *Pause) field(at int) *PauseField {
	if p == nil || at >= len(p.Fields) {
		return nil
	}
	return &p.Fields[at]
}
