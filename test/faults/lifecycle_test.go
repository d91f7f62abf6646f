package faults

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
)

func TestAnAdminWhoseGuardNeverStartsCanStillUpgradeRollBackAndUninstall(t *testing.T) {
	w := newUnguardedWorld(t, cluster.Options{Controllers: true})
	w.helmInstall(t)
	w.waitUntilLocked(t)
	w.checkNothingElseStops(t)

	w.helm(t, "upgrade", chart(t), "--reuse-values", "--set=mode=warn")
	w.waitUntilUnlocked(t)
	w.helm(t, "rollback")
	w.waitUntilLocked(t)
	w.helm(t, "uninstall")
	w.waitUntilUnlocked(t)
}

func TestAnAdminReplacesADeadGuardAndKeepsItsRecords(t *testing.T) {
	w := newWorld(t, cluster.Options{}, nil)
	cluster.Eventually(t, func() error { return w.openAndFix(t.Context(), configMap(w.flux, held), "hotfix") })
	w.waitUntilPersonIsRefused(t, denial)
	w.waitUntilDenialsAreRecorded(t)
	w.guard.Kill()
	w.waitUntilLocked(t)

	w.helm(t, "upgrade", chart(t), "--reuse-values", "--set=image.tag=next,webhook.timeoutSeconds=8")
	w.guard.Uninstall(t)
	w.waitUntilUnlocked(t)

	w.guard = w.InstallGuard(t, cluster.GuardOptions{})
	if entries, _ := w.recorded(t, v1alpha1.VerdictDenied); entries != 1 {
		t.Errorf("%d records of denials are left, want 1", entries)
	}
	w.flux.SyncObject(t, "ConfigMap/"+held)
	w.checkValue(t, configMap(w.flux, held), "hotfix")
}

func TestAnAdminWhoHasLostTheReleaseUnlocksTheClusterWithKubectl(t *testing.T) {
	w := newUnguardedWorld(t, cluster.Options{})
	w.helmInstall(t)
	w.waitUntilLocked(t)
	w.Admin.Kubectl(t, "delete", "deployments,services,secrets", "--all", "--namespace="+cluster.GuardNamespace).Must(t)
	w.waitUntilLocked(t)
	w.Admin.Kubectl(t, "delete", "validatingwebhookconfiguration", cluster.GuardName).Must(t)
	w.waitUntilUnlocked(t)
}

func chart(t *testing.T) string { return filepath.Join(cluster.Root(t), "charts", "gitonly") }

// helmInstall starts no replica, as when the image cannot be pulled.
func (w *world) helmInstall(t *testing.T) {
	t.Helper()
	values, err := json.Marshal(cluster.HostValues())
	cluster.Must(t, err)
	w.helm(t, "install", chart(t), "--create-namespace", "--values="+w.WriteFile(t, "values-*.json", values))
}

func (w *world) helm(t *testing.T, verb string, args ...string) {
	t.Helper()
	w.Admin.Helm(t, append([]string{verb, cluster.GuardName, "--namespace=" + cluster.GuardNamespace}, args...)...).Must(t)
}

// probe is a person's write that changes nothing, so it may be repeated until the API server has caught up.
func (w *world) probe(t *testing.T) error {
	return patch(t.Context(), w.person, configMap(w.argo, forPerson), "{}")
}

func (w *world) waitUntilLocked(t *testing.T) {
	t.Helper()
	cluster.Eventually(t, func() error { return refusal(w.probe(t), unreachable) })
}

func (w *world) waitUntilUnlocked(t *testing.T) {
	t.Helper()
	cluster.Eventually(t, func() error { return w.probe(t) })
}
