package breakglass

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// OpenWhere is an open window that passes a test, or nil. It prefers one that the user has opened or extended, and
// otherwise goes by name, so that every replica picks the same.
func (v View) OpenWhere(user string, fits func(*v1alpha1.BreakGlass) bool) (found *v1alpha1.BreakGlass) {
	rank := func(record *v1alpha1.BreakGlass) []string {
		whose := "someone else's"
		if slices.ContainsFunc(record.Spec.Grants, func(grant v1alpha1.Grant) bool { return grant.By == user }) {
			whose = "own"
		}
		return []string{whose, record.Namespace, record.Name}
	}
	for _, record := range v.Records {
		if record.OpenAt(v.Now) && fits(record) && (found == nil || slices.Compare(rank(record), rank(found)) < 0) {
			found = record
		}
	}
	return found
}
