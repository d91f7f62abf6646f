package evidence

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/slice"
)

// mostReplacedFields keeps a record small if the new object has little in common with the old one.
const mostReplacedFields = 200

// replacements is the evidence of an object that a person has created in place of a deleted one. No webhook need have seen
// that, so it goes by managedFields. Once the engine has written the object, those no longer show what the person made.
func (r Reader) replacements(subject gitops.Subject) (events []breakglass.Event) {
	createdAt := subject.Old.CreatedAt()
	for _, deletion := range r.view.Replaceable(createdAt) {
		managers := subject.Old.Managers()
		byHand := slice.Where(managers, func(manager fields.Manager) bool {
			return fields.IsHandTool(manager.Name) || fields.IsConsole(manager.Name)
		})
		if deletion.Object.UID == subject.Ref.UID || deletion.Object.Version != subject.Ref.Version || len(byHand) == 0 ||
			slices.ContainsFunc(managers, func(manager fields.Manager) bool { return engines.Role(manager.Name).WritesGit() }) {
			continue
		}
		deleted, err := fields.ObjectFrom(handedit.Decode(deletion.Evidence.Deleted))
		if err != nil {
			continue
		}
		event := breakglass.Replaced{Deletion: *deletion, Object: subject.Ref, Stored: subject.Old}
		for _, change := range fields.Diff(deleted, subject.Old) {
			// What the API server allocates, such as a cluster IP, is nobody's.
			isOwn := change.New == nil || slices.ContainsFunc(byHand, func(manager fields.Manager) bool { return manager.Owns(change.Path) })
			if isOwn && r.isFix(subject, change) && !r.hasher.Same(change.Old.Decode(), change.New.Decode()) {
				event.Changes = append(event.Changes, r.recorded(deletion, subject.Ref, change))
			}
		}
		if len(event.Changes) <= mostReplacedFields {
			events = append(events, event)
		}
	}
	return events
}

// isFix is false for what a file lacks, or gets by default, without anyone meaning it: marks, and replicas that Git leaves out.
func (r Reader) isFix(subject gitops.Subject, change fields.Change) bool {
	key, isKey := change.Path.MetadataKey()
	switch {
	case change.Path.IsBookkeeping():
		return false
	case isKey:
		return key != fields.LastApplied && !strings.HasPrefix(key, v1alpha1.Group+"/") && r.cluster.Mark(subject.Old, key) == gitops.NoMark
	default:
		return !change.Path.Under("metadata") && (change.Old != nil || !change.Path.Is("spec", "replicas"))
	}
}

func (r Reader) recorded(deletion *v1alpha1.Change, object v1alpha1.ObjectRef, change fields.Change) v1alpha1.Change {
	class, secret := v1alpha1.ClassDeclared, engines.IsSecretField(object, change.Path)
	if change.Old == nil {
		class = v1alpha1.ClassAdded
	}
	return v1alpha1.Change{
		Object: object, Owner: deletion.Owner, Sources: deletion.Sources, Revision: deletion.Revision,
		By: deletion.By, ViaUI: deletion.ViaUI, At: metav1.NewMicroTime(r.view.Now), Class: class, Replacement: true,
		Path: change.Path.String(), Steps: change.Path.Steps(), Position: change.Position,
		Before: r.hasher.Encode(change.Path, change.Old.Decode(), secret), After: r.hasher.Encode(change.Path, change.New.Decode(), secret),
	}
}
