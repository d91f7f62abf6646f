package admission

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops/declared"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// longestDeleted keeps a window over many deletions small.
const longestDeleted = 16 << 10

// deletedObject is an object as Git made it, for the record of its deletion. If a person creates it again, what differs is
// their fix. It is empty if the object is too large, or may hold secrets that the guard cannot recognise.
func (e *evaluation) deletedObject(j judged, windows breakglass.View) string {
	if j.Ref.IsSecret() || j.Ref.IsNamespace() || engines.IsOwner(j.Ref) {
		return ""
	}
	object := j.Old.Unstructured()
	for _, edit := range handedit.Net(j.Old.Unstructured(), windows.Holdable(), e.Hasher) {
		edit.Path.Set(object, edit.Before, edit.Position)
	}
	// What controllers have filled in, such as a claim's volume, would look as if the person had removed it.
	git := declared.Read(e.Cluster, j.Subject, j.management, windows.Changes())
	for _, manager := range j.Old.Managers() {
		for path := range manager.Without(fields.Manager{}) {
			inList := slices.ContainsFunc(path, func(step fields.Step) bool { return step.Key != "" })
			if value := j.Old.At(path); !inList && !value.IsObject() && !engines.Role(manager.Name).WritesGit() && git.Declares(path) == declared.No {
				path.Remove(object)
			}
		}
	}
	fields.RemoveAll(object, "status", "metadata.managedFields")
	fields.Annotation(fields.LastApplied).Remove(object)
	if encoded := e.Hasher.Encode(nil, object, false); len(encoded) <= longestDeleted && strings.HasPrefix(encoded, "{") {
		return encoded
	}
	return ""
}
