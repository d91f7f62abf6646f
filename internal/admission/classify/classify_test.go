package classify_test

import (
	"fmt"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// edit is a person's merge patch to an object that Flux applied, in which Git sets spec.image and the label app.
type edit struct {
	// kind is "GROUP/VERSION KIND NAME". It is a Deployment if empty.
	kind string
	// before is merged into the object first. An empty patch deletes it.
	before, patch string
	user          string
	cluster       []string
	// want has the class of each change.
	want string
}

const applied = `{apiVersion: %s, kind: %s, metadata: {namespace: shop, name: %s, labels: {app: web, ` + ownershiptest.KustomizationLabels + `},
  managedFields: [{manager: kustomize-controller, operation: Apply, apiVersion: %[1]s, fieldsV1: {"f:metadata": {"f:labels": {"f:app": {}}}, "f:spec": {"f:image": {}}}}]},
  spec: {image: one}}`

func merged(t *testing.T, object *fields.Object, patch string) *fields.Object {
	t.Helper()
	text, err := jsonpatch.MergePatch([]byte(object.Raw()), []byte(fieldstest.YAML(t, "{"+patch+"}").Raw()))
	if err != nil {
		t.Fatal(err)
	}
	value, _ := jsonview.Parse(string(text))
	return fields.NewObject(value)
}

func expectClasses(t *testing.T, edits map[string]edit) {
	t.Helper()
	for name, test := range edits {
		t.Run(name, func(t *testing.T) {
			if test.kind == "" {
				test.kind = "apps/v1 Deployment web"
			}
			kind := strings.Fields(test.kind)
			write := gitops.Write{Subject: ownershiptest.Subject(t, fmt.Sprintf(applied, kind[0], kind[1], kind[2])), User: test.user}
			write.Old = merged(t, write.Old, test.before)
			cluster := ownershiptest.New(t, test.cluster...)
			management, _ := cluster.Resolve(t.Context(), write.Subject)
			write.New = merged(t, write.Old, test.patch)
			changes := fields.Diff(write.Old, write.New)
			if test.patch == "" {
				write.New, changes = fields.NewObject(nil), []fields.Change{{}}
			}

			var got []string
			for _, change := range classify.Write(t.Context(), cluster.Cluster, classify.Input{
				Write: write, Management: management, Changes: changes, Replicas: ownership.Replicas, ByPerson: true, Hasher: handedit.NewHasher(nil),
			}).Changes {
				got = append(got, string(change.Class))
			}
			if strings.Join(got, " ") != test.want {
				t.Errorf("got %v, want %s", got, test.want)
			}
		})
	}
}

func TestTheClassOfAnOrdinaryChange(t *testing.T) {
	expectClasses(t, map[string]edit{
		"a field that Git sets":    {patch: "spec: {image: two}", want: "declared"},
		"a label that Git sets":    {patch: "metadata: {labels: {app: null}}", want: "declared"},
		"a new field":              {patch: "spec: {debug: true}", want: "added"},
		"a new label":              {patch: "metadata: {labels: {tier: gold}}", want: "note"},
		"a protected label":        {patch: "metadata: {labels: {pod-security.kubernetes.io/enforce: privileged}}", want: "added"},
		"pausing":                  {patch: "spec: {paused: true}", want: "note"},
		"suspending an owner":      {kind: "kustomize.toolkit.fluxcd.io/v1 Kustomization a", patch: "spec: {suspend: true}", want: "added"},
		"a field that Git ignores": {before: "metadata: {annotations: {gitonly.dev/ignore-fields: /spec/image}}", patch: "spec: {image: two}", want: "ignored"},
		"a window's annotations":   {patch: "metadata: {annotations: {gitonly.dev/break-glass: 5m}}", want: ""},
	})
}

func TestReplicasUnderAnAutoscalerFromGit(t *testing.T) {
	cluster := []string{`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: shop, name: web, labels: {` +
		ownershiptest.KustomizationLabels + `}}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`}
	expectClasses(t, map[string]edit{
		"more":                     {cluster: cluster, patch: "spec: {replicas: 9}", want: "ignored"},
		"none, which turns it off": {cluster: cluster, patch: "spec: {replicas: 0}", want: "declared"},
	})
}
