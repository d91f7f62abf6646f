package gitedit

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/protocol"
)

func applicationOf(name, source string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " + name + ", namespace: argocd}\nspec:\n  source:\n    repoURL: " + repositoryURL + "\n    " +
		strings.ReplaceAll(source, "\n", "\n    ") + "\n"
}

func shopFrom(sources ...v1alpha1.Source) []protocol.Origin {
	return []protocol.Origin{owner("Argo CD", "Application", "argocd", "shop", sources...), owner("Argo CD", "Application", "argocd", "root", inRepository("apps"))}
}

func chartWith(files ...string) v1alpha1.Source {
	return v1alpha1.Source{URL: repositoryURL, Path: "chart", Helm: &v1alpha1.HelmSource{ReleaseName: "shop", Namespace: "shop", ValueFiles: files}}
}

func TestAnApplicationsOwnSettingsCount(t *testing.T) {
	const manifest = "apps/shop.yaml"
	shop := func(source string) tree { return tree{manifest: applicationOf("shop", source)} }
	prod, scaled := shopFrom(inRepository("prod")), map[string][2]string{"prod/app.yaml": {"replicas: 3", "replicas: 10"}}
	ownFile := tree{"chart/.argocd-source-shop.yaml": "helm:\n  valuesObject:\n    banner: down\n"}
	tryLayouts(t, map[string]layout{
		"kustomize.images, though the folder has the fix already": {
			files:   environments.with(shop("path: prod\nkustomize:\n  images: ['registry.example.com/checkout:2.9.0']")),
			lineage: prod, requests: checkoutWith(edit(inApp+"image", `"registry.example.com/checkout:2.9.0"`, oldImage)), replaced: map[string][2]string{manifest: {"2.9.0", "2.8.0"}},
		},
		"images that only the cluster has": {
			files: environments.with(shop("path: prod")), lineage: prod, requests: checkoutWith(rollBack), refusal: "is set only in the cluster",
			cluster: readable{"Application argocd/shop": decode(t, applicationOf("shop", "path: prod\nkustomize: {images: ["+oldImage+"]}"))},
		},
		"a file beside the overlay, for an app in another namespace": {
			files:   environments.with(tree{"prod/.argocd-source-team_shop.yaml": "kustomize:\n  images:\n  - registry.example.com/checkout:2.8.0\n"}),
			lineage: []protocol.Origin{owner("Argo CD", "Application", "team", "shop", inRepository("prod"))}, requests: checkoutWith(rollBack),
			replaced: map[string][2]string{"prod/.argocd-source-team_shop.yaml": {"2.8.0", "2.7.9"}},
		},
		"a $ in a parameter is escaped": {
			hasChart: true, files: shop("path: chart\nhelm:\n  parameters: [{name: banner, value: 'hello $ARGOCD_APP_NAME'}]"), lineage: shopFrom(chartWith()),
			requests: checkoutWith(edit(banner+" value", `"hello shop"`, `"$status of shop"`)), replaced: map[string][2]string{manifest: {"hello $", "$$status of $"}},
		},
		"a subfolder that it does not read": {
			files: shop("path: prod").with(tree{"prod/app.yaml": deployment, "prod/old/app.yaml": deployment}), lineage: prod, requests: checkoutWith(scale), replaced: scaled,
		},
		"a file that it excludes": {
			files:   shop("path: prod\ndirectory: {recurse: true, exclude: '{old/*,x}'}").with(tree{"prod/app.yaml": deployment, "prod/old/app.yaml": deployment}),
			lineage: prod, requests: checkoutWith(scale), replaced: scaled,
		},
		"a kustomization beside Chart.yaml": {
			files:   shop("path: prod").with(tree{kustomization: "resources: [app.yaml]\n", "prod/app.yaml": deployment, "prod/Chart.yaml": "name: shop\n"}),
			lineage: prod, requests: checkoutWith(scale), replaced: scaled,
		},
		"a plain folder that another app reads": {
			files: shop("path: prod").with(tree{"prod/app.yaml": deployment, "apps/test.yaml": applicationOf("test", "path: prod")}), lineage: prod,
			requests: checkoutWith(scale), refusal: "prod/app.yaml is shared, and the edit would also change Application test",
		},
		"but not one that is pinned to a tag": {
			files: shop("path: prod").with(tree{"prod/app.yaml": deployment, "apps/test.yaml": applicationOf("test", "path: prod\ntargetRevision: v1")}), lineage: prod,
			requests: checkoutWith(scale), replaced: scaled,
		},
		"defaults that serve an app which only the guard knows": {
			hasChart: true, lineage: shopFrom(chartWith())[:1], requests: checkoutWith(bannerDown), changed: ownFile,
			neighbours: []protocol.Origin{owner("Argo CD", "Application", "argocd", "test", chartWith())},
		},
		"or one in the cluster": {
			hasChart: true, lineage: shopFrom(chartWith())[:1], requests: checkoutWith(bannerDown), changed: ownFile,
			cluster: readable{"Application argocd/test": decode(t, applicationOf("test", "path: chart"))},
		},
		"or one of which there is only a values file": {
			hasChart: true, files: tree{"chart/test.yaml": "size: 2\n"}, lineage: shopFrom(chartWith())[:1], requests: checkoutWith(bannerDown), changed: ownFile,
		},
		"an Application that a chart renders": {
			hasChart: true, lineage: []protocol.Origin{shopFrom(chartWith())[0], owner("Argo CD", "Application", "argocd", "root", v1alpha1.Source{
				URL: repositoryURL, Path: "apps", Helm: &v1alpha1.HelmSource{ReleaseName: "root"},
			})},
			files: tree{
				"apps/Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n", "apps/values.yaml": "shop:\n  size: 3\n",
				"apps/templates/shop.yaml": applicationOf("shop", "path: chart\nhelm:\n  valuesObject: {{ toJson .Values.shop }}"),
			},
			requests: checkoutWith(scale), changed: tree{"apps/values.yaml": "shop:\n  size: 10\n"},
		},
	})
}

func applicationSet(isGo bool, generators, name, source string) tree {
	return tree{"apps/set.yaml": fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: shops, namespace: argocd}\nspec:\n  goTemplate: %t\n", isGo) +
		"  generators:\n  " + strings.ReplaceAll(generators, "\n", "\n  ") + "\n  template:\n    metadata: {name: '" + name + "'}\n    spec:\n      destination: {namespace: shop}\n" +
		"      source:\n        repoURL: " + repositoryURL + "\n        " + strings.ReplaceAll(source, "\n", "\n        ") + "\n"}
}

func TestOneGeneratedAppGetsTheFix(t *testing.T) {
	const (
		set      = "apps/set.yaml"
		list     = "- list:\n    elements:\n    - {env: test, size: '2'}\n    - {env: prod, size: '3'}"
		clusters = "- clusters: {selector: {matchLabels: {shops: 'true'}}}"
		layered  = "path: chart\nhelm:\n  ignoreMissingValueFiles: true\n  valueFiles: [/values/all.yaml, '/values/{{metadata.labels.env}}.yaml', '/values/clusters/{{name}}.yaml']"
	)
	generated := func(source v1alpha1.Source) []protocol.Origin {
		return []protocol.Origin{
			owner("Argo CD", "Application", "argocd", "shop-prod", source), owner("Argo CD", "ApplicationSet", "argocd", "shops"), shopFrom()[1],
		}
	}
	inline := func(keys ...string) []protocol.Origin {
		source := chartWith()
		source.Helm.InlineKeys = keys
		return generated(source)
	}
	secret := func(name, labels string) map[string]any {
		encoded := base64.StdEncoding.EncodeToString([]byte(name))
		return decode(t, "{metadata: {labels: {shops: 'true', "+labels+"}}, data: {name: "+encoded+", server: "+encoded+"}}")
	}
	fleet := readable{"Secret argocd/prod": secret("prod", "env: live, size: '3'"), "Secret argocd/test": secret("test", "env: test, size: '2'")}
	layers := generated(chartWith("/values/all.yaml", "/values/live.yaml", "/values/clusters/prod.yaml"))
	onlyDefault := applicationSet(false, clusters, "shop-{{name}}", layered).with(tree{"values/all.yaml": "size: 3\n"})
	const directories = "- git: {repoURL: " + repositoryURL + ", directories: [{path: 'envs/*'}]}"
	tryLayouts(t, map[string]layout{
		"in its element": {
			hasChart: true, files: applicationSet(false, list, "shop-{{env}}", "path: chart\nhelm:\n  parameters: [{name: size, value: '{{size}}'}]"),
			lineage: inline("size"), requests: checkoutWith(scale), replaced: map[string][2]string{set: {"size: '3'", "size: '10'"}},
		},
		"in a parameter that takes the place of what the template spells out": {
			hasChart: true, files: applicationSet(true, list, "shop-{{.env}}", "path: chart\nhelm:\n  values: |\n    size: {{.size}}\n    banner: hello"),
			lineage: inline("size", "banner"), requests: checkoutWith(bannerDown),
			changed: applicationSet(true, strings.NewReplacer("'2'", "'2', banner: hello", "'3'", "'3', banner: down").Replace(list), "shop-{{.env}}",
				"path: chart\nhelm:\n  values: |\n    size: {{.size}}\n    banner: {{ .banner }}"),
		},
		"in the file of a Git generator": {
			hasChart: true, lineage: inline("size"), requests: checkoutWith(scale), changed: tree{"envs/prod/config.json": `{"shop": {"size": 10}}`},
			files: applicationSet(true, "- git: {repoURL: "+repositoryURL+", files: [{path: 'envs/**/config.json'}]}", "shop-{{.path.basename}}", "path: chart\nhelm:\n  values: 'size: {{.shop.size}}'").
				with(tree{"envs/prod/config.json": `{"shop": {"size": 3}}`, "envs/test/config.json": `{"shop": {"size": 3}}`}),
		},
		"in the folder of a Git generator": {
			files:   applicationSet(false, directories, "shop-{{path.basename}}", "path: '{{path}}'").with(tree{"envs/prod/app.yaml": deployment}),
			lineage: generated(inRepository("envs/prod")), requests: checkoutWith(scale), replaced: map[string][2]string{"envs/prod/app.yaml": {"replicas: 3", "replicas: 10"}},
		},
		"not in a folder that a matrix deploys to every cluster": {
			files: applicationSet(true, "- matrix:\n    generators:\n    "+directories+"\n    "+clusters, "{{.path.basename}}-{{.name}}", "path: '{{.path.path}}'").
				with(tree{"envs/shop/app.yaml": deployment}),
			lineage: generated(inRepository("envs/shop")), requests: checkoutWith(scale), refusal: "every further app of ApplicationSet shops",
		},
		"in the cluster's values file, which is missing": {
			hasChart: true, files: onlyDefault, lineage: layers, requests: checkoutWith(scale), changed: tree{"values/clusters/prod.yaml": "size: 10\n"},
		},
		"also for someone who may read the clusters": {
			hasChart: true, files: onlyDefault.with(tree{"values/live.yaml": "size: 3\n"}), cluster: fleet, lineage: layers[:1], requests: checkoutWith(scale),
			changed: tree{"values/clusters/prod.yaml": "size: 10\n"},
		},
		"and where the set is not in Git": {
			hasChart: true, files: tree{"values/all.yaml": "size: 3\n"}, lineage: layers[:2], requests: checkoutWith(scale), changed: tree{"values/clusters/prod.yaml": "size: 10\n"},
		},
		"in the element that a merge lays over its cluster": {
			hasChart: true, lineage: inline("size"), requests: checkoutWith(scale), replaced: map[string][2]string{set: {"values.size: '3'", "values.size: '10'"}},
			files: applicationSet(false, "- merge:\n    mergeKeys: [name]\n    generators:\n    - clusters: {values: {size: '1'}}\n    - list: {elements: [{name: prod, values.size: '3'}]}",
				"shop-{{name}}", "path: chart\nhelm:\n  parameters: [{name: size, value: '{{values.size}}'}]"),
		},
		"in a block of the templatePatch": {
			hasChart: true, files: applicationSet(true, clusters, "shop-{{.name}}", "path: chart\nhelm:\n  valuesObject: {size: 3}"), lineage: inline("size"), requests: checkoutWith(scale),
			replaced: map[string][2]string{set: {"{size: 3}\n", "{size: 3}\n  templatePatch: |\n    {{- if eq .name \"prod\" }}\n    spec:\n      source:\n        helm:\n" +
				"          valuesObject:\n            size: 10\n    {{- end }}\n"}},
		},
		"not if a label of its cluster has the value": {
			hasChart: true, files: applicationSet(false, clusters, "shop-{{name}}", "path: chart\nhelm:\n  parameters: [{name: size, value: '{{metadata.labels.size}}'}]"),
			lineage: inline("size"), requests: live(t, "{spec: {replicas: 3}}", fix(scale)),
			refusal: `metadata.labels.size of the Secret of the cluster prod, which is not in Git; set that to "10"`,
		},
	})
}
