package records

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// LongestSilence is how long no replica may report before a reader takes that for a gap.
const LongestSilence = 20 * time.Second

// CoverageKey is that of a cluster's Coverage.
var CoverageKey = client.ObjectKey{Name: v1alpha1.CoverageName}

// GapsAt are the recorded gaps, and the one that has begun if no replica has reported for too long.
func GapsAt(status *v1alpha1.CoverageStatus, now time.Time) []v1alpha1.Gap {
	if now.Sub(status.LastSeen.Time) <= LongestSilence {
		return status.Gaps
	}
	return append(slices.Clone(status.Gaps), v1alpha1.Gap{From: status.LastSeen, Cause: v1alpha1.GapGuardDown})
}

var causeWords = map[v1alpha1.GapCause]string{
	v1alpha1.GapGuardDown:        "no replica of the guard reported",
	v1alpha1.GapWebhooksMissing:  "a webhook configuration of the guard was missing",
	v1alpha1.GapWebhooksAltered:  "a webhook configuration of the guard had been altered",
	v1alpha1.GapGuardUnreachable: "the API server's calls did not reach the guard",
	v1alpha1.GapMisconfigured:    "a setting kept the guard from its work",
	v1alpha1.GapLinkDown:         "edits were judged and fixes held, but nothing could be paused or confirmed in Git, because the link from a hub was down",
}

// WhyGap puts the cause of a gap in words. detail may be empty.
func WhyGap(cause v1alpha1.GapCause, detail string) string {
	return strings.TrimSuffix(cmp.Or(causeWords[cause], "the guard was not in force")+": "+detail, ": ")
}
