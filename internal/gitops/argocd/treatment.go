package argocd

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
)

// Treatment implements gitops.Engine.
func (Engine) Treatment(view gitops.View, subject gitops.Subject, owner *gitops.Owner) gitops.Treatment {
	if owner == nil {
		return gitops.Treatment{}
	}
	details, _ := owner.Detail.(*detail)
	treatment := gitops.Treatment{Sources: details.sources, NeverDeletes: details.neverDeletes && !owner.Complete, Recreation: recreationOf(subject.Old, details)}
	add := func(specs []ignore.Spec, origin func() string) {
		for _, spec := range specs {
			if spec.Selects(subject.Ref) {
				treatment.Ignore = append(treatment.Ignore, spec.Rule(origin()))
			}
		}
	}
	add(details.ignore, func() string { return "ignore rules of " + owner.Ref.String() })

	// Anyone who can create a ConfigMap can call it argocd-cm, so only a configured namespace's counts.
	if owner.Ref.Kind != kindApplication || !slices.Contains(view.Config.ArgoCD.Namespaces, details.installation) {
		return treatment
	}
	settings := SettingsIn(view, details.installation)
	add(settings.ignore, func() string { return "resource.customizations in " + details.installation + "/" + settingsName })
	if settings.ignoreAggregatedRoles && subject.Old.Get("aggregationRule") != nil {
		treatment.Ignore = append(treatment.Ignore, ignore.Rule{Origin: "ignoreAggregatedRoles in " + settingsName, Pointers: []string{"/rules"}})
	}
	if settings.impersonates {
		if accounts := impersonated(projectAccounts(view, settings, details), details, owner.Ref.Namespace); len(accounts) > 0 {
			treatment.Account, treatment.OtherAccounts = accounts[0], accounts[1:]
		}
	}
	return treatment
}

const (
	forceOption   = "Force=true"
	replaceOption = "Replace=true"
)

// recreationOf never says never, since anyone who starts a sync can ask for force.
func recreationOf(object *fields.Object, app *detail) gitops.Recreation {
	options := syncOptionsOf(object)
	if slices.Contains(options, forceOption) && (app.replaces || slices.Contains(options, replaceOption)) {
		return gitops.AlwaysRecreates
	}
	return gitops.MayRecreate
}

// syncOptionsOf are those that an object sets for itself.
func syncOptionsOf(object *fields.Object) []string {
	return strings.Split(strings.ReplaceAll(object.Annotation(keyPrefix+"sync-options"), " ", ""), ",")
}
