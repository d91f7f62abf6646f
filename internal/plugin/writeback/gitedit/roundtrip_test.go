package gitedit

import (
	"flag"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

func parsed(t rapid.TB, text string) map[string]any {
	file, err := yamledit.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file.Documents()[0].(map[string]any)
}

func TestWhateverAResponderChangedTheOverlayThenBuildsIt(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	possible := []handedit.Edit{
		scale, rollBack,
		at(1, addDebug),
		edit(banner, `{"name":"BANNER","value":"hello"}`, ""),
		edit(logLevel+" value", `"info"`, `"no"`),
		edit(inApp+"args", `["serve","--port=8080"]`, `["serve"]`),
		edit(inApp+"tolerations", `[{"key":"spot","operator":"Exists"}]`, ""),
		edit(inApp+"resources limits", "", `{"memory":"1Gi"}`),
		edit(inApp+`ports {"containerPort":8080,"protocol":"TCP"} name`, "", `"http"`),
		edit("metadata annotations example.com/note", "", `"one\ntwo\n"`),
		at(1, edit(`spec template spec containers {"name":"proxy"}`, "", `{"name":"proxy","image":"proxy:1"}`)),
	}
	// Each overlay sets things to what the base has anyway, so that all build the same object.
	overlays := []tree{
		{kustomization: "resources: [../base]\n"},
		{kustomization: "resources: [../base]\nreplicas: [{name: checkout, count: 3}]\nimages: [{name: registry.example.com/checkout, newTag: 2.8.0}]"},
		{kustomization: "resources: [../base]\npatches: [{path: p.yaml}]\n", "prod/p.yaml": deployment},
		{kustomization: "resources: [../base]\npatchesJson6902:\n- target: {kind: Deployment, name: checkout}\n  patch: '" + `[{"op": "add", "path": "/spec/replicas", "value": 3}]` + "'\n"},
		{kustomization: "resources: [own.yaml]\n", "prod/own.yaml": deployment},
	}
	rapid.Check(t, func(r *rapid.T) {
		edits := rapid.SliceOfNDistinct(rapid.SampledFrom(possible), 1, 3, func(edit handedit.Edit) string { return edit.Path.ID() }).Draw(r, "edits")
		dir := environments.with(rapid.SampledFrom(overlays).Draw(r, "overlay")).onDisk(t)
		if _, err := write(dir, checkoutWith(edits...)); err != nil {
			r.Fatal(err)
		}

		// The server has filled in the port's protocol, which Git lacks.
		want := parsed(r, strings.Replace(deployment, "containerPort: 8080", "{containerPort: 8080, protocol: TCP}", 1))
		for _, edit := range inOrder(edits) {
			edit.Path.Set(want, yamledit.Normalize(edit.After), edit.Position)
		}
		edit(inApp+`ports {"containerPort":8080} protocol`, "", "").Path.Remove(want)

		for folder, want := range map[string]any{"prod": want, "staging": parsed(r, deployment)} {
			all, err := Render(t.Context(), optionsFor(dir), App{Owner: application, Sources: []v1alpha1.Source{{Path: folder}}})
			if err != nil {
				r.Fatal(err)
			}
			got := all[slices.IndexFunc(all, func(object map[string]any) bool { return object["kind"] == "Deployment" })]
			if !sameDocument(got, want) {
				r.Fatalf("%s builds\n%s\nwant\n%s", folder, plain.JSON(got), plain.JSON(want))
			}
		}
		if again, err := write(dir, checkoutWith(edits...)); err != nil || len(again) > 0 {
			r.Fatalf("writing again gave %v, %v", again, err)
		}
	})
}

func TestThePrintedPatchHasOnlyTheFixUnlessAListMustBeWhole(t *testing.T) {
	fixed := strings.NewReplacer("replicas: 3", "replicas: 10", "- name: BANNER\n              value: 'hello'\n            ", "")
	for _, c := range []struct {
		request               Request
		live, patchType, want string
	}{
		{
			checkoutWith(scale, edit(banner, `{"name":"BANNER","value":"hello"}`, ""))[0], fixed.Replace(deployment), StrategicPatch,
			patchHead + "  replicas: 10\n  template: {spec: {containers: [{name: app, env: [{name: BANNER, $patch: delete}]}]}}",
		},
		{request("Queue", "orders", edit(`spec topics {"name":"b"} size`, "5", "1")), queue, MergePatch, queue},
	} {
		patch, patchType, err := Patch(c.request, &unstructured.Unstructured{Object: parsed(t, c.live)})
		if err != nil || patchType != c.patchType || !reflect.DeepEqual(patch, parsed(t, c.want)) {
			t.Errorf("got the %s patch %s (%v), want\n%s", patchType, plain.JSON(patch), err, c.want)
		}
	}
}
