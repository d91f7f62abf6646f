package argocd

import (
	"cmp"
	"slices"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/text/plain"
)

const respectIgnored = "RespectIgnoreDifferences=true"

// checks implements gitops.Checks for an Application.
type checks struct{}

// automated is an Application's auto-sync policy, or nil if that is off.
func automated(app *fields.Object) *jsonview.Value {
	if !syncsByItself(app) {
		return nil
	}
	return app.Get("spec", "syncPolicy", "automated")
}

func (c checks) Flaws(app *fields.Object) (flaws []gitops.Flaw) {
	if len(app.Get("spec", "ignoreDifferences").Members()) > 0 && c.OverwritesIgnored(app) {
		flaws = append(flaws, gitops.Flaw{
			Check:   "ignore-not-respected",
			Message: "has ignoreDifferences without " + respectIgnored + ". The guard lets people change those fields, and the next sync overwrites them.",
			Advice:  "Add " + respectIgnored + " to spec.syncPolicy.syncOptions",
			Patch:   `{"spec":{"syncPolicy":{"syncOptions":` + plain.JSON(append(syncOptions(app), respectIgnored)) + `}}}`,
		})
	}
	policy := automated(app)
	if policy != nil && !policy.Get("selfHeal").IsTrue() {
		flaws = append(flaws, gitops.NoSelfHeal("syncs automatically, but does not self-heal.",
			"set spec.syncPolicy.automated.selfHeal", `{"spec":{"syncPolicy":{"automated":{"selfHeal":true}}}}`))
	}
	if policy.Get("prune").IsTrue() && policy.Get("allowEmpty").IsTrue() {
		flaws = append(flaws, gitops.Flaw{
			Check: "prune-allow-empty", Message: "prunes with allowEmpty. A commit that renders nothing deletes all that it manages.",
			Advice: "Turn spec.syncPolicy.automated.allowEmpty off", Patch: `{"spec":{"syncPolicy":{"automated":{"allowEmpty":false}}}}`,
		})
	}
	return flaws
}

func (checks) Lag(app *fields.Object) gitops.Lag {
	if app.Get("status", "sync", "status").Text() != "OutOfSync" {
		return gitops.Lag{}
	}
	var differing []string
	for resource := range app.Get("status", "resources").Items() {
		if resource.Get("status").Text() == "OutOfSync" {
			differing = append(differing, resource.Get("kind").Text()+" "+resource.Get("name").Text())
		}
	}
	return gitops.Lag{State: "has been OutOfSync", Detail: ": " + cmp.Or(plain.Some(differing, 5), "no object is named")}
}

func (checks) MissingProtection(app, object *fields.Object) string {
	options := slices.Concat(syncOptionsOf(object), syncOptions(app))
	if !automated(app).Get("prune").IsTrue() || slices.Contains(options, noPruning) || slices.Contains(options, "Prune=confirm") {
		return ""
	}
	return keyPrefix + "sync-options: " + noPruning
}

func (checks) OverwritesIgnored(app *fields.Object) bool {
	return !slices.Contains(syncOptions(app), respectIgnored)
}
