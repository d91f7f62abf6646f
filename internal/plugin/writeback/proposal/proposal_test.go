package proposal_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"gitonly.dev/gitonly/internal/plugin/writeback/proposal"
)

func deployment(metadata string, replicas any) string {
	return fmt.Sprintf("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, %s}\nspec: {replicas: %v}\n", metadata, replicas)
}

func read(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	objects, err := proposal.Read("-", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects[0]
}

func TestObjectsAreReadAsKubectlAndShellsWriteThem(t *testing.T) {
	one := deployment("", 3)
	fromPowerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(one, "\n", "\r\n"))
	for text, want := range map[string]string{
		one: "1 <nil>", fromPowerShell: "1 <nil>", one + one: "2 <nil>", "---\n" + one + "---\n": "1 <nil>",
		`{"kind": "List", "items": [{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}}]}`: "1 <nil>",
		"\n":                         "it has no object",
		"deployment.apps/web scaled": "no apiVersion, kind or name",
		deployment("", "three"):      "Deployment web: ",
	} {
		if objects, err := proposal.Read("-", strings.NewReader(text)); !strings.Contains(fmt.Sprint(len(objects), " ", err), want) {
			t.Errorf("%q: got %d objects and %v, want %q", text, len(objects), err, want)
		}
	}
}

func TestAProposalMustBeMadeFromTheLiveObject(t *testing.T) {
	live := read(t, deployment("uid: a, resourceVersion: '5', generation: 2", 3))
	for metadata, want := range map[string]string{
		"uid: a, resourceVersion: '5', generation: 3": "<nil>",
		"uid: a, resourceVersion: '4', generation: 3": "<nil>", // Only the status has been written since.
		"uid: a, resourceVersion: '4', generation: 2": "it has changed in the cluster",
		"uid: b, resourceVersion: '5', generation: 3": "it has changed in the cluster",
		"": "this is a manifest",
	} {
		if got := fmt.Sprint(proposal.CheckFresh(live, read(t, deployment(metadata, 4)))); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", metadata, got, want)
		}
	}
}

func TestAnEditGivesItsChangesWithoutMarksOrBookkeeping(t *testing.T) {
	live := read(t, deployment("generation: 2, labels: {team: old, kustomize.toolkit.fluxcd.io/name: old}", 3))
	for editor, want := range map[string]string{
		"sed -i.bak -e s/old/new/ -e s/2$/3/": "[metadata.labels.team] <nil>",
		"sed -i.bak s/replicas/replica/":      `unknown field "spec.replica"`,
		"sed -i.bak s/web/other/":             "the file must hold one object",
		"false":                               "the editor failed",
	} {
		t.Setenv("TMPDIR", t.TempDir())
		t.Setenv("KUBE_EDITOR", editor)
		edit, err := proposal.StartEdit(live)
		if err != nil {
			t.Fatal(err)
		}
		var paths []string
		edited, err := edit.Run(t.Context(), genericiooptions.NewTestIOStreamsDiscard())
		if err == nil {
			for _, change := range proposal.Edits(edit.Original, edited) {
				paths = append(paths, change.Path.String())
			}
		}
		if got := fmt.Sprint(paths, " ", err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", editor, got, want)
		}
	}
}
