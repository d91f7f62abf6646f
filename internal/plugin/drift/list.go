// Package drift finds what people have put in a cluster outside Git. It needs nothing installed, and writes nothing.
// Start reading at Find.
package drift

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/plain"
)

// List is the result of drift.
type List struct {
	metav1.TypeMeta `json:",inline"`

	// Namespaces are those that were read. There are none if all were.
	Namespaces []string  `json:"namespaces"`
	Items      []Finding `json:"items"`
	Counts     Counts    `json:"counts"`
	// Unmanaged and Bootstrap list what Counts counts, if the user asks for that.
	Unmanaged []Excused         `json:"unmanaged,omitzero"`
	Bootstrap []Excused         `json:"bootstrap,omitzero"`
	Unread    []handmade.Unread `json:"unread"`
	// Syncs are for the apps that may have a finding in Git already.
	Syncs []Sync `json:"syncs"`
}

// Counts say what was seen, and is no finding.
type Counts struct {
	// Objects were read, and an engine manages Managed of them.
	Objects int `json:"objects"`
	Managed int `json:"managed"`
	// Unmanaged have the annotation that says so. Bootstrap set up an engine, the guard or an app.
	Unmanaged int `json:"unmanaged"`
	Bootstrap int `json:"bootstrap"`
	// Held have a fix that a window holds, or were created during an open one.
	Held int `json:"held"`
}

// Excused is made by hand, for a reason.
type Excused struct {
	Object v1alpha1.ObjectRef `json:"object"`
	Reason string             `json:"reason"`
}

// Type is what sort of thing a finding is.
type Type string

// The types.
const (
	// Fields were set by hand on an object that an engine manages.
	Fields Type = "Fields"
	// HandMade is an object with no owner and no parent.
	HandMade Type = "Object"
	// Orphan is an object that its owner reports as gone from Git.
	Orphan Type = "Orphan"
	// Release is a Helm release that no engine manages.
	Release Type = "Release"
	// Revision is a Helm revision that was made by hand, of a release that an engine manages.
	Revision Type = "Revision"
)

// Finding is all that is outside Git about one object, or one Helm release.
type Finding struct {
	Type Type `json:"type"`
	// Object is, for a release, its latest revision. If that cannot be read, it is one of the release's objects.
	Object v1alpha1.ObjectRef `json:"object"`
	Owner  *v1alpha1.OwnerRef `json:"owner,omitempty"`
	// OwnerUnread is set if the owner is on a hub, or the user may not read it. Its ignore rules are then not known.
	OwnerUnread bool `json:"ownerUnread,omitempty"`
	// Tool is the field manager that made the object at that time, or that set a field last.
	Tool string       `json:"tool,omitempty"`
	At   *metav1.Time `json:"at,omitempty"`
	// Unconfirmed is set for an object that does not show who made it.
	Unconfirmed bool         `json:"unconfirmed,omitempty"`
	Fields      []Field      `json:"fields,omitempty"`
	Release     *HelmRelease `json:"release,omitempty"`
	// Notes say what else to know before settling it.
	Notes    []string  `json:"notes,omitempty"`
	Commands []Command `json:"commands"`

	// Live is the object that has the Fields.
	Live *fields.Object `json:"-"`
	// Apps are those that a hand-made object could belong to.
	Apps []App `json:"-"`
	// Sources are the owner's, if it could be read.
	Sources []v1alpha1.Source `json:"-"`
	// HoldsManaged is set if deleting it would delete objects that an engine manages.
	HoldsManaged bool `json:"-"`
	// IsPartial is set for a release that may have objects which were not listed.
	IsPartial bool `json:"-"`
}

// App is an owner, and one of the objects that it manages.
type App struct {
	Owner  v1alpha1.OwnerRef
	Sample v1alpha1.ObjectRef
}

// IsOnRoot is true of a finding on an owner that nothing manages. Git has no place for its fields.
func (f Finding) IsOnRoot() bool { return f.Type == Fields && f.Owner == nil }

// Summary says what the finding is, in a sentence with no full stop.
func (f Finding) Summary() string {
	switch {
	case f.IsOnRoot():
		return fmt.Sprintf("%s was suspended by hand", f.Object)
	case f.Type == Fields:
		return fmt.Sprintf("%s, of %s, was edited by hand", f.Object, f.Owner)
	case f.Type == Orphan:
		return fmt.Sprintf("%s is gone from Git, and %s has not pruned it", f.Object, f.Owner)
	case f.Type == Release:
		return fmt.Sprintf("Helm release %s, with %s, was installed by hand", f.Release, plain.Count(len(f.Release.Objects), "object"))
	case f.Type == Revision && f.Owner != nil:
		return fmt.Sprintf("Helm release %s, of %s, got revision %d by hand", f.Release, f.Owner, f.Release.Revision)
	case f.Type == Revision:
		return fmt.Sprintf("Helm release %s, of an engine, got revision %d by hand", f.Release, f.Release.Revision)
	case f.Unconfirmed:
		return fmt.Sprintf("%s has no owner, and does not show whether a person or a controller made it", f.Object)
	default:
		return fmt.Sprintf("%s was made by hand", f.Object)
	}
}

// Failed reports whether something could not be read for another reason than the user's rights.
func (l *List) Failed() bool {
	return slices.ContainsFunc(l.Unread, func(unread handmade.Unread) bool { return !unread.Forbidden && unread.Kind != "" })
}
