package windows

import (
	"fmt"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// SubjectOf says what a window covers.
func SubjectOf(window *Window) string {
	switch window.Spec.Scope {
	case v1alpha1.ScopeNamespace:
		return "all of namespace " + window.Spec.Target.HomeNamespace()
	case v1alpha1.ScopeOwner:
		return "all of " + window.Subject()
	default:
		return window.Spec.Target.String()
	}
}

// StateOf reads like "open until 07:30 UTC (28m left)".
func StateOf(record *Window, now time.Time) string {
	end := record.EndsAt()
	if record.OpenAt(now) {
		return "open until " + TimeLeft(record, now)
	}
	ended := fmt.Sprintf("ended at %s (%s ago)", timetext.Clock(end, now), timetext.Roughly(now.Sub(end)))
	if cause := record.Status.CloseCause; cause != "" {
		ended += ", because " + breakglass.WhyClosed(cause)
	}
	return ended
}

// TimeLeft reads like "07:30 UTC (28m left)".
func TimeLeft(record *Window, now time.Time) string {
	return fmt.Sprintf("%s (%s left)", timetext.Clock(record.EndsAt(), now), timetext.Roughly(record.EndsAt().Sub(now)))
}

// LatestGrant is the opening, or the last extension.
func LatestGrant(window *Window) v1alpha1.Grant {
	return window.Spec.Grants[len(window.Spec.Grants)-1]
}
