package message

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/text/plain"
)

// proposal offers the plugin's way to Git, where that can take the change. It is a shell comment,
// so that it does no harm when it is pasted along with the emergency's command.
func (c Case) proposal() []string {
	// What a generator makes is in no file.
	if c.Management.Relation != ownership.Managed || c.Object.IsSecret() || c.Management.Kind.Generator || c.Embedded.Field != "" || c.Facts.Operation == "DELETE" || len(c.Management.Sources) == 0 ||
		slices.Contains(c.Decision.Objections, policy.Rule(v1alpha1.ClassMark)) {
		return nil
	}
	command := "kubectl gitonly propose " + typeAndName(c.Object)
	if c.Object.Namespace != "" {
		command += " -n " + plain.ShellWord(c.Object.Namespace)
	}
	return []string{"# No emergency? Propose it: " + command + " --push --reason 'WHY'"}
}

// helmValues names where a Helm app takes its values from.
func (c Case) helmValues() []string {
	var places []string
	for _, source := range c.Management.Sources {
		helm := source.Helm
		if helm == nil {
			continue
		}
		own := slices.Concat(helm.ValueFiles, helm.ValuesFrom)
		if len(helm.InlineKeys) > 0 || len(own) == 0 && source.Chart != "" {
			own = append(own, "the "+c.Management.Owner.Kind+" itself")
		}
		if len(own) == 0 {
			own = []string{"values.yaml"}
		} else if len(own) > len(helm.ValueFiles) && len(helm.OwnerSources) > 0 {
			own[len(own)-1] += " (" + helm.OwnerSources[0].Source().String() + ")"
		}
		places = append(places, own...)
	}
	if len(places) == 0 {
		return nil
	}
	return []string{plain.Shorten("Helm values: "+strings.Join(places, ", then "), 500)}
}
