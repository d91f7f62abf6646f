// Package hold keeps hand edits in an engine's write. It has no client and no clock.
package hold

import (
	"k8s.io/apimachinery/pkg/runtime"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// Git tells what an engine's write shows of the manifests in Git.
type Git interface {
	// Unchanged reports whether Git says the same of the field as at the last sync, if that can be known.
	Unchanged(handedit.Edit) (unchanged, known bool)
	// Has reports whether Git now has the edit's value. It is asked only if the write leaves the edit alone.
	Has(handedit.Edit) bool
}

// Effect is what a write does to an edit.
type Effect int

// The effects.
const (
	// Untouched means that the write leaves the field alone, and shows nothing about Git.
	Untouched Effect = iota
	// Adopted means that the engine's own value is the edit's.
	Adopted
	// Kept means that the write would have ended the edit, and the edit was put back into it.
	Kept
	// Undone means that the write brings back the earlier value.
	Undone
	// Replaced means that the write brings a new value.
	Replaced
)

// Ends reports whether the edit is gone once the write is stored.
func (e Effect) Ends() bool { return e == Undone || e == Replaced }

// Result is the effect of one write on one edit.
type Result struct {
	handedit.Edit

	Effect Effect
	// Incoming is the field's value in the write as it was sent.
	Incoming any
	// Refused is set if the edit is kept because the API server would refuse Incoming.
	Refused bool
}

// Sync is an engine's write, with all that decides which edits are kept in it.
type Sync struct {
	// Live is the stored object, and Next is what the engine sent. Keep changes Next.
	Live, Next map[string]any
	WindowOpen bool
	Git        Git
	Hasher     *handedit.Hasher
	// Refuses reports whether the API server would refuse to change an edit's field to a value.
	Refuses func(edit handedit.Edit, value any) bool
}

// Keep decides what an engine's write does to each edit, and changes the write to match.
//
// While a window is open, an edit that the write would merely undo is put back, and a new value from
// Git wins. An edit that the API server will not let go is put back at any time. Edits that are only
// valid together end together, so that the write stays valid.
func Keep(edits []handedit.Edit, sync Sync) []Result {
	results := make([]Result, len(edits))
	for i, edit := range edits {
		results[i] = sync.decide(edit)
	}
	sync.endTogether(results)
	sync.write(results, sync.Next)
	return results
}

func (s Sync) decide(edit handedit.Edit) Result {
	result := Result{Edit: edit}
	incoming, _ := edit.Path.Get(s.Next)
	result.Incoming = runtime.DeepCopyJSONValue(incoming)
	if s.Hasher.Same(edit.After, incoming) {
		if s.Git.Has(edit) {
			result.Effect = Adopted
		}
		return result
	}

	undoes := s.undoes(edit, incoming)
	switch {
	case !edit.Path.CanSet(s.Next) && edit.After != nil:
		result.Effect = Replaced // Git removed the list item that the field was in.
	case undoes && edit.Irreversible():
		result.Effect, result.Refused = Kept, true
	case undoes && s.WindowOpen && !edit.Changes[0].Transient:
		result.Effect = Kept
	case s.Refuses(edit, incoming):
		result.Effect, result.Refused = Kept, true
	case undoes:
		result.Effect = Undone
	default:
		result.Effect = Replaced
	}
	return result
}

// undoes reports whether the engine brings back what was there before, rather than something new from Git.
func (s Sync) undoes(edit handedit.Edit, incoming any) bool {
	if s.Hasher.Same(edit.Before, incoming) || s.isRemnant(edit, incoming) {
		return true
	}
	if unchanged, known := s.Git.Unchanged(edit); known {
		return unchanged
	}
	first := edit.Changes[0]
	switch {
	case edit.KeyLost:
		return true
	case first.Evidence.GitValue != "":
		return s.Hasher.Same(handedit.Decode(first.Evidence.GitValue), incoming)
	case first.Drifted:
		// Git's earlier value is unknown, so a new one cannot be recognised. The fix comes first.
		return true
	case incoming == nil:
		return first.Class != v1alpha1.ClassDeclared
	default:
		return s.Hasher.Within(incoming, edit.Before)
	}
}

// isRemnant recognises what is left of an addition when a server-side apply removes only the part that the engine
// has taken over from kubectl, such as the value of an env var without its name.
func (s Sync) isRemnant(edit handedit.Edit, incoming any) bool {
	return edit.Before == nil && incoming != nil && s.Hasher.Within(incoming, edit.After) && !s.Git.Has(edit)
}

// write makes an engine's write agree with the results.
func (s Sync) write(results []Result, next map[string]any) {
	// Removals go first, so that the items that are put back return to their old positions.
	for _, removals := range []bool{true, false} {
		for _, result := range results {
			if value, differs := s.valueAfter(result); differs && removals == (value == nil) {
				result.Path.Set(next, runtime.DeepCopyJSONValue(value), result.Position)
			}
		}
	}
}

// valueAfter is the value that the field must have, if that is not the one that the engine sent.
func (s Sync) valueAfter(result Result) (value any, differs bool) {
	switch {
	case result.Effect == Kept:
		return result.After, true
	case result.Effect.Ends() && result.Before == nil && (s.Hasher.Same(result.After, result.Incoming) || s.isRemnant(result.Edit, result.Incoming)):
		// An engine does not remove what it never set.
		return nil, true
	default:
		return nil, false
	}
}
