package settings

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/protocol"
)

// Update is a write to the guard's ConfigMap.
type Update struct {
	Old, New Files
	// ForAnotherRelease is set if the new files come from another version of the chart than the guard that vets them.
	ForAnotherRelease bool
	// MustPass is set for a writer whom the guard never refuses.
	MustPass bool
}

// mostShown keeps a refusal readable in an engine's status.
const mostShown = 5

// Vet refuses an update that brings a part which the guard would have to do without. It only warns of:
//
//   - a fault that is stored already, so that one which got past blocks no other change;
//   - an unknown key. The chart's schema catches a misspelt one, so it comes from a later release;
//   - in an upgrade or a rollback, anything else that the other release might accept.
func Vet(update Update) (denial string, warnings []string) {
	faults := Read(update.New, nil).Faults
	if len(faults) == 0 {
		return "", nil
	}
	stored := Read(update.Old, nil).Faults
	var refused []string
	for _, fault := range faults {
		switch {
		case fault.unknownKey || fault.dependsOnRelease && update.ForAnotherRelease:
			warnings = append(warnings, "the running gitonly cannot use this, though another release may: "+fault.Problem)
		case update.MustPass || slices.ContainsFunc(stored, func(other Fault) bool { return other.identity == fault.identity }):
			warnings = append(warnings, protocol.CannotUse+fault.String())
		default:
			refused = append(refused, fault.Problem)
		}
	}
	if len(refused) > mostShown {
		refused = append(refused[:mostShown], "and more")
	}
	if len(refused) > 0 {
		denial = "gitonly cannot use these settings, and keeps those that it has: " + strings.Join(refused, "; ")
	}
	return denial, warnings[:min(len(warnings), mostShown)]
}
