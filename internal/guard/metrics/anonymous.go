package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"gitonly.dev/gitonly/internal/slice"
)

// namingLabels name an app, a namespace or a window. Only gauges have them.
var namingLabels = []string{"owner_namespace", "owner_name", "window_namespace", "window", "value"}

// WithoutNames gathers the same series without those labels. Series that differed only in them are added up.
func WithoutNames(all prometheus.Gatherer) prometheus.Gatherer {
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := all.Gather()
		for _, family := range families {
			if family.GetType() == dto.MetricType_GAUGE {
				family.Metric = addUp(family.GetMetric())
			}
		}
		return families, err
	})
}

func addUp(series []*dto.Metric) (sums []*dto.Metric) {
	for _, one := range series {
		labels := slice.Without(one.GetLabel(), func(label *dto.LabelPair) bool { return slices.Contains(namingLabels, label.GetName()) })
		at := slices.IndexFunc(sums, func(sum *dto.Metric) bool {
			return slices.EqualFunc(sum.GetLabel(), labels, func(a, b *dto.LabelPair) bool { return a.GetValue() == b.GetValue() })
		})
		if at < 0 {
			at, sums = len(sums), append(sums, &dto.Metric{Label: labels, Gauge: &dto.Gauge{Value: new(0.0)}})
		}
		*sums[at].Gauge.Value += one.GetGauge().GetValue()
	}
	return sums
}
