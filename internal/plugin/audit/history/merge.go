package history

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Merge joins the histories of clusters and exports. Of a record that several have, the newest version counts.
func Merge(parts []*History, filter Filter, now time.Time) *History {
	merged := newHistory(filter, now)
	for _, part := range parts {
		if part.Source.Cluster != nil {
			merged.Source.Clusters = append(merged.Source.Clusters, *part.Source.Cluster)
		}
		merged.Source.Exports = append(merged.Source.Exports, part.Source.Exports...)
	}
	parts = slices.SortedStableFunc(slices.Values(parts), func(a, b *History) int { return b.GeneratedAt.Compare(a.GeneratedAt) })
	clusters := groupByCluster(parts)
	names := merged.addCoverage(clusters)

	// Within one part, every record counts, even two that have been moved to the same name.
	foundIn := map[recordKey]*History{}
	isNew := func(part *History, key recordKey) bool {
		foundIn[key] = cmp.Or(foundIn[key], part)
		return foundIn[key] == part
	}
	for _, part := range parts {
		for _, entry := range part.Entries {
			entry.Cluster = names[nameIn{part, entry.Cluster}]
			if isNew(part, keyOf(entry.Cluster, entry.Record, entry.Object)) && filter.matches(entry.row()) {
				merged.Entries = append(merged.Entries, entry)
			}
		}
		for _, window := range part.Windows {
			window.Cluster = names[nameIn{part, window.Cluster}]
			if window.State == v1alpha1.StateOpen && !now.Before(window.EndsAt) {
				window.State = StateEnded
			}
			if isNew(part, keyOf(window.Cluster, window.Record, window.Target)) {
				merged.addWindow(window)
			}
		}
		for _, drift := range part.Drift {
			drift.Cluster = names[nameIn{part, drift.Cluster}]
			merged.Drift = append(merged.Drift, drift)
		}
	}
	// These go last, so that an export with the guard's own record wins over a restored copy.
	for _, part := range parts {
		for _, restored := range part.Restored {
			first := restored.Rows()[0]
			if cluster := names[nameIn{part, first.Cluster}]; isNew(part, keyOf(cluster, restored.Record(), first.Object)) {
				merged.addRestored(restored.inCluster(cluster))
			}
		}
	}
	merged.finish()
	return merged
}

// recordKey stays the same when a record is moved out of a deleted namespace, or restored in another cluster.
type recordKey struct{ cluster, name, object string }

func keyOf(cluster, record string, object v1alpha1.ObjectRef) recordKey {
	name := v1alpha1.OriginalName(path.Base(record))
	if object.UID != "" {
		return recordKey{name: name, object: string(object.UID)}
	}
	return recordKey{cluster, name, object.String()}
}

// nameIn is a cluster as one part names it.
type nameIn struct {
	part *History
	name string
}

// groupByCluster keeps the order of the parts within each group.
func groupByCluster(parts []*History) (clusters [][]reading) {
	for _, part := range parts {
		for _, c := range part.Coverage {
			i := slices.IndexFunc(clusters, func(readings []reading) bool {
				return slices.ContainsFunc(readings, func(other reading) bool { return isSameCluster(c, other.Coverage) })
			})
			if i < 0 {
				i, clusters = len(clusters), append(clusters, nil)
			}
			clusters[i] = append(clusters[i], reading{c, part})
		}
	}
	return clusters
}

// isSameCluster does not go by the name alone, since many kubeconfigs call their context "default".
func isSameCluster(a, b Coverage) bool {
	return a.ID != "" && a.ID == b.ID || a.Server == b.Server && (a.ID == "" || b.ID == "" || a.Cluster == b.Cluster)
}

// addCoverage gives each cluster a name that no other has, and returns those names.
func (h *History) addCoverage(clusters [][]reading) map[nameIn]string {
	end := h.Filter.Until
	for _, reading := range slices.Concat(clusters...) {
		if h.Filter.Until.IsZero() {
			end = latest(end, reading.end())
		}
	}
	sharing := map[string]int{}
	for _, readings := range clusters {
		c := joinReadings(readings, h.Filter.Since, earliest(end, h.GeneratedAt)).within(h.Filter)
		h.Coverage = append(h.Coverage, c)
		sharing[c.Cluster]++
	}
	names := map[nameIn]string{}
	for i, readings := range clusters {
		c := &h.Coverage[i]
		if sharing[c.Cluster] > 1 {
			c.Cluster = fmt.Sprintf("%s (%s)", c.Cluster, c.Server)
		}
		for _, reading := range readings {
			names[nameIn{reading.part, reading.Cluster}] = c.Cluster
		}
	}
	slices.SortFunc(h.Coverage, func(a, b Coverage) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return names
}
