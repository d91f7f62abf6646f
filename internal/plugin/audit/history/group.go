package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Dimension is something that rows can be grouped by.
type Dimension string

// The dimensions.
const (
	ByUser      Dimension = "user"
	ByApp       Dimension = "app"
	ByNamespace Dimension = "namespace"
	ByObject    Dimension = "object"
	ByField     Dimension = "field"
	ByVerdict   Dimension = "verdict"
	ByDay       Dimension = "day"
	ByCluster   Dimension = "cluster"
)

// Dimensions lists them all.
var Dimensions = []Dimension{ByUser, ByApp, ByNamespace, ByObject, ByField, ByVerdict, ByDay, ByCluster}

// ParseDimensions reads the names of dimensions, in any case.
func ParseDimensions(names []string) ([]Dimension, error) { return parseChoices(names, Dimensions) }

// Group sums up the rows that share a value in each dimension.
type Group struct {
	Key map[Dimension]string `json:"key"`
	Occurrences
	// Verdicts splits Count.
	Verdicts map[v1alpha1.Verdict]int64 `json:"verdicts"`
}

// Summarize adds groups to the History.
func (h *History) Summarize(by []Dimension) {
	h.GroupBy, h.Groups = by, GroupRows(h.Rows(), by...)
}

// GroupRows returns the largest group first or, if the first dimension is the day, the earliest.
// A row counts once for each of its fields.
func GroupRows(rows []Row, by ...Dimension) []Group {
	byKey := map[string]*Group{}
	for _, row := range rows {
		for _, values := range keysOf(row, by) {
			key := strings.Join(values, "\x00")
			group := byKey[key]
			if group == nil {
				group = &Group{Key: map[Dimension]string{}, Verdicts: map[v1alpha1.Verdict]int64{}}
				for i, dimension := range by {
					group.Key[dimension] = values[i]
				}
				byKey[key] = group
			}
			group.add(row.Occurrences)
			group.Verdicts[row.Verdict] += row.Count
		}
	}

	groups := make([]Group, 0, len(byKey))
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		groups = append(groups, *byKey[key])
	}
	if by[0] != ByDay {
		slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(b.Count, a.Count) })
	}
	return groups
}

func keysOf(row Row, by []Dimension) [][]string {
	keys := [][]string{nil}
	for _, dimension := range by {
		var longer [][]string
		for _, value := range dimension.valuesOf(row) {
			for _, key := range keys {
				longer = append(longer, append(slices.Clip(key), value))
			}
		}
		keys = longer
	}
	return keys
}

func (d Dimension) valuesOf(row Row) []string {
	var value string
	switch d {
	case ByUser:
		value = row.Who()
	case ByApp:
		value = row.App()
	case ByNamespace:
		value = row.Object.HomeNamespace()
	case ByObject:
		object := row.Object
		object.Kind = KindOf(object)
		value = object.String()
	case ByField:
		return pathsOf(row)
	case ByVerdict:
		value = string(row.Verdict)
	case ByCluster:
		value = row.Cluster
	case ByDay:
		value = row.LastSeen.Format(time.DateOnly)
	}
	return []string{value}
}

func pathsOf(row Row) []string {
	if row.IsDeletion() {
		return []string{"(delete)"}
	}
	if len(row.Fields) == 0 {
		return []string{""}
	}
	paths := make([]string, len(row.Fields))
	for i, field := range row.Fields {
		paths[i] = field.Path
	}
	return paths
}
