package engines

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// waitUntilRemovalIsRefused allows for the API server, which takes some seconds to find a new CRD for a policy.
func (w *world) waitUntilRemovalIsRefused(t *testing.T) {
	t.Helper()
	cluster.Eventually(t, func() error {
		return lacks(w.Admin.Kubectl(t, "delete", "namespace/gitonly-system", "--dry-run=server").Stderr, "gitonly is still needed")
	})
}

// removeTheGuardDuringAPause deletes the owner that installs the chart. That must wait for the pause, and then go on by itself.
func (w *world) removeTheGuardDuringAPause(t *testing.T, app, ownerNamespace, owner string) {
	t.Helper()
	responder := w.responder(t, cluster.Everywhere).In(t, app)
	responder.Kubectl(t, "gitonly", "pause", "--app", app, "--reason", "INC-42").Must(t)
	w.waitUntilRemovalIsRefused(t)

	admin := w.Admin.In(t, ownerNamespace)
	admin.Kubectl(t, "delete", owner, "--wait=false").Must(t)
	cluster.Eventually(t, func() error {
		return lacks(admin.Kubectl(t, "get", owner, "--output=jsonpath={.status.conditions}").Must(t).Stdout, "gitonly is still needed", "pauses")
	})
	guard := []string{"get", "--namespace", cluster.GuardNamespace, "deployment/" + cluster.GuardName, "mutatingwebhookconfiguration/zz-" + cluster.GuardName}
	w.Admin.Kubectl(t, guard...).Must(t)

	responder.Kubectl(t, "gitonly", "close", "--app", app).Must(t)
	cluster.Eventually(t, func() error {
		if left := w.Admin.Kubectl(t, append(guard, "--ignore-not-found")...).Must(t).Stdout; left != "" {
			return errors.New("still there:\n" + left)
		}
		return nil
	})
}

func TestAGrownVolumeOutlastsAnotherTeamsFloodAndAnAdminsCleanUp(t *testing.T) {
	onlyInFullSuite(t)
	needFlux(t)
	const maxWindows, flood = 20, 60
	w := newWorld(t)
	w.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1, "audit": cluster.Values{"maxWindows": maxWindows}}})
	w.Admin.Apply(t, "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growable}, provisioner: example.com/none, allowVolumeExpansion: true}")
	f := startFlux(t, w)
	const claim = "PersistentVolumeClaim/data"
	a := f.deployKustomization(t, uniqueName("team-a"), quietShop(t, "Deployment/checkout").With(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {storageClassName: growable, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`), "spec: {force: true}").shop()
	w.Admin.Kubectl(t, "patch", "-n", a.name, claim, "--subresource=status", "--patch", `{"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}`).Must(t)
	unharmed := a.live(t, claim, "{.metadata.uid}") + " 5Gi"
	e := a.breakGlass(t, claim)
	e.kubectl(t, "patch", claim, "--type=merge", "--patch", `{"spec": {"resources": {"requests": {"storage": "5Gi"}}}}`)
	e.kubectl(t, "gitonly", "close", "--yes")
	e.open(t, "deployment/checkout")
	e.kubectl(t, "gitonly", "close", "deployment/checkout", "--yes")

	var configMaps []string
	for i := range flood {
		configMaps = append(configMaps, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: number-%d}}", i))
	}
	b := f.deployKustomization(t, uniqueName("team-b"), standin.Parse(t, strings.Join(configMaps, "\n---\n"))).shop()
	const all = "kubectl annotate configmaps --selector=kustomize.toolkit.fluxcd.io/name "
	w.responder(t, b.name).In(t, b.name).Shell(t, all+"gitonly.dev/break-glass=1h gitonly.dev/break-glass-reason=flood && "+all+"gitonly.dev/break-glass-").Must(t)
	cluster.Eventually(t, func() error {
		if left := len(b.records(t)); left > maxWindows-2 {
			return fmt.Errorf("team B still has %d windows", left)
		}
		return nil
	})
	if left := len(a.records(t)); left != 2 {
		t.Errorf("team A has %d of its 2 windows", left)
	}

	w.waitUntilRemovalIsRefused(t)
	for _, cleanUp := range []string{"kubectl delete breakglasses --all -n " + a.name, "helm uninstall gitonly -n gitonly-system"} {
		cluster.Must(t, lacks(w.Admin.Shell(t, cleanUp).Stderr, "still needed", "grown volume"))
	}
	a.rollOut(t)
	a.wantLive(t, claim, "{.metadata.uid}{.metadata.deletionTimestamp} {.spec.resources.requests.storage}", unharmed)
}
