package admission

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/hold"
	"gitonly.dev/gitonly/internal/breakglass/trace"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// These functions say which trace an object has after a write. Whatever the writer sent in its place is dropped.
// A trace is added on the word of the cache, but it is removed only if the windows were read live.

const (
	// driftEntryDelay is far longer than an AuditEntry takes to reach every replica.
	driftEntryDelay = time.Minute
	// leftBehind is how long after a pause its trace is taken to be one that controller.PauseTrace could not remove.
	leftBehind = 24 * time.Hour
)

// mayUndoFix tells whether the windows must be read live for an engine's write. Self-heal can reach a replica
// before its cache has heard of a fix, but not before the object shows it.
func (e *evaluation) mayUndoFix(w write, cached breakglass.View) bool {
	return trace.Of(w.Old) != trace.Trace{} || cached.Annotations.By != "" || cached.Annotations.Unexpired(e.Now) || len(cached.Pending()) > 0
}

// carriedTrace is the stored object's, less the entries of a scale that the write replaces.
func (w write) carriedTrace() trace.Trace {
	carried, sent := trace.Of(w.Old), trace.Of(w.New)
	carried.Scaled, carried.ScaledAdrift, carried.LetSyncThrough = sent.Scaled, sent.ScaledAdrift, ""
	return carried
}

// traceAfterSync is for an engine's write, which has these results.
func (e *evaluation) traceAfterSync(w write, windows breakglass.View, results []hold.Result) trace.Trace {
	next := w.carriedTrace()
	if !windows.Live {
		if hasEffect(results, hold.Kept) && next.HeldUnder == "" {
			next = e.withFixes(next, w, windows, results)
		}
		return next
	}
	if e.FollowsDrift == nil || !e.FollowsDrift(w.Ref) && next.DriftedAt < timetext.Format(e.Now.Add(-driftEntryDelay)) {
		next.DriftedAt, next.ScaledAdrift = "", false
	}
	if next.PausedUntil < timetext.Format(e.Now.Add(-leftBehind)) {
		next.PausedUntil = ""
	}
	next.PausedUntil = max(next.PausedUntil, PausedUntil(w.Ref, windows.Records, e.Now))
	return e.withFixes(next, w, windows, results)
}

// withFixes makes a trace agree with the fixes that are left after a write with these results.
func (e *evaluation) withFixes(t trace.Trace, w write, windows breakglass.View, results []hold.Result) trace.Trace {
	irreversible := slices.ContainsFunc(results, func(result hold.Result) bool { return result.Refused })
	left := slices.DeleteFunc(windows.Holdable(), func(change *v1alpha1.Change) bool {
		return change.IsDeletion() || change.Transient || slices.ContainsFunc(results, func(result hold.Result) bool {
			return result.Effect.Ends() && slices.Contains(result.Changes, change)
		})
	})
	// The guard cannot read a Secret, so only the engine's next write can confirm that this one was stored.
	if t.Scaled = false; len(left) == 0 && (!w.Ref.IsSecret() || len(windows.Pending()) == 0) {
		t.HeldUnder, t.HeldUntil = "", ""
		return t
	}
	t.HeldUnder = cmp.Or(t.HeldUnder, windows.Watching()[0].Name)
	if irreversible || slices.ContainsFunc(left, func(change *v1alpha1.Change) bool { return change.Irreversible && !change.Outcome.Settled() }) {
		t.HeldUntil = ""
		return t
	}
	// A time that has passed stays as it is, or each of the engine's dry runs would show a change.
	now := timetext.Format(e.Now)
	t.HeldUntil = min(cmp.Or(t.HeldUntil, now), now)
	for _, record := range windows.Records {
		if record.OpenAt(e.Now) && record.Covers(w.Ref, w.owner()) {
			t.HeldUntil = max(t.HeldUntil, e.latestEnd(w, record))
		}
	}
	return t
}

// latestEnd allows for extensions of a window on another object, since those do not write this one.
func (e *evaluation) latestEnd(w write, record *v1alpha1.BreakGlass) string {
	end := timetext.Format(record.Spec.ExpiresAt.Time)
	if record.Spec.Target.UID == w.Ref.UID && w.request.Subresource == "" {
		return end
	}
	return max(end, timetext.Format(record.Opening().At.Add(e.Cluster.Config.BreakGlass.MaxDuration.Duration)))
}

// PausedUntil is the end of the pauses during which the guard drops an owner's automated syncs. It is empty if there is none.
func PausedUntil(owner v1alpha1.ObjectRef, records []*v1alpha1.BreakGlass, now time.Time) (until string) {
	for _, record := range records {
		if record.OpenAt(now) && !record.Status.AwaitingAnnotation && DropsSyncs(record.Spec.Pause) && record.Spec.Pause.Object.UID == owner.UID {
			until = max(until, timetext.Format(record.Spec.ExpiresAt.Time))
		}
	}
	return until
}

// DropsSyncs reports whether a pause, which may be nil, works through the guard and not through a field of the owner.
func DropsSyncs(pause *v1alpha1.Pause) bool {
	return pause != nil && pause.Relay == nil && pause.Suspension() == nil
}

// traceAfterEdit is for a write by a person or a controller.
func (e *evaluation) traceAfterEdit(ctx context.Context, j judged, windows breakglass.View) trace.Trace {
	next := j.carriedTrace()
	if windows.Live {
		var results []hold.Result
		if !j.decision.UnderWindow {
			results = hold.HandWrite(handedit.Net(j.Old.Unstructured(), windows.Holdable(), e.Hasher), j.New.Unstructured(), nil, e.Hasher)
		}
		next = e.withFixes(next, j.write, e.withOwnWindowAsAsked(j, windows), results)
	}
	if j.use.asksForTime() && DropsSyncs(j.use.scope.pause) && j.use.scope.pause.Object.UID == j.Ref.UID {
		next.PausedUntil = max(next.PausedUntil, j.use.Result.Until)
	}
	if !j.request.DryRun && len(e.drift(j)) > 0 {
		next.DriftedAt = timetext.Format(e.Now)
	}
	if !j.decision.UnderWindow {
		return next
	}
	endless := next.HeldUnder != "" && next.HeldUntil == "" ||
		slices.ContainsFunc(e.changesToRecord(ctx, j), func(change v1alpha1.Change) bool { return change.Irreversible })
	record, until := j.use.scope.record, j.use.Result.Until
	if !j.use.asksForTime() {
		record, until = j.use.record, e.latestEnd(j.write, j.use.record)
	}
	if next.HeldUnder, next.HeldUntil = record.Name, max(next.HeldUntil, until); endless {
		next.HeldUntil = ""
	}
	return next
}

// withOwnWindowAsAsked is the view once the write has closed or extended the window on its object.
func (e *evaluation) withOwnWindowAsAsked(j judged, windows breakglass.View) breakglass.View {
	at := slices.Index(windows.Records, windows.Targeting())
	if at < 0 || j.use.Action == annotation.None {
		return windows
	}
	asked := *windows.Records[at]
	if asked.Spec.ExpiresAt.Time = j.use.Until; j.use.Action == annotation.Close {
		asked.Spec.ExpiresAt.Time = e.Now
	}
	windows.Records = slices.Clone(windows.Records)
	windows.Records[at] = &asked
	return windows
}

// markedScale is a Scale with its trace. It is nil if the scale needs none.
func (e *evaluation) markedScale(j judged) (*fields.Object, error) {
	scale := j.request.New.Unstructured()
	switch {
	case j.decision.UnderWindow:
		trace.MarkHeldScale(scale, e.latestEnd(j.write, j.use.record))
	case len(e.drift(j)) > 0:
		trace.MarkDriftedScale(scale)
	default:
		return nil, nil
	}
	return fields.ObjectFrom(scale)
}
