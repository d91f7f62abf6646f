package cli_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"gitonly.dev/gitonly/internal/plugin/cli"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/test/inmemory"
)

// madeBy is an object with one entry in managedFields, of which manager is the inside after the key.
func madeBy(manager, typeAndName, metadata, members string) string {
	words := strings.Fields(typeAndName)
	namespace, name, _ := strings.Cut(words[2], "/")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s, managedFields: [{manager: %s}], %s}, %s}\n---\n",
		words[0], words[1], namespace, name, manager, metadata, members)
}

func TestDriftIsSettledOnlyWhereThatIsSafe(t *testing.T) {
	const (
		hand      = "kubectl-create"
		ofParent  = "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: uid-of-configmaps-parent}]"
		ofRelease = "annotations: {meta.helm.sh/release-name: db, meta.helm.sh/release-namespace: shop"
		debug     = `kubectl-edit, operation: Update, time: "2101-01-01T00:00:00Z", fieldsV1: {"f:spec": {"f:debug": {}}}`
		crd       = "apiextensions.k8s.io/v1 CustomResourceDefinition /databases.db.example.com"

		discardParent, discardRelease = "discard configmap/parent -n shop --dry-run", "discard secret/sh.helm.release.v1.db.v1 -n shop --dry-run"
		discardNamespace              = "discard namespace/data --delete-data --dry-run"
	)
	parent, namespace := madeBy(hand, "v1 ConfigMap shop/parent", "", ""), madeBy(hand, "v1 Namespace /data", "", "")
	release := madeBy("Helm", "v1 Secret shop/sh.helm.release.v1.db.v1", `labels: {owner: helm, name: db, version: "1"}`, "") + madeBy("helm", "apps/v1 Deployment shop/db", ofRelease+"}", "")
	scaled := func(whenScaled string) []string {
		return []string{
			`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: shop, name: db, annotations: {argocd.argoproj.io/tracking-id: "shop:apps/StatefulSet:shop/db"}},
  spec: {replicas: 3, persistentVolumeClaimRetentionPolicy: {whenScaled: ` + whenScaled + "}}}",
			madeBy(`kubectl, subresource: scale, fieldsV1: {"f:spec": {"f:replicas": {}}}`, "apps/v1 StatefulSet shop/db", "", "spec: {replicas: 5}"),
		}
	}
	hubsCRD := madeBy(`argocd-controller, fieldsV1: {"f:spec": {"f:group": {}}}}, {manager: `+debug, crd, "", "spec: {group: db.example.com, debug: true}")
	edited := madeBy(debug, "apps/v1 Deployment shop/checkout", "", "spec: {debug: true}")
	for name, test := range map[string]struct {
		objects               []string
		isSpoke, isRefused    bool
		hidden, command, says string
	}{
		"an empty namespace":       {objects: []string{namespace}, command: discardNamespace, says: "Namespace data is deleted"},
		"one with a hidden kind":   {objects: []string{namespace}, hidden: "databases", command: discardNamespace, isRefused: true, says: "databases.db.example.com could not be listed"},
		"one that a hub writes to": {objects: []string{namespace, madeBy("argocd-controller", "apps/v1 Deployment data/web", "", "")}, command: discardNamespace, isRefused: true, says: "an engine manages it"},
		"one with something to keep": {
			objects: []string{namespace, madeBy(hand, "v1 PersistentVolumeClaim data/dump", "annotations: {gitonly.dev/unmanaged: evidence}", "")},
			command: discardNamespace, isRefused: true, says: "gitonly.dev/unmanaged",
		},
		"a CRD whose kind is hidden": {
			objects: []string{madeBy(hand, crd, "", "")}, hidden: "databases", command: "discard customresourcedefinition/databases.db.example.com --delete-data --dry-run", isRefused: true, says: "could not be listed",
		},

		"the parent of a managed object": {objects: []string{parent, madeBy("argocd-controller", "v1 ConfigMap shop/checkout", ofParent, "")}, command: discardParent, isRefused: true, says: "an engine manages it"},
		"the parent of a Secret":         {objects: []string{parent, madeBy("operator", "v1 Secret shop/key", ofParent, "")}, command: discardParent, isRefused: true, says: "--delete-data"},
		"a parent, with volumes hidden":  {objects: []string{parent}, hidden: "persistentvolumeclaims", command: discardParent, isRefused: true, says: "--delete-data"},
		"a parent, with a kind hidden":   {objects: []string{parent}, hidden: "databases", command: discardParent, says: "more may go"},

		"a scale that deletes volumes": {objects: scaled("Delete"), command: "discard statefulset/db -n shop --dry-run", isRefused: true, says: "--delete-data"},
		"one that keeps them":          {objects: scaled("Retain"), command: "discard statefulset/db -n shop --dry-run", says: "5 -> 3"},

		"a release that is kept from another namespace": {
			objects: []string{release, madeBy("helm", "v1 ConfigMap pay/db", ofRelease+", gitonly.dev/unmanaged: shared}", "")}, command: discardRelease, isRefused: true, says: "meant to be made by hand",
		},
		"one that is seen in part": {objects: []string{release}, hidden: "clusterrolebindings", command: discardRelease, says: "you may not list stay"},

		"a field of an app on a hub":   {objects: []string{edited}, isSpoke: true, command: "discard deployment/checkout -n shop --dry-run", says: "goes by the last sync"},
		"showing that for Git":         {objects: []string{edited}, isSpoke: true, command: "adopt deployment/checkout -n shop", says: "spec.debug"},
		"pushing it":                   {objects: []string{edited}, isSpoke: true, command: "adopt deployment/checkout -n shop --push --reason x", isRefused: true, says: "--owner-context HUB"},
		"pushing it through the hub":   {objects: []string{edited}, isSpoke: true, command: "adopt deployment/checkout -n shop --owner-context absent", isRefused: true, says: "--owner-context absent"},
		"a hub's unmarked CRD":         {objects: []string{hubsCRD}, isSpoke: true, command: "adopt customresourcedefinition/databases.db.example.com", isRefused: true, says: "it has no mark"},
		"explaining that":              {objects: []string{hubsCRD}, isSpoke: true, command: "explain customresourcedefinition/databases.db.example.com", says: "It has no mark"},
		"explaining a hub's namespace": {objects: []string{madeBy("argocd-controller", "v1 Namespace /data", "", "")}, isSpoke: true, command: "explain namespace/data", says: "may hold managed objects"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KUBECONFIG", "../doctor/testdata/kubeconfig")
			t.Setenv("KUBECACHEDIR", t.TempDir())
			cluster := inmemory.New(t, inmemory.Shop)
			if test.isSpoke {
				cluster.Remove("applications", "argocd", "shop")
			}
			for _, objects := range test.objects {
				cluster.Put(objects)
			}
			user, printed := inmemory.Admin, &bytes.Buffer{}
			user.May = func(_, resource, _ string) bool { return test.hidden == "" || resource != test.hidden }
			s := session.New(session.Environment{
				IOStreams: genericiooptions.IOStreams{In: &bytes.Buffer{}, Out: printed, ErrOut: printed}, Now: time.Now, Transport: cluster.As(user),
			})
			s.Progress = func(string) {}
			command := cli.NewCommand(s)
			command.SetArgs(strings.Fields(test.command))
			err := command.ExecuteContext(t.Context())
			if said := fmt.Sprint(printed, err); (err != nil) != test.isRefused || !strings.Contains(said, test.says) {
				t.Errorf("want %q in:\n%s", test.says, said)
			}
		})
	}
}
