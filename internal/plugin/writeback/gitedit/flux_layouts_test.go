package gitedit

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/protocol"
)

func fluxKustomization(name, path, more string) string {
	return "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: " + name + ", namespace: flux-system}\nspec:\n" +
		"  sourceRef: {kind: GitRepository, name: flux-system}\n  path: " + path + "\n" + more
}

// cluster is what flux bootstrap commits, and one Kustomization called apps.
func cluster(name, more string) tree {
	return tree{
		"clusters/" + name + "/flux-system/sync.yaml": fluxKustomization("flux-system", "clusters/"+name, "") +
			"---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: flux-system, namespace: flux-system}\nspec: {url: " + repositoryURL + "}\n",
		"clusters/" + name + "/apps.yaml": fluxKustomization("apps", "./apps", more),
	}
}

func inProduction(source v1alpha1.Source) []protocol.Origin {
	return []protocol.Origin{owner("Flux", "Kustomization", "flux-system", "apps", source), owner("Flux", "Kustomization", "flux-system", "flux-system", inRepository("clusters/production"))}
}

const productionApps = "clusters/production/apps.yaml"

func TestOneClusterOfTwoThatShareAFolderGetsTheFix(t *testing.T) {
	const ownPatch = "  patches:\n  - patch: |\n      apiVersion: apps/v1\n      kind: Deployment\n      metadata:\n        name: checkout\n      spec:\n        replicas: 10\n" +
		"    target:\n      kind: Deployment\n      name: checkout\n"
	both := cluster("production", "").with(cluster("staging", "")).with(tree{"apps/app.yaml": deployment})
	unbuilt := tree{"clusters/production/kustomization.yaml": "resources: [flux-system/sync.yaml, apps.yaml, missing.yaml]\n"}
	lineage := inProduction(inRepository("./apps"))
	inOwner := func(text string) map[string][2]string {
		return map[string][2]string{productionApps: {"./apps\n", "./apps\n" + text}}
	}
	release := owner("Flux", "HelmRelease", "shop", "shop", v1alpha1.Source{
		URL: repositoryURL, Chart: "./chart", Helm: &v1alpha1.HelmSource{ReleaseName: "shop", Namespace: "shop", SourceKind: "GitRepository"},
	})
	tryLayouts(t, map[string]layout{
		"as a patch in its Kustomization": {files: both, lineage: lineage, requests: checkoutWith(scale), replaced: inOwner(ownPatch)},
		"as an image in its Kustomization": {
			files: both, lineage: lineage, requests: checkoutWith(rollBack), replaced: inOwner("  images:\n  - name: registry.example.com/checkout\n    newTag: 2.7.9\n"),
		},
		"as a patch of a HelmRelease": {
			hasChart: true, files: both.with(tree{"apps/app.yaml": helmReleaseHead + "  values: {size: 3}\n"}),
			lineage: append([]protocol.Origin{release}, lineage...), requests: checkoutWith(scale),
			replaced: inOwner(strings.NewReplacer("apps/v1", "helm.toolkit.fluxcd.io/v2", "Deployment", "HelmRelease", "checkout", "shop", "replicas", "values:\n          size").Replace(ownPatch)),
		},
		"not if it is unknown which cluster this is": {
			files: both, lineage: lineage[:1], requests: checkoutWith(scale), refusal: "apps/app.yaml is shared, and the edit would also change Kustomization apps of clusters/",
		},
		"nor if this cluster's folder does not build": {
			files: both.with(unbuilt), lineage: lineage, requests: checkoutWith(scale), refusal: "apps/app.yaml is shared",
		},
		"even if no known owner deploys the other's": {
			files:   cluster("production", "").with(unbuilt).with(tree{"apps/app.yaml": deployment, "clusters/staging/apps.yaml": both[productionApps]}),
			lineage: lineage, requests: checkoutWith(scale), refusal: "apps/app.yaml may be shared, so the edit may also change Kustomization apps of clusters/staging",
		},
		"or both do, with leave": {
			files: both, lineage: lineage[:1], requests: checkoutWith(scale), adjust: shared,
			replaced: map[string][2]string{"apps/app.yaml": {"replicas: 3", "replicas: 10"}}, note: "Kustomization apps of clusters/staging/apps.yaml",
		},
		"in the folder, if the other overrides the field": {
			files: both.with(cluster("staging", ownPatch)), lineage: lineage, requests: checkoutWith(edit("spec replicas", "3", "7")),
			replaced: map[string][2]string{"apps/app.yaml": {"replicas: 3", "replicas: 7"}},
		},
	})
}

func TestAKustomizationsOwnSettingsCount(t *testing.T) {
	const (
		variables = "  postBuild:\n    substitute: {COUNT: \"3\", PORT: \"8080\"}\n    substituteFrom: [{kind: Secret, name: cluster}]\n"
		images    = "  images: [{name: registry.example.com/checkout, newTag: 2.8.0}]\n"
	)
	written := strings.NewReplacer("replicas: 3", "replicas: ${COUNT}", "[serve, --port=8080]", `[serve, "--port=${PORT}"]`, "'hello'", "'hello from ${DOMAIN}'").Replace(deployment)
	applied := strings.Replace(deployment, "'hello'", "hello from example.com", 1)
	lineage, unseen := inProduction(inRepository("./apps")), inProduction(v1alpha1.Source{URL: repositoryURL, Path: "./apps", Overrides: "images,postBuild"})[:1]
	withVariables := cluster("production", variables).with(tree{"apps/app.yaml": written})
	inApps := func(old, next string) map[string][2]string { return map[string][2]string{"apps/app.yaml": {old, next}} }
	dollar := live(t, applied, fix(edit(logLevel+" value", `"info"`, `"${level} $HOME"`)))
	tryLayouts(t, map[string]layout{
		"a new ${ is escaped": {files: withVariables, lineage: lineage, requests: dollar, replaced: inApps("value: info", `value: "$${level} $HOME"`)},
		"also where only the record tells of variables": {
			files: tree{"apps/app.yaml": written}, lineage: unseen, requests: dollar, replaced: inApps("value: info", `value: "$${level} $HOME"`),
		},
		"but not where there are none": {
			files: cluster("production", "").with(tree{"apps/app.yaml": deployment}), lineage: lineage, requests: dollar, replaced: inApps("value: info", `value: "${level} $HOME"`),
		},
		"an argument beside a variable": {
			files: withVariables, lineage: lineage, requests: live(t, applied, fix(edit(inApp+"args", `["serve","--port=8080"]`, `["serve","-v","--port=8080"]`))),
			replaced: inApps("serve, ", "serve, -v, "),
		},
		"a text around a variable from a Secret": {
			files: withVariables, lineage: lineage, requests: live(t, applied, fix(edit(banner+" value", `"hello from example.com"`, `"example.com is down"`))),
			replaced: inApps("hello from ${DOMAIN}", "${DOMAIN} is down"), refusalAgain: "a variable whose value you may not read",
		},
		"a variable's own value": {
			files: withVariables, lineage: lineage, requests: live(t, applied, fix(scale)), replaced: map[string][2]string{productionApps: {`COUNT: "3"`, `COUNT: "10"`}},
		},
		"not that of one from a Secret": {
			files: withVariables, lineage: lineage, requests: live(t, applied, fix(edit(banner+" value", `"hello from example.com"`, `"hello from example.org"`))),
			refusal: "the variable DOMAIN, which a Secret",
		},
		"its images": {
			files:   cluster("production", images).with(tree{"apps/app.yaml": strings.Replace(deployment, "2.8.0", "2.7.9", 1)}),
			lineage: lineage, requests: checkoutWith(rollBack), replaced: map[string][2]string{productionApps: {"2.8.0", "2.7.9"}},
		},
		"images that cannot be read": {files: tree{"apps/app.yaml": deployment}, lineage: unseen, requests: checkoutWith(rollBack), refusal: "has images of its own"},
		"a variable of a component": {
			files: cluster("production", "  components: [../parts]\n  postBuild: {substitute: {APP: checkout}}\n").with(tree{
				"apps/kustomization.yaml": "resources: [queue.yaml]\n", "apps/queue.yaml": queue, "parts/kustomization.yaml": "kind: Component\nresources: [app.yaml]\n",
				"parts/app.yaml": strings.NewReplacer("name: checkout", "name: ${APP}", "replicas: 3", "replicas: ${COUNT:=3}").Replace(deployment),
			}),
			lineage: lineage, requests: checkoutWith(scale), replaced: map[string][2]string{productionApps: {"checkout}", `checkout, COUNT: "10"}`}},
		},
		"a file that .sourceignore leaves out": {
			files:   cluster("production", "").with(tree{"apps/app.yaml": deployment, "apps/old/app.yaml": deployment, ".sourceignore": "old/\n"}),
			lineage: lineage, requests: checkoutWith(scale), replaced: inApps("replicas: 3", "replicas: 10"),
		},
	})
}

func TestAnArtifactsFolderIsFoundInTheCheckout(t *testing.T) {
	const generator = "apiVersion: source.extensions.fluxcd.io/v1beta1\nkind: ArtifactGenerator\nmetadata: {name: all}\n" +
		"spec: {artifacts: [{name: apps, copy: [{from: '@repo/deploy/prod/**', to: '@artifact/live/'}]}]}\n"
	files, scaled := tree{"deploy/prod/app.yaml": deployment}, map[string][2]string{"deploy/prod/app.yaml": {"replicas: 3", "replicas: 10"}}
	image := inProduction(v1alpha1.Source{URL: "oci://registry.example.com/shop", Path: "./prod"})[:1]
	tryLayouts(t, map[string]layout{
		"by its generator": {
			files: files.with(tree{"artifacts.yaml": generator}), lineage: inProduction(v1alpha1.Source{URL: "ExternalArtifact flux-system/apps", Path: "./live"})[:1],
			requests: checkoutWith(scale), replaced: scaled,
		},
		"by --folder":        {files: files, lineage: image, requests: checkoutWith(scale), replaced: scaled, adjust: func(options *Options) { options.Folder = "deploy" }},
		"or it is asked for": {files: files, lineage: image, requests: checkoutWith(scale), refusal: "with --folder"},
	})
}

func TestValuesThatAHelmReleaseDoesNotHaveToItself(t *testing.T) {
	const from = helmReleaseHead + "  valuesFrom: [{kind: ConfigMap, name: shop}]\n"
	lineage := []protocol.Origin{{Owner: helmRelease, Sources: inHelmRelease(fix())[0].Sources}}
	const withExtra = "{spec: {template: {spec: {containers: [{name: app, env: [{name: BANNER, value: hello}, {name: JAVA_OPTS}, {name: FROM_SECRET, value: x}]}]}}}}"
	tryLayouts(t, map[string]layout{
		"a ConfigMap that another one reads": {
			hasChart: true, lineage: lineage, requests: checkoutWith(scale),
			files: tree{
				"apps/shop.yaml": from, "apps/other.yaml": strings.Replace(from, "name: shop", "name: other", 1),
				"apps/values.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop, namespace: shop}\ndata: {values.yaml: 'size: 3'}\n",
			},
			changed: tree{"apps/shop.yaml": from + "  values:\n    size: 10\n"},
		},
		"a list from a Secret that cannot be read": {
			hasChart: true, lineage: lineage, requests: live(t, withExtra, fix(at(3, addDebug))),
			files: tree{"apps/shop.yaml": strings.Replace(from, "ConfigMap", "Secret", 1)}, refusal: "the cluster has items in spec.template.spec.containers[app].env",
		},
		"the patch file that the overlay has": {
			hasChart: true, lineage: lineage, requests: checkoutWith(bannerDown),
			files: tree{
				"base/shop.yaml": helmReleaseHead, "base/kustomization.yaml": "resources: [shop.yaml]\n", "apps/values.yaml": helmReleaseHead + "  values:\n    size: 3\n",
				"apps/kustomization.yaml": "resources: [../base]\npatches: [{path: values.yaml, target: {kind: HelmRelease}}]\n",
			},
			replaced: map[string][2]string{"apps/values.yaml": {"size: 3\n", "size: 3\n    banner: down\n"}},
		},
	})
}
