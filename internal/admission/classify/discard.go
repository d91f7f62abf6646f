package classify

import (
	"slices"

	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
)

// takesOutHandEdit is true of a change that removes a value of a person's own, where nothing shows that Git sets the field.
// A field that someone took from the engine under the guard has a record that shows so.
func (c *classifier) takesOutHandEdit(change fields.Change) bool {
	if change.New != nil && !c.fallsToDefault(change) || c.isReplicas(change) || !c.git.SameVersion() || !c.git.IsOnlyByHand(change.Path) {
		return false
	}
	return c.Taken == nil || !c.git.HasLost(change.Path, c.Taken())
}

// fallsToDefault is true of a field that a server-side apply has let go of. The API server credits a writer with every
// value that they send, so a new value with no manager is its own default.
func (c *classifier) fallsToDefault(change fields.Change) bool {
	owns := func(manager fields.Manager) bool { return manager.Owns(change.Path) }
	wasApplied := slices.ContainsFunc(c.Old.Managers(), func(manager fields.Manager) bool {
		return manager.Applied && engines.IsPersonsTool(manager.Name) && owns(manager)
	})
	return wasApplied && len(c.New.Managers()) > 0 && !slices.ContainsFunc(c.New.Managers(), owns)
}
