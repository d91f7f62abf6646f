package breakglass

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// ObjectsWritten are the objects of the write that some events tell of. A record must have all of their changes
// before those events are applied to it.
func ObjectsWritten(events []Event) []v1alpha1.ObjectRef {
	var objects []v1alpha1.ObjectRef
	for _, event := range events {
		switch event := event.(type) {
		case Observed:
			objects = append(objects, event.Object)
		case Changed:
			for i := range event.Changes {
				objects = append(objects, event.Changes[i].Object)
			}
		}
	}
	return slices.Compact(objects)
}
