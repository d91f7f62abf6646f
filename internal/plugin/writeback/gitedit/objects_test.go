package gitedit

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

func decode(t *testing.T, text string) map[string]any {
	t.Helper()
	file, err := yamledit.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return asMap(file.Documents()[0])
}

const (
	flagsManifest = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: flags\n  namespace: shop\ndata:\n  greeting: hi {{ name }}\n"
	liveFlags     = `{apiVersion: v1, kind: ConfigMap, data: {greeting: "hi {{ name }}"}, metadata: {name: flags, namespace: shop, uid: u, resourceVersion: "7",
	  creationTimestamp: now, managedFields: [{manager: kubectl}], annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}}}`
)

func creation(t *testing.T, live string) Request {
	t.Helper()
	id := identify(decode(t, live))
	created := request(id.Kind, id.name)
	created.Create, created.Live = true, decode(t, live)
	return created
}

func deletion(kind, name string) Request {
	deleted := request(kind, name)
	deleted.Delete = true
	return deleted
}

func TestACreatedObjectIsAddedWhereItsAppIs(t *testing.T) {
	flags := creation(t, liveFlags)
	t.Run("plain", func(t *testing.T) {
		files, changed := tree{"prod/app.yaml": deployment}, tree{"prod/flags-configmap.yaml": flagsManifest}
		mustWriteOnce(t, files, []Request{flags}, changed)
		mustWriteOnce(t, files.with(changed), []Request{flags}, nil)
	})
	t.Run("an overlay with a prefix", func(t *testing.T) {
		mustWrite(t, environments.with(tree{kustomization: onBase + "namePrefix: eu-\n"}), []Request{creation(t, strings.Replace(liveFlags, "flags", "eu-flags", 1))},
			tree{kustomization: onBase + "- flags-configmap.yaml\nnamePrefix: eu-\n", "prod/flags-configmap.yaml": flagsManifest})
	})
	t.Run("a chart's extra objects", func(t *testing.T) {
		mustWriteOnce(t, chartIn(t, "chart").with(tree{"chart/prod.yaml": ""}), inHelmApp(withFiles("prod.yaml"), flags),
			tree{"chart/prod.yaml": "extraObjects:\n- " + strings.TrimRight(strings.ReplaceAll(flagsManifest, "\n", "\n  "), " ")})
	})
	t.Run("the app's own chart", func(t *testing.T) {
		mustWriteOnce(t, chartIn(t, "chart").with(tree{"chart/templates/others.yaml": ""}), inHelmApp(v1alpha1.HelmSource{}, flags),
			tree{"chart/templates/flags-configmap.yaml": strings.Replace(flagsManifest, "{{", `{{ "{{" }}`, 1)})
	})
	t.Run("beside a HelmRelease", func(t *testing.T) {
		mustWriteOnce(t, chartIn(t, "chart").with(tree{"apps/shop.yaml": helmReleaseHead}), inHelmRelease(flags), tree{"apps/flags-configmap.yaml": flagsManifest})
	})
}

func TestWhatTheServerFilledInIsLeftOutOfANewManifest(t *testing.T) {
	const service = "{apiVersion: v1, kind: Service, metadata: {name: a}, "
	for live, want := range map[string]string{
		service + "status: {}, spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], type: ClusterIP, sessionAffinity: None, ports: [{port: 80, targetPort: 80, protocol: TCP}]}}": service + "spec: {ports: [{port: 80}]}}",
		service + "spec: {clusterIP: None, clusterIPs: [None]}}":                                                   service + "spec: {clusterIP: None}}",
		"{apiVersion: example.com/v1, kind: Service, metadata: {name: a, generation: 1}, spec: {type: ClusterIP}}": "{apiVersion: example.com/v1, kind: Service, metadata: {name: a}, spec: {type: ClusterIP}}",
	} {
		if got := Manifest(decode(t, live)); plain.JSON(got) != plain.JSON(decode(t, want)) {
			t.Errorf("got %s, want %s", plain.JSON(got), want)
		}
	}
}

func TestADeletedObjectIsRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		files   tree
		changed tree
	}{
		"the first document": {tree{"prod/all.yaml": deployment + "---\n" + queue}, tree{"prod/all.yaml": queue}},
		"a middle document":  {tree{"prod/all.yaml": queue + "---\n" + deployment + "--- # next\n" + worker}, tree{"prod/all.yaml": queue + "--- # next\n" + worker}},
		"a whole file":       {tree{"prod/app.yaml": deployment, "prod/queue.yaml": queue}, tree{"prod/app.yaml": ""}},
		"an overlay's own file": {
			tree{kustomization: "resources:\n- app.yaml\n- queue.yaml # stays\n", "prod/app.yaml": deployment, "prod/queue.yaml": queue},
			tree{kustomization: "resources:\n- queue.yaml # stays\n", "prod/app.yaml": ""},
		},
		"an object of a base": {environments, tree{
			kustomization:                          onBase + "patches:\n- path: checkout-deployment-delete.yaml\n" + target,
			"prod/checkout-deployment-delete.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: checkout\n$patch: delete\n",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := c.files.onDisk(t)
			files, err := write(dir, []Request{deletion("Deployment", "checkout")})
			if err != nil {
				t.Fatal(err)
			}
			c.files.with(c.changed).mustBeIn(t, dir)
			for _, file := range files {
				if file.Deleted != (c.changed[file.Path] == "") {
					t.Errorf("got %+v", file)
				}
			}
		})
	}
	t.Run("an object that a value switches off", func(t *testing.T) {
		budget := deletion("PodDisruptionBudget", "checkout")
		budget.Object.Group = "policy"
		mustWriteOnce(t, chartIn(t, "chart").with(tree{"chart/prod.yaml": ""}), inHelmApp(withFiles("prod.yaml"), budget), tree{"chart/prod.yaml": "budget:\n  enabled: false\n"})
	})
}

func TestAnObjectThatGitCannotTakeIsLeftOutAndTheRestIsWritten(t *testing.T) {
	for reason, c := range map[string]struct {
		files   tree
		request Request
	}{
		"never written to Git":        {nil, creation(t, strings.Replace(liveFlags, "ConfigMap", "Secret", 1))},
		"a password or token":         {nil, creation(t, strings.Replace(liveFlags, "hi", "https://a:b@c", 1))},
		"would name it shop/flags-v2": {tree{kustomization: onBase + "nameSuffix: -v2\nreplicas: [{name: checkout, count: 3}]\n"}, creation(t, liveFlags)},
		"another object of this name": {tree{"base/app.yaml": deployment + "---\n" + strings.Replace(flagsManifest, "hi", "bye", 1)}, creation(t, liveFlags)},
	} {
		t.Run(reason, func(t *testing.T) {
			files := environments.with(c.files)
			dir := files.onDisk(t)
			draft, _, err := writeWith(optionsFor(dir), []Request{c.request})
			if err != nil || !strings.Contains(RefusedError(draft.LeftOut).Error(), reason) {
				t.Fatalf("got %v and %+v", err, draft)
			}
			files.mustBeIn(t, dir)
		})
	}
}

func TestANewReferenceToAnObjectThatIsNotInGitIsNoted(t *testing.T) {
	const references = `[{"configMapRef":{"name":"flags"}},{"configMapRef":{"name":"old"}},{"secretRef":{"name":"key"}}]`
	referring := fix(edit(inApp+"envFrom", "", references))
	referring.Live = decode(t, deployment)
	referring.Edits[0].Path.Set(referring.Live, handedit.Decode(references), 0)
	dir := tree{"prod/app.yaml": deployment + "---\n" + strings.Replace(flagsManifest, "flags", "old", 1)}.onDisk(t)
	draft, _, err := writeWith(optionsFor(dir), []Request{referring, creation(t, liveFlags)})
	if err != nil || len(draft.Notes) != 1 {
		t.Fatalf("got %v and %+v, want one note", err, draft)
	}
	mustNote(t, draft, "refers to Secret shop/key, which is not in Git")
}
