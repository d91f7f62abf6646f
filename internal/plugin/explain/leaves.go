package explain

import (
	"maps"
	"slices"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

const (
	// These bound the work: each leaf costs a copy of the object, and a CRD's schema has tens of thousands.
	mostLeaves, mostBytesCopied = 500, 40 << 20
	// Paths are never cut above a label's or an annotation's key.
	shallowest, deepest = 3, 32
)

// leavesOf lists the fields that a person could change. If there are too many, it stops at a depth, and reports that.
func leavesOf(object *fields.Object) (leaves []fields.Path, cut bool) {
	leaves = descend(object, nil, object.Value)
	limit := min(mostLeaves, mostBytesCopied/len(object.Raw()))
	for depth := deepest; len(leaves) > limit && depth >= shallowest; depth-- {
		for i, path := range leaves {
			cut = cut || len(path) > depth
			leaves[i] = path[:min(len(path), depth)]
		}
		leaves = slices.CompactFunc(leaves, slices.Equal)
	}
	return leaves, cut
}

func descend(object *fields.Object, path fields.Path, value *jsonview.Value) (leaves []fields.Path) {
	if value == nil || isFixed(path) {
		return nil
	}
	if value.IsObject() && len(path) < deepest {
		var key map[string]any
		if len(path) > 0 && path[len(path)-1].Key != "" {
			key = path[len(path)-1].KeyFields()
		}
		members := value.Members()
		for i := range members {
			// The path already shows an item's key, and changing that makes it another item.
			if _, isKey := key[members[i].Key]; !isKey {
				leaves = append(leaves, descend(object, append(slices.Clip(path), fields.Step{Field: members[i].Key}), members[i].Value())...)
			}
		}
	}
	for _, item := range keyedItems(object, path, value) {
		leaves = append(leaves, descend(object, item.Path, item.Old)...)
	}
	if len(leaves) == 0 && len(path) > 0 && !path.Is("metadata") {
		return []fields.Path{path}
	}
	return leaves
}

func isFixed(path fields.Path) bool {
	return path.Is("apiVersion") || path.Is("kind") || path.Is("status") ||
		path.Is("metadata", "name") || path.Is("metadata", "namespace") || path.Is("metadata", "managedFields")
}

// keyedItems names a list's items as a denial would, by asking the guard's diff what emptying the list removes.
func keyedItems(object *fields.Object, path fields.Path, list *jsonview.Value) []fields.Change {
	members := list.Members()
	if !list.IsList() || len(members) == 0 || !members[0].Value().IsObject() {
		return nil
	}
	// Only the list and the way to it are compared, so that the cost does not grow with the object.
	with := func(items any) *fields.Object {
		node := items
		for _, step := range slices.Backward(path) {
			if step.Key == "" {
				node = map[string]any{step.Field: node}
				continue
			}
			item, _ := node.(map[string]any)
			maps.Copy(item, step.KeyFields())
			node = []any{item}
		}
		doc, _ := node.(map[string]any)
		fields.Of("metadata", "managedFields").Set(doc, object.Get("metadata", "managedFields").Decode(), 0)
		reduced, _ := fields.ObjectFrom(doc) // It came from JSON, so it encodes.
		return reduced
	}
	return slices.DeleteFunc(fields.Diff(with(list.Decode()), with([]any{})), func(change fields.Change) bool { return len(change.Path) <= len(path) })
}
