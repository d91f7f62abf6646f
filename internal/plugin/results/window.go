// Package results has the parts that the results of several verbs share.
//
// A result is what -o prints, and scripts rely on it: add fields, and never change one. Lists are never null, and times are in UTC.
// A field with the tag "-" is only for the printer.
package results

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// Kind is the header of a result.
func Kind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: "cli." + v1alpha1.GroupVersion.String(), Kind: kind}
}

// Window is a window. Name and Namespace are its BreakGlass record's.
type Window struct {
	metav1.TypeMeta `json:",inline"`

	Name      string               `json:"name"`
	Namespace string               `json:"namespace"`
	State     v1alpha1.WindowState `json:"state"`
	Scope     v1alpha1.Scope       `json:"scope"`
	Target    v1alpha1.ObjectRef   `json:"target"`
	Owner     *v1alpha1.OwnerRef   `json:"owner,omitempty"`
	OpenedBy  string               `json:"openedBy"`
	OpenedAt  metav1.Time          `json:"openedAt"`
	Reason    string               `json:"reason"`
	Ticket    string               `json:"ticket,omitempty"`
	EndsAt    metav1.Time          `json:"endsAt"`
	// CloseCause says why a window ended that nobody closed.
	CloseCause  v1alpha1.Cause `json:"closeCause,omitempty"`
	SecondsLeft int64          `json:"secondsLeft"`
	Changes     []Change       `json:"changes"`
	// UIAllowedBy is set if writes through Argo CD's UI may use the window.
	UIAllowedBy string `json:"uiAllowedBy,omitempty"`
	Pause       *Pause `json:"pause,omitempty"`
	// Created is set by status and close. It has the objects that were created by hand, and are still there.
	Created []v1alpha1.CreatedObject `json:"created,omitempty"`

	Record *windows.Window `json:"-"`
}

// NewWindow is a window as it stands at the time of the records.
func NewWindow(records *windows.Records, window *windows.Window) Window {
	opening := window.Opening()
	result := Window{
		Record: window, TypeMeta: Kind("Window"), Name: window.Name, Namespace: window.Namespace, State: window.StateAt(records.Now),
		Scope: window.Spec.Scope, Target: window.Spec.Target, Owner: window.Spec.Owner,
		OpenedBy: opening.By, OpenedAt: opening.At, Reason: opening.Reason, Ticket: window.Ticket(), EndsAt: metav1.NewTime(window.EndsAt()),
		CloseCause: window.Status.CloseCause, Changes: []Change{},
		UIAllowedBy: window.Spec.UIAllowedBy, Pause: newPause(records, window),
	}
	if window.OpenAt(records.Now) {
		result.SecondsLeft = int64(window.EndsAt().Sub(records.Now) / time.Second)
	}
	for i := range window.Status.Changes {
		result.Changes = append(result.Changes, NewChange(records, &window.Status.Changes[i]))
	}
	return result
}

// Pause is a window's pause. InEffect is false once it has ended, and under Flux while spec.suspend is not held.
type Pause struct {
	InEffect bool           `json:"inEffect"`
	Rollback *RollbackState `json:"rollback,omitempty"`
}

// RollbackState is how far the latest rollback has come.
type RollbackState struct {
	v1alpha1.RollbackStatus `json:",inline"`

	Sources []v1alpha1.RollbackSource `json:"sources"`
}

func newPause(records *windows.Records, window *windows.Window) *Pause {
	if window.Spec.Pause == nil {
		return nil
	}
	result := &Pause{InEffect: window.OpenAt(records.Now) && breakglass.IsPaused(window)}
	if rollback := window.Rollback(); rollback != nil && window.Status.Rollback != nil {
		result.Rollback = &RollbackState{*window.Status.Rollback, rollback.Sources}
		result.Rollback.Plan = cmp.Or(result.Rollback.Plan, rollback.Plan)
	}
	return result
}
