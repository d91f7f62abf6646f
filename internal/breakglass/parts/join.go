// Package parts keeps the record of a window over many objects small, and puts it together again for those who read it.
//
// A new change always goes into the BreakGlass, the window's head, so one conditional write orders it against the
// window's end. When the head has grown too large, the same write leaves out the earlier changes, and lists new
// BreakGlassParts that hold them. A change moves only once.
//
// In any BreakGlass, stored or joined, Status.Parts sums up exactly the changes that Status.Changes lacks. So a
// window's state is right however much of it has been read.
package parts

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
)

// Set has parts by their names.
type Set map[types.NamespacedName]*v1alpha1.BreakGlassPart

// Add puts a part into the set.
func (s Set) Add(part *v1alpha1.BreakGlassPart) { s[keyOf(part)] = part }

func keyOf(part *v1alpha1.BreakGlassPart) types.NamespacedName {
	return types.NamespacedName{Namespace: part.Namespace, Name: part.Name}
}

// Wanted picks changes from parts.
type Wanted func(*v1alpha1.BreakGlassPart, *v1alpha1.Change) bool

// Everything picks all changes.
func Everything(*v1alpha1.BreakGlassPart, *v1alpha1.Change) bool { return true }

// Joined is a head with some changes of its parts.
type Joined struct {
	// Record has those changes before the head's own, so each object's are in order. It must not be changed.
	Record *v1alpha1.BreakGlass

	head   *v1alpha1.BreakGlass
	pieces []piece
}

// piece says which changes a part gave.
type piece struct {
	part *v1alpha1.BreakGlassPart
	// summary indexes the head's Status.Parts, and taken the part's Changes.
	summary int
	taken   []int
}

// Join adds to a head the wanted changes of those parts that it lists. It changes none of its arguments.
func Join(head *v1alpha1.BreakGlass, parts Set, wanted Wanted) Joined {
	if len(parts) == 0 || len(head.Status.Parts) == 0 {
		return Joined{Record: head, head: head}
	}
	record := *head
	record.Status.Changes, record.Status.Parts = nil, nil
	joined := Joined{Record: &record, head: head}
	for i, summary := range head.Status.Parts {
		part := parts[head.PartKey(summary)]
		if part == nil {
			record.Status.Parts = append(record.Status.Parts, summary)
			continue
		}
		given, rest := piece{part: part, summary: i}, v1alpha1.PartSummary{ID: summary.ID}
		for j := range part.Changes {
			if change := &part.Changes[j]; wanted(part, change) {
				given.taken, record.Status.Changes = append(given.taken, j), append(record.Status.Changes, *change)
			} else {
				count(&rest, change)
			}
		}
		if joined.pieces = append(joined.pieces, given); rest.Changes > 0 {
			record.Status.Parts = append(record.Status.Parts, rest)
		}
	}
	record.Status.Changes = append(record.Status.Changes, head.Status.Changes...)
	return joined
}

// Whole is a head with all changes of the given parts, oldest first. Status.Parts then lists only parts that were not given.
func Whole(head *v1alpha1.BreakGlass, parts Set) *v1alpha1.BreakGlass {
	record := Join(head, parts, Everything).Record
	if record != head {
		slices.SortStableFunc(record.Status.Changes, func(a, b v1alpha1.Change) int { return a.At.Compare(b.At.Time) })
	}
	return record
}

// Update is a part as it was read, and as it is to be stored.
type Update struct{ Before, After *v1alpha1.BreakGlassPart }

// Split is the reverse of Join, for what breakglass.Apply made of Record. It returns the next head, and the parts that have changed.
func (j Joined) Split(next *v1alpha1.BreakGlass) (*v1alpha1.BreakGlass, []Update) {
	head := *next
	head.Status.Parts = slices.Clone(j.head.Status.Parts)
	var updates []Update
	for _, given := range j.pieces {
		after := *given.part
		after.Changes = slices.Clone(after.Changes)
		changed := false
		for i, at := range given.taken {
			changed = changed || !equality.Semantic.DeepEqual(&after.Changes[at], &head.Status.Changes[i])
			after.Changes[at] = head.Status.Changes[i]
		}
		head.Status.Changes = head.Status.Changes[len(given.taken):]
		head.Status.Parts[given.summary] = summarize(head.Status.Parts[given.summary].ID, after.Changes)
		if changed {
			updates = append(updates, Update{given.part, &after})
		}
	}
	return &head, updates
}

// Lags reports whether a summary is behind its part, as when a guard stopped between writing the two.
// The part may lack changes that are over, as in the guard's cache.
func Lags(summary v1alpha1.PartSummary, part *v1alpha1.BreakGlassPart) bool {
	actual := summarize(summary.ID, part.Changes)
	return actual.Outstanding != summary.Outstanding || actual.Irreversible != summary.Irreversible ||
		actual.LastLossAt != nil && !actual.LastLossAt.Equal(summary.LastLossAt)
}

func summarize(id string, changes []v1alpha1.Change) v1alpha1.PartSummary {
	summary := v1alpha1.PartSummary{ID: id}
	for i := range changes {
		count(&summary, &changes[i])
	}
	return summary
}

func count(summary *v1alpha1.PartSummary, change *v1alpha1.Change) {
	summary.Changes++
	if !change.Outcome.Settled() {
		summary.Outstanding++
		if change.Irreversible {
			summary.Irreversible++
		}
	}
	if !slices.Contains(summary.By, change.By) {
		summary.By = append(summary.By, change.By)
	}
	if breakglass.IsLoss(change) && (summary.LastLossAt == nil || summary.LastLossAt.Before(change.SettledAt)) {
		summary.LastLossAt = change.SettledAt
	}
}
