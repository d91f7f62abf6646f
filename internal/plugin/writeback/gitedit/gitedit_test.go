package gitedit

import (
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/plain"
)

const deployment = `# The shop's checkout.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 3 # enough for a weekday

  template:
    spec:
      containers:
        - name: app
          image: "registry.example.com/checkout:2.8.0"
          args: [serve, --port=8080]
          ports:
            - containerPort: 8080
          env:
            - name: BANNER
              value: 'hello'
            - {name: LOG_LEVEL, value: info}
          resources:
            requests: {cpu: 0.5}
          tolerations:
            - key: spot
              operator: Exists
`

const (
	inApp    = `spec template spec containers {"name":"app"} `
	banner   = inApp + `env {"name":"BANNER"}`
	logLevel = inApp + `env {"name":"LOG_LEVEL"}`
	oldImage = `"registry.example.com/checkout:2.8.0"`
	newImage = `"registry.example.com/checkout:2.7.9"`
)

var (
	scale    = edit("spec replicas", "3", "10")
	rollBack = edit(inApp+"image", oldImage, newImage)
	addDebug = at(2, edit(inApp+`env {"name":"DEBUG"}`, "", `{"name":"DEBUG","value":"1"}`))
)

// edit takes steps between spaces, and values as JSON.
func edit(steps, before, after string) handedit.Edit {
	var path fields.Path
	for step := range strings.FieldsSeq(steps) {
		if step[0] == '{' {
			path = append(path, fields.Step{Key: step})
		} else {
			path = append(path, fields.Step{Field: step})
		}
	}
	return handedit.Edit{Path: path, Before: handedit.Decode(before), After: handedit.Decode(after)}
}

func at(position int, edit handedit.Edit) handedit.Edit {
	edit.Position = position
	return edit
}

func request(kind, name string, edits ...handedit.Edit) Request {
	group := map[string]string{"Deployment": "apps", "Queue": "example.com"}[kind]
	return Request{
		Object:  v1alpha1.ObjectRef{Group: group, Version: "v1", Kind: kind, Namespace: "shop", Name: name},
		Owner:   application,
		Sources: []v1alpha1.Source{{URL: "https://git.example.com/shop", Path: "./prod"}},
		Edits:   edits,
	}
}

func checkoutWith(edits ...handedit.Edit) []Request {
	return []Request{request("Deployment", "checkout", edits...)}
}

type tree map[string]string

func (files tree) with(more tree) tree {
	all := maps.Clone(files)
	maps.Copy(all, more)
	return all
}

func (files tree) onDisk(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (files tree) mustBeIn(t *testing.T, dir string) {
	t.Helper()
	got := tree{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		got[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(got.with(files))) {
		if got[name] != files[name] {
			t.Errorf("%s is\n%s\nwant\n%s", name, got[name], files[name])
		}
	}
}

// mustWrite checks every byte of the result, as saved on Unix and on Windows, and that writing again changes nothing.
func mustWrite(t *testing.T, files tree, requests []Request, changed tree) {
	t.Helper()
	for _, windows := range []bool{false, true} {
		before, after := maps.Clone(files), files.with(changed)
		for _, version := range []tree{before, after} {
			for name, content := range version {
				if _, existed := files[name]; windows && existed {
					content = "\ufeff" + content
				}
				if windows {
					version[name] = strings.ReplaceAll(content, "\n", "\r\n")
				}
			}
		}
		dir := before.onDisk(t)
		for _, want := range []int{len(changed), 0} {
			written, err := write(dir, requests)
			if err != nil {
				t.Fatal(err)
			}
			if after.mustBeIn(t, dir); len(written) != want || t.Failed() {
				t.Fatalf("wrote %v, want %d files", written, want)
			}
		}
	}
}

func mustRefuse(t *testing.T, files tree, requests []Request, reason string) {
	t.Helper()
	dir := files.onDisk(t)
	if _, err := write(dir, requests); !errors.As(err, new(RefusedError)) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want a refusal with %q", err, reason)
	}
	files.mustBeIn(t, dir)
}

func TestAResponderGetsTheFixInAPlainManifest(t *testing.T) {
	const others = "apiVersion: v1\nkind: Service\nmetadata: {name: checkout}\n---\n"
	for name, c := range map[string]struct {
		edit     handedit.Edit
		old, new string
	}{
		"replicas":      {scale, "replicas: 3", "replicas: 10"},
		"image":         {rollBack, "2.8.0", "2.7.9"},
		"quoted value":  {edit(banner+" value", `"hello"`, `"it's down"`), "'hello'", "'it''s down'"},
		"flow value":    {edit(logLevel+" value", `"info"`, `"off"`), "value: info", `value: "off"`},
		"quantity":      {edit(inApp+"resources requests cpu", `"500m"`, `"2"`), "cpu: 0.5", `cpu: "2"`},
		"added env var": {addDebug, "value: info}\n", "value: info}\n            - {name: DEBUG, value: \"1\"}\n"},
		"removed env var": {edit(banner, `{"name":"BANNER","value":"hello"}`, ""),
			"            - name: BANNER\n              value: 'hello'\n", ""},
		"last port removed": {edit(inApp+`ports {"containerPort":8080,"protocol":"TCP"}`, `{"containerPort":8080,"protocol":"TCP"}`, ""),
			"          ports:\n            - containerPort: 8080\n", ""},
		"arguments": {edit(inApp+"args", `["serve","--port=8080"]`, `["-v","serve","--port=80"]`), "[serve, --port=8080]", "[-v, serve, --port=80]"},
		"item of a list without keys": {edit(inApp+"tolerations", `[{"key":"spot","operator":"Exists","filled":1}]`, `[{"key":"spot","operator":"Exists","filled":1,"effect":"NoExecute"}]`),
			"operator: Exists\n", "operator: Exists\n              effect: NoExecute\n"},
		"first label": {edit("metadata labels incident", "", `"42"`), "  name: checkout\nspec", "  name: checkout\n  labels:\n    incident: \"42\"\nspec"},
		"server default": {edit("spec strategy rollingUpdate maxSurge", `"25%"`, `"50%"`),
			"operator: Exists\n", "operator: Exists\n  strategy:\n    rollingUpdate:\n      maxSurge: 50%\n"},
		"sidecar without its defaults": {at(1, edit(`spec template spec containers {"name":"proxy"}`, "",
			`{"name":"proxy","image":"proxy:1","imagePullPolicy":"IfNotPresent","resources":{},"terminationMessagePath":"/dev/termination-log",
			  "terminationMessagePolicy":"File","ports":[{"containerPort":53,"protocol":"UDP"},{"containerPort":80,"protocol":"TCP"}]}`)),
			"operator: Exists\n", "operator: Exists\n        - name: proxy\n          image: proxy:1\n          ports:\n            - containerPort: 53\n              protocol: UDP\n            - containerPort: 80\n"},
	} {
		t.Run(name, func(t *testing.T) {
			files := tree{"prod/web/all.yml": others + deployment, "staging/all.yml": deployment, "prod/notes.yaml": "{ not: yaml"}
			mustWrite(t, files, checkoutWith(c.edit), tree{"prod/web/all.yml": others + strings.Replace(deployment, c.old, c.new, 1)})
		})
	}
}

func TestTheManifestForTheObjectsOwnNamespaceIsTheOneEdited(t *testing.T) {
	in := func(namespace, replicas string) string {
		return `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "checkout", "namespace": "` + namespace + `"}, "spec": {"replicas": ` + replicas + `}}`
	}
	list := func(replicas string) string {
		return `{"apiVersion": "v1", "kind": "List", "items": [` + in("other", "3") + ", " + in("shop", replicas) + "]}"
	}
	mustWrite(t, tree{"prod/list.json": list("3"), "prod/any.yaml": deployment}, checkoutWith(scale), tree{"prod/list.json": list("10")})
}

func TestAResponderIsToldWhyAndNothingChanges(t *testing.T) {
	plain := tree{"prod/app.yaml": deployment}
	changed := func(from, to string) tree { return tree{"prod/app.yaml": strings.Replace(deployment, from, to, 1)} }
	from := func(source v1alpha1.Source) []Request {
		requests := checkoutWith(scale)
		requests[0].Sources = []v1alpha1.Source{source}
		return requests
	}
	for reason, c := range map[string]struct {
		files    tree
		requests []Request
	}{
		"prod/app.yaml:7 has 5, which is neither the value before the fix (3) nor after it (10)": {changed("replicas: 3", "replicas: 5"), checkoutWith(rollBack, scale)},

		"says that it is generated":       {changed("# The shop's checkout.", "# WARNING: This file is autogenerated. Do not manually edit."), checkoutWith(scale)},
		"is a template":                   {changed("replicas: 3", "replicas: {{ .Values.count }}"), checkoutWith(scale)},
		"cannot read prod/app.yaml":       {changed("  replicas", "\treplicas"), checkoutWith(scale)},
		"for the namespace other":         {changed("name: checkout", "name: checkout\n  namespace: other"), checkoutWith(scale)},
		"SOPS":                            {changed("spec:", "sops: {mac: x}\nspec:"), checkoutWith(scale)},
		"env[BANNER] more than once":      {changed("LOG_LEVEL", "BANNER"), checkoutWith(edit(banner+" value", `"hello"`, `"x"`))},
		"other than Git must have added":  {changed("name: app", "name: web"), checkoutWith(rollBack)},
		"nothing in the folder prod":      {changed("name: checkout", "name: cart"), checkoutWith(scale)},
		"version v1beta1":                 {changed("apps/v1", "apps/v1beta1"), checkoutWith(addDebug)},
		"declared more than once":         {plain.with(tree{"prod/copy.yaml": deployment}), checkoutWith(scale)},
		"its record does not say":         {plain.with(tree{"prod/Chart.yaml": "name: shop"}), checkoutWith(scale)},
		"does not say with which values":  {plain, from(v1alpha1.Source{Chart: "shop"})},
		"has no folder live":              {plain, from(v1alpha1.Source{Path: "live"})},
		"leads out of the checkout":       {plain, from(v1alpha1.Source{Path: "prod/../.."})},
		"Secret shop/key: a Secret's":     {plain, append(checkoutWith(scale), request("Secret", "key", edit("data a", `"YQ=="`, `"Yg=="`)))},
		"a password or token":             {plain, checkoutWith(edit(banner+" value", `"hello"`, `"postgres://app:hunter2@db"`))},
		"earlier value of spec.replicas ": {plain, checkoutWith(edit("spec replicas", `"gitonly-hash:00"`, "10"))},
	} {
		t.Run(reason, func(t *testing.T) { mustRefuse(t, c.files, c.requests, reason) })
	}
}

func TestALinkNeverLeadsAnEditSomewhereElse(t *testing.T) {
	elsewhere := tree{"app.yaml": deployment}
	outside := elsewhere.onDisk(t)
	for link, target := range map[string]string{"prod": outside, "prod/app.yaml": filepath.Join(outside, "app.yaml"), "prod/shared.yaml": "../base/app.yaml"} {
		files := tree{"base/app.yaml": deployment}
		dir := files.onDisk(t)
		if err := errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(dir, link)), 0o755), os.Symlink(target, filepath.Join(dir, link))); err != nil {
			t.Fatal(err)
		}
		if _, err := write(dir, checkoutWith(scale)); err == nil {
			t.Errorf("wrote through the link %s", link)
		}
		files.mustBeIn(t, dir)
		elsewhere.mustBeIn(t, outside)
	}
}

func TestAFileKeepsItsPermissions(t *testing.T) {
	dir := tree{"prod/app.yaml": deployment}.onDisk(t)
	name := filepath.Join(dir, "prod/app.yaml")
	if err := os.Chmod(name, 0o750); err != nil {
		t.Fatal(err)
	}
	if _, err := write(dir, checkoutWith(scale)); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o750 {
		t.Errorf("got %v, %v", info.Mode(), err)
	}
}

const (
	kustomization = "prod/kustomization.yaml"
	onBase        = "# Production\nnamespace: shop\nresources:\n- ../base\n"
	worker        = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: worker}\nspec: {template: {spec: {containers: [{name: app, image: " + oldImage + "}]}}}\n"
	queue         = "apiVersion: example.com/v1\nkind: Queue\nmetadata: {name: orders}\nspec: {topics: [{name: a, size: 1}, {name: b, size: 1}]}\n"
	patchHead     = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: checkout\nspec:\n"
	target        = "  target:\n    kind: Deployment\n    name: checkout\n"
	testApp       = "- op: test\n  path: /spec/template/spec/containers/0/name\n  value: app\n"
)

var environments = tree{
	"base/kustomization.yaml":    "resources: [app.yaml]\n",
	"base/app.yaml":              deployment + "---\n" + queue,
	"staging/kustomization.yaml": "resources: [../base]\n",
	kustomization:                onBase,
}

func TestAResponderGetsTheFixInTheOverlayAndTheBaseStays(t *testing.T) {
	const (
		images     = "images:\n- name: registry.example.com/checkout\n  newTag: 2.8.0 # pinned\n"
		inline     = "patches:\n- patch: |-\n    - op: replace\n      path: /spec/replicas\n      value: 3 # ok\n  target: {kind: Deployment}\n"
		bannerOnly = patchHead + "  template:\n    spec:\n      containers:\n      - name: app\n        env:\n        - name: BANNER\n          value: hello # why\n"
	)
	withWorker := tree{"base/app.yaml": deployment + "---\n" + worker}
	for name, c := range map[string]struct {
		files    tree
		requests []Request
		changed  tree
	}{
		"a new patch, under a prefix and a suffix": {
			tree{kustomization: onBase + "namePrefix: eu-\nnameSuffix: -v2\n"},
			[]Request{request("Deployment", "eu-checkout-v2", scale, edit(banner+" value", `"hello"`, `"down"`))},
			tree{
				kustomization:                         onBase + "namePrefix: eu-\nnameSuffix: -v2\npatches:\n- path: checkout-deployment-patch.yaml\n" + target,
				"prod/checkout-deployment-patch.yaml": patchHead + "  replicas: 10\n  template:\n    spec:\n      containers:\n      - name: app\n        env:\n        - name: BANNER\n          value: down\n",
			},
		},
		"the replicas entry": {
			tree{kustomization: onBase + "replicas:\n- {name: checkout, count: 3}\n"}, checkoutWith(scale),
			tree{kustomization: onBase + "replicas:\n- {name: checkout, count: 10}\n"},
		},
		"the images entry": {
			tree{kustomization: onBase + images}, checkoutWith(rollBack),
			tree{kustomization: onBase + strings.Replace(images, "2.8.0", "2.7.9", 1)},
		},
		"the images entry of two objects that were both rolled back": {
			withWorker.with(tree{kustomization: onBase + images}), append(checkoutWith(rollBack), request("Deployment", "worker", rollBack)),
			tree{kustomization: onBase + strings.Replace(images, "2.8.0", "2.7.9", 1)},
		},
		"a patch file that is there, under the older key": {
			tree{kustomization: onBase + "patchesStrategicMerge: [p.yaml]\n", "prod/p.yaml": bannerOnly},
			checkoutWith(edit(banner+" value", `"hello"`, `"down"`), scale),
			tree{"prod/p.yaml": strings.Replace(bannerOnly, "hello", "down", 1) + "  replicas: 10\n"},
		},
		"an inline JSON patch": {
			tree{kustomization: onBase + inline}, checkoutWith(scale),
			tree{kustomization: onBase + strings.Replace(inline, "3 #", "10 #", 1)},
		},
		"a removal": {
			nil, checkoutWith(edit(banner, `{"name":"BANNER","value":"hello"}`, "")),
			tree{
				kustomization:                         onBase + "patches:\n- path: checkout-deployment-patch.yaml\n" + target,
				"prod/checkout-deployment-patch.yaml": patchHead + "  template:\n    spec:\n      containers:\n      - name: app\n        env:\n        - name: BANNER\n          $patch: delete\n",
			},
		},
		"a new env var, by its name": {
			nil, checkoutWith(addDebug),
			tree{
				kustomization:                         onBase + "patches:\n- path: checkout-deployment-patch.yaml\n" + target,
				"prod/checkout-deployment-patch.yaml": patchHead + "  template:\n    spec:\n      containers:\n      - name: app\n        env:\n        - name: DEBUG\n          value: \"1\"\n",
			},
		},
		"an env var that must stay behind the one that it refers to": {
			nil, checkoutWith(at(2, edit(inApp+`env {"name":"DEBUG"}`, "", `{"name":"DEBUG","value":"$(BANNER)"}`))),
			tree{
				kustomization: onBase + "patches:\n- path: checkout-deployment-json-patch.yaml\n" + target,
				"prod/checkout-deployment-json-patch.yaml": testApp + "- op: add\n  path: /spec/template/spec/containers/0/env/-\n  value:\n    name: DEBUG\n    value: $(BANNER)\n",
			},
		},
		"one item of a custom resource's list": {
			nil, []Request{request("Queue", "orders", edit(`spec topics {"name":"b"} size`, "1", "5"))},
			tree{
				kustomization:                       onBase + "patches:\n- path: orders-queue-json-patch.yaml\n  target:\n    kind: Queue\n    name: orders\n",
				"prod/orders-queue-json-patch.yaml": "- op: test\n  path: /spec/topics/1/name\n  value: b\n- op: replace\n  path: /spec/topics/1/size\n  value: 5\n",
			},
		},
		"the overlay's own manifest": {
			tree{kustomization: onBase + "- worker.yaml\nnamePrefix: eu-\n", "prod/worker.yaml": worker},
			[]Request{request("Deployment", "eu-worker", rollBack)},
			tree{"prod/worker.yaml": strings.Replace(worker, "2.8.0", "2.7.9", 1)},
		},
		"a base inside the overlay that another one shares": {
			tree{
				kustomization: "resources:\n- common\n", "prod/common/kustomization.yaml": "resources: [app.yaml]\n", "prod/common/app.yaml": deployment,
				"staging/kustomization.yaml": "resources: [../prod/common]\n",
			},
			checkoutWith(scale),
			tree{
				kustomization:                         "resources:\n- common\npatches:\n- path: checkout-deployment-patch.yaml\n" + target,
				"prod/checkout-deployment-patch.yaml": patchHead + "  replicas: 10\n",
			},
		},
	} {
		t.Run(name, func(t *testing.T) { mustWrite(t, environments.with(c.files), c.requests, c.changed) })
	}
}

func TestAnOverlayThatCannotTakeJustTheFixIsLeftAlone(t *testing.T) {
	for reason, c := range map[string]struct {
		files    tree
		requests []Request
	}{
		"also sets it for Deployment worker": {
			tree{"base/app.yaml": deployment + "---\n" + worker, kustomization: onBase + "images: [{name: registry.example.com/checkout, newTag: 2.8.0}]\n"},
			checkoutWith(scale, rollBack),
		},
		"after the patches": {
			tree{kustomization: onBase + "labels: [{pairs: {tier: gold}}]\n"},
			checkoutWith(edit("metadata labels tier", `"gold"`, `"none"`)),
		},
		"builds has 4, which is neither": {tree{kustomization: onBase + "replicas: [{name: checkout, count: 4}]\n"}, checkoutWith(scale)},
		"cannot fetch the chart shop":    {tree{kustomization: onBase + "helmCharts: [{name: shop}]\n"}, checkoutWith(scale)},
		"does not build":                 {tree{kustomization: onBase + "- missing.yaml\n"}, checkoutWith(scale)},
		"outside the checkout":           {tree{kustomization: onBase + "- ../../app.yaml\n"}, checkoutWith(scale)},
	} {
		t.Run(reason, func(t *testing.T) { mustRefuse(t, environments.with(c.files), c.requests, reason) })
	}
}

func TestNothingButABaseOrAResourceIsFetched(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	transformer := "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npath: " + server.URL + "\n"
	for _, files := range []tree{
		{kustomization: onBase + "patches: [{path: '" + server.URL + "'}]\n"},
		{kustomization: onBase + "configMapGenerator: [{name: a, files: ['key=" + server.URL + "']}]\n"},
		{kustomization: onBase + "transformers: [t.yaml]\n", "prod/t.yaml": transformer},
		{kustomization: onBase + "transformers: [" + plain.JSON(transformer) + "]\n"},
	} {
		mustRefuse(t, environments.with(files), checkoutWith(scale), "which is not fetched")
	}
	if calls.Load() > 0 {
		t.Errorf("Kustomize made %d requests", calls.Load())
	}
}
