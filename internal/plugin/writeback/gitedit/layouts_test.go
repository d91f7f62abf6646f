package gitedit

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/protocol"
)

// layout is a repository, a fix to one of its apps, and what must come of it.
type layout struct {
	files tree
	// hasChart adds the shop's chart in chart/.
	hasChart bool
	// links are symbolic ones, with their targets.
	links map[string]string
	// lineage is the owner and then those above it, as the guard reports them.
	lineage    []protocol.Origin
	neighbours []protocol.Origin
	requests   []Request
	cluster    readable
	adjust     func(*Options)

	// changed has whole files, and replaced an old and a new text for each.
	changed  tree
	replaced map[string][2]string
	note     string
	refusal  string
	// refusalAgain is for a fix of which nothing can show later that Git has it.
	refusalAgain string
}

func tryLayouts(t *testing.T, layouts map[string]layout) {
	t.Helper()
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l.try(t)
		})
	}
}

func (l layout) try(t *testing.T) {
	t.Helper()
	files := tree{}.with(l.files)
	if l.hasChart {
		files = chartIn(t, "chart").with(files)
	}
	dir, requests := files.onDisk(t), slices.Clone(l.requests)
	for name, target := range l.links {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	options := optionsFor(dir)
	if options.Cluster = l.cluster; l.adjust != nil {
		l.adjust(&options)
	}
	for i := range requests {
		requests[i].Owner, requests[i].Sources, requests[i].Ancestors, requests[i].Neighbours = l.lineage[0].Owner, l.lineage[0].Sources, l.lineage[1:], l.neighbours
	}
	draft, _, err := writeWith(options, requests)
	if l.refusal != "" {
		if err == nil || !strings.Contains(err.Error(), l.refusal) {
			t.Errorf("got %v, want a refusal with %q", err, l.refusal)
		}
		files.mustBeIn(t, dir)
		return
	} else if err != nil || len(draft.LeftOut) > 0 {
		t.Fatal(err, draft)
	}
	files = files.with(l.changed)
	for name, texts := range l.replaced {
		if !strings.Contains(files[name], texts[0]) {
			t.Fatalf("%s lacks %q", name, texts[0])
		}
		files[name] = strings.Replace(files[name], texts[0], texts[1], 1)
	}
	if files.mustBeIn(t, dir); l.note != "" {
		mustNote(t, draft, l.note)
	}
	if _, again, err := writeWith(options, requests); len(again) > 0 || (err != nil) != (l.refusalAgain != "") || !strings.Contains(fmt.Sprint(err), l.refusalAgain) {
		t.Errorf("writing again gave %v, %v", again, err)
	}
}

func inRepository(path string) v1alpha1.Source {
	return v1alpha1.Source{URL: repositoryURL, Path: path}
}

func owner(engine, kind, namespace, name string, sources ...v1alpha1.Source) protocol.Origin {
	return protocol.Origin{Owner: v1alpha1.OwnerRef{Engine: engine, Kind: kind, Namespace: namespace, Name: name}, Sources: sources}
}

// live gives a request the object that it left behind.
func live(t *testing.T, manifest string, request Request) []Request {
	t.Helper()
	request.Live = decode(t, manifest)
	for _, edit := range request.Edits {
		edit.Path.Set(request.Live, edit.After, edit.Position)
	}
	return []Request{request}
}

func shared(options *Options) { options.Shared = true }

func TestAGeneratorsInputTakesTheFix(t *testing.T) {
	const (
		reader    = "apiVersion: v1\nkind: Pod\nmetadata: {name: reader}\nspec: {volumes: [{name: v, configMap: {name: flags}}]}\n"
		generator = "resources: [pod.yaml]\nconfigMapGenerator:\n- name: flags\n  literals:\n  - a=\"1\"\n  files: [app.conf]\n  envs: [more.env]\n"
	)
	in := func(dir string) tree {
		return tree{dir + "/kustomization.yaml": generator, dir + "/pod.yaml": reader, dir + "/app.conf": "x 1\ny 1\n", dir + "/more.env": "# why\nB=1\n"}
	}
	lineage := []protocol.Origin{owner("Argo CD", "Application", "argocd", "shop", inRepository("prod"))}
	flags := func(key, before, after string) []Request {
		return []Request{request("ConfigMap", "flags-7h2k9bcd45", edit("data "+key, before, after))}
	}
	onBase := in("base").with(tree{kustomization: "resources: [../base]\n"})
	tryLayouts(t, map[string]layout{
		"a literal":   {files: in("prod"), lineage: lineage, requests: flags("a", `"1"`, `"2"`), replaced: map[string][2]string{kustomization: {`a="1"`, `a="2"`}}, note: "a new name"},
		"a file":      {files: in("prod"), lineage: lineage, requests: flags("app.conf", `"x 1\ny 1\n"`, `"x 2\ny 1\n"`), changed: tree{"prod/app.conf": "x 2\ny 1\n"}},
		"an env file": {files: in("prod"), lineage: lineage, requests: flags("B", `"1"`, `"2"`), changed: tree{"prod/more.env": "# why\nB=2\n"}},
		"a new key":   {files: in("prod"), lineage: lineage, requests: flags("c", "", `"3"`), replaced: map[string][2]string{kustomization: {"  files", "  - c=3\n  files"}}},
		"a removal":   {files: in("prod"), lineage: lineage, requests: flags("B", `"1"`, ""), changed: tree{"prod/more.env": "# why\n"}},
		"a base's literal": {
			files: onBase, lineage: lineage, requests: flags("a", `"1"`, `"2"`),
			changed: tree{kustomization: "resources: [../base]\nconfigMapGenerator:\n- name: flags\n  behavior: merge\n  literals:\n  - a=2\n"},
		},
		"a base's file": {
			files: onBase, lineage: lineage, requests: flags("app.conf", `"x 1\ny 1\n"`, `"x 2\ny 1\n"`),
			changed: tree{kustomization: "resources: [../base]\nconfigMapGenerator:\n- name: flags\n  behavior: merge\n  files:\n  - app.conf\n", "prod/app.conf": "x 2\ny 1\n"},
		},
	})
}

func TestAnOverlayIsEditedAsItsMaintainerWould(t *testing.T) {
	const (
		env    = "  template:\n    spec:\n      containers:\n      - name: app\n        env:\n"
		probes = "          livenessProbe: &probe\n            timeoutSeconds: 2\n          readinessProbe: *probe\n"
		charts = "helmGlobals: {chartHome: ..}\nhelmCharts:\n- name: chart\n  releaseName: shop\n  valuesInline:\n    size: 3 # why\n"
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, deployment) }))
	t.Cleanup(server.Close)
	elsewhere := environments.onDisk(t)
	lineage := []protocol.Origin{owner("Argo CD", "Application", "argocd", "shop", inRepository("prod"))}
	patched := func(before string) tree {
		return tree{kustomization: before + "patches:\n- path: checkout-deployment-patch.yaml\n" + target, "prod/checkout-deployment-patch.yaml": patchHead + "  replicas: 10\n"}
	}
	const remoteBase = "resources: ['https://git.example.com/team/bases//base?ref=v1']\n"
	tryLayouts(t, map[string]layout{
		"an env var that a component sets goes beside the overlay's own": {
			files: environments.with(tree{
				kustomization:           onBase + "components: [../eu]\npatchesStrategicMerge: [size.yaml, settings.yaml]\n",
				"prod/size.yaml":        patchHead + "  replicas: 3\n",
				"prod/settings.yaml":    patchHead + env + "        - name: THEME\n          value: dark\n",
				"eu/kustomization.yaml": "kind: Component\npatchesStrategicMerge: [region.yaml]\n",
				"eu/region.yaml":        patchHead + env + "        - name: REGION\n          value: eu\n",
			}),
			lineage: lineage, requests: checkoutWith(edit(inApp+`env {"name":"REGION"} value`, `"eu"`, `"us"`)),
			replaced: map[string][2]string{"prod/settings.yaml": {"dark\n", "dark\n        - name: REGION\n          value: us\n"}},
		},
		"a second container keeps its place": {
			files:   environments.with(tree{"base/app.yaml": deployment + "        - {name: proxy, image: 'proxy:1'}\n"}),
			lineage: lineage, requests: checkoutWith(edit(podSpec+`containers {"name":"proxy"} image`, `"proxy:1"`, `"proxy:2"`)),
			changed: patched(onBase).with(tree{
				"prod/checkout-deployment-patch.yaml": patchHead + "  template:\n    spec:\n      containers:\n      - name: app\n      - name: proxy\n        image: proxy:2\n",
			}),
		},
		"a generated manifest gets a patch": {
			files:   tree{kustomization: "resources: [app.yaml]\n", "prod/app.yaml": "# Code generated by a tool. DO NOT EDIT.\n" + deployment},
			lineage: lineage, requests: checkoutWith(scale), changed: patched("resources: [app.yaml]\n"),
		},
		"both of two anchored probes": {
			files: tree{"prod/app.yaml": deployment + probes}, lineage: lineage,
			requests: checkoutWith(edit(inApp+"livenessProbe timeoutSeconds", "2", "9"), edit(inApp+"readinessProbe timeoutSeconds", "2", "9")),
			replaced: map[string][2]string{"prod/app.yaml": {"timeoutSeconds: 2", "timeoutSeconds: 9"}},
		},
		"a last block of text with no line break": {
			files: tree{"prod/flags.yaml": strings.Replace(flagsManifest, "hi {{ name }}\n", "|\n    hi", 1)}, lineage: lineage,
			requests: []Request{request("ConfigMap", "flags", edit("data greeting", `"hi\n"`, `"bye\n"`))},
			replaced: map[string][2]string{"prod/flags.yaml": {"    hi", "    bye\n"}},
		},
		"a value of helmCharts": {
			hasChart: true, files: tree{kustomization: charts}, lineage: lineage, requests: checkoutWith(scale),
			replaced: map[string][2]string{kustomization: {"size: 3", "size: 10"}},
		},
		"what no value of helmCharts gives": {
			hasChart: true, files: tree{kustomization: charts}, lineage: lineage, requests: checkoutWith(moreHistory),
			changed: patched(charts).with(tree{"prod/checkout-deployment-patch.yaml": patchHead + "  revisionHistoryLimit: 9\n"}),
		},
		"a remote file": {
			files: tree{kustomization: "resources: [" + server.URL + "/app.yaml]\n"}, lineage: lineage, requests: checkoutWith(scale),
			changed: patched("resources: [" + server.URL + "/app.yaml]\n"),
		},
		"a remote base": {
			files: tree{kustomization: remoteBase}, lineage: lineage, requests: checkoutWith(scale), changed: patched(remoteBase),
			adjust: func(options *Options) {
				options.Repositories.(folders)["https://git.example.com/team/bases"] = elsewhere
			},
		},
	})
}

func TestARemoteBaseIsReadAsKustomizeReadsIt(t *testing.T) {
	for reference, want := range map[string]string{
		"github.com/team/bases/apps/shop?ref=v1":                      "https://github.com/team/bases, path apps/shop, revision v1",
		"https://gitlab.example.com/a/b/bases.git/shop?version=main":  "https://gitlab.example.com/a/b/bases.git, path shop, revision main",
		"git@github.com:team/bases//shop":                             "git@github.com:team/bases, path shop, revision HEAD",
		"ssh://git@git.example.com/team/bases":                        "ssh://git@git.example.com/team/bases, path ., revision HEAD",
		"https://github.com/team/bases/releases/download/v1/all.yaml": "",
		"https://git.example.com/team/bases//../..":                   "",
		"../base": "",
	} {
		if source, isRepository := remoteRepository(reference); isRepository != (want != "") || isRepository && source.String() != want {
			t.Errorf("%s is %s (%t)", reference, source, isRepository)
		}
	}
}
