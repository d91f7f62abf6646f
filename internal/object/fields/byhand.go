package fields

import (
	"slices"
	"strings"
)

// WritesWholeObjects is true of the hand tools that send a whole manifest. Where one of them created an object, it is
// credited with the server's defaults too.
func WritesWholeObjects(fieldManager string) bool {
	return slices.Contains([]string{
		"kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-expose", "kubectl-run", "kubectl-autoscale", "kubectl-replace", "helm",
	}, strings.ToLower(fieldManager))
}

// Added reports whether the manager has a list item or a map as such, and not only fields within it.
// An update gets that only by adding the item or the map.
func (m Manager) Added(path Path) bool {
	node, depth := m.nearest(path)
	return depth == len(path) && node.Get(".") != nil
}

// IsUnit is true of a list item, and of a map that means something as a whole, such as a probe. Labels and data are only places for keys.
func (o *Object) IsUnit(path Path) bool { return o.At(path).IsObject() && !isOpenMap(path) }

// IsShell is true of a map or a list whose members have managers of their own, or that has none. Whoever first added
// it stays its manager, even when nothing in it is theirs.
func (o *Object) IsShell(path Path) bool {
	value := o.At(path)
	return value.IsObject() && (value.IsEmpty() || isOpenMap(path)) || slices.ContainsFunc(o.Managers(), func(manager Manager) bool {
		node, depth := manager.nearest(path)
		return depth == len(path) && !node.IsEmpty()
	})
}
