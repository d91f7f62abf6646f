package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestTheAPIServerEnforcesARollbacksLimitWhileTheGuardIsDown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1})
	w.guard.Replicas()[0].Kill()
	w.CreateNamespace(t, "shop")
	w.CreateNamespace(t, "other")
	flux := w.ServiceAccount(t, standin.FluxNamespace, "kustomize-controller").Grant(t, cluster.Everywhere, "cluster-admin").In(t, "shop")

	manifest := func(app, kind, name, more string) string {
		return fmt.Sprintf("{%s, metadata: {name: %s, labels: {kustomize.toolkit.fluxcd.io/name: %s, kustomize.toolkit.fluxcd.io/namespace: flux-system}}, %s}", kind, name, app, more)
	}
	claim := func(app, name string) string {
		return manifest(app, "apiVersion: v1, kind: PersistentVolumeClaim", name, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	}
	set := func(name, policy string, replicas int) string {
		return manifest("shop", "apiVersion: apps/v1, kind: StatefulSet", name, fmt.Sprintf(`spec: {replicas: %d, selector: {matchLabels: {a: b}},
  persistentVolumeClaimRetentionPolicy: {whenDeleted: %[2]s, whenScaled: %[2]s},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: never-pulled}]}}}`, replicas, policy))
	}
	settings := manifest("shop", "apiVersion: v1, kind: ConfigMap", "settings", "data: {}")
	role := func(app string) string {
		return manifest(app, "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole", "reader", "rules: []")
	}
	w.Admin.Apply(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	w.Admin.Shell(t, "kubectl wait crd/databases.example.com --for condition=Established").Must(t)
	database := func(app string) string {
		return manifest(app, "apiVersion: example.com/v1, kind: Database", app, "spec: {}")
	}
	const apply = "apply --server-side --field-manager=kustomize-controller"
	for _, object := range []string{
		claim("shop", "orders"), claim("bystander", "logs"), claim("under-argo-cd", "listed"), set("db", "Delete", 2), set("cache", "Retain", 2), settings,
		database("shop"), database("bystander"),
		manifest("shop", "apiVersion: v1, kind: Namespace", "reports", "spec: {}"),
	} {
		flux.KubectlWithInput(t, object, strings.Fields(apply+" -f -")...).Must(t)
	}
	w.Admin.Apply(t, `
apiVersion: gitonly.dev/v1alpha1
kind: RollbackLimit
metadata: {name: shop}
spec:
  windowNamespace: shop
  window: incident
  everywhere: false
  deleteData: false
  data: [PersistentVolumeClaim/shop/orders, PersistentVolumeClaim/shop/listed, Namespace//reports]
  apps:
    - {object: {group: kustomize.toolkit.fluxcd.io, kind: Kustomization, namespace: flux-system, name: shop}, namespaces: [shop, reports], prunes: true, listed: true}`)
	try := func(verb, object string) cluster.Result {
		return flux.KubectlWithInput(t, object, strings.Fields(verb+" --dry-run=server -f -")...)
	}
	cluster.Eventually(t, func() error {
		if try("delete", claim("shop", "orders")).OK() {
			return errors.New("the limit is not in force yet")
		}
		return nil
	})

	deletion, storage, reach := rollback.Refusals[0], rollback.Refusals[1], rollback.Refusals[2]
	for _, write := range []struct{ verb, object, refusal string }{
		{"delete", claim("shop", "orders"), deletion},
		{"delete", claim("under-argo-cd", "listed"), deletion},
		{"delete", manifest("shop", "apiVersion: v1, kind: Namespace", "reports", "spec: {}"), deletion},
		{"delete", set("db", "Delete", 2), deletion},
		{"delete", database("shop"), deletion},
		{apply, set("db", "Delete", 1), deletion},
		{apply, claim("shop", "archive"), storage},
		{apply, role("shop"), reach},
		{apply + " -n other", settings, reach},
		{"delete", claim("bystander", "logs"), ""},
		{"delete", set("cache", "Retain", 2), ""},
		{"delete", settings, ""},
		{"delete", database("bystander"), ""},
		{apply, set("cache", "Retain", 1), ""},
		{apply, set("db", "Delete", 3), ""},
		{apply, claim("shop", "orders"), ""},
		{apply, strings.Replace(claim("shop", "archive"), "labels: {", "labels: {kustomize.toolkit.fluxcd.io/prune: disabled, ", 1), ""},
		{apply, manifest("shop", "apiVersion: v1, kind: Namespace", "reports", "spec: {}"), ""},
		{apply, role("bystander"), ""},
		{"apply --server-side --field-manager=an-operator", claim("shop", "copy"), ""},
	} {
		result := try(write.verb, write.object)
		if result.OK() != (write.refusal == "") || !strings.Contains(result.Stderr, write.refusal) || !result.OK() && !strings.Contains(result.Stderr, "Forbidden") {
			t.Errorf("want the refusal %q of %s:\n%s", write.refusal, write.object, result)
		}
	}
}
