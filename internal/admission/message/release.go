package message

import (
	"fmt"
	"slices"

	"gitonly.dev/gitonly/internal/gitops/engines"
)

// refusedUninstall speaks of the release, since its Secret is in no file, and a window on that would cover none of its objects.
func (c Case) refusedUninstall() []string {
	owner := c.Management.Owner
	target := engines.ObjectOf(owner)
	target.Resource = c.Management.Kind.Resource
	return slices.Concat([]string{
		fmt.Sprintf("%s is managed by %s.", c.Release, owner),
		fmt.Sprintf("To uninstall it, take that %s out of Git, or delete it if it was applied by hand.", owner.Kind),
	}, c.whyAPerson(), c.wayOutBy(BreakGlassCommand(target)))
}

// wayOutBy is wayOut for a write that cannot open a window itself. command opens one that would cover it.
func (c Case) wayOutBy(command string) []string {
	lines := c.wayOut()
	if at := slices.Index(lines, "Emergency: "+BreakGlassCommand(c.Object)); at >= 0 {
		lines[at] = "Emergency: " + command
	}
	return lines
}
