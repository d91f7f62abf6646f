package hold

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// freeFormMaps have keys that users choose, so no two of their keys exclude each other.
var freeFormMaps = []string{"annotations", "binaryData", "data", "hard", "labels", "limits", "matchLabels", "nodeSelector", "requests", "selector"}

// Linked reports whether two edits must end together.
func Linked(a, b handedit.Edit) bool {
	if len(a.Path) != len(b.Path) || !slices.Equal(parentOf(a.Path), parentOf(b.Path)) {
		return false
	}
	return replaces(a, b) || replaces(b, a) || selects(a, b) || selects(b, a)
}

// replaces reports whether an addition took the place of a removed sibling.
func replaces(added, removed handedit.Edit) bool {
	switch {
	case added.Before != nil || removed.After != nil:
		return false
	case lastOf(added.Path).Key != "":
		inPlace := added.Position == removed.Position && added.Changes[0].At.Equal(&removed.Changes[len(removed.Changes)-1].At)
		return inPlace || sameItem(added, removed)
	case isInFreeFormMap(added.Path):
		return added.Changes[len(added.Changes)-1].After == removed.Changes[0].Before
	default:
		return true
	}
}

// sameItem reports whether two list items have the same name, or differ in nothing but their keys.
func sameItem(added, removed handedit.Edit) bool {
	withoutKey := func(value any, path fields.Path) map[string]any {
		item, _ := value.(map[string]any)
		item = maps.Clone(item)
		for name := range lastOf(path).KeyFields() {
			delete(item, name)
		}
		return item
	}
	a, b := withoutKey(added.After, added.Path), withoutKey(removed.Before, removed.Path)
	return a["name"] != nil && a["name"] == b["name"] || len(a) > 0 && reflect.DeepEqual(a, b)
}

// selects reports whether a union's discriminator, which Kubernetes calls type, changed along with one of its members.
func selects(discriminator, member handedit.Edit) bool {
	return lastOf(discriminator.Path).Field == "type" && !isInFreeFormMap(member.Path) && (member.Before == nil || member.After == nil)
}

// endTogether ends the edits that would make the write invalid if they stayed.
func (s Sync) endTogether(results []Result) {
	end := func(result *Result, effect Effect) bool {
		// An untouched edit can be ended only by removing it, and Git's own values stay.
		endable := result.Effect == Kept && !result.Refused || result.Effect == Untouched && result.Before == nil && !result.Irreversible()
		if endable {
			result.Effect = effect
		}
		return endable
	}
	for ended := true; ended; {
		ended = false
		conflicts := s.conflicts(results)
		for i := range results {
			result := &results[i]
			if effect := linkedEnd(*result, results); effect.Ends() {
				ended = end(result, effect) || ended
			} else if slices.ContainsFunc(conflicts, result.Path.Overlaps) || s.displaced(*result, results) {
				ended = end(result, s.effectOfConflict()) || ended
			}
		}
	}
}

func (s Sync) effectOfConflict() Effect {
	if s.WindowOpen {
		return Replaced
	}
	return Undone
}

// linkedEnd is the effect of the first linked edit that ends, or Untouched.
func linkedEnd(result Result, results []Result) Effect {
	for _, other := range results {
		if other.Effect.Ends() && Linked(result.Edit, other.Edit) {
			return other.Effect
		}
	}
	return Untouched
}

// displaced reports whether the responder and Git have each put another member in the place of the same one.
func (s Sync) displaced(result Result, results []Result) bool {
	if lastOf(result.Path).Key != "" || isInFreeFormMap(result.Path) {
		return false
	}
	dropped := slices.ContainsFunc(results, func(other Result) bool {
		return other.Effect == Adopted && Linked(result.Edit, other.Edit) && replaces(result.Edit, other.Edit)
	})
	live, _ := parentOf(result.Path).Get(s.Live)
	next, _ := parentOf(result.Path).Get(s.Next)
	had, _ := live.(map[string]any)
	has, _ := next.(map[string]any)
	return dropped && slices.ContainsFunc(slices.Collect(maps.Keys(has)), func(name string) bool { return had[name] == nil })
}

// conflicts are the fields that would break one of the API server's rules if the write were sent as it now stands.
func (s Sync) conflicts(results []Result) []fields.Path {
	held := runtime.DeepCopyJSON(s.Next)
	s.write(results, held)
	var paths []fields.Path
	for _, result := range results {
		if !result.Effect.Ends() && isInvalidAt(held, result.Path) && !isInvalidAt(s.Live, result.Path) {
			paths = append(paths, result.Path)
		}
	}
	return paths
}

func parentOf(path fields.Path) fields.Path { return path[:len(path)-1] }

func lastOf(path fields.Path) fields.Step { return path[len(path)-1] }

func isInFreeFormMap(path fields.Path) bool {
	return len(path) > 1 && slices.Contains(freeFormMaps, lastOf(parentOf(path)).Field)
}
