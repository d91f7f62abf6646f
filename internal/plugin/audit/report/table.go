package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/text/plain"
)

// maxChangeBytes keeps one long value from widening every line.
const maxChangeBytes = 90

// Table writes the timeline, or the groups, for a terminal. It writes nothing if there are none.
func Table(out io.Writer, h *history.History) error {
	lines := timelineTable
	if h.GroupBy != nil {
		lines = groupTable
	} else if h.Filter.Unreviewed {
		lines = windowTable
	}
	buffered := bufio.NewWriter(out)
	writeTable(buffered, lines(h))
	if len(h.Restored) > 0 && h.GroupBy == nil {
		fmt.Fprintf(buffered, "\n%s:\n", restoredHeading)
		writeTable(buffered, restoredTable(h))
	}
	writeDrift(buffered, h)
	return buffered.Flush()
}

func writeTable(out *bufio.Writer, table [][]string) {
	if len(table) == 1 {
		return
	}
	columns := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, cells := range table {
		for i, cell := range cells {
			cells[i] = cmp.Or(plain.Line(cell), "-")
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // The buffer keeps its first error.
}

var timelineHeader = []string{"CLUSTER", "NAMESPACE", "TIME", "VERDICT", "COUNT", "USER", "OBJECT", "APP", "CHANGE", "STATUS", "REASON"}

func timelineCells(row history.Row) []string {
	return []string{
		row.Cluster, row.Object.HomeNamespace(), timestamp(row.LastSeen), string(row.Verdict), strconv.FormatInt(row.Count, 10), who(row),
		history.KindOf(row.Object) + "/" + row.Object.Name, row.App(), firstChange(row) + grounds(row), row.Status, row.Reason,
	}
}

func timelineTable(h *history.History) [][]string {
	table := [][]string{slices.Clone(timelineHeader)}
	for _, row := range h.Rows() {
		table = append(table, timelineCells(row))
	}
	if h.Filter.Namespace != "" {
		table = withoutColumn(table, "NAMESPACE")
	}
	return withoutLoneCluster(table, h)
}

// windowTable has the names that sign-off takes.
func windowTable(h *history.History) [][]string {
	table := [][]string{{"CLUSTER", "NAMESPACE", "WINDOW", "STATE", "ENDS", "OPENED BY", "OBJECT", "CHANGES", "TICKET", "REASON"}}
	for _, window := range h.Windows {
		namespace, name, _ := strings.Cut(window.Record, "/")
		table = append(table, []string{
			window.Cluster, namespace, name, string(window.State), timestamp(window.EndsAt), window.OpenedBy,
			history.KindOf(window.Target) + "/" + window.Target.Name, strconv.Itoa(len(window.Changes)), window.Ticket, window.Reason,
		})
	}
	return withoutLoneCluster(table, h)
}

func withoutLoneCluster(table [][]string, h *history.History) [][]string {
	if len(h.Coverage) > 1 {
		return table
	}
	return withoutColumn(table, "CLUSTER")
}

func withoutColumn(table [][]string, heading string) [][]string {
	column := slices.Index(table[0], heading)
	for i := range table {
		table[i] = slices.Delete(table[i], column, column+1)
	}
	return table
}

func firstChange(row history.Row) string {
	// Each value is cut on its own, so that the part that differs is left.
	if len(row.Fields) > 0 && len(fieldChange(row.Fields[0])) > maxChangeBytes {
		row.Fields = slices.Clone(row.Fields)
		field := &row.Fields[0]
		field.Path = plain.Shorten(field.Path, maxChangeBytes)
		field.From, field.To = plain.Contrast(field.From, field.To, max((maxChangeBytes-len(field.Path))/2, 30))
	}
	changes := what(row)
	if len(changes) == 0 {
		return ""
	}
	first := changes[0]
	if len(changes) > 1 {
		first += fmt.Sprintf(" (+%d)", len(row.Fields)-1+row.MoreFields)
	}
	return first
}

func groupTable(h *history.History) [][]string {
	var header []string
	for _, dimension := range h.GroupBy {
		header = append(header, strings.ToUpper(string(dimension)))
	}
	table := [][]string{append(header, "COUNT", "FIRST", "LAST", "VERDICTS")}
	for _, group := range h.Groups {
		table = append(table, append(groupCells(group, h.GroupBy), verdictCounts(group)))
	}
	return table
}

func groupCells(group history.Group, by []history.Dimension) []string {
	var cells []string
	for _, dimension := range by {
		cells = append(cells, group.Key[dimension])
	}
	return append(cells, strconv.FormatInt(group.Count, 10), timestamp(group.FirstSeen), timestamp(group.LastSeen))
}
