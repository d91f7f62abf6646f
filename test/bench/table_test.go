//go:build linux

package bench

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// results is printed after the last benchmark, as the rows of docs/dev/benchmarks.md.
var results table

type table struct{ rows [][]string }

// noTarget marks a figure that is only there for comparison.
const noTarget = math.MaxFloat64

// ratio adds a time beside the one that it is compared with.
func (t *table) ratio(what string, measured time.Duration, baselineName string, baseline time.Duration, target float64) {
	ratio := float64(measured) / float64(baseline)
	t.add(what, duration(measured), baselineName+": "+duration(baseline), fmt.Sprintf("%.2f", ratio), verdict(ratio, target, ""))
}

func (t *table) amount(what string, measured float64, unit string, target float64) {
	t.add(what, fmt.Sprintf("%.0f%s", measured, unit), "", "", verdict(measured, target, unit))
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func verdict(measured, target float64, unit string) string {
	switch {
	case target == noTarget:
		return ""
	case measured <= target:
		return fmt.Sprintf("%g%s, met", target, unit)
	default:
		return fmt.Sprintf("%g%s, MISSED", target, unit)
	}
}

func duration(d time.Duration) string {
	if d < time.Millisecond {
		return fmt.Sprintf("%d µs", d.Microseconds())
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}

func (t *table) print(out io.Writer) {
	if len(t.rows) == 0 {
		return
	}
	header := []string{"What", "Measured", "Compared with", "Ratio", "At most"}
	fmt.Fprintln(out)
	aligned := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	for _, row := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, t.rows) {
		fmt.Fprintf(aligned, "| %s\t|\n", strings.Join(row, "\t| "))
	}
	_ = aligned.Flush()
}
