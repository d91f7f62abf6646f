package admission

import (
	"context"
	"time"

	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/engine"
	"gitonly.dev/gitonly/internal/oneway"
	"gitonly.dev/gitonly/internal/window"
	"gitonly.dev/gitonly/internal/window/evidence"
)

// These leave time to answer without a lookup, before the mutating webhook fails open after two seconds.
const (
	windowsTimeout = 1200 * time.Millisecond
	detailTimeout  = 250 * time.Millisecond
)

// lookups reads a snapshot for one request, and keeps the failures that a plan can do without.
type lookups struct {
	Snapshot

	faults []Fault
}

func (l *lookups) fault(stage string, err error) {
	if err != nil {
		l.faults = append(l.faults, Fault{stage, err})
	}
}

// windowsOver reads live if needsLive says so of the cached view.
func (l *lookups) windowsOver(ctx context.Context, w write, needsLive func(cached window.View) bool) window.View {
	cached := l.cachedWindows(w)
	if !needsLive(cached) {
		return cached
	}
	return l.refreshed(ctx, cached)
}

func (l *lookups) cachedWindows(w write) window.View {
	cached := l.Windows.Cached(w.Ref, l.Now)
	cached.Owner, cached.Annotations = w.owner(), breakglass.AnnotationsOf(w.Old)
	// The plugin sets a pause's fields moments after it has opened the window.
	cached.ExpectsWindow = engine.IsPauseManager(w.request.FieldManager)
	return cached
}

// refreshed leaves the cache to go by if the read fails.
func (l *lookups) refreshed(ctx context.Context, cached window.View) window.View {
	ctx, cancel := context.WithTimeout(ctx, windowsTimeout)
	defer cancel()
	live, err := l.Windows.Refresh(ctx, cached)
	l.fault(faultWindow, err)
	return live
}

// evidenceIn is what a request's oldObject proves, whatever becomes of the request.
func (l *lookups) evidenceIn(ctx context.Context, w write, windows window.View) []window.Event {
	if len(windows.Watching()) == 0 {
		return nil
	}
	reader := evidence.NewReader(l.Cluster, windows, l.Hasher)
	if w.onlyReplicasKnown() {
		return reader.StoredField(w.Subject, w.replicas, w.resourceVersion())
	}
	return reader.Stored(ctx, w.Subject)
}

// refuses reports whether the API server is known to refuse an update.
func (l *lookups) refuses(ctx context.Context, update oneway.Update) bool {
	if oneway.Refuses(update) {
		return true
	}
	if l.CustomRules == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	refused, err := l.CustomRules.Refuses(ctx, update)
	l.fault(faultLookup, err)
	return refused
}

// commitBehind is the commit that an engine's write comes from, or empty. An engine notes the commit
// in its owner just before it writes, which a cache may not show yet.
func (l *lookups) commitBehind(ctx context.Context, w write) string {
	if w.management == nil || w.request.DryRun {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	if owner := l.Cluster.ReadOwner(ctx, w.management.Owner); l.Cluster.ReportsOnThisCluster(owner) {
		return owner.Commit
	}
	return ""
}

func (l *lookups) taken(ctx context.Context, w write) map[string]time.Time {
	if l.Taken == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	taken, err := l.Taken(ctx, w.Ref)
	l.fault(faultLookup, err)
	return taken
}
