package breakglass

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// largestRecord leaves room, below etcd's limit, for the evidence that is written later.
const largestRecord = 1 << 20

var (
	errEnded = errors.New("it has just ended")
	errFull  = errors.New("its record is full; make fewer changes at once, or go on under a new window")
)

// New returns the record of a window that has no grant yet. Its name is the same for all who open a
// window on one version of an object, so that they share the record.
func New(scope v1alpha1.Scope, target v1alpha1.ObjectRef, owner *v1alpha1.OwnerRef, resourceVersion string) *v1alpha1.BreakGlass {
	sum := sha256.Sum256([]byte(string(target.UID) + "/" + resourceVersion))
	name := plain.ObjectName(target.Kind+"-"+target.Name, 50) + "-" + hex.EncodeToString(sum[:4])
	return &v1alpha1.BreakGlass{
		ObjectMeta: metav1.ObjectMeta{Namespace: target.HomeNamespace(), Name: name},
		Spec:       v1alpha1.BreakGlassSpec{Scope: scope, Target: target, Owner: owner},
	}
}

// Granted opens a window, or gives it more time.
type Granted struct {
	v1alpha1.Grant

	// Annotated is the end that the target's annotation gave before the write.
	Annotated string
	AllowUI   bool
	// Pause is nil unless the grant asks for one. A pause lasts until its window ends.
	Pause *v1alpha1.Pause
}

func (e Granted) applyTo(t *transition) error {
	grants := t.record.Spec.Grants
	if len(grants) == 0 || e.Pause != nil && t.record.Spec.Pause == nil {
		t.record.Status.AwaitingAnnotation = true
	}
	// The same person's last grant, if it never reached the annotation, is this one's first attempt.
	if last := len(grants) - 1; last >= 0 && grants[last].By == e.By && timetext.Format(grants[last].Until.Time) != e.Annotated {
		grants = grants[:last]
	}
	grants = append(grants, e.Grant)
	t.record.Spec.Grants, t.record.Spec.ExpiresAt = grants, e.Until
	t.record.Status.ClosedAt, t.record.Status.ClosedBy, t.record.Status.CloseCause = nil, "", ""
	t.record.Status.CreatedComplete = false
	if spec := &t.record.Spec; !e.AllowUI {
		spec.UIAllowedBy = ""
	} else if spec.UIAllowedBy == "" {
		spec.UIAllowedBy = e.By
	}
	if e.Pause != nil {
		t.pause(e.Pause, e.Grant)
	}
	return nil
}

// Closed ends a window early.
type Closed struct{ By string }

func (e Closed) applyTo(t *transition) error {
	t.close(e.By, "")
	return nil
}

func (t *transition) close(by string, cause v1alpha1.Cause) {
	if t.record.OpenAt(t.now) {
		t.record.Status.ClosedAt, t.record.Status.ClosedBy, t.record.Status.CloseCause = new(metav1.NewTime(t.now)), by, cause
	}
}

// Changed adds the changes of a write under the window. They have no outcome yet.
type Changed struct {
	Changes []v1alpha1.Change
	// ResourceVersion is the object's before the write.
	ResourceVersion string
}

func (e Changed) applyTo(t *transition) error {
	if !t.record.OpenAt(t.now) {
		return errEnded
	}
	changes := t.record.Status.Changes
	latest := latestByField(changes)
	for _, change := range slices.Clone(e.Changes) {
		change = t.awaitingStorage(change, e.ResourceVersion)
		change.PartOfPause = t.isPartOfPause(&change)
		switch i, known := latest[fieldOf(&change)]; {
		case !known || changes[i].Outcome.Settled() || changes[i].By != change.By || changes[i].After != change.After:
			changes = append(changes, change)
		case changes[i].Evidence.AwaitingStorage:
			changes[i] = change // The first attempt at this write was not stored.
		case changes[i].Before != change.Before:
			changes = append(changes, change)
		}
	}
	t.record.Status.Changes = changes
	if encoded, err := json.Marshal(t.record.Status); err != nil || len(encoded) > largestRecord {
		return errors.Join(err, errFull)
	}
	return nil
}

// HasRecorded reports whether the windows have each change that a write makes to the view's object. written is what the write stores.
//
// A webhook after the guard's may have rewritten a value. So a recorded change with another value counts too, if it can be this very
// write's: it starts from the same value, and is no older than the write. adoptRewritten then puts its value right.
func (v View) HasRecorded(changes []v1alpha1.Change, written *fields.Object) bool {
	writtenAt := map[string]string{}
	for _, manager := range written.Managers() {
		writtenAt[manager.Name] = max(writtenAt[manager.Name], manager.Time)
	}
	type key struct{ by, field, before, after string }
	recorded := map[key]bool{}
	for _, change := range v.Pending() {
		if evidence := change.Evidence; evidence.AwaitingStorage && v.Now.Sub(change.At.Time) < StorageDelay && writtenAt[evidence.Manager] <= timetext.Format(change.At.Time) {
			recorded[key{change.By, fieldOf(change), change.Before, anyValue}] = true
		}
		if !change.Outcome.Settled() {
			recorded[key{change.By, fieldOf(change), anyValue, change.After}] = true
		}
	}
	return !slices.ContainsFunc(changes, func(change v1alpha1.Change) bool {
		field := fieldOf(&change)
		return !recorded[key{change.By, field, change.Before, anyValue}] && !recorded[key{change.By, field, anyValue, change.After}]
	})
}

// anyValue is no JSON, so no change has it.
const anyValue = "*"

func fieldOf(change *v1alpha1.Change) string {
	return string(change.Object.UID) + strings.Join(change.Steps, "\x00")
}

// latestByField gives the index of each field's newest change.
func latestByField(changes []v1alpha1.Change) map[string]int {
	latest := make(map[string]int, len(changes))
	for i := range changes {
		latest[fieldOf(&changes[i])] = i
	}
	return latest
}

// awaitingStorage is a change as it is first recorded. resourceVersion is its object's before the write.
func (t *transition) awaitingStorage(change v1alpha1.Change, resourceVersion string) v1alpha1.Change {
	change.Outcome, change.Unconfirmed = v1alpha1.OutcomeHeld, true
	change.Evidence = v1alpha1.Evidence{ResourceVersion: resourceVersion, AwaitingStorage: true, Manager: change.Evidence.Manager, Deleted: change.Evidence.Deleted}
	if handedit.Concealed(handedit.Decode(change.Before)) || handedit.Concealed(handedit.Decode(change.After)) {
		change.Evidence.HashKey = t.hasher.KeyID()
	}
	return change
}

// pathOf is empty for a deletion, and for steps that cannot be read.
func pathOf(change *v1alpha1.Change) fields.Path {
	path, _ := fields.ParseSteps(change.Steps)
	return path
}
