package argocd_test

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

func TestWhichAccountASyncImpersonates(t *testing.T) {
	const (
		settings = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: argocd, name: argocd-cm}, data: {application.sync.impersonation.enabled: "true",
  globalProjects: "[{projectName: global, labelSelector: {matchExpressions: [{key: tier, operator: In, values: [prod]}]}}]"}}`
		anywhere = `{server: "*", namespace: "*", defaultServiceAccount: own}`
		perURL   = `{server: "https://a.example.com", namespace: shop, defaultServiceAccount: a}, {server: "https://b.example.com", namespace: shop, defaultServiceAccount: b}`
	)
	project := func(name, tier, accounts string) string {
		return "{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {namespace: argocd, name: " + name + ", labels: {tier: " + tier +
			"}}, spec: {destinationServiceAccounts: [" + accounts + "]}}"
	}
	global := project("global", "none", `{server: "*", namespace: "sh*", defaultServiceAccount: "deployers:global"}`)
	subject := ownershiptest.Subject(t, `{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: web, annotations: {argocd.argoproj.io/tracking-id: "shop:/Service:shop/web"}}}`)

	for name, test := range map[string]struct{ destination, tier, accounts, want string }{
		"the project's own comes first":       {"name: in-cluster", "prod", anywhere, "shop:own"},
		"a global project's":                  {"name: in-cluster", "prod", perURL, "deployers:global"},
		"not one that does not select it":     {"name: in-cluster", "dev", perURL, ""},
		"the one for the URL":                 {`server: "https://b.example.com"`, "prod", perURL, "shop:b"},
		"any URL's, if the cluster is a name": {"name: prod", "prod", perURL + "," + anywhere, "shop:a shop:b shop:own"},
	} {
		app := ownershiptest.Application("shop", "{namespace: shop, "+test.destination+"}", "")
		management, _ := ownershiptest.New(t, settings, global, project("default", test.tier, test.accounts), app).Resolve(t.Context(), subject)
		var got []string
		for _, account := range []string{"shop:a", "shop:b", "shop:own", "deployers:global"} {
			if management.Impersonates("system:serviceaccount:" + account) {
				got = append(got, account)
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %v, want %s", name, got, test.want)
		}
	}
}
