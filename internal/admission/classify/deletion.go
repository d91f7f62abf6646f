package classify

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
)

// ruleOnDeletion covers the deletions that Git cannot make. A hook is left behind once it has run, so deleting it is
// routine. An Application whose ApplicationSet never deletes any can only go by hand, so deleting it is a note.
func (c *classifier) ruleOnDeletion() (gitops.Ruling, bool) {
	switch {
	case c.Management.HoldsManaged:
		return gitops.Ruling{}, false
	case c.Management.Hook:
		return gitops.Routine, true
	default:
		return gitops.Ruling{Class: v1alpha1.ClassNote}, c.Management.NeverDeletes && !c.Old.Terminating()
	}
}
