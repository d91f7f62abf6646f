package store

import (
	"fmt"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// mostActive bounds a namespace's open and unsettled windows, which retention never discards.
const mostActive = 1000

// checkRoom goes by the cache, so a burst can pass the limit by a few. active are the open and unsettled records.
func checkRoom(opening *v1alpha1.BreakGlass, active []*v1alpha1.BreakGlass, home string) error {
	namespace, count := opening.Spec.Target.HomeNamespace(), 0
	for _, record := range active {
		if record.Spec.Target.HomeNamespace() == namespace {
			count++
		}
	}
	switch {
	case count < mostActive:
		return nil
	case namespace == "":
		namespace = home
	}
	return fmt.Errorf("namespace %s has %d windows that are open or unsettled, which is the limit; close, revert or commit some of those that "+
		"`kubectl gitonly status -n %[1]s` lists", namespace, count)
}
