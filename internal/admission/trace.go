package admission

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/classify"
	"gitonly.dev/gitonly/internal/fields"
	"gitonly.dev/gitonly/internal/trace"
	"gitonly.dev/gitonly/internal/window"
	"gitonly.dev/gitonly/internal/window/hold"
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
func (l *lookups) mayUndoFix(w write, cached window.View) bool {
	return trace.Of(w.Old) != trace.Trace{} || cached.Annotations.By != "" || cached.Annotations.Unexpired(l.Now) || len(cached.Pending()) > 0
}

// carriedTrace is the stored object's, less the entries of a scale that the write replaces.
func (w write) carriedTrace() trace.Trace {
	carried, sent := trace.Of(w.Old), trace.Of(w.New)
	carried.Scaled, carried.ScaledAdrift, carried.LetSyncThrough = sent.Scaled, sent.ScaledAdrift, ""
	return carried
}

// traceAfterSync is for an engine's write, which has these results.
func (l *lookups) traceAfterSync(w write, windows window.View, results []hold.Result) trace.Trace {
	next := w.carriedTrace()
	if !windows.Live {
		if hasEffect(results, hold.Kept) && next.HeldUnder == "" {
			next = l.withFixes(next, w, windows, results)
		}
		return next
	}
	if l.FollowsDrift == nil || !l.FollowsDrift(w.Ref) && next.DriftedAt < breakglass.Format(l.Now.Add(-driftEntryDelay)) {
		next.DriftedAt, next.ScaledAdrift = "", false
	}
	if next.PausedUntil < breakglass.Format(l.Now.Add(-leftBehind)) {
		next.PausedUntil = ""
	}
	next.PausedUntil = max(next.PausedUntil, PausedUntil(w.Ref, windows.Records, l.Now))
	return l.withFixes(next, w, windows, results)
}

// withFixes makes a trace agree with the fixes that are left after a write with these results.
func (l *lookups) withFixes(t trace.Trace, w write, windows window.View, results []hold.Result) trace.Trace {
	irreversible := slices.ContainsFunc(results, func(result hold.Result) bool { return result.Refused })
	left := slices.DeleteFunc(windows.Holdable(), func(change *v1alpha1.Change) bool {
		return change.IsDeletion() || change.Transient || slices.ContainsFunc(results, func(result hold.Result) bool {
			return result.Effect.Ends() && slices.Contains(result.Changes, change)
		})
	})
	// The guard cannot read a Secret, so only the engine's next write can confirm that this one was stored.
	if t.Scaled = false; len(left) == 0 && (!classify.IsSecret(w.Ref) || len(windows.Pending()) == 0) {
		t.HeldUnder, t.HeldUntil = "", ""
		return t
	}
	t.HeldUnder = cmp.Or(t.HeldUnder, windows.Watching()[0].Name)
	if irreversible || slices.ContainsFunc(left, func(change *v1alpha1.Change) bool { return change.Irreversible && !change.Outcome.Settled() }) {
		t.HeldUntil = ""
		return t
	}
	// A time that has passed stays as it is, or each of the engine's dry runs would show a change.
	now := breakglass.Format(l.Now)
	t.HeldUntil = min(cmp.Or(t.HeldUntil, now), now)
	for _, record := range windows.Records {
		if record.OpenAt(l.Now) && record.Covers(w.Ref, w.owner()) {
			t.HeldUntil = max(t.HeldUntil, l.latestEnd(w, record))
		}
	}
	return t
}

// latestEnd allows for extensions of a window on another object, since those do not write this one.
func (l *lookups) latestEnd(w write, record *v1alpha1.BreakGlass) string {
	end := breakglass.Format(record.Spec.ExpiresAt.Time)
	if record.Spec.Target.UID == w.Ref.UID && w.request.Subresource == "" {
		return end
	}
	return max(end, breakglass.Format(record.Opening().At.Add(l.Cluster.Config.BreakGlass.MaxDuration.Duration)))
}

// PausedUntil is the end of the pauses during which the guard drops an owner's automated syncs. It is empty if there is none.
func PausedUntil(owner v1alpha1.ObjectRef, records []*v1alpha1.BreakGlass, now time.Time) (until string) {
	for _, record := range records {
		if record.OpenAt(now) && !record.Status.AwaitingAnnotation && DropsSyncs(record.Spec.Pause) && record.Spec.Pause.Object.UID == owner.UID {
			until = max(until, breakglass.Format(record.Spec.ExpiresAt.Time))
		}
	}
	return until
}

// DropsSyncs reports whether a pause, which may be nil, works through the guard and not through a field of the owner.
func DropsSyncs(pause *v1alpha1.Pause) bool { return pause != nil && pause.Suspension() == nil }

// traceAfterEdit is for a write by a person or a controller.
func (l *lookups) traceAfterEdit(ctx context.Context, j judged, windows window.View) trace.Trace {
	next := j.carriedTrace()
	if windows.Live {
		var results []hold.Result
		if !j.decision.UnderWindow {
			results = hold.HandWrite(hold.Net(j.Old.Unstructured(), windows.Holdable(), l.Hasher), j.New.Unstructured(), nil, l.Hasher)
		}
		next = l.withFixes(next, j.write, l.withOwnWindowAsAsked(j, windows), results)
	}
	if j.use.asksForTime() && DropsSyncs(j.use.scope.pause) && j.use.scope.pause.Object.UID == j.Ref.UID {
		next.PausedUntil = max(next.PausedUntil, j.use.Result.Until)
	}
	if !j.request.DryRun && len(l.drift(j)) > 0 {
		next.DriftedAt = breakglass.Format(l.Now)
	}
	if !j.decision.UnderWindow {
		return next
	}
	endless := next.HeldUnder != "" && next.HeldUntil == "" ||
		slices.ContainsFunc(l.changesToRecord(ctx, j), func(change v1alpha1.Change) bool { return change.Irreversible })
	record, until := j.use.scope.record, j.use.Result.Until
	if !j.use.asksForTime() {
		record, until = j.use.record, l.latestEnd(j.write, j.use.record)
	}
	if next.HeldUnder, next.HeldUntil = record.Name, max(next.HeldUntil, until); endless {
		next.HeldUntil = ""
	}
	return next
}

// withOwnWindowAsAsked is the view once the write has closed or extended the window on its object.
func (l *lookups) withOwnWindowAsAsked(j judged, windows window.View) window.View {
	at := slices.Index(windows.Records, windows.Targeting())
	if at < 0 || j.use.Action == breakglass.None {
		return windows
	}
	asked := *windows.Records[at]
	if asked.Spec.ExpiresAt.Time = j.use.Until; j.use.Action == breakglass.Close {
		asked.Spec.ExpiresAt.Time = l.Now
	}
	windows.Records = slices.Clone(windows.Records)
	windows.Records[at] = &asked
	return windows
}

// markedScale is a Scale with its trace. It is nil if the scale needs none.
func (l *lookups) markedScale(j judged) (*fields.Object, error) {
	scale := j.request.New.Unstructured()
	switch {
	case j.decision.UnderWindow:
		trace.MarkHeldScale(scale, l.latestEnd(j.write, j.use.record))
	case len(l.drift(j)) > 0:
		trace.MarkDriftedScale(scale)
	default:
		return nil, nil
	}
	return fields.ObjectFrom(scale)
}
