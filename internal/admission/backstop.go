package admission

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/hold"
	"gitonly.dev/gitonly/internal/breakglass/trace"
)

// backstopTimeout leaves time to answer from the cache.
const backstopTimeout = 3 * time.Second

// planBackstop is the validating stage for all but people. The API server asks it only about an object with a trace. It
// refuses a write that the mutating stage, which fails open, should have changed or refused. It stores nothing.
func (e *evaluation) planBackstop(ctx context.Context, w write) (Plan, error) {
	plan := Plan{NotJudged: alwaysPasses}
	ctx, cancel := context.WithTimeout(ctx, backstopTimeout)
	defer cancel()
	windows, err := e.Windows.Refresh(ctx, e.cachedWindows(w))
	// Without its CRD there is no window. After any other failure, a cache that knows of none may only be behind.
	if err != nil && len(windows.Watching()) == 0 && !windows.Holding(w.owner()) && !apierrors.IsNotFound(err) {
		return Plan{}, err
	}
	e.fault(faultWindow, err)
	windows = windows.After(e.Hasher, e.evidenceIn(ctx, w, windows)...)
	switch {
	case w.syncDropper(windows) != nil:
		plan.Response.Denial = missedByMutation(w, "is paused")
	case w.actor.Kind != actor.Engine:
	case w.isDeletion():
		plan.Response.Denial = e.whyNotDeleted(ctx, w, windows)
	case e.losesHold(ctx, w, windows):
		plan.Response.Denial = missedByMutation(w, "holds a break-glass change")
	}
	return plan, nil
}

// losesHold reports whether an update would end a fix, a window, or the trace by which the next update reaches the guard.
func (e *evaluation) losesHold(ctx context.Context, w write, windows breakglass.View) bool {
	old, sent := annotation.Of(w.Old), annotation.Of(w.New)
	results := e.keepFixes(ctx, w, windows, w.New.Unstructured())
	had, has, needs := trace.Of(w.Old), trace.Of(w.New), e.traceAfterSync(w, windows, results)
	return hasEffect(results, hold.Kept) || old.Match(windows.Targeting()) && old != sent ||
		had.ShowsFix() && needs.ShowsFix() && !has.ShowsFix() || had.PausedUntil != "" && needs.PausedUntil != "" && has.PausedUntil == ""
}

func missedByMutation(w write, state string) string {
	return fmt.Sprintf("%s %s, and gitonly's mutating webhook did not answer in time to keep it so. The sync will be tried again.", w.Ref, state)
}
