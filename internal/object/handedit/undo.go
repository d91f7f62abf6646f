package handedit

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// IsBack reports whether an object has the value from before a change, or from before another of
// all that covers the same field.
func IsBack(change *v1alpha1.Change, all []*v1alpha1.Change, object map[string]any, hasher *Hasher) bool {
	return slices.ContainsFunc(all, func(other *v1alpha1.Change) bool {
		path, err := fields.ParseSteps(other.Steps)
		if err != nil || other.IsDeletion() || len(other.Steps) > len(change.Steps) || !slices.Equal(other.Steps, change.Steps[:len(other.Steps)]) {
			return false
		}
		current, _ := path.Get(object)
		return hasher.Within(current, Decode(other.Before)) || other.Evidence.GitValue != "" && hasher.Same(current, Decode(other.Evidence.GitValue))
	})
}

// Undoing returns a test for changes that put a field back as it was before its unsettled edits.
func Undoing(live *fields.Object, records []*v1alpha1.Change, hasher *Hasher) func(fields.Change) bool {
	unsettled := slice.Without(records, func(record *v1alpha1.Change) bool { return record.Outcome.Settled() })
	if len(unsettled) == 0 {
		return func(fields.Change) bool { return false }
	}
	base := live.Unstructured()
	edits := Net(base, unsettled, hasher)
	for _, edit := range edits {
		edit.Path.Set(base, edit.Before, edit.Position)
	}
	return func(change fields.Change) bool {
		before, _ := change.Path.Get(base)
		return slices.ContainsFunc(edits, func(edit Edit) bool { return edit.Path.Overlaps(change.Path) }) &&
			hasher.Same(before, change.New.Decode())
	}
}
