package engines

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// letSyncThrough runs the command in docs/guides/outage.md.
func (s *shop) letSyncThrough(t *testing.T, objects ...string) {
	t.Helper()
	admin := s.User(t, "last-resort@example.com", "gitonly:emergency", "system:masters")
	admin.Kubectl(t, slices.Concat([]string{"annotate", "-n", s.name}, objects, []string{v1alpha1.AnnotationLetSyncThrough + "=true"})...).Must(t)
}

func hang(t cluster.T) {
	for _, replica := range sharedGuard.Replicas() {
		replica.Freeze(t)
	}
}

func wake(t cluster.T) {
	for _, replica := range sharedGuard.Replicas() {
		replica.Thaw(t)
	}
	sharedGuard.WaitUntilReachable(t)
}

func kill(cluster.T) { sharedGuard.Kill() }

// Under a window on the namespace, a scale is all that the Deployment shows of the fix.
func TestAFixOutlastsAnOutageAndItsSyncThenGoesOnByItself(t *testing.T) {
	const fluxHelmRelease way = "flux-helmrelease"
	sideBySide(t, append(slices.Clone(usualWays), fluxHelmRelease), func(t *testing.T, w way, meet meeting) {
		deploy := w.deploy
		if w == fluxHelmRelease {
			deploy = func(t *testing.T, manifests standin.Manifests) *shop {
				onlyInFullSuite(t)
				return sharedFlux(t).deployHelmRelease(t, uniqueName("shop"), manifests).shop()
			}
		}
		bystander, e := deploy(t, quietShop(t)), deploy(t, quietShop(t, "Deployment/checkout")).breakGlass(t, "--whole-namespace")
		e.kubectl(t, "scale", "deploy/checkout", "--replicas=10")
		states := e.watchCheckout(t)

		meet(kill)
		e.commitPatch(t, "Deployment/checkout", newImage)
		e.NoticeRefusal(t)
		bystander.rollOut(t)

		meet(sharedGuard.Start)
		e.waitForCheckout(t, "10 x 2.8.1 BANNER=checkout LOG_LEVEL=info")
		e.Recover(t)
		e.waitForFates(t, "replicas", held)
		if got := states(); len(got) != 2 {
			t.Errorf("since the fix, checkout has been %q", got)
		}

		t.Log("Once the fix is in Git and the window is closed, nothing of it is left to wait for the guard.")
		time.Sleep(comparisonLag)
		e.commitPatch(t, "Deployment/checkout", "spec: {replicas: 10}")
		e.Notice(t)
		e.waitForFates(t, "replicas", inGit)
		e.kubectl(t, "gitonly", "close", "--yes")
		if left := e.live(t, "deploy/checkout", "{.metadata.annotations}{.metadata.managedFields[*].manager}"); strings.Contains(left, "gitonly") {
			t.Errorf("the Deployment still has %s", left)
		}
	})
}

const (
	claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {storageClassName: growable, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	growClaim = `kubectl patch pvc/data --patch '{"spec": {"resources": {"requests": {"storage": "5Gi"}}}}'`
)

// bindClaim lets the claim grow. It returns a check that it is still that claim, and has grown. One that is being deleted keeps its UID for a while.
func (s *shop) bindClaim(t *testing.T) (wantUnharmed func()) {
	t.Helper()
	s.Admin.Kubectl(t, "patch", "-n", s.name, "pvc/data", "--subresource=status", "--patch", `{"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}`).Must(t)
	unharmed := s.live(t, "pvc/data", "{.metadata.uid}") + " 5Gi"
	return func() {
		t.Helper()
		s.wantLive(t, "pvc/data", "{.metadata.uid}{.metadata.deletionTimestamp} {.spec.resources.requests.storage}", unharmed)
	}
}

func TestAGrownVolumeOutlastsAnOutageUnderFluxsForce(t *testing.T) {
	onlyInFullSuite(t)
	sideBySide(t, []string{"in-the-window", "after-the-window"}, func(t *testing.T, when string, meet meeting) {
		oneWayKinds(t)
		e := fluxForce.deploy(t, quietShop(t).With(t, claim)).breakGlass(t, "pvc/data")
		wantUnharmed := e.bindClaim(t)
		e.oncall.Shell(t, growClaim).Must(t)
		if when == "after-the-window" {
			e.kubectl(t, "gitonly", "close", "--yes")
		}
		for _, outage := range [][2]func(cluster.T){{hang, wake}, {kill, sharedGuard.Start}} {
			meet(outage[0])
			e.NoticeRefusal(t)
			wantUnharmed()
			meet(outage[1])
			e.Recover(t)
			e.rollOut(t)
			wantUnharmed()
		}
	})
}

func TestARollbackOutlastsAnOutage(t *testing.T) {
	sideBySide(t, []string{appOfApps.name, generatedApplication.name}, func(t *testing.T, name string, meet meeting) {
		lineage := appOfApps
		if name != lineage.name {
			onlyInFullSuite(t)
			lineage = generatedApplication
		}
		c := lineage.deploy(t, runbookShop(t))
		c.releaseBadly(t)
		c.run(t, c.command("rollback", "--yes"), "is rolled back")

		meet(kill)
		c.Attempt(t)
		c.Attempt(t)
		c.wantGoodRelease(t)

		meet(sharedGuard.Start)
		c.provoke(t)
		c.wantGoodRelease(t)
		c.run(t, "kubectl gitonly close --app "+c.name)
		c.waitForBadRelease(t)
		cluster.Eventually(t, func() error {
			if left := c.ownerField(t, "{.metadata.annotations}"); strings.Contains(left, "gitonly") {
				return fmt.Errorf("the Application still has %s", left)
			}
			return nil
		})
	})
}

func TestAResponderIsToldWhatASyncThatWasLetThroughCostAndGetsItBack(t *testing.T) {
	sideBySide(t, usualWays, func(t *testing.T, w way, meet meeting) {
		e := w.deploy(t, quietShop(t, "Deployment/checkout")).breakGlass(t, "deploy/checkout")
		e.kubectl(t, "scale", "deploy/checkout", "--replicas=10")
		e.kubectl(t, "set", "env", "deploy/checkout", "BANNER=hotfix", "LOG_LEVEL=debug")
		e.Heal(t)

		meet(sharedGuard.Stop)
		e.commitPatch(t, "Deployment/checkout", "spec: {template: {spec: {containers: [{name: app, env: [{name: BANNER, value: hotfix}, {name: LOG_LEVEL, value: warn}]}]}}}")
		e.Attempt(t)
		e.waitForCheckout(t, "10 x 2.8.0 BANNER=hotfix LOG_LEVEL=debug")
		e.letSyncThrough(t, "deploy/checkout")
		e.SyncAgain(t)
		e.waitForCheckout(t, "3 x 2.8.0 BANNER=hotfix LOG_LEVEL=warn")
		meet(sharedGuard.Start)

		e.waitForFates(t, "replicas", lostInOutage)
		e.waitForFates(t, "LOG_LEVEL", overridden)
		e.Notice(t)
		e.waitForFates(t, "BANNER", inGit)
		e.waitForEvent(t, "BreakGlassLost")
		e.rollOut(t)
		e.waitForStatus(t, "spec.replicas", "10", string(v1alpha1.CauseOutage), "kubectl gitonly reapply")

		e.kubectl(t, "gitonly", "reapply", "deploy/checkout", "--reason", "still overloaded")
		e.Heal(t)
		e.wantLive(t, "deploy/checkout", replicas, "10")
		e.waitForFates(t, "replicas", lostInOutage, held)
	})
}

func TestASecretsFixIsHeldAfterTheHashKeyIsLost(t *testing.T) {
	loseKey := func(t cluster.T) {
		sharedWorld(t).Admin.Kubectl(t, "delete", "secret/gitonly-hash-key", "-n", cluster.GuardNamespace).Must(t)
		for _, replica := range sharedGuard.Replicas() {
			replica.Restart(t)
		}
	}
	sideBySide(t, usualWays, func(t *testing.T, w way, meet meeting) {
		e := w.deploy(t, quietShop(t, "Secret/checkout")).breakGlass(t, "secret/checkout")
		e.rotateSecret(t)
		e.Heal(t)

		meet(loseKey)
		e.Heal(t)
		e.rollOut(t)
		e.wantLive(t, "secret/checkout", apiKey, encoded("example-value-two"))
		e.waitForFates(t, "api-key", fate{v1alpha1.OutcomeHeld, v1alpha1.CauseKeyLost})

		e.kubectl(t, "gitonly", "close", "--yes")
		e.Notice(t)
		e.waitForLive(t, "secret/checkout", apiKey, encoded("example-value-one"))
		e.waitForStatus(t, "api-key", string(v1alpha1.CauseKeyLost))
		e.waitForFates(t, "api-key", fate{v1alpha1.OutcomeReverted, v1alpha1.CauseKeyLost})
	})
}

func TestAWindowWorksWithoutTheValidatingWebhook(t *testing.T) {
	world := sharedWorld(t)
	configuration := &admissionregistrationv1.ValidatingWebhookConfiguration{}
	cluster.Must(t, world.Client.Get(t.Context(), client.ObjectKey{Name: cluster.GuardName}, configuration))
	cluster.Must(t, world.Client.Delete(t.Context(), configuration))
	defer func() {
		configuration.ResourceVersion = ""
		cluster.Must(t, world.Client.Create(t.Context(), configuration))
		sharedGuard.WaitUntilReachable(t)
	}()

	sideBySide(t, []way{argoCDClientSide, fluxPlain}, func(t *testing.T, w way, _ meeting) {
		e := w.deploy(t, quietShop(t, "Deployment/checkout")).breakGlass(t, "deploy/checkout")
		e.kubectl(t, "scale", "deploy/checkout", "--replicas=9")
		e.kubectl(t, "set", "env", "deploy/checkout", "BANNER=hotfix")
		e.Heal(t)
		e.waitForCheckout(t, "9 x 2.8.0 BANNER=hotfix LOG_LEVEL=info")
		e.waitForFates(t, "", held, held)
		wantDenied(t, e.developer.Kubectl(t, "scale", "-n", e.name, "deploy/checkout", "--replicas=1"))
	})
}
