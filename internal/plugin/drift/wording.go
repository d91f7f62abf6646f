package drift

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// AboutTools goes with any list of findings.
const AboutTools = "managedFields name the tool that wrote something, and not the person."

// Where reads like "namespace shop".
func (l *List) Where() string {
	switch len(l.Namespaces) {
	case 0:
		return "the whole cluster"
	case 1:
		return "namespace " + l.Namespaces[0]
	default:
		return "the namespaces " + plain.Some(l.Namespaces, 5)
	}
}

// Totals are sentences about what was found, and what was left out.
func (l *List) Totals() []string {
	found, objects := plain.Count(len(l.Items), "finding"), plain.Count(l.Counts.Objects, "object")
	if len(l.Items) == 0 {
		found = "No drift"
	}
	totals := []string{fmt.Sprintf("%s in %s.", found, l.Where()), fmt.Sprintf("Read %s, of which Argo CD or Flux manages %d.", objects, l.Counts.Managed)}
	if l.Counts.Managed == 0 {
		totals[1] = fmt.Sprintf("Read %s. Neither Argo CD nor Flux manages any, so there was nothing to compare with.", objects)
	}
	var leftOut []string
	for _, part := range []struct {
		count int
		what  string
	}{
		{l.Counts.Unmanaged, "marked " + v1alpha1.AnnotationUnmanaged}, {l.Counts.Bootstrap, "for setting up GitOps"}, {l.Counts.Held, "under an open window"},
	} {
		if part.count > 0 {
			leftOut = append(leftOut, fmt.Sprintf("%d %s", part.count, part.what))
		}
	}
	if len(leftOut) > 0 {
		totals = append(totals, "Left out: "+strings.Join(leftOut, ", ")+".")
	}
	return totals
}

// Gaps are sentences about what could not be read.
func (l *List) Gaps() (gaps []string) {
	var forbidden []string
	for _, unread := range l.Unread {
		if unread.Forbidden {
			forbidden = append(forbidden, unread.Resource)
		} else {
			gaps = append(gaps, fmt.Sprintf("Could not read %s: %s.", unread.Resource, strings.TrimSuffix(unread.Reason, ".")))
		}
	}
	if forbidden = slice.SortedSet(forbidden); len(forbidden) > 0 {
		// These two are where drift matters most, and what the role view leaves out.
		isGrave := func(resource string) bool {
			return resource == "secrets" || strings.HasPrefix(resource, "rolebindings.")
		}
		gaps = append(gaps, fmt.Sprintf("You may not read %s.", plain.Some(append(slice.Where(forbidden, isGrave), slice.Without(forbidden, isGrave)...), 6)))
	}
	if slices.ContainsFunc(l.Items, func(finding Finding) bool { return finding.OwnerUnread }) {
		gaps = append(gaps, "Some apps are on a hub, or cannot be read, so a field that they ignore may be listed.")
	}
	return gaps
}

// Signature reads like "kubectl-set, 2026-03-01 09:30 UTC". It is empty if neither is known.
func Signature(tool string, at *metav1.Time) string {
	parts := []string{tool}
	if at != nil {
		parts = append(parts, at.UTC().Format("2006-01-02 15:04 UTC"))
	}
	return strings.Join(slice.Without(parts, isEmpty), ", ")
}
