package incident

import (
	"context"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// whyNoGuard is empty if a guard answers, or if the user has no way to tell.
func whyNoGuard(ctx context.Context, s *session.Session, shown []*windows.Window, now time.Time) string {
	if answers, isKnown := probeGuard(ctx, s, shown); answers {
		return ""
	} else if isKnown {
		return "it did not answer a dry run"
	}
	var record v1alpha1.Coverage
	if s.Client.Get(ctx, records.CoverageKey, &record) != nil {
		return ""
	}
	for _, gap := range records.GapsAt(&record.Status, now) {
		if gap.To == nil && !slices.Contains([]v1alpha1.GapCause{v1alpha1.GapMisconfigured, v1alpha1.GapWebhooksAltered, v1alpha1.GapLinkDown}, gap.Cause) {
			return "since " + timetext.Clock(gap.From.Time, now) + ", " + records.WhyGap(gap.Cause, gap.Detail)
		}
	}
	return ""
}

// probeGuard makes a dry run on an object that has a window's annotation, since the API server sends every such write to the guard.
func probeGuard(ctx context.Context, s *session.Session, shown []*windows.Window) (answers, isKnown bool) {
	const mostTries = 3
	for _, window := range shown[:min(len(shown), mostTries)] {
		target := byref.Stub(window.Spec.Target)
		switch heard, err := s.AskForOrigin(ctx, target); {
		case heard.Answered || protocol.RefusalIn(err) != nil:
			return true, true
		case protocol.IsUnanswered(err), err == nil && target.GetAnnotations()[v1alpha1.AnnotationBreakGlass] != "":
			return false, true
		}
	}
	return false, false
}

// markLive says of each outstanding change whether its value is on the object, where that can be seen.
func markLive(ctx context.Context, s *session.Session, records *windows.Records, window *windows.Window, result *results.Window) {
	live := map[*v1alpha1.Change]*bool{}
	for _, object := range records.Objects(ctx, s.Client, windows.Outstanding(window)) {
		edits := object.EditsSinceGit()
		for _, change := range object.Changes {
			// Only the guard can check a hash.
			if object.Err == nil && !change.Transient && (object.Live == nil || !handedit.Concealed(handedit.Decode(change.Before)) && !handedit.Concealed(handedit.Decode(change.After))) {
				live[change] = new(change == object.Deletion || slices.ContainsFunc(edits, func(edit handedit.Edit) bool { return slices.Contains(edit.Changes, change) }))
			}
		}
	}
	for i := range window.Status.Changes {
		if change := &result.Changes[i]; !change.Outcome.Settled() {
			change.Live, change.Unconfirmed, change.NoGuard = live[&window.Status.Changes[i]], true, true
		}
	}
}
