package breakglass

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// mostCreated keeps a record small when somebody applies a whole folder.
const mostCreated = 200

// Found adds objects that people created while the window was open. It never removes one, since the record is also their history.
type Found struct {
	Objects []v1alpha1.CreatedObject
	// At is a time before they were looked for.
	At metav1.Time
	// Partial is set if some kind could not be listed.
	Partial bool
}

func (e Found) applyTo(t *transition) error {
	status := &t.record.Status
	for _, created := range e.Objects {
		if !t.record.ListsAsCreated(created.Object) && len(status.Created) < mostCreated {
			status.Created = append(status.Created, created)
		}
	}
	status.CreatedComplete = status.CreatedComplete || !e.Partial && !e.At.Time.Before(t.record.EndsAt())
	return nil
}
