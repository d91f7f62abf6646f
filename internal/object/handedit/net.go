// Package handedit works out which recorded hand edits are live on an object. It has no client and no clock.
package handedit

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Edit is the net effect of one or more recorded changes on a field.
type Edit struct {
	Path fields.Path
	// Before is the value from before the first change, and may be Concealed. After is the live value.
	// Nil means absent.
	Before, After any
	// Position is where a list item stands or, if it was removed, stood.
	Position int
	// Changes led from Before to After, oldest first.
	Changes []*v1alpha1.Change
	// KeyLost is set if the values were hashed with a key that is gone. Whatever is live is then taken for the fix.
	KeyLost bool
	// Altered are the fields of an added list item that no recorded change gave their live value.
	Altered []fields.Path
}

// Irreversible reports whether the edit has been recorded as one that the API server lets nobody undo.
func (e Edit) Irreversible() bool {
	return slices.ContainsFunc(e.Changes, func(change *v1alpha1.Change) bool { return change.Irreversible })
}

// Net folds recorded changes into the edits that are live on an object.
//
// It undoes the changes on a copy, newest first, skipping any whose result is not there. That one rule
// covers a field changed twice, an added item changed later, several windows and responders, and
// writes that were admitted but never stored.
func Net(live map[string]any, changes []*v1alpha1.Change, hasher *Hasher) []Edit {
	edits, _ := Replay(live, changes, hasher)
	return edits
}

// Replay is Net, and also returns the edits whose changes were stored but cancel each other out.
func Replay(live map[string]any, changes []*v1alpha1.Change, hasher *Hasher) (edits, cancelled []Edit) {
	newestFirst := slices.Clone(changes)
	slices.SortStableFunc(newestFirst, func(a, b *v1alpha1.Change) int { return a.At.Compare(b.At.Time) })
	slices.Reverse(newestFirst)

	base := runtime.DeepCopyJSON(live)
	var undone []Edit
	for _, change := range newestFirst {
		path, err := fields.ParseSteps(change.Steps)
		if err != nil || change.IsDeletion() {
			continue
		}
		current, _ := path.Get(base)
		// An added list item stays the same edit, whatever others have since put in it.
		stillAdded := change.Before == "" && current != nil && len(path) > 0 && path[len(path)-1].Key != ""
		assumed := !hasher.CanCheck(change) && Concealed(Decode(change.After)) && current != nil
		if (stillAdded || assumed || hasher.Same(Decode(change.After), current)) && path.Set(base, Decode(change.Before), change.Position) {
			edit := Edit{Path: path, Changes: []*v1alpha1.Change{change}}
			if stillAdded && !assumed {
				edit.Altered = alteredIn(path, Decode(change.After), current, hasher)
			}
			undone = append(undone, edit)
		}
	}

	for _, edit := range outermost(undone) {
		edit.KeyLost = slices.ContainsFunc(edit.Changes, func(change *v1alpha1.Change) bool { return !hasher.CanCheck(change) })
		edit.Before, _ = edit.Path.Get(base)
		// A list item that is concealed whole cannot be found by its key.
		if first := edit.Changes[0]; len(first.Steps) == len(edit.Path) {
			edit.Before = Decode(first.Before)
		}
		if edit.After, _ = edit.Path.Get(live); edit.After != nil {
			edit.Position = edit.Path.Position(live)
		} else {
			edit.Position = edit.Changes[len(edit.Changes)-1].Position
		}
		if hasher.Same(edit.Before, edit.After) {
			cancelled = append(cancelled, edit)
		} else {
			edits = append(edits, edit)
		}
	}
	// In this order, list items can be inserted one after another.
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Compare(a.Position, b.Position) })
	return edits, cancelled
}

func alteredIn(item fields.Path, recorded, live any, hasher *Hasher) (altered []fields.Path) {
	before, isReadable := recorded.(map[string]any)
	after, _ := live.(map[string]any)
	for name, value := range after {
		if isReadable && !hasher.Same(before[name], value) {
			altered = append(altered, slices.Concat(item, fields.Of(name)))
		}
	}
	return altered
}

// outermost merges each edit into the widest one that contains it. It takes them newest first.
func outermost(edits []Edit) []Edit {
	edited := make(map[string]bool, len(edits))
	for _, edit := range edits {
		edited[edit.Path.ID()] = true
	}
	var merged []Edit
	index := map[string]int{}
	for _, edit := range slices.Backward(edits) {
		depth := 1
		for !edited[edit.Path[:depth].ID()] {
			depth++
		}
		root := edit.Path[:depth]
		i, seen := index[root.ID()]
		if !seen {
			i, index[root.ID()] = len(merged), len(merged)
			merged = append(merged, Edit{Path: root})
		}
		merged[i].Changes, merged[i].Altered = append(merged[i].Changes, edit.Changes...), append(merged[i].Altered, edit.Altered...)
	}
	return merged
}
