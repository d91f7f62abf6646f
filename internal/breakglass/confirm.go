package breakglass

import (
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/object/fields"
)

// ShowsRequest reports whether a stored object has the annotations that ask for a window, and for its pause if it has one.
func ShowsRequest(target *fields.Object, record *v1alpha1.BreakGlass) bool {
	annotations := annotation.Of(target)
	options, _ := annotation.ParseOptions(annotations.Options) // What cannot be read asks for nothing.
	return annotations.Match(record) && (options.Pause || record.Spec.Pause == nil)
}

// pausesAnotherObject is true of a pause that starts only when the guard has put its trace on the owner.
func pausesAnotherObject(record *v1alpha1.BreakGlass) bool {
	pause := record.Spec.Pause
	return pause != nil && pause.Relay == nil && pause.Suspension() == nil && pause.Object.UID != record.Spec.Target.UID
}

// PauseMarked means that the guard has read a pause's annotation back, and has put its trace on the owner.
type PauseMarked struct{}

func (PauseMarked) applyTo(t *transition) error {
	t.record.Status.AwaitingAnnotation = false
	return nil
}

// MayBeRefused is true of a window whose opening may never have been stored.
func MayBeRefused(record *v1alpha1.BreakGlass, now time.Time) bool {
	return record.Status.AwaitingAnnotation && (record.OpenAt(now) || record.Status.CloseCause == v1alpha1.CauseAnnotationMissing)
}
