package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ResourceBreakGlassParts is the plural of BreakGlassPart.
const ResourceBreakGlassParts = "breakglassparts"

// BreakGlassPart holds earlier changes of a window over many objects, so that its BreakGlass stays small. It lives
// beside that BreakGlass, and counts only if status.parts there lists it. Only the guard writes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=breakglassparts,categories=gitonly
type BreakGlassPart struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Changes are fixed when the part is made. Only what became of them is written later.
	Changes []Change `json:"changes"`
}

// PartSummary stands in a BreakGlass for the changes that a BreakGlassPart holds.
type PartSummary struct {
	// ID ends the part's name, which is that of the BreakGlass, a hyphen, and this.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]+$`
	ID string `json:"id"`
	// Changes counts the changes, and Outstanding those that are neither in Git nor undone.
	Changes     int `json:"changes"`
	Outstanding int `json:"outstanding,omitempty"`
	// Irreversible counts the outstanding changes that nobody can undo.
	Irreversible int `json:"irreversible,omitempty"`
	// By are all who made the changes.
	By []string `json:"by,omitempty"`
	// LastLossAt is when one of the changes last ended without reaching Git.
	LastLossAt *metav1.Time `json:"lastLossAt,omitempty"`
}

// PartKey names the part that a summary stands for.
func (b *BreakGlass) PartKey(summary PartSummary) types.NamespacedName {
	return types.NamespacedName{Namespace: b.Namespace, Name: b.Name + "-" + summary.ID}
}

// ChangesInParts counts the window's changes that are not in Status.Changes.
func (b *BreakGlass) ChangesInParts() int {
	count := 0
	for _, summary := range b.Status.Parts {
		count += summary.Changes
	}
	return count
}

func (b *BreakGlass) outstandingInParts() int {
	count := 0
	for _, summary := range b.Status.Parts {
		count += summary.Outstanding
	}
	return count
}

// WindowOfPart names the BreakGlass that a part belongs to.
func WindowOfPart(part types.NamespacedName) types.NamespacedName {
	part.Name = part.Name[:max(strings.LastIndex(part.Name, "-"), 0)]
	return part
}

// BreakGlassPartList is a list of BreakGlassPart.
//
// +kubebuilder:object:root=true
type BreakGlassPartList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []BreakGlassPart `json:"items"`
}
