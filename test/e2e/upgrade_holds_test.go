package e2e

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// 0.2.0 left no trace on an object once its window had ended, or if it had only been scaled under a window on another object.
func TestAFixThatHasNoTraceIsStillHeldAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	release := cluster.Release(t, cluster.SecondRelease)
	c := cluster.Start(t, cluster.Options{})
	w := &world{Cluster: c, gitops: standin.Install(t, c)}
	w.guard = c.InstallGuard(t, release)
	c.Admin.Apply(t, "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growable}, provisioner: example.com/none, allowVolumeExpansion: true}")

	grown := w.newShopWith(t, standin.Flux, func(standin.Manifests) standin.Manifests {
		return standin.Parse(t, `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: growable, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: false}`)
	}, "spec: {force: true}")
	expect(t, w.Admin.In(t, grown.Namespace), allow, `kubectl patch pvc/data --subresource=status -p '{"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}'`)
	const open = "gitonly.dev/break-glass=1h gitonly.dev/break-glass-reason=INC-42"
	grown.responder.Shell(t, `kubectl annotate pvc/data cm/frozen `+open+` && kubectl patch cm/frozen -p '{"immutable": true}' &&
		kubectl patch pvc/data -p '{"spec": {"resources": {"requests": {"storage": "5Gi"}}}}' && kubectl annotate pvc/data cm/frozen gitonly.dev/break-glass-`).Must(t)
	grown.Sync(t)
	const show = "kubectl get pvc/data cm/frozen -o jsonpath='{range .items[*]}{.metadata.uid}{.metadata.deletionTimestamp} {.spec.resources}{.immutable} {end}'"
	unharmed := grown.responder.Shell(t, show).Must(t).Stdout

	scaled := w.newShopWith(t, standin.Flux, func(all standin.Manifests) standin.Manifests { return all.Only(t, "Deployment/checkout") })
	w.Admin.In(t, scaled.Namespace).Shell(t, "kubectl annotate namespace/"+scaled.Namespace+" "+open).Must(t)
	expectSoon(t, scaled.responder, allow, "kubectl scale deploy/checkout --replicas=9")
	scaled.Sync(t)

	w.guard.UpgradeToCheckout(t)
	// The API server can see that a volume would shrink. Of the ConfigMap it knows only from the record.
	if err := grown.TrySync(t); err == nil || !strings.Contains(err.Error(), "Commit that change, or open a window on the object") {
		t.Fatalf("the sync that would delete the ConfigMap: %v", err)
	}
	grown.responder.Shell(t, "kubectl annotate cm/frozen "+open+" && kubectl annotate cm/frozen gitonly.dev/break-glass-").Must(t)
	grown.Sync(t)
	scaled.Sync(t)

	// By now each has a trace.
	w.guard.Kill()
	for _, s := range []*shop{grown, scaled} {
		if s.TrySync(t) == nil {
			t.Errorf("%s is synced with no guard", s.Name)
		}
	}
	if got := grown.responder.Shell(t, show).Must(t).Stdout; got != unharmed {
		t.Errorf("the volume and the ConfigMap are %s, and were %s", got, unharmed)
	}
	scaled.responder.Shell(t, "kubectl get deploy/checkout -o jsonpath={.spec.replicas} | grep -x 9").Must(t)
}
