package gitedit

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/protocol"
)

const readsCommon = helmReleaseHead + "  valuesFrom: [{kind: ConfigMap, name: common}]\n"

var (
	cartReadsCommon = strings.Replace(readsCommon, "name: shop", "name: cart", 1)
	shopRelease     = append([]protocol.Origin{owner("Flux", "HelmRelease", "shop", "shop", v1alpha1.Source{
		URL: repositoryURL, Chart: "./chart", Helm: &v1alpha1.HelmSource{ReleaseName: "shop", Namespace: "shop", SourceKind: "GitRepository"},
	})}, inProduction(inRepository("./apps"))...)
)

func commonValues(values string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: common, namespace: shop}\ndata:\n  values.yaml: |\n    " + values + "\n"
}

func TestAVariableFromASecretIsNotWrittenOut(t *testing.T) {
	const (
		licensed = "extraEnv: [{name: LICENSE, value: \"${LICENSE}\"}]"
		applied  = "{spec: {template: {spec: {containers: [{name: app, env: [{name: LICENSE, value: example-license}, " +
			"{name: BANNER, value: hello}, {name: JAVA_OPTS, value: -Xss1m -Xmx256m}]}]}}}}"
	)
	production := cluster("production", "  postBuild: {substituteFrom: [{kind: Secret, name: cluster}]}\n")
	filledIn := decode(t, strings.NewReplacer("${LICENSE}", "example-license", "shop}", "shop, labels: {kustomize.toolkit.fluxcd.io/name: other}}").Replace(commonValues(licensed)))
	tryLayouts(t, map[string]layout{
		"with a list from a shared ConfigMap": {
			hasChart: true, lineage: shopRelease, requests: live(t, applied, fix(at(1, addDebug))), refusal: "the value of ${LICENSE}",
			files: production.with(tree{"apps/shop.yaml": readsCommon, "apps/cart.yaml": cartReadsCommon, "apps/values.yaml": commonValues(licensed)}),
		},
		"with a list that only the cluster shows": {
			hasChart: true, lineage: shopRelease, requests: live(t, applied, fix(at(1, addDebug))), refusal: "text from a Secret",
			files: production.with(tree{"apps/shop.yaml": readsCommon}), cluster: readable{"ConfigMap shop/common": filledIn},
		},
		"under another name": {
			lineage: shopRelease[1:], files: production.with(tree{"apps/app.yaml": strings.Replace(deployment, "'hello'", "'${LICENSE}'", 1)}),
			requests: live(t, strings.Replace(deployment, "'hello'", "example-license", 1), fix(edit(inApp+`env {"name":"COPY"}`, "", `{"name":"COPY","value":"example-license"}`))),
			refusal:  "the value of ${LICENSE}",
		},
	})
}

func TestAConfigMapOfValuesIsEditedOnlyIfItIsTheReleasesOwn(t *testing.T) {
	production, inline := cluster("production", "").with(tree{"apps/shop.yaml": readsCommon}), tree{"apps/shop.yaml": readsCommon + "  values:\n    size: 10\n"}
	own := tree{"values/common.yaml": commonValues("size: 3"), "clusters/production/values.yaml": fluxKustomization("values", "./values", "")}
	tryLayouts(t, map[string]layout{
		"it is": {hasChart: true, lineage: shopRelease, requests: checkoutWith(scale), files: production.with(own), replaced: map[string][2]string{"values/common.yaml": {"size: 3", "size: 10"}}},
		"another Kustomization's release reads it": {
			hasChart: true, lineage: shopRelease, requests: checkoutWith(scale), changed: inline,
			files: production.with(own).with(tree{"cart/release.yaml": cartReadsCommon, "clusters/production/cart.yaml": fluxKustomization("cart", "./cart", "")}),
		},
		"a release that no known app deploys reads it": {
			hasChart: true, lineage: shopRelease, requests: checkoutWith(scale), changed: inline, files: production.with(own).with(tree{"cart/release.yaml": cartReadsCommon}),
		},
		"Git has only another cluster's": {
			hasChart: true, lineage: shopRelease, requests: checkoutWith(scale), cluster: readable{"ConfigMap shop/common": decode(t, commonValues("size: 3"))},
			files: production.with(cluster("staging", "")).with(tree{"clusters/staging/values.yaml": commonValues("size: 3")}),
			replaced: map[string][2]string{productionApps: {"./apps\n", "./apps\n  patches:\n  - patch: |\n      apiVersion: helm.toolkit.fluxcd.io/v2\n      kind: HelmRelease\n" +
				"      metadata:\n        name: shop\n      spec:\n        values:\n          size: 10\n    target:\n      kind: HelmRelease\n      name: shop\n"}},
		},
		"the inline values win over a second targetPath": {
			hasChart: true, lineage: shopRelease, requests: checkoutWith(rollBack), replaced: map[string][2]string{"apps/shop.yaml": {"2.8.0", "2.7.9"}},
			files: production.with(tree{"apps/values.yaml": commonValues("a: 1") + "  banner: hello\n  tag: 2.8.0\n", "apps/shop.yaml": helmReleaseHead + "  valuesFrom:\n" +
				"  - {kind: ConfigMap, name: common, valuesKey: banner, targetPath: banner}\n  - {kind: ConfigMap, name: common, valuesKey: tag, targetPath: image.tag}\n" +
				"  values: {image: {tag: 2.8.0}}\n"}),
		},
	})
}

func TestWhatFluxWouldNotKeepIsAvoidedOrSaid(t *testing.T) {
	const sync = "clusters/production/flux-system/sync.yaml"
	production, script := cluster("production", ""), []Request{request("ConfigMap", "flags-7h2k9bcd45", edit("data init.sh", "", `"a\nb\n"`))}
	generated := production.with(tree{"apps/kustomization.yaml": "configMapGenerator:\n- name: flags\n  literals:\n  - a=1\n"})
	asLiteral := map[string][2]string{"apps/kustomization.yaml": {"a=1\n", "a=1\n  - |\n    init.sh=a\n    b\n"}}
	ignoring := func(rules string) tree {
		return generated.with(tree{sync: strings.Replace(production[sync], "spec: {url", "spec: {ignore: \""+rules+"\", url", 1)})
	}
	tryLayouts(t, map[string]layout{
		"a new file that .sourceignore leaves out": {lineage: shopRelease[1:], requests: script, files: generated.with(tree{".sourceignore": "*.sh\n"}), replaced: asLiteral},
		"or that the source does":                  {lineage: shopRelease[1:], requests: script, files: ignoring("*.sh"), replaced: asLiteral},
		"but not one that it lets in": {
			lineage: shopRelease[1:], requests: script, files: ignoring(`/*\n!/apps\n!/clusters`),
			changed: tree{"apps/init.sh": "a\nb\n"}, replaced: map[string][2]string{"apps/kustomization.yaml": {"a=1\n", "a=1\n  files:\n  - init.sh\n"}},
		},
		"an image that automation sets": {
			hasChart: true, lineage: shopRelease, requests: checkoutWith(rollBack), replaced: map[string][2]string{"apps/shop.yaml": {"2.8.0", "2.7.9"}},
			files: production.with(tree{"apps/shop.yaml": helmReleaseHead + "  values:\n    image:\n      tag: 2.8.0 # {\"$imagepolicy\": \"flux-system:shop:tag\"}\n"}),
			note:  "ImagePolicy flux-system/shop",
		},
		"a chart that has the fix under its old version": {
			hasChart: true, lineage: shopRelease, requests: checkoutWith(bannerDown), note: "a new version in Chart.yaml",
			files: production.with(tree{"apps/shop.yaml": helmReleaseHead, "chart/values.yaml": strings.Replace(chartIn(t, "chart")["chart/values.yaml"], "hello", "down", 1)}),
		},
	})
}

func TestAnOwnerInTheClusterWhoseSourceCannotBeRead(t *testing.T) {
	other := decode(t, `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: team, name: other},
  spec: {path: ./apps, sourceRef: {kind: GitRepository, name: theirs}}}`)
	files, requests := cluster("production", "").with(tree{"apps/app.yaml": deployment}), live(t, deployment, fix(scale))
	tryLayouts(t, map[string]layout{
		"may share the file": {
			lineage: shopRelease[1:2], files: tree{"apps/app.yaml": deployment}, requests: requests, cluster: readable{"Kustomization team/other": other},
			refusal: "may also change Kustomization other",
		},
		"shares nothing if that source is absent": {
			lineage: shopRelease[1:], files: files, requests: requests, cluster: readable{"Kustomization team/other": other, "GitRepository team/theirs": nil},
			replaced: map[string][2]string{"apps/app.yaml": {"replicas: 3", "replicas: 10"}},
		},
	})
}
