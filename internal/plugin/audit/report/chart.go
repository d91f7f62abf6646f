package report

import (
	"fmt"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
)

const (
	day = 24 * time.Hour
	// maxBars leaves room for a quarter by the day.
	maxBars   = 100
	maxLabels = 8
	// widestBar is a percentage of the plot, for periods of few steps.
	widestBar = 6
)

// chart is a stacked bar chart. Positions and sizes are percentages of the plot.
type chart struct {
	Step   string
	Series []v1alpha1.Verdict
	// Top is the count at the top of the plot, and Middle is half of it.
	Top, Middle int64
	Bars        []bar
	Labels      []label
}

type bar struct {
	X, Y, Width, Height float64
	Verdict             v1alpha1.Verdict
	Title               string
}

type label struct {
	X    float64
	Text string
}

// newChart plots rows, which all have one of the verdicts in objections, on an axis that spans the period.
func newChart(rows []history.Row, from, to time.Time) *chart {
	if len(rows) == 0 {
		return nil
	}
	step, stepName, layout := chooseStep(to.Sub(from))
	start := from.Truncate(min(step, day))
	// The period's end is not in it, so it starts no slot.
	slots := make([]map[v1alpha1.Verdict]int64, (max(to.Sub(start), 1)-1)/step+1)
	totals := make([]int64, len(slots))
	for _, row := range rows {
		i := min(max(int(row.LastSeen.Sub(start)/step), 0), len(slots)-1) // A record can straddle an edge of the period.
		if slots[i] == nil {
			slots[i] = map[v1alpha1.Verdict]int64{}
		}
		slots[i][row.Verdict] += row.Count
		totals[i] += row.Count
	}

	top := roundUp(slices.Max(totals))
	c := &chart{Step: stepName, Series: objections, Top: top, Middle: top / 2}
	width := 100 / float64(len(slots))
	margin := max(width*0.12, (width-widestBar)/2)
	for i, counts := range slots {
		x, y, when := float64(i)*width, 100.0, start.Add(time.Duration(i)*step).Format(layout)
		if i%((len(slots)+maxLabels-1)/maxLabels) == 0 {
			c.Labels = append(c.Labels, label{X: x + width/2, Text: when})
		}
		for _, verdict := range objections {
			if counts[verdict] == 0 {
				continue
			}
			height := 100 * float64(counts[verdict]) / float64(top)
			y -= height
			c.Bars = append(c.Bars, bar{
				X: x + margin, Y: y, Width: width - 2*margin, Height: height,
				Verdict: verdict, Title: fmt.Sprintf("%s: %d %s", when, counts[verdict], verdict),
			})
		}
	}
	return c
}

func chooseStep(span time.Duration) (step time.Duration, name, layout string) {
	switch {
	case span < maxBars*time.Minute:
		return time.Minute, "minute", "15:04"
	case span < 3*day:
		return time.Hour, "hour", "Jan 2 15:04"
	case span < maxBars*day:
		return day, "day", "Jan 2"
	default:
		return 7 * day, "week", "Jan 2, 2006"
	}
}

// roundUp returns a round, even number that is at least n.
func roundUp(n int64) int64 {
	unit := int64(2)
	for power := int64(10); n > 2*power && power < 1e18; power *= 10 {
		unit = power
	}
	return max((n+unit-1)/unit, 1) * unit
}
