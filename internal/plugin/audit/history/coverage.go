package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/internal/slice"
)

// These gaps are in the report, and not in the guard's work: nothing is known of their time.
const (
	// GapUnreachable means that the cluster's records could not be read.
	GapUnreachable v1alpha1.GapCause = "unreachable"
	// GapNotExported is a time for which no merged export, nor the cluster, has all the records.
	GapNotExported v1alpha1.GapCause = "not-exported"
)

// GapNotEnforcing is the cause of each time in Coverage.Unenforced. Its detail is the mode.
const GapNotEnforcing v1alpha1.GapCause = "not-enforcing"

// Coverage says whether the guard was in force in one cluster, and how complete its records are.
type Coverage struct {
	Cluster string `json:"cluster"`
	// Server and ID, which is the UID of the cluster's Coverage record, tell which exports are of one cluster.
	Server string `json:"server,omitempty"`
	ID     string `json:"id,omitempty"`
	// Since is when the records begin. Retention moves it forward. Until is when they were read.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until"`
	// WatchedSince is when the guard began to note its gaps. Without it, Unknown says why none are known.
	WatchedSince time.Time `json:"watchedSince,omitzero"`
	Unknown      string    `json:"unknown,omitempty"`
	// Mode and NamespaceModes are those last in force when the records were read. The entries have their changes.
	Mode           string            `json:"mode,omitempty"`
	NamespaceModes map[string]string `json:"namespaceModes,omitempty"`
	// Gaps are those that touch the period.
	Gaps []Gap `json:"gaps"`
	// Unenforced are the times in which the mode refused nothing. That is the cluster's mode, or in a report on one namespace its own.
	Unenforced []Gap `json:"unenforced"`
	// Discarded sums Discards, which are those that reach into the period.
	Discarded int64              `json:"discarded"`
	Discards  []v1alpha1.Discard `json:"discards,omitempty"`
}

// Gap is a time when the guard was not in force, or of which nothing is known.
type Gap struct {
	// From is absent if nothing at all is known of the cluster, and To while the gap lasts.
	From   time.Time         `json:"from,omitzero"`
	To     time.Time         `json:"to,omitzero"`
	Cause  v1alpha1.GapCause `json:"cause"`
	Detail string            `json:"detail,omitempty"`
}

// IsUnread reports whether a gap is one in what was read.
func (g Gap) IsUnread() bool { return g.Cause == GapUnreachable || g.Cause == GapNotExported }

func newCoverage(source ClusterSource, now time.Time) Coverage {
	return Coverage{Cluster: cmp.Or(source.Context, source.Server), Server: source.Server, Until: now, Gaps: []Gap{}, Unenforced: []Gap{}}
}

func readCoverage(ctx context.Context, cluster client.Reader, source ClusterSource, namespace string, all overview, now time.Time) (Coverage, error) {
	c := newCoverage(source, now)
	c.Since = all.oldest
	var record v1alpha1.Coverage
	switch err := cluster.Get(ctx, records.CoverageKey, &record); {
	case apierrors.IsForbidden(err):
		c.Unknown = "you may not read its Coverage record, which the ClusterRole gitonly-auditor allows if it is bound cluster-wide"
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		c.Unknown = "it has no Coverage record, which a guard newer than 0.1.0 makes once it is in force"
	case err != nil:
		return c, fmt.Errorf("reading the Coverage record: %w", err)
	default:
		c.fill(&record, namespace)
		c.findUnenforced(all.modeChanges, namespace)
	}
	return c, nil
}

// fill leaves out what other namespaces have lost, if the report is about one.
func (c *Coverage) fill(record *v1alpha1.Coverage, namespace string) {
	status := &record.Status
	c.Cluster, c.ID, c.WatchedSince = cmp.Or(status.ClusterName, c.Cluster), string(record.UID), status.Since.UTC()
	c.Since = earliest(c.Since, c.WatchedSince)
	c.Mode, c.NamespaceModes = status.Settings["mode"], status.NamespaceModes
	for _, discard := range status.Discards {
		if namespace != "" && discard.Namespace != "" && discard.Namespace != namespace {
			continue
		}
		c.Discards = append(c.Discards, discard)
		if discard.Reason != v1alpha1.DiscardDropped {
			c.Since = latest(c.Since, discard.Through.UTC())
		}
	}
	for _, recorded := range records.GapsAt(status, c.Until) {
		gap := Gap{From: recorded.From.UTC(), Cause: recorded.Cause, Detail: recorded.Detail}
		if recorded.To != nil {
			gap.To = recorded.To.UTC()
		}
		c.Gaps = append(c.Gaps, gap)
	}
}

// within leaves out the gaps and the discards that do not touch a filter's period.
func (c Coverage) within(filter Filter) Coverage {
	for _, gaps := range []*[]Gap{&c.Gaps, &c.Unenforced} {
		*gaps = slices.DeleteFunc(append([]Gap{}, *gaps...), func(gap Gap) bool {
			return !gap.To.IsZero() && !gap.To.After(filter.Since) || !filter.Until.IsZero() && !gap.From.Before(filter.Until)
		})
		slices.SortStableFunc(*gaps, func(a, b Gap) int { return a.From.Compare(b.From) })
	}
	c.Discards = slice.Without(c.Discards, func(discard v1alpha1.Discard) bool { return discard.Through.Time.Before(filter.Since) })
	c.Discarded = 0
	for _, discard := range c.Discards {
		c.Discarded += discard.Count
	}
	return c
}

// Period is what the report speaks of: the filter's period, or else all that was read. It never reaches into the future.
func (h *History) Period() (from, to time.Time) {
	for _, c := range h.Coverage {
		from, to = earliest(from, c.Since), latest(to, c.Until)
	}
	for _, row := range h.Rows() {
		if from = earliest(from, row.FirstSeen); len(h.Coverage) == 0 {
			to = latest(to, row.LastSeen)
		}
	}
	to = earliest(cmp.Or(h.Filter.Until, to), h.GeneratedAt)
	return earliest(cmp.Or(h.Filter.Since, from), to), to
}

// earliest takes the zero time for none.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
