package flux

import (
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

func TestReadingAnInventoryID(t *testing.T) {
	const rbac = "rbac.authorization.k8s.io"
	for id, want := range map[string]catalog.Key{
		"shop_web_apps_Deployment":           {Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"},
		"_shop__Namespace":                   {Kind: "Namespace", Name: "shop"},
		"shop_web__reader_" + rbac + "_Role": {Group: rbac, Kind: "Role", Namespace: "shop", Name: "web:reader"},
		"shop_web_" + rbac + "_ClusterRole":  {Group: rbac, Kind: "ClusterRole", Name: "web"},
		"shop_web":                           {},
	} {
		if got, ok := parseInventoryID(id); got != want || ok != (want.Name != "") {
			t.Errorf("%s: got %+v, %t", id, got, ok)
		}
	}
}

func TestWhatAKustomizationsStatusProves(t *testing.T) {
	const inventory = ", inventory: {entries: [{id: shop_web__Service}]}"
	for name, test := range map[string]struct {
		spec, status string
		complete     bool
		listing      gitops.Listing
		failure      string
	}{
		"ready":       {"", `observedGeneration: 2, conditions: [{type: Ready, status: "True"}]` + inventory, true, gitops.Corrected, ""},
		"suspended":   {"suspend: true", `observedGeneration: 2, conditions: [{type: Ready, status: "True"}]` + inventory, true, gitops.Declared, ""},
		"just edited": {"", `observedGeneration: 1, conditions: [{type: Ready, status: "True"}]` + inventory, false, gitops.Corrected, ""},
		"failing":     {"", `observedGeneration: 2, conditions: [{type: Ready, status: "False", reason: BuildFailed}]` + inventory, false, gitops.Declared, "BuildFailed"},
		"new":         {"", "", false, gitops.Unlisted, ""},
	} {
		owner := digestKustomization(fieldstest.YAML(t, "{metadata: {generation: 2}, spec: {"+test.spec+"}, status: {"+test.status+"}}"))
		listing := owner.Lists(v1alpha1.ObjectRef{Kind: "Service", Namespace: "shop", Name: "web"})
		if owner.Complete != test.complete || listing != test.listing || owner.Failure != test.failure {
			t.Errorf("%s: complete is %t, the listing %d, the failure %q", name, owner.Complete, listing, owner.Failure)
		}
	}
}
