package store

import (
	"slices"
	"strings"

	toolscache "k8s.io/client-go/tools/cache"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// The cache's indexes.
const (
	byState  = "state"
	byObject = "object"
	byLoss   = "loss"
	// byStateWithParts is byState for the records that have parts.
	byStateWithParts = "state-with-parts"
)

func headIndexes() toolscache.Indexers {
	indexes := changeIndexes()
	indexes[byState] = indexHeads(func(record *v1alpha1.BreakGlass) string { return string(record.Status.State) })
	indexes[byLoss] = indexHeads(func(record *v1alpha1.BreakGlass) string { return record.Labels[v1alpha1.LabelRecentLoss] })
	indexes[byStateWithParts] = indexHeads(func(record *v1alpha1.BreakGlass) string {
		if len(record.Status.Parts) == 0 {
			return ""
		}
		return string(record.Status.State)
	})
	return indexes
}

func changeIndexes() toolscache.Indexers { return toolscache.Indexers{byObject: changedObjects} }

func indexHeads(key func(*v1alpha1.BreakGlass) string) toolscache.IndexFunc {
	return func(object any) ([]string, error) {
		if record, ok := object.(*v1alpha1.BreakGlass); ok {
			return []string{key(record)}, nil
		}
		return nil, nil
	}
}

func changedObjects(object any) ([]string, error) {
	var changes []v1alpha1.Change
	switch record := object.(type) {
	case *v1alpha1.BreakGlass:
		changes = record.Status.Changes
	case *v1alpha1.BreakGlassPart:
		changes = record.Changes
	}
	keys := make([]string, len(changes))
	for i := range changes {
		keys[i] = keyOf(changes[i].Object)
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

func keyOf(object v1alpha1.ObjectRef) string {
	return strings.Join([]string{object.Group, object.Kind, object.Namespace, object.Name}, "/")
}
