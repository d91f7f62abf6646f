package message

import (
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/text/plain"
)

func (c Case) refusedCreation() []string {
	window := "kubectl gitonly break-glass --whole-namespace -n " + plain.ShellWord(c.Object.Namespace) + " --reason '" + annotation.Placeholder + "'"
	return slices.Concat([]string{c.notFromGit()}, c.proposalOfCreation(), c.whyAPerson(), c.mayBeEngine(), c.wayOutBy(window))
}

func (c Case) notFromGit() string {
	what := c.Object.String()
	if c.Release.Name != "" {
		what = "This revision of " + c.Release.String()
	}
	return fmt.Sprintf("%s is not in Git, and namespace %s wants new objects to come from there (%s=%s).",
		what, c.Object.Namespace, v1alpha1.LabelCreates, c.Facts.Creation.Rule)
}

// proposalOfCreation cannot give the whole command, since the guard does not see what was typed.
func (c Case) proposalOfCreation() []string {
	switch {
	case c.Release.Name != "":
		return []string{"Declare the release, or its new values, in Git."}
	case c.Object.IsSecret():
		return []string{"Bring it in as you do your other Secrets, such as encrypted in Git or from a secret store."}
	default:
		return []string{"To propose it, add this to your command: --dry-run=server -o yaml | kubectl gitonly propose -f - -n " +
			plain.ShellWord(c.Object.Namespace) + " --push --reason '" + annotation.Placeholder + "'"}
	}
}

func (c Case) reasonForCreation() string {
	if c.Facts.Creation.RunsOnce {
		return "creates a " + c.Object.Kind + " by hand"
	}
	return "creates what Git does not have"
}
