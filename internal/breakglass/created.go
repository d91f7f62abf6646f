package breakglass

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// mostCreated keeps a record small when somebody applies a whole folder.
const mostCreated = 200

// CreationAdmitted is a person's create under the window. It stays unconfirmed until the object is Found.
type CreationAdmitted struct {
	Object v1alpha1.ObjectRef
	By     string
	At     metav1.Time
}

func (e CreationAdmitted) applyTo(t *transition) error {
	status, created := &t.record.Status, v1alpha1.CreatedObject{Object: e.Object, At: e.At, By: e.By, Unconfirmed: true}
	// A create that the API server refused is often tried again. Each generated name is an object of its own.
	earlier := slices.IndexFunc(status.Created, func(other v1alpha1.CreatedObject) bool {
		return other.Object == e.Object && other.By == e.By && !strings.HasSuffix(e.Object.Name, "*")
	})
	switch {
	case !t.record.OpenAt(t.now):
		return errEnded
	case t.record.Recreates(e.Object):
	case earlier >= 0:
		status.Created[earlier] = created
	case len(status.Created) >= mostCreated:
		return errFull
	default:
		status.Created = append(status.Created, created)
	}
	return nil
}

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
		switch admitted := slices.IndexFunc(status.Created, func(earlier v1alpha1.CreatedObject) bool { return earlier.Became(created) }); {
		case t.record.ListsAsCreated(created.Object) || t.record.Recreates(created.Object):
		case admitted >= 0:
			status.Created[admitted].Object.Name, status.Created[admitted].Object.UID = created.Object.Name, created.Object.UID
			status.Created[admitted].Unconfirmed = false
		case len(status.Created) < mostCreated:
			status.Created = append(status.Created, created)
		}
	}
	status.CreatedComplete = status.CreatedComplete || !e.Partial && !e.At.Time.Before(t.record.EndsAt())
	return nil
}
