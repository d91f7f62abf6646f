package breakglass

import (
	"fmt"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// DependenceOn says what would come to harm without a record, or without a guard to act on it, and how to end that.
// It goes on from the window's name, as in "pauses Kustomization flux-system/shop: close it". It is empty if nothing would.
func DependenceOn(record *v1alpha1.BreakGlass, now time.Time) string {
	command := func(verb string) string {
		return fmt.Sprintf("`kubectl gitonly %s -n %s --window %s`", verb, record.Namespace, record.Name)
	}
	pauses := HasPauseToEnd(record)
	switch {
	case pauses && record.OpenAt(now):
		return fmt.Sprintf("pauses %s: close it with %s", record.Spec.Pause.Object, command("close"))
	case pauses && record.Relay() != nil:
		return fmt.Sprintf("has ended, but the hub %s has not said that it has resumed %s: if that lasts, ask `kubectl gitonly doctor`", record.Relay().Hub, record.Spec.Owner)
	case pauses:
		return fmt.Sprintf("has ended, but the guard has yet to resume %s: if that lasts, ask `kubectl gitonly doctor`", record.Spec.Pause.Object)
	case record.OutstandingIrreversible() > 0:
		return "holds a change that nobody can undo, such as a grown volume, and an engine could delete that object " +
			"to get Git's value back: bring the change to Git with " + command("patch")
	default:
		return ""
	}
}

// HasPauseToEnd reports whether a window has a pause that the guard has not ended yet. The window may be over.
func HasPauseToEnd(record *v1alpha1.BreakGlass) bool {
	return record.Spec.Pause != nil && record.Status.ResumedAt == nil
}

// IsNeeded reports whether a window is open, holds anything or is unsettled. Retention must keep its record.
func IsNeeded(record *v1alpha1.BreakGlass, now time.Time) bool {
	// Git may yet lose a value that it is not known to have applied, and the hold then goes on.
	mayBeHeldAgain := func(change v1alpha1.Change) bool { return change.Irreversible && IsPending(record, &change, now) }
	return record.StateAt(now) != v1alpha1.StateSettled || DependenceOn(record, now) != "" || slices.ContainsFunc(record.Status.Changes, mayBeHeldAgain)
}
