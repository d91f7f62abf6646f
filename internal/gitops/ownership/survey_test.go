package ownership_test

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

// In these tests the guard came in June.
const (
	april, may, june = "2026-04-01T00:00:00Z", "2026-05-01T00:00:00Z", "2026-06-01T00:00:00Z"
	july, august     = "2026-07-01T00:00:00Z", "2026-08-01T00:00:00Z"
)

func rosterWith(members string) string {
	return `{apiVersion: gitonly.dev/v1alpha1, kind: Roster, metadata: {name: cluster, creationTimestamp: "` + june + `"}, ` + members + `}`
}

func rosterWithMarkFrom(writtenAt string) string {
	return rosterWith(`surveyed: true, unknownMark: {object: {kind: ConfigMap, namespace: other, name: settings}, writtenAt: "` + writtenAt + `",
  owner: {engine: Flux, kind: Kustomization, namespace: flux-system, name: shop}}`)
}

// fullSince is a Roster with no room left, whose owners went at that time.
func fullSince(goneAt string) string {
	owners := make([]string, v1alpha1.MostOnRoster)
	for i := range owners {
		owners[i] = fmt.Sprintf("Application/argocd/preview-%d: %q", i, goneAt)
	}
	return rosterWith("surveyed: true, owners: {" + strings.Join(owners, ",") + "}")
}

// writtenByFlux is an object of the Kustomization shop. place is its name, and any namespace.
func writtenByFlux(kind, place, at string) string {
	return object(kind, fmt.Sprintf(`%s, creationTimestamp: %[2]q, managedFields: [{manager: kustomize-controller, time: %[2]q}], labels: {%s}`, place, at, ownershiptest.KustomizationLabels))
}

func TestWhichMarksASurveyKeeps(t *testing.T) {
	settings := func(at string) string { return writtenByFlux("ConfigMap", "namespace: other, name: settings", at) }
	tenants := object("RoleBinding", "namespace: other, name: team")
	first, later := rosterWith(""), rosterWith("surveyed: true")
	const none = ""
	for name, test := range map[string]struct {
		cluster []string
		want    string
	}{
		"one from before the guard": {[]string{first, settings(may)}, "settings"},
		"one since":                 {[]string{later, settings(july)}, "settings"},
		"the latest of several":     {[]string{first, settings(may), writtenByFlux("ConfigMap", "namespace: a, name: new", july), writtenByFlux("Namespace", "name: b", april)}, "new"},

		"its owner is here":                 {[]string{later, settings(july), ownershiptest.FluxOwner("Kustomization")}, none},
		"its owner is mirrored":             {[]string{later, settings(july), hub("a", "central", 0), mirror("a", "")}, none},
		"another owner lists it":            {[]string{later, settings(july), ownershiptest.FluxOwner("HelmRelease", "other_settings__ConfigMap")}, none},
		"its owner was here":                {[]string{rosterWith(`owners: {Kustomization/flux-system/shop@a: "` + august + `"}`), hub("a", "central", 0), settings(july)}, none},
		"but went before the write":         {[]string{rosterWith(`owners: {Kustomization/flux-system/shop@a: "` + june + `"}`), hub("a", "central", 0), settings(july)}, "settings"},
		"an app here has adopted it":        {[]string{later, strings.Replace(settings(july), "labels: {", "labels: {"+ownershiptest.HelmReleaseLabels+", ", 1), ownershiptest.FluxOwner("HelmRelease")}, none},
		"a full Roster may have dropped it": {[]string{fullSince(august), settings(july)}, none},
		"but not yet":                       {[]string{fullSince(june), settings(july)}, "settings"},
		"a person has copied it":            {[]string{later, strings.Replace(configMapOf("afar"), "name: afar", `name: afar, creationTimestamp: "`+july+`"`, 1)}, none},
		"it is from a backup":               {[]string{later, strings.Replace(settings(july), july, august, 1)}, none},
		"its owner's name is huge":          {[]string{later, strings.Replace(settings(july), "/name: shop", "/name: "+strings.Repeat("x", 2000), 1)}, none},

		"among tenants, from before the guard": {[]string{first, tenants, settings(may)}, "settings"},
		"and found again":                      {[]string{rosterWithMarkFrom(may), tenants, settings(may)}, "settings"},
		"a tenant plants one":                  {[]string{first, tenants, settings(july)}, none},
		"on its own Namespace":                 {[]string{later, tenants, writtenByFlux("Namespace", "name: other", july)}, none},
		"or on its own RoleBinding":            {[]string{later, writtenByFlux("RoleBinding", "namespace: other, name: team", july)}, none},
		"or backdates one":                     {[]string{later, tenants, settings(may)}, none},
		"or moves one forward":                 {[]string{rosterWithMarkFrom(april), tenants, settings(may)}, none},
		"or hides behind a hub's":              {[]string{rosterWithMarkFrom(august), tenants, settings(july)}, none},
		"no tenant can write this kind":        {[]string{later, tenants, writtenByFlux("ClusterRoleBinding", "name: operator", july)}, "operator"},
	} {
		mark, err := ownershiptest.New(t, test.cluster...).Survey(t.Context())
		if err != nil || (mark == nil) != (test.want == none) || mark != nil && mark.Object.Name != test.want {
			t.Errorf("%s: got %v, and %v", name, mark, err)
		}
	}
}

func TestASurveyThatCannotSeeTheTenantsFails(t *testing.T) {
	cluster := ownershiptest.New(t, rosterWith(""), writtenByFlux("ConfigMap", "namespace: other, name: settings", july))
	cluster.Forbidden = []string{"rolebindings"}
	if mark, err := cluster.Survey(t.Context()); mark != nil || err == nil || !strings.Contains(err.Error(), "rolebindings") {
		t.Errorf("got %v, and %v", mark, err)
	}
}

func TestAMarkThatMayBeALeftoverCountsOnlyForNamespacesFromThatTime(t *testing.T) {
	const sign = "ConfigMap other/settings has the mark of Flux Kustomization flux-system/shop"
	linkedInAugust := strings.Replace(hub("a", "central", 0), "name: a,", `name: a, creationTimestamp: "`+august+`",`, 1)
	const september = "2026-09-01T00:00:00Z"
	for name, test := range map[string]struct {
		cluster     []string
		madeAt, why string
	}{
		"both are older than the guard":  {[]string{rosterWithMarkFrom(april)}, may, "only for Namespaces from before 2026-06-01"},
		"the Namespace is newer":         {[]string{rosterWithMarkFrom(may)}, july, harmless},
		"the mark is newer too":          {[]string{rosterWithMarkFrom(july)}, august, sign},
		"but older than a link":          {[]string{rosterWithMarkFrom(july), linkedInAugust}, september, harmless},
		"as is the Namespace":            {[]string{rosterWithMarkFrom(july), linkedInAugust}, july, sign},
		"that link has mirrored its app": {[]string{rosterWithMarkFrom(july), linkedInAugust, mirror("a", "")}, july, harmless},
	} {
		namespace := object("Namespace", `name: shop, creationTimestamp: "`+test.madeAt+`"`)
		cluster := asTheGuard(t, append(test.cluster, appTo("in-cluster", "local"), namespace)...)
		expectDoubt(t, name, cluster, namespace, test.why)
		cluster.Config.NoUnlinkedHubs = true
		expectDoubt(t, name+", with an admin's word", cluster, namespace, harmless)
	}
}
