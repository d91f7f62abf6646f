package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/records"
)

// whyNoGuard is empty if a guard answers, or if the user has no way to tell.
func (r *responder) whyNoGuard(ctx context.Context, shown []*windows.Window, now time.Time) string {
	if answers, isKnown := r.probeGuard(ctx, shown); answers {
		return ""
	} else if isKnown {
		return "it did not answer a dry run"
	}
	var record v1alpha1.Coverage
	if r.cluster.Get(ctx, records.CoverageKey, &record) != nil {
		return ""
	}
	for _, gap := range records.GapsAt(&record.Status, now) {
		if gap.To == nil && gap.Cause != v1alpha1.GapMisconfigured && gap.Cause != v1alpha1.GapWebhooksAltered {
			return "since " + clockTime(gap.From.Time, now) + ", " + records.WhyGap(gap.Cause, gap.Detail)
		}
	}
	return ""
}

// probeGuard makes a dry run on an object that has a window's annotation, since the API server sends every such write to the guard.
func (r *responder) probeGuard(ctx context.Context, shown []*windows.Window) (answers, isKnown bool) {
	dryRunner, listener, err := r.dryRunner()
	if err != nil {
		return false, false
	}
	const mostTries = 3
	for _, window := range shown[:min(len(shown), mostTries)] {
		target, err := askForOrigin(ctx, dryRunner, window.Spec.Target)
		switch {
		case listener.answered || err != nil && strings.Contains(err.Error(), `admission webhook "`+v1alpha1.MutatingWebhook):
			return true, true
		case err != nil && strings.Contains(err.Error(), `failed calling webhook "`+v1alpha1.ValidatingWebhook),
			err == nil && target.GetAnnotations()[v1alpha1.AnnotationBreakGlass] != "":
			return false, true
		}
	}
	return false, false
}

// markLive says of each outstanding change whether its value is on the object, where that can be seen.
func (r *responder) markLive(ctx context.Context, records *windows.Records, window *windows.Window, result *windowResult) {
	live := map[*v1alpha1.Change]*bool{}
	for _, object := range records.Objects(ctx, r.cluster, windows.Outstanding(window)) {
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
			change.Live, change.Unconfirmed, change.noGuard = live[&window.Status.Changes[i]], true, true
		}
	}
}
