package gitops

import (
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Intent is a pause or a rollback that has not begun.
type Intent struct {
	Owner     *fields.Object
	RollsBack bool
	// Pinned is the object that the rollback pins, or nil.
	Pinned *fields.Object
	Now    time.Time
}

// Outlook is what stands in the way of an Intent, and whom that Intent holds up.
type Outlook struct {
	// Obstacle says why the engine would not carry out the rollback, or is nil.
	Obstacle error
	// Notices are sentences on what will wait or be refused, during the pause or at its end.
	Notices []string
	// Stalled are the other owners that wait for this one, and get no new commit while it is paused.
	Stalled []v1alpha1.OwnerRef
}
