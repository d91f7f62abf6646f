package parts

import (
	"crypto/rand"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// load is how much a record holds.
type load struct{ objects, bytes int }

var (
	// mostInRecord bounds a head and a part, unless the changes to a single object are more.
	mostInRecord = load{objects: 32, bytes: 256 << 10}
	// keptInHead are the newest changes, for which evidence is still to come.
	keptInHead = load{objects: 8, bytes: 64 << 10}
)

// bytesBesideValues is about what a change takes in JSON, apart from its path and its values.
const bytesBesideValues = 700

// changedObject is an object's share of a head.
type changedObject struct {
	ref   v1alpha1.ObjectRef
	bytes int
}

// Shed moves the earlier changes of a head that has grown too large into new parts. A smaller head is returned as it is.
// The changes to one object move together. Those to the target and to a pause's objects stay, so the head alone
// says whether an app is paused, and what to put back.
func Shed(head *v1alpha1.BreakGlass) (*v1alpha1.BreakGlass, []*v1alpha1.BreakGlassPart) {
	objects := movable(head)
	if fitting(objects, mostInRecord) == len(objects) {
		return head, nil
	}
	objects = objects[fitting(objects, keptInHead):]
	slices.Reverse(objects)

	rest := *head
	rest.Status.Parts = slices.Clone(rest.Status.Parts)
	var shed []*v1alpha1.BreakGlassPart
	for len(objects) > 0 {
		moving := objects[:fitting(objects, mostInRecord)]
		var moved, staying []v1alpha1.Change
		for _, change := range rest.Status.Changes {
			if indexOf(moving, change.Object) >= 0 {
				moved = append(moved, change)
			} else {
				staying = append(staying, change)
			}
		}
		// Two replicas may shed at once, and the one whose head is refused deletes its parts. So they never share a name.
		summary := summarize(strings.ToLower(rand.Text()[:8]), moved)
		key := head.PartKey(summary)
		shed = append(shed, &v1alpha1.BreakGlassPart{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Changes: moved})
		rest.Status.Changes, rest.Status.Parts, objects = staying, append(rest.Status.Parts, summary), objects[len(moving):]
	}
	return &rest, shed
}

// movable are the objects whose changes may leave a head. The one that was changed last comes first.
func movable(head *v1alpha1.BreakGlass) []changedObject {
	var objects []changedObject
	for i := range slices.Backward(head.Status.Changes) {
		change := &head.Status.Changes[i]
		at := indexOf(objects, change.Object)
		if at < 0 {
			at, objects = len(objects), append(objects, changedObject{ref: change.Object})
		}
		objects[at].bytes += bytesBesideValues + 2*len(change.Path) + len(change.Before) + len(change.After)
	}
	return slices.DeleteFunc(objects, func(object changedObject) bool { return staysInHead(head, object.ref) })
}

func staysInHead(head *v1alpha1.BreakGlass, object v1alpha1.ObjectRef) bool {
	isSet := func(field v1alpha1.PauseField) bool { return field.Object.SameName(object) }
	return head.Spec.Target.SameName(object) || head.Spec.Pause != nil && slices.ContainsFunc(head.Spec.Pause.Fields, isSet)
}

func indexOf(objects []changedObject, ref v1alpha1.ObjectRef) int {
	return slices.IndexFunc(objects, func(object changedObject) bool { return object.ref.SameName(ref) })
}

// fitting counts the first objects that stay within a limit. The very first always does.
func fitting(objects []changedObject, limit load) int {
	bytes := 0
	for i, object := range objects {
		if bytes += object.bytes; i > 0 && (i == limit.objects || bytes > limit.bytes) {
			return i
		}
	}
	return len(objects)
}
