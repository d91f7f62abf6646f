package fields

import (
	"iter"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Manager is one entry of an object's managedFields.
type Manager struct {
	Name string
	// Applied is set for a server-side apply. Such an entry lists exactly what the manifest sets,
	// while an update's also lists the server's defaults.
	Applied     bool
	Subresource string
	APIVersion  string
	// Time is RFC 3339 in UTC, so it sorts as text. It is empty for a scale.
	Time string

	object *Object
	tree   *jsonview.Value
}

// TraceManager owns the annotations that the guard leaves on a fixed object. It makes no write of its own.
const TraceManager = "gitonly-trace"

// Managers are the entries of managedFields, apart from TraceManager's.
func (o *Object) Managers() []Manager {
	if o.managers == nil {
		entries := o.Get("metadata", "managedFields")
		o.managers = make([]Manager, 0, len(entries.Members()))
		for entry := range entries.Items() {
			if entry.Get("manager").Text() == TraceManager {
				continue
			}
			o.managers = append(o.managers, Manager{
				Name:        entry.Get("manager").Text(),
				Applied:     entry.Get("operation").Raw() == `"Apply"`,
				Subresource: entry.Get("subresource").Text(),
				Time:        entry.Get("time").Text(),
				APIVersion:  entry.Get("apiVersion").Text(),
				object:      o,
				tree:        entry.Get("fieldsV1"),
			})
		}
	}
	return o.managers
}

// Owns reports whether the manager has the field, part of it, or an atomic whole that it is part of.
func (m Manager) Owns(path Path) bool {
	node, depth := m.nearest(path)
	return depth == len(path) || depth > 0 && node.IsEmpty() && m.object.isAtomic(path[:depth])
}

// Names reports whether the manager has the very field, or part of it.
func (m Manager) Names(path Path) bool {
	_, depth := m.nearest(path)
	return depth == len(path)
}

// nearest follows a path as far as the entry goes.
func (m Manager) nearest(path Path) (node *jsonview.Value, depth int) {
	for node = m.tree; depth < len(path); depth++ {
		child := node.Get(path[depth].notation())
		if child == nil {
			break
		}
		node = child
	}
	return node, depth
}

// isAtomic tells a value that is owned whole from a map that was applied empty, such as resources: {}.
func (o *Object) isAtomic(path Path) bool {
	value := o.At(path)
	return value.IsList() || !isOpenMap(path) && !value.IsEmpty() && !slices.ContainsFunc(o.Managers(), func(manager Manager) bool {
		node, depth := manager.nearest(path)
		return depth == len(path) && !node.IsEmpty()
	})
}

// SameEntry reports whether two entries, from two versions of an object, are the same manager's.
func (m Manager) SameEntry(other Manager) bool {
	return m.Name == other.Name && m.Applied == other.Applied && m.Subresource == other.Subresource
}

// Without yields the fields that this manager has and other has not.
func (m Manager) Without(other Manager) iter.Seq[Path] {
	return func(yield func(Path) bool) { leavesWithout(m.tree, other.tree, make(Path, 0, 16), yield) }
}

func leavesWithout(node, other *jsonview.Value, path Path, yield func(Path) bool) bool {
	if node.Raw() == other.Raw() {
		return true
	}
	if node.IsEmpty() || len(path) >= maxDepth {
		return other != nil || len(path) == 0 || yield(slices.Clone(path))
	}
	node, other = jsonview.Differing(node, other)
	members := node.Members()
	for i := range members {
		child, counterpart := members[i].Value(), other.Get(members[i].Key)
		if child.Raw() == counterpart.Raw() {
			continue
		}
		if step, ok := parseStep(members[i].Key); ok && !leavesWithout(child, counterpart, append(path, step), yield) {
			return false
		}
	}
	return true
}

// listKeys names the fields that identify the items of the list at path, if this entry shows them.
func (m Manager) listKeys(path Path) []string {
	node, depth := m.nearest(path)
	if depth < len(path) {
		return nil
	}
	members := node.Members()
	for i := range members {
		if key, ok := strings.CutPrefix(members[i].Key, "k:"); ok {
			return keysOf(Step{Key: key}.key())
		}
	}
	return nil
}

// Writer names the manager that the API server credits with the write from old to next, or is
// empty if the write set no field.
func Writer(old, next *Object) string {
	for _, manager := range next.Managers() {
		var before Manager
		if i := slices.IndexFunc(old.Managers(), manager.SameEntry); i >= 0 {
			before = old.Managers()[i]
		}
		if manager.Time != before.Time {
			return manager.Name
		}
		for range manager.Without(before) {
			return manager.Name
		}
	}
	return ""
}
