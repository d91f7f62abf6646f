package gitedit

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
)

// chartIn is the shop's chart, in a folder of a tree.
func chartIn(t testing.TB, dir string) tree {
	t.Helper()
	needHelm(t)
	files := tree{}
	err := fs.WalkDir(os.DirFS("testdata/shop"), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path.Join(dir, name)] = readFile(t, "testdata/shop", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// inHelmApp moves requests to an Application of the chart in chart/.
func inHelmApp(settings v1alpha1.HelmSource, requests ...Request) []Request {
	settings.ReleaseName, settings.Namespace = "shop", "shop"
	for i := range requests {
		requests[i].Owner = application
		requests[i].Sources = []v1alpha1.Source{{URL: repositoryURL, Path: "chart", Revision: "main", Helm: &settings}}
	}
	return requests
}

func withFiles(names ...string) v1alpha1.HelmSource { return v1alpha1.HelmSource{ValueFiles: names} }

func fix(edits ...handedit.Edit) Request { return request("Deployment", "checkout", edits...) }

// mustWriteOnce is mustWrite without the variants, since each render takes a tenth of a second.
func mustWriteOnce(t *testing.T, files tree, requests []Request, changed tree, adjust ...func(*Options)) *Draft {
	t.Helper()
	dir := files.onDisk(t)
	options := optionsFor(dir)
	for _, adjust := range adjust {
		adjust(&options)
	}
	draft, _, err := writeWith(options, requests)
	if err != nil {
		t.Fatal(err)
	}
	if len(draft.LeftOut) > 0 {
		t.Errorf("left out: %v", RefusedError(draft.LeftOut))
	}
	files.with(changed).mustBeIn(t, dir)
	return draft
}

func mustNote(t *testing.T, draft *Draft, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(draft.Notes, "\n"), text) {
		t.Errorf("no note says %q: %q", text, draft.Notes)
	}
}

const (
	production = "# Production\nsize: 3 # a weekday\nextraEnv:\n  # Chatty.\n  - {name: LOG_LEVEL, value: info}\n"
	podSpec    = "spec template spec "
	arguments  = `["serve","--v=2"]`
)

var (
	bannerDown  = edit(banner+" value", `"hello"`, `"down"`)
	longerGrace = edit(podSpec+"terminationGracePeriodSeconds", "30", "90")
	moreHistory = edit("spec revisionHistoryLimit", "3", "9")
)

func TestTheValueThatGivesAFixIsFound(t *testing.T) {
	replaced := func(old, next string) string { return strings.Replace(production, old, next, 1) }
	for name, c := range map[string]struct {
		requests []Request
		want     string
	}{
		"replicas, past a value that only has the name": {[]Request{fix(scale)}, replaced("size: 3", "size: 10")},
		"a tag that was left to the chart":              {[]Request{fix(rollBack)}, production + "image:\n  tag: 2.7.9\n"},
		"another image":                                 {[]Request{fix(edit(inApp+"image", oldImage, `"mirror.example.com/co:3"`))}, production + "image:\n  repository: mirror.example.com/co\n  tag: \"3\"\n"},
		"an env var with a value of its own":            {[]Request{fix(bannerDown)}, production + "banner: down\n"},
		"a number inside a text":                        {[]Request{fix(edit(inApp+`env {"name":"JAVA_OPTS"} value`, `"-Xss1m -Xmx256m"`, `"-Xss1m -Xmx900m"`))}, production + "heapMegabytes: 900\n"},
		"a new env var":                                 {[]Request{fix(at(3, addDebug))}, production + "  - {name: DEBUG, value: \"1\"}\n"},
		"a changed extra env var":                       {[]Request{fix(edit(logLevel+" value", `"info"`, `"debug"`))}, replaced("info", "debug")},
		"a removed extra env var":                       {[]Request{fix(edit(logLevel, `{"name":"LOG_LEVEL","value":"info"}`, ""))}, "# Production\nsize: 3 # a weekday\nextraEnv: []\n"},
		"a new flag and a changed one":                  {[]Request{fix(edit(inApp+"args", arguments, `["serve","--v=5","--fast"]`))}, production + "extraArgs:\n  - --fast\nverbosity: 5\n"},
		"resources":                                     {[]Request{fix(edit(inApp+"resources limits", "", `{"memory":"1Gi"}`))}, production + "resources:\n  limits:\n    memory: 1Gi\n"},
		"a default that is taken away":                  {[]Request{fix(edit(podSpec+"nodeSelector", `{"kubernetes.io/os":"linux"}`, `{"pool":"a"}`))}, production + "nodeSelector:\n  kubernetes.io/os: null\n  pool: a\n"},
		"a probe that is switched off":                  {[]Request{fix(edit(inApp+"livenessProbe", `{"tcpSocket":{"port":8080}}`, ""))}, production + "probe:\n  enabled: false\n"},
		"a line of a file, and its checksum":            {[]Request{request("ConfigMap", "settings", edit("data app.yaml", `"timeout: 5s\n"`, `"timeout: 30s\n"`))}, production + "settings:\n  timeout: 30s\n"},
		"a subchart under an alias":                     {[]Request{request("Service", "cache", edit(`spec ports {"name":"cache"} port`, "6379", "6380"))}, production + "sessions:\n  port: 6380\n"},
		"one value for two objects":                     {[]Request{fix(longerGrace), request("Deployment", "worker", longerGrace)}, production + "gracePeriod: 90\n"},
		"what is there already":                         {[]Request{fix(edit("spec replicas", "2", "3"))}, production},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mustWriteOnce(t, chartIn(t, "chart").with(tree{"chart/prod.yaml": production}), inHelmApp(withFiles("prod.yaml"), c.requests...), tree{"chart/prod.yaml": c.want})
		})
	}
}

func TestRandomValuesAndTheTimeAreNoSideEffects(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: key-{{ randAlpha 8 | lower }}}\n---\n" +
		"apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {password: {{ randAlpha 20 }}, at: {{ now | date \"15:04:05\" | quote }}}\n"
	files := chartIn(t, "chart").with(tree{"chart/prod.yaml": production, "chart/templates/secret.yaml": secret})
	slowly := func(options *Options) {
		options.Progress = func(step string) {
			if strings.HasPrefix(step, "Checking") {
				time.Sleep(time.Second)
			}
		}
	}
	mustWriteOnce(t, files, inHelmApp(withFiles("prod.yaml"), fix(bannerDown)), tree{"chart/prod.yaml": production + "banner: down\n"}, slowly)
}

func TestAValuesFileAsPeopleSaveItGivesTheSameResult(t *testing.T) {
	for name, c := range map[string]struct{ saved, want string }{
		"from Windows":      {"\ufeff# a\r\nsize: 1\r\n", "\ufeff# a\r\nsize: 1\r\nbanner: down\r\n"},
		"tabs in comments":  {"#\ta\nsize: 1\t# b\tc\n", "#\ta\nsize: 1\t# b\tc\nbanner: down\n"},
		"no last newline":   {"size: 1", "size: 1\nbanner: down"},
		"empty":             {"", "banner: down\n"},
		"only comments":     {"\ufeff# a\r\n# b", "\ufeff# a\r\n# b\r\nbanner: down\r\n"},
		"only a separator":  {"---\n# a\n", "---\n# a\nbanner: down\n"},
		"only an empty map": {"{}\n", "banner: down\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mustWriteOnce(t, chartIn(t, "chart").with(tree{"chart/prod.yaml": c.saved}), inHelmApp(withFiles("prod.yaml"), fix(bannerDown)), tree{"chart/prod.yaml": c.want})
		})
	}
}

func applicationWith(name, helm string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " + name + ", namespace: argocd}\nspec:\n  destination: {namespace: shop}\n" +
		"  source:\n    repoURL: " + repositoryURL + "\n    path: chart\n    helm:\n      " + strings.ReplaceAll(strings.TrimSpace(helm), "\n", "\n      ") + "\n"
}

var inApps = []v1alpha1.OwnerSource{{URL: repositoryURL, Path: "apps", Revision: "main"}}

func TestAValueGoesWhereTheApplicationTakesItFrom(t *testing.T) {
	const manifest = "apps/shop.yaml"
	shop := func(helm string) tree { return tree{manifest: applicationWith("shop", helm)} }
	deployed := v1alpha1.HelmSource{OwnerSources: inApps}
	for name, c := range map[string]struct {
		settings       v1alpha1.HelmSource
		files, changed tree
	}{
		"the file that sets it": {
			withFiles("size.yaml", "look.yaml"), tree{"chart/size.yaml": "size: 3\n", "chart/look.yaml": "banner: hi\n"}, tree{"chart/size.yaml": "size: 10\n"},
		},
		"not a base of several environments": {
			withFiles("values.yaml", "/env/common.yaml", "../env/prod.yaml"), tree{"env/common.yaml": "size: 3\n", "env/prod.yaml": ""}, tree{"env/prod.yaml": "size: 10\n"},
		},
		"not a file that another Application uses": {
			withFiles("eu.yaml", "prod.yaml"), tree{"chart/eu.yaml": "size: 3\n", "chart/prod.yaml": "", "apps/test.yaml": applicationWith("test", "valueFiles: [eu.yaml]")},
			tree{"chart/prod.yaml": "size: 10\n"},
		},
		"valuesObject": {deployed, shop("valuesObject:\n  size: 3 # why"), shop("valuesObject:\n  size: 10 # why")},
		"values":       {deployed, shop("values: |\n  # why\n  size: 3"), shop("values: |\n  # why\n  size: 10")},
		"a parameter, which wins over a file": {
			v1alpha1.HelmSource{OwnerSources: inApps, ValueFiles: []string{"prod.yaml"}},
			shop("valueFiles: [prod.yaml]\nparameters:\n- {name: size, value: '3'}").with(tree{"chart/prod.yaml": "size: 2\n"}),
			shop("valueFiles: [prod.yaml]\nparameters:\n- {name: size, value: '10'}"),
		},
		"a parameter that a file beside the chart overrides": {
			withFiles("prod.yaml"), tree{"chart/prod.yaml": "", "chart/.argocd-source-shop.yaml": "helm:\n  parameters:\n  - {name: size, value: '3'}\n"},
			tree{"chart/.argocd-source-shop.yaml": "helm:\n  parameters:\n  - {name: size, value: '10'}\n"},
		},
		"an Application that was applied by hand, and is in the checkout": {
			v1alpha1.HelmSource{InlineKeys: []string{"size"}}, shop("valuesObject: {size: 3}"), shop("valuesObject: {size: 10}"),
		},
		"a file, beside inline values that cannot be read": {
			v1alpha1.HelmSource{ValueFiles: []string{"prod.yaml"}, InlineKeys: []string{"banner"}}, tree{"chart/prod.yaml": "size: 3\n"}, tree{"chart/prod.yaml": "size: 10\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mustWriteOnce(t, chartIn(t, "chart").with(c.files), inHelmApp(c.settings, fix(scale)), c.changed)
		})
	}
}

func TestTheChartsDefaultsAreEditedOnlyIfTheAppHasNoOtherValues(t *testing.T) {
	files := chartIn(t, "chart")
	mustWriteOnce(t, files, inHelmApp(v1alpha1.HelmSource{}, fix(bannerDown)), tree{"chart/values.yaml": strings.Replace(files["chart/values.yaml"], "hello", "down", 1)})

	parameter := "parameters: [{name: size, value: '3'}]"
	mustWriteOnce(t, files.with(tree{"apps/shop.yaml": applicationWith("shop", parameter)}), inHelmApp(v1alpha1.HelmSource{OwnerSources: inApps}, fix(bannerDown)),
		tree{"apps/shop.yaml": applicationWith("shop", parameter+"\nvaluesObject:\n  banner: down")})
}

// chartRepository serves the shop's chart, packaged by helm.
func chartRepository(t *testing.T) (url string) {
	t.Helper()
	dir := chartIn(t, "chart").onDisk(t)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	for _, variable := range []string{"HELM_CACHE_HOME", "HELM_CONFIG_HOME"} {
		t.Setenv(variable, t.TempDir())
	}
	for _, args := range [][]string{{"package", "chart"}, {"repo", "index", "."}} {
		cmd := exec.CommandContext(t.Context(), "helm", args...)
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	return server.URL
}

func TestAChartFromARepositoryTakesValuesFromAnotherSource(t *testing.T) {
	url, requests := chartRepository(t), inHelmApp(withFiles("$values/env/prod.yaml"), fix(scale))
	requests[0].Sources = []v1alpha1.Source{{URL: url, Chart: "shop", Revision: "1.x", Helm: requests[0].Sources[0].Helm}, {URL: repositoryURL, Ref: "values"}}
	mustWriteOnce(t, tree{"env/prod.yaml": "size: 3\n"}, requests, tree{"env/prod.yaml": "size: 10\n"})

	requests[0].Sources[0].Revision = "2.0.0"
	mustRefuse(t, tree{"env/prod.yaml": "size: 3\n"}, requests, "cannot fetch the chart shop")
}

func TestDependenciesAreFetchedOutsideTheCheckout(t *testing.T) {
	for _, repository := range []string{chartRepository(t), "file://../library"} {
		files := chartIn(t, "library").with(tree{
			"chart/Chart.yaml":  "apiVersion: v2\nname: wrapper\nversion: 1.0.0\ndependencies: [{name: shop, version: 1.0.0, repository: '" + repository + "'}]\n",
			"chart/values.yaml": "shop:\n  size: 3\n",
		})
		mustWriteOnce(t, files, inHelmApp(v1alpha1.HelmSource{}, fix(scale)), tree{"chart/values.yaml": "shop:\n  size: 10\n"})
	}
}

func TestAHelmFixThatCannotBeProvedChangesNothing(t *testing.T) {
	prod := withFiles("prod.yaml")
	for reason, c := range map[string]struct {
		settings v1alpha1.HelmSource
		files    tree
		fix      Request
	}{
		"it comes from the template shop/templates/checkout.yaml":                      {prod, nil, fix(scale, moreHistory)},
		"gracePeriod gives this, but also changes spec.template.spec.terminationGrace": {prod, nil, fix(longerGrace)},
		"renders has 5, which is neither":                                              {prod, tree{"chart/prod.yaml": "size: 5\n"}, fix(scale)},
		"does not render it":                                                           {prod, nil, request("Deployment", "cart", scale)},
		"does not render: execution error":                                             {prod, tree{"chart/templates/bad.yaml": `{{ fail "no" }}`}, fix(scale)},
		"cannot read chart/prod.yaml: yaml: line 2":                                    {prod, tree{"chart/prod.yaml": "image:\n\ttag: 1\n"}, fix(scale)},
		"chart/prod.yaml: it is not UTF-8":                                             {prod, tree{"chart/prod.yaml": "\xff\xfea\x00"}, fix(scale)},
		"does not hold keys and values":                                                {prod, tree{"chart/prod.yaml": "- a\n"}, fix(scale)},
		"leads out of the checkout":                                                    {withFiles("../../prod.yaml"), nil, fix(scale)},
		"in Git's own folder":                                                          {v1alpha1.HelmSource{ValueFiles: []string{"/.git/hooks/x"}, InlineKeys: []string{"banner"}}, tree{".git/hooks/x": "size: 3\n"}, fix(scale)},
		"the order of a list":                                                          {prod, nil, fix(edit(inApp+"args", arguments, `["--v=2","serve"]`))},
		`it is set in the values ["banner"] of Argo CD Application argocd/shop`:        {v1alpha1.HelmSource{ValueFiles: prod.ValueFiles, InlineKeys: []string{"banner"}}, nil, fix(bannerDown)},
		"renders this already; it was rendered without":                                {v1alpha1.HelmSource{InlineKeys: []string{"size"}}, nil, fix(edit("spec replicas", "3", "1"))},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			mustRefuse(t, chartIn(t, "chart").with(tree{"chart/prod.yaml": production}).with(c.files), inHelmApp(c.settings, c.fix), reason)
		})
	}
}

func TestASideEffectIsWrittenOnlyWhenAllowedAndIsNoted(t *testing.T) {
	draft := mustWriteOnce(t, chartIn(t, "chart").with(tree{"chart/prod.yaml": ""}), inHelmApp(withFiles("prod.yaml"), fix(longerGrace)),
		tree{"chart/prod.yaml": "gracePeriod: 90\n"}, func(options *Options) { options.AllowSideEffects = true })
	mustNote(t, draft, "terminationGracePeriodSeconds of Deployment worker")
}

func TestAMissingHelmIsNamed(t *testing.T) {
	files := chartIn(t, "chart")
	t.Setenv("PATH", t.TempDir())
	mustRefuse(t, files, inHelmApp(v1alpha1.HelmSource{}, fix(bannerDown)), helm.ErrMissing.Error())
}

func TestTextFromTheClusterIsNeverAnOptionOfHelm(t *testing.T) {
	files := chartIn(t, "chart")
	requests := inHelmApp(v1alpha1.HelmSource{}, fix(bannerDown))
	source := &requests[0].Sources[0]
	source.Helm.ReleaseName = "--help"
	mustRefuse(t, files, requests, "invalid release name")
	source.Path, source.Chart = "", "--help"
	mustRefuse(t, files, requests, "is not the name of a chart")
	source.URL, source.Chart = "--help://x", "shop"
	mustRefuse(t, files, requests, "is not the URL of a chart repository")
}

const helmReleaseHead = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop, namespace: shop}\nspec:\n  chart: {spec: {chart: ./chart}}\n"

func inHelmRelease(requests ...Request) []Request {
	requests = inHelmApp(v1alpha1.HelmSource{SourceKind: "GitRepository", OwnerSources: inApps}, requests...)
	for i := range requests {
		requests[i].Owner, requests[i].Sources[0].Path, requests[i].Sources[0].Chart = helmRelease, "", "./chart"
	}
	return requests
}

func TestAValueGoesWhereTheHelmReleaseTakesItFrom(t *testing.T) {
	const (
		from      = helmReleaseHead + "  valuesFrom:\n  - {kind: ConfigMap, name: shop}\n"
		configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop, namespace: shop}\ndata:\n"
		patch     = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop, namespace: shop}\nspec:\n  values:\n    size: 3\n"
	)
	for name, c := range map[string]struct {
		files tree
		file  string
	}{
		"values": {tree{"apps/shop.yaml": helmReleaseHead + "  values:\n    size: 3 # why\n"}, "apps/shop.yaml"},
		"an overlay's patch, and not the base": {tree{
			"base/shop.yaml": helmReleaseHead + "  values: {size: 2}\n", "base/kustomization.yaml": "resources: [shop.yaml]\n",
			"apps/kustomization.yaml": "resources: [../base]\npatches: [{path: size.yaml}]\n", "apps/size.yaml": patch,
		}, "apps/size.yaml"},
		"a ConfigMap": {tree{"apps/shop.yaml": from, "apps/values.yaml": configMap + "  values.yaml: |\n    # why\n    size: 3\n"}, "apps/values.yaml"},
		"a ConfigMap beside a Secret that cannot be read": {
			tree{"apps/shop.yaml": from + "  - {kind: Secret, name: shop}\n", "apps/values.yaml": configMap + "  values.yaml: 'size: 3'\n"}, "apps/values.yaml",
		},
		"a targetPath": {tree{
			"apps/shop.yaml":   helmReleaseHead + "  valuesFrom: [{kind: ConfigMap, name: shop, valuesKey: pods, targetPath: size}]\n",
			"apps/values.yaml": configMap + "  pods: \"3\"\n",
		}, "apps/values.yaml"},
		"values, which win over a targetPath": {tree{
			"apps/shop.yaml":   helmReleaseHead + "  valuesFrom: [{kind: ConfigMap, name: shop, valuesKey: pods, targetPath: size}]\n  values: {size: 3}\n",
			"apps/values.yaml": configMap + "  pods: \"2\"\n",
		}, "apps/shop.yaml"},
		"the file of a generator": {tree{
			"apps/shop.yaml": from, "apps/prod.yaml": "size: 3 # why\n",
			"apps/kustomization.yaml": "resources: [shop.yaml]\nconfigMapGenerator: [{name: shop, files: [values.yaml=prod.yaml], options: {disableNameSuffixHash: true}}]\n",
		}, "apps/prod.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mustWriteOnce(t, chartIn(t, "chart").with(c.files), inHelmRelease(fix(scale)), tree{c.file: strings.Replace(c.files[c.file], "3", "10", 1)})
		})
	}
}

func TestAListFromASecretIsNeverCopiedToGit(t *testing.T) {
	files := chartIn(t, "chart").with(tree{"apps/shop.yaml": helmReleaseHead + "  valuesFrom: [{kind: Secret, name: shop}]\n"})
	dir := files.onDisk(t)
	options := optionsFor(dir)
	values := base64.StdEncoding.EncodeToString([]byte("extraEnv: [{name: UNTELLING, value: hunter2}]"))
	options.Cluster = readable{"Secret shop/shop": {"data": map[string]any{"values.yaml": values}}}
	_, _, err := writeWith(options, inHelmRelease(fix(at(3, addDebug))))
	if err == nil || !strings.Contains(err.Error(), "text from a Secret") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	files.mustBeIn(t, dir)
}

func TestWhatNoValueGivesIsOfferedAsAPostRenderer(t *testing.T) {
	const values = helmReleaseHead + "  values:\n    size: 3\n"
	files, requests := chartIn(t, "chart").with(tree{"apps/shop.yaml": values}), inHelmRelease(fix(scale, moreHistory))
	dir := files.onDisk(t)
	_, err := write(dir, requests)
	if refusals, _ := errors.AsType[RefusedError](err); len(refusals) != 1 || !errors.As(refusals[0].Reason, new(*PostRendererError)) {
		t.Errorf("got %v, want an offer", err)
	}
	files.mustBeIn(t, dir)

	patched := tree{"apps/shop.yaml": strings.Replace(values, "3", "10", 1) + `  postRenderers:
  - kustomize:
      patches:
      - patch: |
          - op: replace
            path: /spec/revisionHistoryLimit
            value: 9
        target:
          kind: Deployment
          name: checkout
`}
	mustWriteOnce(t, files, requests, patched, func(options *Options) { options.PostRenderer = true })
	mustWriteOnce(t, files.with(patched), requests, nil)
}

func readFile(t testing.TB, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
