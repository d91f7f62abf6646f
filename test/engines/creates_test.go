package engines

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// Argo CD creates a Role in a way of its own, and Helm creates its Secret with no field manager in the options.
const newObjects = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: new}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`

func (w *world) denyCreatesIn(t *testing.T, namespace string) {
	t.Helper()
	w.Admin.Kubectl(t, "label", "namespace", namespace, "gitonly.dev/creates=deny").Must(t)
	cluster.Eventually(t, func() error {
		if result := w.developer.Kubectl(t, "-n", namespace, "create", "configmap", "probe", "--dry-run=server"); !strings.Contains(result.Stderr, "would deny") {
			return fmt.Errorf("the label does not count yet:\n%s", result)
		}
		return nil
	})
}

func TestEnginesCreateInANamespaceThatDeniesCreates(t *testing.T) {
	t.Parallel()
	tenant := func(t *testing.T, name string) *flux {
		t.Helper()
		f := sharedFlux(t)
		f.ServiceAccount(t, f.home, name).Grant(t, cluster.Everywhere, "cluster-admin")
		return f
	}
	for name, deploy := range map[string]func(t *testing.T, name string) *shop{
		"argocd": func(t *testing.T, name string) *shop {
			return sharedArgoCD(t).deploy(t, name, smallShop(t), argocd.ClientSide).shop()
		},
		"flux-kustomization-as-a-tenant": func(t *testing.T, name string) *shop {
			return tenant(t, name).deployKustomization(t, name, smallShop(t), "spec: {serviceAccountName: "+name+"}").shop()
		},
		"flux-helmrelease-as-a-tenant": func(t *testing.T, name string) *shop {
			return tenant(t, name).deployHelmRelease(t, name, smallShop(t), fmt.Sprintf("spec: {serviceAccountName: %s, storageNamespace: %[1]s}", name)).shop()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := deploy(t, uniqueName("shop"))
			s.denyCreatesIn(t, s.name)
			s.repo.Write(t, s.file, standin.Parse(t, s.repo.Read(t, s.file)).With(t, newObjects).YAML(t))
			s.repo.Commit(t)
			s.Notice(t)
			s.Admin.Kubectl(t, "-n", s.name, "get", "configmap/new", "role/new").Must(t)
		})
	}
}

func TestAHelmRollbackLeavesNoRevisionWhereCreatesAreDenied(t *testing.T) {
	f := sharedFlux(t)
	t.Parallel()
	name := uniqueName("shop")
	s, release := f.deployHelmRelease(t, name, smallShop(t), "spec: {storageNamespace: "+name+"}").shop(), name+"-"+name
	responder := f.responder(t, name).In(t, name)
	s.denyCreatesIn(t, name)
	s.releaseImage(t, "2.8.1")

	if refused := responder.Helm(t, "rollback", release, "--force-conflicts"); refused.OK() || !strings.Contains(refused.Stderr, "This revision of Helm release") {
		t.Fatalf("want the revision to be refused, got %s", refused)
	}
	if history := strings.Join(f.helmHistory(t, name, release), " "); history != "superseded deployed" {
		t.Errorf("the revisions are: %s", history)
	}
	responder.Kubectl(t, "gitonly", "break-glass", "--app", name, "--reason", "roll back "+name).Must(t)
	responder.Helm(t, "rollback", release, "--force-conflicts").Must(t)
	s.wantImage(t, "2.8.0")
}
