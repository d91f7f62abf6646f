package fields

import (
	"slices"

	"gitonly.dev/gitonly/internal/object/jsonview"
)

// maxDepth bounds the work on absurdly nested objects. Below it, a subtree counts as one field.
const maxDepth = 64

// Change is one field that differs. Old or New is nil where the field is absent. An added or removed
// subtree is one change, and so is a list whose items have no keys or have changed their order.
type Change struct {
	Path     Path
	Old, New *jsonview.Value
	// Position is where a removed list item stood.
	Position int
}

// Diff lists the changes from old to next, leaving out status and managedFields. No change contains another.
func Diff(old, next *Object) []Change {
	d := differ{objects: [2]*Object{old, next}}
	d.values(make(Path, 0, 16), old.Value, next.Value)
	return d.changes
}

type differ struct {
	objects [2]*Object
	changes []Change
}

func (d *differ) report(path Path, old, next *jsonview.Value, position int) {
	d.changes = append(d.changes, Change{Path: slices.Clone(path), Old: old, New: next, Position: position})
}

func (d *differ) values(path Path, old, next *jsonview.Value) {
	if old.Raw() == next.Raw() || path.Is("status") || path.Is("metadata", "managedFields") {
		return
	}
	if len(path) < maxDepth {
		bothOrAbsent := func(is func(*jsonview.Value) bool) bool { return (old == nil || is(old)) && (next == nil || is(next)) }
		if old.IsObject() && next.IsObject() || bothOrAbsent((*jsonview.Value).IsObject) && isOpenMap(path) {
			d.fields(path, old, next)
			return
		}
		if bothOrAbsent((*jsonview.Value).IsList) && d.items(path, old, next) {
			return
		}
	}
	if !jsonview.Equal(old, next) {
		d.report(path, old, next, 0)
	}
}

// isOpenMap reports whether the map at path is only a place for keys, so that empty and absent mean the same.
func isOpenMap(path Path) bool {
	if len(path) == 0 {
		return true
	}
	switch path[len(path)-1].Field {
	case "metadata", "labels", "annotations":
		return true
	case "spec", "data", "binaryData":
		return len(path) == 1
	default:
		return false
	}
}

func (d *differ) fields(path Path, old, next *jsonview.Value) {
	old, next = jsonview.Differing(old, next)
	olds, nexts := old.Members(), next.Members()
	for i := range olds {
		if value := olds[i].Value(); value != nil {
			d.values(append(path, Step{Field: olds[i].Key}), value, next.Get(olds[i].Key))
		}
	}
	for i := range nexts {
		if old.Get(nexts[i].Key) == nil {
			d.values(append(path, Step{Field: nexts[i].Key}), nil, nexts[i].Value())
		}
	}
}

// items compares two lists item by item, and reports false if they can only be compared whole.
func (d *differ) items(path Path, old, next *jsonview.Value) bool {
	keyNames := d.listKeys(path)
	oldKeys, oldIndex := indexItems(old, keyNames)
	nextKeys, nextIndex := indexItems(next, keyNames)
	if oldIndex == nil || nextIndex == nil || reordered(oldKeys, nextIndex) {
		return false
	}
	olds, nexts := old.Members(), next.Members()
	for i, key := range oldKeys {
		if j, kept := nextIndex[key]; kept {
			d.values(append(path, Step{Key: key}), olds[i].Value(), nexts[j].Value())
		} else {
			d.report(append(path, Step{Key: key}), olds[i].Value(), nil, i)
		}
	}
	for j, key := range nextKeys {
		if _, existed := oldIndex[key]; !existed {
			d.report(append(path, Step{Key: key}), nil, nexts[j].Value(), 0)
		}
	}
	return true
}

// listKeys falls back on name, which identifies items in the many custom resources that declare no list keys.
func (d *differ) listKeys(path Path) []string {
	for _, object := range d.objects {
		for _, manager := range object.Managers() {
			if keyNames := manager.listKeys(path); keyNames != nil {
				return keyNames
			}
		}
	}
	return []string{"name"}
}

// indexItems returns a nil index unless every item has a key of its own.
func indexItems(list *jsonview.Value, keyNames []string) (keys []string, index map[string]int) {
	if len(list.Raw()) > 2 && list.Raw()[1] != '{' && list.Raw()[1] > ' ' {
		return nil, nil // a list of scalars, which can be too long to be worth splitting
	}
	index = map[string]int{}
	for item := range list.Items() {
		key := keyOf(item, keyNames)
		if _, repeated := index[key]; repeated || key == "{}" {
			return nil, nil
		}
		index[key] = len(keys)
		keys = append(keys, key)
	}
	return keys, index
}

func reordered(oldKeys []string, nextIndex map[string]int) bool {
	last := -1
	for _, key := range oldKeys {
		if j, kept := nextIndex[key]; kept {
			if j < last {
				return true
			}
			last = j
		}
	}
	return false
}
