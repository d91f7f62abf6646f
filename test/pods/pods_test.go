package pods

import (
	"errors"
	"fmt"
	"testing"

	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/node"
)

// The steps share a node, and each starts from where the one before it ended.
func TestTheLifeOfAReleaseUnderARealKubelet(t *testing.T) {
	w := newWorld(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"install", w.install},
		{"a rolling restart under load", w.restartUnderLoad},
		{"a bad policy fails the upgrade", w.refuseBadPolicy},
		{"a bad policy that gets past locks nobody out", w.surviveBadPolicy},
		{"replicas start without their CRDs and recover", w.surviveMissingCRDs},
		{"uninstall", w.uninstall},
		{"an upgrade from the first release under load", w.upgradeFromFirstRelease},
		{"uninstall again", w.uninstall},
	} {
		if !t.Run(step.name, step.run) {
			t.Fatalf("%s", w.admin.Shell(t, "kubectl get pods; kubectl events --types=Warning; kubectl logs --selector=app.kubernetes.io/name=gitonly --prefix --tail=20"))
		}
	}
}

func (w *world) install(t *testing.T) {
	w.deploy(t, w.chart, "--wait").Must(t)
	w.waitForReplicas(t, version)
	w.responder.Grant(t, w.app.Namespace, cluster.Responder)
	w.doctor(t).Must(t)
}

func (w *world) restartUnderLoad(t *testing.T) {
	w.fix(t, "first").Must(t)
	w.underLoad(t, "first", func() { w.restart(t) })
}

// policies are values with one module that works, and one that does not compile.
func (w *world) policies(t *testing.T) string {
	t.Helper()
	return "--values=" + w.WriteFile(t, "values-*.yaml", []byte(`
policies:
  good.rego: |
    package gitonly.custom
    deny contains "say why" if input.window.reason == "because"
  bad.rego: |
    package gitonly.custom

    deny contains "frozen" if input.object.namespace == )
`))
}

func (w *world) refuseBadPolicy(t *testing.T) {
	result := w.deploy(t, w.chart, w.policies(t))
	cluster.Must(t, errors.Join(wantDenial(result), says(result, "bad.rego:3")))
	if result.OK() {
		t.Fatalf("the upgrade passed:\n%s", result)
	}
	w.admin.Shell(t, "! kubectl get configmap/gitonly -o yaml | grep bad.rego").Must(t)
	w.doctor(t).Must(t)
}

func (w *world) surviveBadPolicy(t *testing.T) {
	// With no replica to ask, Helm is not held up.
	w.Admin.Kubectl(t, "cordon", node.Name).Must(t)
	w.admin.Kubectl(t, "delete", "pods", "--all").Must(t)
	w.deploy(t, w.chart, w.policies(t)).Must(t)
	w.Admin.Kubectl(t, "uncordon", node.Name).Must(t)

	w.waitForReplicas(t, version)
	w.wantInEveryLog(t, "bad.rego:3")
	w.waitForMetric(t, 0, "gitonly_config_valid")
	cluster.Must(t, errors.Join(says(w.doctor(t), "bad.rego:3"), says(w.fix(t, "because"), "say why")))
	w.fix(t, "second").Must(t)
	w.syncAndCheck(t, "second")

	// The kubelet hands the mended file to the running replicas.
	w.deploy(t, w.chart).Must(t)
	w.waitForMetric(t, 1, "gitonly_config_valid")
	w.doctor(t).Must(t)
}

func (w *world) surviveMissingCRDs(t *testing.T) {
	w.admin.Kubectl(t, "delete", "crds", "--selector=app.kubernetes.io/name=gitonly", "--as=root", "--as-group=system:masters", "--as-group=gitonly:emergency").Must(t)
	w.restart(t)
	w.waitForMetric(t, float64(len(records.Kinds)), "gitonly_crd_missing")
	w.wantInEveryLog(t, "a CRD is missing")
	cluster.Must(t, says(w.doctor(t), "breakglasses.gitonly.dev is missing"))
	w.syncAndCheck(t, "from-git") // The window went with its CRD, and the engine goes on.

	w.deploy(t, w.chart).Must(t)
	w.waitForMetric(t, 0, "gitonly_crd_missing")
	cluster.Eventually(t, func() error { return w.fix(t, "third").Err() })
	w.syncAndCheck(t, "third")
	w.waitForMetric(t, 1, "gitonly_windows_open")
	w.doctor(t).Must(t)
}

func (w *world) uninstall(t *testing.T) {
	w.admin.Helm(t, "uninstall", cluster.GuardName, "--wait").Must(t)
	cluster.Eventually(t, func() error {
		if pods := w.pods(t); len(pods) > 0 {
			return fmt.Errorf("%d pods are left", len(pods))
		}
		return w.editByHand(t).Err()
	})
	w.app.Sync(t)
	w.syncAndCheck(t, "from-git")
	cluster.Must(t, says(w.Admin.Kubectl(t, "get", "breakglasses", "--all-namespaces"), "fixed"))
}

func (w *world) upgradeFromFirstRelease(t *testing.T) {
	// Nothing of the later release may be left for the first one to find.
	w.admin.Shell(t, "kubectl delete crds --selector=app.kubernetes.io/name=gitonly && kubectl delete secrets --all").Must(t)
	w.responder.Kubectl(t, "delete", "configmap/fixed").Must(t)
	w.app.Sync(t)
	w.deploy(t, w.firstChart, "--wait").Must(t)
	w.waitForReplicas(t, firstVersion)
	w.fix(t, "fourth").Must(t)

	w.underLoad(t, "fourth", func() {
		w.deploy(t, w.chart, "--wait").Must(t)
		w.waitForReplicas(t, version)
	})
	w.doctor(t).Must(t)
}
