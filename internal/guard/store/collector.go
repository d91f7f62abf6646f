package store

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
)

var (
	openWindows = prometheus.NewDesc("gitonly_windows_open",
		"Open windows that cover objects of an owner. A Namespace's counts for each owner changed under it.",
		[]string{"owner_kind", "owner_namespace", "owner_name"}, nil)
	expiringWindows = prometheus.NewDesc("gitonly_windows_expiring",
		"1 for a window in its last ten minutes with changes that are not in Git.", []string{"window_namespace", "window"}, nil)
	unsettledChanges = prometheus.NewDesc("gitonly_changes_unsettled",
		"Changes of an ended window that are neither in Git nor undone.", []string{"window_namespace", "window"}, nil)
	lostFixes = prometheus.NewDesc("gitonly_fixes_lost",
		"Fixes that were lost in the last hour although their window was open, and have not been made again.", []string{"window_namespace", "window"}, nil)
)

// lossAlertsFor is long enough for an alert to be seen, and short enough to end without anybody's help.
const lossAlertsFor = time.Hour

// Describe implements prometheus.Collector.
func (*Store) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- openWindows
	descriptions <- expiringWindows
	descriptions <- unsettledChanges
	descriptions <- lostFixes
}

// Collect implements prometheus.Collector. It reads the cache and the clock, so every replica says the same.
func (s *Store) Collect(samples chan<- prometheus.Metric) {
	now := time.Now()
	open := map[v1alpha1.OwnerRef]float64{}
	for _, record := range s.wholeOfEach(s.Active()) {
		switch record.StateAt(now) {
		case v1alpha1.StateOpen:
			for owner := range ownersOf(record) {
				open[owner]++
			}
			if breakglass.Expiring(record, now) {
				samples <- prometheus.MustNewConstMetric(expiringWindows, prometheus.GaugeValue, 1, record.Namespace, record.Name)
			}
		case v1alpha1.StateUnsettled:
			samples <- prometheus.MustNewConstMetric(unsettledChanges, prometheus.GaugeValue, float64(record.Outstanding()), record.Namespace, record.Name)
		case v1alpha1.StateSettled:
		}
	}
	for owner, count := range open {
		samples <- prometheus.MustNewConstMetric(openWindows, prometheus.GaugeValue, count, owner.Kind, owner.Namespace, owner.Name)
	}
	for _, record := range s.wholeOfEach(s.lookUp(byLoss, "true")) {
		if count := s.lostIn(record, now); count > 0 {
			samples <- prometheus.MustNewConstMetric(lostFixes, prometheus.GaugeValue, count, record.Namespace, record.Name)
		}
	}
}

func (s *Store) lostIn(record *v1alpha1.BreakGlass, now time.Time) (count float64) {
	for i := range record.Status.Changes {
		change := &record.Status.Changes[i]
		if breakglass.LostInWindow(record, change) && now.Sub(change.SettledAt.Time) < lossAlertsFor && !s.Cached(change.Object, now).MadeAgain(change) {
			count++
		}
	}
	return count
}

// ownersOf has the zero owner for a window on a Namespace under which nothing has changed yet.
func ownersOf(record *v1alpha1.BreakGlass) map[v1alpha1.OwnerRef]bool {
	owners := map[v1alpha1.OwnerRef]bool{}
	if record.Spec.Owner != nil {
		owners[*record.Spec.Owner] = true
	}
	for i := range record.Status.Changes {
		if owner := record.Status.Changes[i].Owner; owner != nil {
			owners[*owner] = true
		}
	}
	if len(owners) == 0 {
		owners[v1alpha1.OwnerRef{}] = true
	}
	return owners
}
