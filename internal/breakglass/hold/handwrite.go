package hold

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// HandWrite gives the effect on each edit of a write by a person or a controller. recorded are the
// changes that this write adds to a window: they continue an edit, and do not end it.
func HandWrite(edits []handedit.Edit, next map[string]any, recorded []*v1alpha1.Change, hasher *handedit.Hasher) []Result {
	var all []*v1alpha1.Change
	for _, edit := range edits {
		all = append(all, edit.Changes...)
	}
	live := map[*v1alpha1.Change]bool{}
	for _, edit := range handedit.Net(next, slices.Concat(all, recorded), hasher) {
		for _, change := range edit.Changes {
			live[change] = true
		}
	}
	var results []Result
	for _, edit := range edits {
		incoming, _ := edit.Path.Get(next)
		// A write can undo the newer changes of an edit and leave the older ones.
		for _, change := range edit.Changes {
			result := Result{Edit: edit, Incoming: incoming}
			result.Changes = []*v1alpha1.Change{change}
			switch {
			case live[change]:
			case handedit.IsBack(change, all, next, hasher):
				result.Effect = Undone
			default:
				result.Effect = Replaced
			}
			results = append(results, result)
		}
	}
	return results
}
