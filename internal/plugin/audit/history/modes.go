package history

import (
	"cmp"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
)

// modeChange is a change of the cluster's mode, or of a namespace's.
type modeChange struct {
	at              time.Time
	namespace, from string
}

func modeChangesIn(entry *Entry) (changes []modeChange) {
	for _, field := range entry.Fields {
		switch {
		case entry.Verdict != v1alpha1.VerdictSettingsChanged:
		case entry.Object.IsNamespace():
			changes = append(changes, modeChange{entry.LastSeen, entry.Object.Name, field.From})
		case field.Path == "mode":
			changes = append(changes, modeChange{entry.LastSeen, "", field.From})
		}
	}
	return changes
}

// findUnenforced goes back through the changes, from the modes that were last in force. With a namespace, its own mode wins.
func (c *Coverage) findUnenforced(changes []modeChange, namespace string) {
	c.Unenforced = []Gap{}
	begin := latest(c.Since, c.WatchedSince)
	changes = slices.DeleteFunc(append(slices.Clone(changes), modeChange{at: begin}), func(change modeChange) bool {
		return change.at.Before(begin) || change.namespace != "" && change.namespace != namespace
	})
	slices.SortStableFunc(changes, func(a, b modeChange) int { return b.at.Compare(a.at) })
	modes := map[string]string{"": c.Mode}
	if namespace != "" {
		modes[namespace] = c.NamespaceModes[namespace]
	}
	var end time.Time
	for _, change := range changes {
		mode := cmp.Or(modes[namespace], modes[""])
		switch {
		case mode == "" || mode == string(config.ModeEnforce) || end.Equal(change.at):
		case len(c.Unenforced) > 0 && c.Unenforced[0].From.Equal(end) && c.Unenforced[0].Detail == mode:
			c.Unenforced[0].From = change.at
		default:
			c.Unenforced = slices.Insert(c.Unenforced, 0, Gap{From: change.at, To: end, Cause: GapNotEnforcing, Detail: mode})
		}
		end, modes[change.namespace] = change.at, change.from
	}
}
