package breakglass

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// Notice is a Kubernetes Event to send.
type Notice struct {
	Object                v1alpha1.ObjectRef
	Type, Reason, Message string
}

// Notices are what people must be told of the step from one version of a record to the next.
func Notices(before, after *v1alpha1.BreakGlass) []Notice {
	notices := append(pauseNotices(before, after), LossNotices(after, before.Status.Changes, after.Status.Changes)...)

	target, outstanding := after.Spec.Target, after.OutstandingFixes()
	add := func(eventType, reason, format string, args ...any) {
		notices = append(notices, Notice{target, eventType, reason, fmt.Sprintf(format, args...)})
	}
	if !after.Status.WarnedFor.Equal(before.Status.WarnedFor) && outstanding > 0 && !EndsSoonerOnHub(after) {
		add(corev1.EventTypeWarning, "BreakGlassExpiring", "Window %s ends at %s with %d change(s) %s. Run kubectl gitonly patch, or extend it.",
			after.Name, timetext.Format(after.EndsAt()), outstanding, NotInGit(after))
	}
	if before.Status.State != v1alpha1.StateOpen || after.Status.State == v1alpha1.StateOpen {
		return notices
	}
	if cause := after.Status.CloseCause; cause != "" {
		add(corev1.EventTypeWarning, "BreakGlassEnded", "Window %s has ended early, because %s.", after.Name, WhyClosed(cause))
	}
	if outstanding > 0 {
		add(corev1.EventTypeWarning, "BreakGlassUnsettled", "Window %s has ended with %d change(s) %s. See kubectl gitonly status.",
			after.Name, outstanding, Unsettled(after))
	} else if after.Status.ClosedAt == nil {
		add(corev1.EventTypeNormal, "BreakGlassExpired", "Window %s has expired.", after.Name)
	}
	return notices
}

// LossNotices are those of the step from one version of some of a record's changes to the next.
func LossNotices(record *v1alpha1.BreakGlass, before, after []v1alpha1.Change) []Notice {
	var notices []Notice
	for i := range before {
		if change := &after[i]; !before[i].Outcome.Settled() && IsLoss(change) {
			notices = append(notices, lossNotice(record, change)...)
		}
	}
	return notices
}

func lossNotice(record *v1alpha1.BreakGlass, change *v1alpha1.Change) []Notice {
	notice := Notice{Object: change.Object, Type: corev1.EventTypeWarning}
	fix := fmt.Sprintf("The change of %s that %s made under window %s", change.Path, change.By, record.Name)
	switch {
	case change.IsDeletion():
		return nil
	case change.Cause == v1alpha1.CauseCommitted:
		notice.Reason = "BreakGlassOverridden"
		notice.Message = fmt.Sprintf("Git wins: a new value for %s replaced the one that %s set under window %s.", change.Path, change.By, record.Name)
	case LostInWindow(record, change):
		notice.Reason, notice.Message = "BreakGlassLost", fmt.Sprintf("%s is lost: %s (%s).", fix, Why(change), change.Cause)
	default:
		notice.Reason, notice.Message = "BreakGlassReverted", fmt.Sprintf("%s is not in effect: %s (%s).", fix, Why(change), change.Cause)
	}
	if change.Unconfirmed {
		notice.Message += " This is unconfirmed."
	}
	notice.Message += " To put it back, see " + strings.TrimSuffix("kubectl gitonly status -n "+change.Object.HomeNamespace(), " -n ") + "."
	return []Notice{notice}
}

var causeWords = map[v1alpha1.Cause]string{
	v1alpha1.CauseExpired:     "its window expired, and the engine brought back Git's value",
	v1alpha1.CauseClosed:      "its window was closed, and the engine brought back Git's value",
	v1alpha1.CauseCommitted:   "Git brought a new value",
	v1alpha1.CauseOverwritten: "a controller or another writer changed the field",
	v1alpha1.CauseDeleted:     "the object was deleted",
	v1alpha1.CauseRecreated:   "the object was created anew",
	v1alpha1.CauseOutage:      "the engine undid it while no guard answered",
	v1alpha1.CauseNeverStored: "the API server refused the write after the guard had admitted it",
	v1alpha1.CauseKeyLost:     "the guard's hash key was replaced, so it cannot tell the fix from the value that Git has",
	v1alpha1.CauseUnknown:     "it is gone, and nothing shows who removed it",
}

// Why puts the cause of a loss in words.
func Why(change *v1alpha1.Change) string { return causeWords[change.Cause] }

// WhyClosed puts a record's CloseCause in words.
func WhyClosed(cause v1alpha1.Cause) string {
	if cause == v1alpha1.CauseDeleted {
		return "the object that carried it was deleted"
	}
	return "its annotation was never stored, or was removed while no guard answered"
}
