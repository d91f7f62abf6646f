package admission

import (
	"context"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/evidence"
	"gitonly.dev/gitonly/internal/gitops/declared"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/irreversible"
	"gitonly.dev/gitonly/internal/protocol"
)

// These leave time to answer without a lookup, before the mutating webhook fails open after two seconds.
const (
	windowsTimeout = 1200 * time.Millisecond
	detailTimeout  = 250 * time.Millisecond
)

// evaluation reads a snapshot for one request, and keeps the failures that a plan can do without.
type evaluation struct {
	Snapshot

	faults []Fault
	// reply is sent only to the plugin.
	reply protocol.Reply
	// hubWriter goes into the plan, whatever the verdict.
	hubWriter *v1alpha1.HubWriter
	// project is the management of a deleted Project's Namespace, which there is no time to search twice.
	project *ownership.Management
}

func (e *evaluation) fault(stage string, err error) {
	if err != nil {
		e.faults = append(e.faults, Fault{stage, err})
	}
}

// windowsOver reads live if needsLive says so of the cached view.
func (e *evaluation) windowsOver(ctx context.Context, w write, needsLive func(cached breakglass.View) bool) breakglass.View {
	cached := e.cachedWindows(w)
	if !needsLive(cached) {
		return cached
	}
	return e.refreshed(ctx, cached)
}

func (e *evaluation) cachedWindows(w write) breakglass.View {
	cached := e.Windows.Cached(w.Ref, e.Now)
	cached.Owner, cached.Annotations = w.owner(), annotation.Of(w.Old)
	// The plugin sets a pause's fields moments after it has opened the window.
	cached.ExpectsWindow = fields.IsPauseManager(w.request.FieldManager)
	return cached
}

// refreshed leaves the cache to go by if the read fails.
func (e *evaluation) refreshed(ctx context.Context, cached breakglass.View) breakglass.View {
	ctx, cancel := context.WithTimeout(ctx, windowsTimeout)
	defer cancel()
	live, err := e.Windows.Refresh(ctx, cached)
	e.fault(faultWindow, err)
	return live
}

// evidenceIn is what a request's oldObject proves, whatever becomes of the request.
func (e *evaluation) evidenceIn(ctx context.Context, w write, windows breakglass.View) []breakglass.Event {
	if len(windows.Watching()) == 0 {
		return nil
	}
	reader := evidence.NewReader(e.Cluster, windows, e.Hasher)
	if w.onlyReplicasKnown() {
		return reader.StoredField(w.Subject, w.replicas, w.resourceVersion())
	}
	return reader.Stored(ctx, w.Subject)
}

// refuses reports whether the API server is known to refuse an update.
func (e *evaluation) refuses(ctx context.Context, update irreversible.Update) bool {
	if irreversible.Refuses(update) {
		return true
	}
	if e.CustomRules == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	refused, err := e.CustomRules.Refuses(ctx, update)
	e.fault(faultLookup, err)
	return refused
}

// commitBehind is the commit that an engine's write comes from, or empty. An engine notes the commit
// in its owner just before it writes, which a cache may not show yet. A mirror cannot show it this soon.
func (e *evaluation) commitBehind(ctx context.Context, w write) string {
	if w.management == nil || w.request.DryRun {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	if owner, _ := e.Cluster.ReadOwner(ctx, w.management.Owner); owner != nil {
		return owner.Commit
	}
	return ""
}

func (e *evaluation) taken(ctx context.Context, w write) map[string]declared.Taking {
	if e.Taken == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	taken, err := e.Taken(ctx, w.Ref)
	e.fault(faultLookup, err)
	return taken
}
