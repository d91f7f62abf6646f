package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/signoff"
)

var (
	unreviewed  = prometheus.NewDesc("gitonly_windows_unreviewed", "Windows that have ended, and that nobody has signed off.", nil, nil)
	longestWait = prometheus.NewDesc("gitonly_longest_unreviewed_seconds", "The time since the oldest unreviewed window ended.", nil, nil)
)

// Unreviewed exports the backlog of reviews among the records that it returns.
type Unreviewed func() []*v1alpha1.BreakGlass

// Describe implements prometheus.Collector.
func (Unreviewed) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- unreviewed
	descriptions <- longestWait
}

// Collect implements prometheus.Collector.
func (records Unreviewed) Collect(samples chan<- prometheus.Metric) {
	now, count, longest := time.Now(), 0.0, time.Duration(0)
	for _, record := range records() {
		if signoff.IsAwaited(record, now) {
			count, longest = count+1, max(longest, now.Sub(record.EndsAt()))
		}
	}
	samples <- prometheus.MustNewConstMetric(unreviewed, prometheus.GaugeValue, count)
	samples <- prometheus.MustNewConstMetric(longestWait, prometheus.GaugeValue, longest.Seconds())
}
