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

// Vet refuses an update that brings a part which the guard would have to do without. It only warns of a fault that is
// stored already, so that one which got past blocks no other change. It also only warns of the settings for another release,
// since it cannot know what that accepts, and must not stand in the way of an upgrade or a rollback.
func Vet(update Update) (denial string, warnings []string) {
	faults := Read(update.New, nil).Faults
	if len(faults) == 0 {
		return "", nil
	}
	stored := Read(update.Old, nil).Faults
	var refused []string
	for _, fault := range faults {
		switch {
		case update.ForAnotherRelease:
			warnings = append(warnings, "the running gitonly cannot use this, though another release may: "+fault.Problem)
		case update.MustPass || slices.ContainsFunc(stored, func(other Fault) bool { return other.identity == fault.identity }):
			warnings = append(warnings, "gitonly cannot use this: "+fault.String())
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

// Reply has the faults that the plugin cannot find by itself. The plugin asks with a dry run that changes nothing.
func Reply(update Update) (reply protocol.Reply) {
	for _, fault := range Read(update.New, nil).Faults {
		if !fault.inConfigFile && !update.ForAnotherRelease && len(reply.Faults) < mostShown {
			reply.Faults = append(reply.Faults, fault.String())
		}
	}
	return reply
}
