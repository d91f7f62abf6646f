package window

import (
	"fmt"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Dependence is what would come to harm without a window's record, or without a guard to act on it.
type Dependence struct {
	// What goes on from the window's name, as in "pauses Flux Kustomization flux-system/shop". It is empty if nothing would.
	What string
	// Remedy says how to end the dependence.
	Remedy string
}

func (d Dependence) String() string { return d.What + ". " + d.Remedy }

// DependenceOn says what depends on a record. It names the graver of two things.
func DependenceOn(record *v1alpha1.BreakGlass, now time.Time) Dependence {
	command := func(verb string) string {
		return fmt.Sprintf("kubectl gitonly %s -n %s --window %s", verb, record.Namespace, record.Name)
	}
	pauses := record.Spec.Pause != nil && record.Status.ResumedAt == nil
	switch {
	case pauses && record.OpenAt(now):
		return Dependence{"pauses " + record.Spec.Pause.Object.String(), "Close it first: " + command("close")}
	case pauses:
		return Dependence{"has yet to end its pause of " + record.Spec.Pause.Object.String(), "A running guard does that in moments. To see why not: kubectl gitonly doctor"}
	case holdsIrreversible(record):
		return Dependence{
			"holds a change that nobody can undo, such as a grown volume, whose object an engine could then delete to get Git's value back",
			"Bring the change to Git first: " + command("patch"),
		}
	case record.OpenAt(now):
		return Dependence{"is open on " + record.Subject(), "Close it first: " + command("close")}
	default:
		return Dependence{}
	}
}

func holdsIrreversible(record *v1alpha1.BreakGlass) bool {
	return slices.ContainsFunc(record.Status.Changes, func(change v1alpha1.Change) bool { return change.Irreversible && !change.Outcome.Settled() })
}

// IsNeeded reports whether a window is open, holds anything or is unsettled. Retention must keep its record.
func IsNeeded(record *v1alpha1.BreakGlass, now time.Time) bool {
	// Git may yet lose a value that it is not known to have applied, and the hold then goes on.
	mayBeHeldAgain := func(change v1alpha1.Change) bool { return change.Irreversible && IsPending(record, &change, now) }
	return record.StateAt(now) != v1alpha1.StateSettled || DependenceOn(record, now).What != "" || slices.ContainsFunc(record.Status.Changes, mayBeHeldAgain)
}
