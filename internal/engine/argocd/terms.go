package argocd

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/engine"
	"gitonly.dev/gitonly/internal/fields"
	"gitonly.dev/gitonly/internal/ignore"
)

// Terms implements engine.Engine.
func (Engine) Terms(view engine.View, subject engine.Subject, owner *engine.Owner) engine.Terms {
	if owner == nil {
		return engine.Terms{}
	}
	details, _ := owner.Detail.(*detail)
	terms := engine.Terms{Sources: details.sources, NeverDeletes: details.neverDeletes && !owner.Complete, Recreation: recreationOf(subject.Old, details)}
	add := func(specs []ignore.Spec, origin func() string) {
		for _, spec := range specs {
			if spec.Selects(subject.Ref) {
				terms.Ignore = append(terms.Ignore, spec.Rule(origin()))
			}
		}
	}
	add(details.ignore, func() string { return "ignore rules of " + owner.Ref.String() })

	// Anyone who can create a ConfigMap can call it argocd-cm, so only a configured namespace's counts.
	if owner.Ref.Kind != kindApplication || !slices.Contains(view.Config.ArgoCD.Namespaces, details.installation) {
		return terms
	}
	settings := SettingsIn(view, details.installation)
	add(settings.ignore, func() string { return "resource.customizations in " + details.installation + "/" + settingsName })
	if settings.ignoreAggregatedRoles && subject.Old.Get("aggregationRule") != nil {
		terms.Ignore = append(terms.Ignore, ignore.Rule{Origin: "ignoreAggregatedRoles in " + settingsName, Pointers: []string{"/rules"}})
	}
	if settings.impersonates {
		if accounts := impersonated(projectAccounts(view, settings, details), details, owner.Ref.Namespace); len(accounts) > 0 {
			terms.Account, terms.OtherAccounts = accounts[0], accounts[1:]
		}
	}
	return terms
}

const (
	forceOption   = "Force=true"
	replaceOption = "Replace=true"
)

// recreationOf never says never, since anyone who starts a sync can ask for force.
func recreationOf(object *fields.Object, app *detail) engine.Recreation {
	options := syncOptionsOf(object)
	if slices.Contains(options, forceOption) && (app.replaces || slices.Contains(options, replaceOption)) {
		return engine.AlwaysRecreates
	}
	return engine.MayRecreate
}

// syncOptionsOf are those that an object sets for itself.
func syncOptionsOf(object *fields.Object) []string {
	return strings.Split(strings.ReplaceAll(object.Annotation(keyPrefix+"sync-options"), " ", ""), ",")
}
