package gitedit

import (
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/protocol"
)

// nestedChart has its values below a key, as most charts do.
var nestedChart = tree{
	"chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", "chart/values.yaml": "app:\n  size: 3\n  banner: hello\n",
	"chart/templates/app.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: checkout},
  spec: {replicas: {{ .Values.app.size }}, template: {spec: {containers: [{name: app, env: [{name: BANNER, value: {{ .Values.app.banner | quote }} }]}]}}}}
`,
}

func setsInline(keys ...string) v1alpha1.Source {
	source := chartWith()
	source.Helm.InlineKeys = keys
	return source
}

func generatedFrom(source v1alpha1.Source) []protocol.Origin {
	return []protocol.Origin{owner("Argo CD", "Application", "argocd", "shop-prod", source), owner("Argo CD", "ApplicationSet", "argocd", "shops"), shopFrom()[1]}
}

func TestASetIsGeneratedAsArgoCDDoes(t *testing.T) {
	const set = "apps/set.yaml"
	listing := func(elements, helm string) tree {
		return nestedChart.with(applicationSet(true, "- list:\n    elements:\n    - "+elements, "shop-{{.env}}", "path: chart\nhelm:\n  "+helm))
	}
	tryLayouts(t, map[string]layout{
		"quotes are not escaped": {
			files: listing("{env: prod, text: hello}", "values: |\n    app:\n      banner: {{ .text | quote }}"), lineage: generatedFrom(setsInline("app.banner")),
			requests: checkoutWith(bannerDown), replaced: map[string][2]string{set: {"text: hello", "text: down"}},
		},
		"a large number would be printed with an exponent": {
			files: listing("{env: prod, ms: 600000}", "parameters: [{name: app.banner, value: '{{.ms}}', forceString: true}]"), lineage: generatedFrom(setsInline("app.banner")),
			requests: checkoutWith(edit(banner+" value", `"600000"`, `"1200000"`)), replaced: map[string][2]string{set: {"600000", `"1200000"`}},
		},
		"a templatePatch cannot go into a nested value": {
			files:   nestedChart.with(applicationSet(true, "- clusters: {}", "shop-{{.name}}", "path: chart\nhelm:\n  valuesObject: {app: {size: 3}}")),
			lineage: generatedFrom(setsInline("app.size")), requests: checkoutWith(scale),
			changed: tree{"chart/.argocd-source-shop-prod.yaml": "helm:\n  valuesObject:\n    app:\n      size: 10\n"},
		},
	})
}

func TestNoOtherAppChangesUnseen(t *testing.T) {
	manifests, usesCommon := tree{"manifests/app.yaml": deployment}, chartWith("/common.yaml")
	common := nestedChart.with(tree{"common.yaml": "app:\n  size: 3\n"})
	shop := applicationOf("shop", "path: chart\nhelm: {valueFiles: [/common.yaml]}")
	inOwnManifest := map[string][2]string{"apps/shop.yaml": {"[/common.yaml]}", "[/common.yaml], valuesObject: {app: {size: 10}}}"}}
	patching := func(isGo bool, patch string) tree {
		set := applicationSet(isGo, "- list: {elements: [{file: /common.yaml}]}", "other", "path: chart")
		return common.with(tree{"apps/shop.yaml": shop, "apps/set.yaml": set["apps/set.yaml"] + "  templatePatch: |\n    spec: {source: {helm: {valueFiles: [" + patch + "]}}}\n"})
	}
	tryLayouts(t, map[string]layout{
		"one whose templatePatch names the file": {files: patching(true, "{{ .file | quote }}"), lineage: shopFrom(usesCommon), requests: checkoutWith(scale), replaced: inOwnManifest},
		"also under the older templates":         {files: patching(false, "'{{file}}'"), lineage: shopFrom(usesCommon), requests: checkoutWith(scale), replaced: inOwnManifest},
		"one that cannot be generated": {
			files:   manifests.with(applicationSet(true, "- list: {elements: [{env: prod}, {env: test}]}", "shop-{{.env | slugify}}", "path: manifests")),
			lineage: generatedFrom(inRepository("manifests")), requests: checkoutWith(scale), refusal: "may also change every further app of ApplicationSet shops",
		},
		"one that a hidden file generates": {
			files: manifests.with(tree{"envs/prod/.app.json": "{}", "envs/test/.app.json": "{}"}).
				with(applicationSet(true, "- git: {repoURL: "+repositoryURL+", files: [{path: 'envs/*/.app.json'}]}", "shop-{{.path.basename}}", "path: manifests")),
			lineage: generatedFrom(inRepository("manifests")), requests: checkoutWith(scale), refusal: "is shared",
		},
		"one that is declared in a hidden folder": {
			files:   manifests.with(tree{"apps/shop.yaml": applicationOf("shop", "path: manifests"), ".argocd/test.yaml": applicationOf("test", "path: manifests")}),
			lineage: shopFrom(inRepository("manifests")), requests: checkoutWith(scale), refusal: "Application test",
		},
		"one behind a link to the folder": {
			files: tree{
				"prod/kustomization.yaml": "resources: [app.yaml]\n", "prod/app.yaml": deployment,
				"apps/shop.yaml": applicationOf("shop", "path: prod"), "apps/standby.yaml": applicationOf("standby", "path: standby"),
			},
			links: map[string]string{"standby": "prod"}, lineage: shopFrom(inRepository("prod")), requests: checkoutWith(scale),
			replaced: map[string][2]string{"apps/shop.yaml": {"path: prod\n", "path: prod\n    kustomize:\n      replicas:\n      - name: checkout\n        count: 10\n"}},
		},
		"one behind a link to the values": {
			files: nestedChart.with(tree{
				"twin/Chart.yaml": nestedChart["chart/Chart.yaml"], "twin/templates/app.yaml": nestedChart["chart/templates/app.yaml"],
				"apps/shop.yaml": applicationOf("shop", "path: chart"), "apps/twin.yaml": applicationOf("twin", "path: twin"),
			}),
			links: map[string]string{"twin/values.yaml": "../chart/values.yaml"}, lineage: shopFrom(chartWith()), requests: checkoutWith(scale),
			replaced: map[string][2]string{"apps/shop.yaml": {"path: chart\n", "path: chart\n    helm:\n      valuesObject:\n        app:\n          size: 10\n"}},
		},
		"a parent with a source that reads the file, and does not render here": {
			files: common.with(tree{
				"apps/shop.yaml": shop, "more/Chart.yaml": "apiVersion: v2\nname: more\nversion: 1.0.0\n", "more/templates/other.yaml": `{{ fail "not here" }}`,
			}),
			lineage: []protocol.Origin{shopFrom(usesCommon)[0], owner("Argo CD", "Application", "argocd", "root", inRepository("apps"), v1alpha1.Source{
				URL: repositoryURL, Path: "more", Helm: &v1alpha1.HelmSource{ReleaseName: "root", ValueFiles: []string{"/common.yaml"}},
			})},
			requests: checkoutWith(scale), refusal: "common.yaml is shared, and the edit would also change Application root",
		},
		"one to which the parent passes the value": {
			files: common.with(tree{
				"apps/Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n", "apps/templates/shop.yaml": shop,
				"apps/templates/other.yaml": applicationOf("other", "path: chart\nhelm:\n  valuesObject: {app: {size: {{ .Values.app.size }} }}"),
			}),
			lineage: []protocol.Origin{shopFrom(usesCommon)[0], owner("Argo CD", "Application", "argocd", "root", v1alpha1.Source{
				URL: repositoryURL, Path: "apps", Helm: &v1alpha1.HelmSource{ReleaseName: "root", ValueFiles: []string{"/common.yaml"}},
			})},
			requests: checkoutWith(scale), changed: tree{"chart/.argocd-source-shop.yaml": "helm:\n  valuesObject:\n    app:\n      size: 10\n"},
		},
	})
}

func TestAPasswordThatOnlyTheClusterHasIsNotCopiedToGit(t *testing.T) {
	withSettings := func(helm string) layout {
		return layout{
			files: nestedChart, lineage: shopFrom(setsInline("app.size", "db.password"))[:1], requests: checkoutWith(scale), refusal: "never written to Git",
			cluster: readable{"Application argocd/shop": decode(t, applicationOf("shop", "path: chart\nhelm:\n  "+helm))},
		}
	}
	tryLayouts(t, map[string]layout{
		"among parameters": withSettings("parameters: [{name: app.size, value: '3'}, {name: db.password, value: example-password}]"),
		"in a text":        withSettings("values: |\n    app: {size: 3}\n    db:\n      password: example-password"),
	})
}
