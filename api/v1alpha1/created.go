package v1alpha1

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Creates is a value of LabelCreates.
type Creates string

// The values.
const (
	CreatesWarn Creates = "warn"
	CreatesDeny Creates = "deny"
)

// Valid is false for the empty value too.
func (c Creates) Valid() bool { return c == CreatesWarn || c == CreatesDeny }

// CreatedObject is an object that a person created by hand while a window was open.
type CreatedObject struct {
	// Object has no UID until the guard has seen it stored. Until then, a * stands for the part of a name that the API server generates.
	Object ObjectRef   `json:"object"`
	At     metav1.Time `json:"at"`
	// By is who created it. That is known only in a namespace with the label gitonly.dev/creates.
	By string `json:"by,omitempty"`
	// Unconfirmed is set if the object names no field manager, so that a controller may have created it, or if it has not been seen stored.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// ListsAsCreated reports whether the record has an object among those that were created by hand.
func (b *BreakGlass) ListsAsCreated(object ObjectRef) bool {
	return slices.ContainsFunc(b.Status.Created, func(created CreatedObject) bool { return created.Object.UID == object.UID })
}

// CreatorOf is who created an object under the window. It is empty if that is not known.
func (b *BreakGlass) CreatorOf(object CreatedObject) string {
	for _, created := range b.Status.Created {
		if created.Object.UID == object.Object.UID || created.Became(object) {
			return created.By
		}
	}
	return ""
}

// Became reports whether a stored object can be what came of a create that the guard admitted.
func (c CreatedObject) Became(stored CreatedObject) bool {
	admitted, delay := c.Object, stored.At.Sub(c.At.Time)
	if prefix, isGenerated := strings.CutSuffix(admitted.Name, "*"); isGenerated && strings.HasPrefix(stored.Object.Name, prefix) {
		admitted.Name = stored.Object.Name
	}
	// Both times are cut to the second, and come from two clocks. The API server gives up on a request after a minute.
	return admitted.UID == "" && admitted.SameName(stored.Object) && delay >= -2*time.Second && delay <= time.Minute
}

// Recreates reports whether a new object has the name of one that was deleted under the window. Git has such an object, so it is no leftover.
func (b *BreakGlass) Recreates(object ObjectRef) bool {
	return slices.ContainsFunc(b.Status.Changes, func(change Change) bool {
		return (change.IsDeletion() || change.Replacement) && change.Object.SameName(object)
	})
}
