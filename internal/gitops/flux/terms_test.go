package flux_test

import (
	"testing"

	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

func TestWhatFluxLeavesAloneAndWhatItRemoves(t *testing.T) {
	ignoring := func(target string) string {
		return `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: flux-system, name: shop},
  spec: {ignore: [{paths: [/spec], target: {` + target + "}}]}}"
	}
	const kustomized, prefix = ownershiptest.KustomizationLabels + ", ", "kustomize.toolkit.fluxcd.io/"
	plain := ownershiptest.FluxOwner("Kustomization")
	for name, test := range map[string]struct {
		owner, labels   string
		ignores, cleans bool
	}{
		"an ordinary object":              {plain, kustomized, false, true},
		"reconcile: disabled in any case": {plain, kustomized + prefix + "reconcile: Disabled", true, false},
		"ssa: Merge":                      {plain, kustomized + prefix + "ssa: merge", false, false},
		"a HelmRelease's":                 {plain, ownershiptest.HelmReleaseLabels + ", " + prefix + "ssa: Ignore", false, false},
		"a ResourceSet's":                 {plain, ownershiptest.ResourceSetLabels, false, true},
		"a target that matches":           {ignoring(`kind: "Deploy.*|Service", labelSelector: tier=web`), kustomized + "tier: web", true, true},
		"a target is anchored":            {ignoring("kind: Serv"), kustomized, false, true},
		"a target that does not parse":    {ignoring(`kind: "("`), kustomized, false, true},
	} {
		subject := ownershiptest.Subject(t, "{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: web, labels: {"+test.labels+"}}}")
		management, _ := ownershiptest.New(t, test.owner).Resolve(t.Context(), subject)
		if (len(management.Ignore) > 0) != test.ignores || management.RemovesKubectlFields != test.cleans {
			t.Errorf("%s: got %+v", name, management.Treatment)
		}
	}
}
