package engines

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
)

func TestAnUnrelatedCommitDoesNotPutAFixInGit(t *testing.T) {
	t.Parallel()
	forEachWay(t, usualWays, func(t *testing.T, w way) {
		e := w.deploy(t, quietShop(t, "Deployment/worker").With(t, `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}, minReplicas: 1, maxReplicas: 4}
`)).breakGlass(t, "deploy/worker")
		// Git has none of these fields, so the engine is Synced with or without the fix.
		e.kubectl(t, "scale", "deploy/worker", "--replicas=0")
		e.kubectl(t, "patch", "deploy/worker", "--patch", `{"spec": {"minReadySeconds": 20, "revisionHistoryLimit": 3}}`)
		e.rollOut(t)
		e.commitPatch(t, "Deployment/worker", "metadata: {labels: {tier: back}}")
		e.Notice(t)

		e.wantFatesToStay(t, "spec.", held, held, held)
		e.wantLive(t, "deploy/worker", "{.metadata.labels.tier} {.spec.replicas} {.spec.minReadySeconds} {.spec.revisionHistoryLimit}", "back 0 20 3")
	})
}

func TestAFixToADeclaredFieldIsInGitWithNoSyncByHand(t *testing.T) {
	t.Parallel()
	forEachWay(t, usualWays, func(t *testing.T, w way) {
		e := w.deploy(t, quietShop(t, "Deployment/checkout")).breakGlass(t, "deploy/checkout")
		e.kubectl(t, "scale", "deploy/checkout", "--replicas=8")
		e.kubectl(t, "scale", "deploy/checkout", "--replicas=9")
		e.Heal(t)

		t.Log("Until then, explain tells Git's value from the held one.")
		explanation := e.kubectl(t, "gitonly", "explain", "deploy/checkout").Stdout
		if !regexp.MustCompile(`spec.replicas .*\b9\b.*Git.*\b3\b`).MatchString(explanation) {
			t.Errorf("explain does not show Git's 3 and the held 9:\n%s", explanation)
		}

		time.Sleep(comparisonLag)
		e.commitPatch(t, "Deployment/checkout", "spec: {replicas: 9}")
		e.Notice(t)
		for _, change := range e.waitForFates(t, "replicas", inGit, inGit) {
			e.wantCommit(t, change)
		}
	})
}

func TestStatusSaysThatASyncWillSettleAnAdditionUnderArgoCD(t *testing.T) {
	t.Parallel()
	forEachWay(t, argoCDWays, func(t *testing.T, w way) {
		e := w.deploy(t, quietShop(t, "Deployment/checkout")).breakGlass(t, "deploy/checkout")
		e.kubectl(t, "set", "env", "deploy/checkout", "DEBUG=1")
		e.kubectl(t, "gitonly", "patch", "--write", e.repo.Dir)
		e.repo.Commit(t)
		e.Notice(t)

		// Server-side diff sends Git's own value in a dry run, which is evidence enough.
		if w != argoCDServerSideDiff {
			e.waitForStatus(t, "unconfirmed", "argocd app sync")
			e.waitForFates(t, "DEBUG", held)
			e.Sync(t)
		}
		e.wantCommit(t, e.waitForFates(t, "DEBUG", inGit)[0])
	})
}

const apiKey = "{.data.api-key}"

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func (e *emergency) rotateSecret(t *testing.T) {
	t.Helper()
	e.kubectl(t, "patch", "secret/checkout", "--patch", `{"stringData": {"api-key": "example-value-two"}}`)
}

func TestStatusShowsWhatExpiryUndid(t *testing.T) {
	t.Parallel()
	forEachWay(t, usualWays, func(t *testing.T, w way) {
		e := w.deploy(t, quietShop(t, "Secret/checkout")).breakGlass(t, "secret/checkout")
		e.open(t, "configmap/checkout")
		e.rotateSecret(t)
		e.kubectl(t, "patch", "configmap/checkout", "--patch", `{"data": {"timeout": "45s"}}`)
		e.Heal(t)
		e.wantLive(t, "secret/checkout", apiKey, encoded("example-value-two"))

		e.expire(t, "secret/checkout")
		e.expire(t, "configmap/checkout")
		e.Notice(t)
		e.waitForLive(t, "secret/checkout", apiKey, encoded("example-value-one"))
		e.waitForLive(t, "configmap/checkout", "{.data.timeout}", "5s")

		e.waitForFates(t, "data.", afterExpiry, afterExpiry)
		status := e.waitForStatus(t, "api-key", "45s", string(v1alpha1.CauseExpired))
		if strings.Contains(status, "example-value") || strings.Contains(status, encoded("example-value-two")) {
			t.Errorf("status shows a Secret's value:\n%s", status)
		}
		if change := e.changes(t, "api-key")[0]; change.Unconfirmed {
			t.Errorf("status did not confirm the Secret's outcome: %+v", change)
		}

		t.Log("reapply names what it cannot restore.")
		if result := e.oncall.Kubectl(t, "gitonly", "reapply", "secret/checkout", "--reason", "still leaked"); result.OK() || lacks(result.String(), "api-key") != nil {
			t.Errorf("reapply does not name the Secret's key, and fail:\n%s", result)
		}
	})
}

func TestStatusSaysThatAWindowEndedWithItsObject(t *testing.T) {
	t.Parallel()
	forEachWay(t, usualWays, func(t *testing.T, w way) {
		e := w.deploy(t, quietShop(t, "Deployment/checkout")).breakGlass(t, "deploy/checkout")
		e.kubectl(t, "delete", "deploy/checkout")
		e.Notice(t)
		e.waitForLive(t, "deploy/checkout", replicas, "3")

		e.waitForFates(t, "", fate{v1alpha1.OutcomeReverted, v1alpha1.CauseRecreated})
		cluster.EventuallyWithin(t, recordDelay, func() error {
			return lacks(string(e.records(t)[0].Status.CloseCause), string(v1alpha1.CauseDeleted))
		})
		e.waitForStatus(t, "ended", "deleted")
		wantDenied(t, e.oncall.Kubectl(t, "scale", "deploy/checkout", "--replicas=9"))

		e.open(t, "deploy/checkout")
		e.kubectl(t, "scale", "deploy/checkout", "--replicas=9")
	})
}

// kubernetes 39188
func TestAFixToAPortThatSharesItsNumberIsNotTakenToBeInGit(t *testing.T) {
	t.Parallel()
	e := argoCDClientSide.deploy(t, quietShop(t).With(t, `
apiVersion: v1
kind: Service
metadata: {name: dns}
spec: {ports: [{name: udp, port: 53, protocol: UDP, targetPort: 53}, {name: tcp, port: 53, protocol: TCP, targetPort: 53}]}
`)).breakGlass(t, "service/dns")
	e.kubectl(t, "patch", "service/dns", "--type=json", "--patch", `[{"op": "replace", "path": "/spec/ports/1/targetPort", "value": 5353}]`)
	time.Sleep(comparisonLag)
	e.rollOut(t)
	e.wantFatesToStay(t, "targetPort", held)
}

func TestALaterReleaseIsNotCreditedWithAnAdditionThatWasMergedBefore(t *testing.T) {
	t.Parallel()
	forEachWay(t, []way{argoCDClientSide, argoCDServerSide}, func(t *testing.T, w way) {
		e := w.deploy(t, quietShop(t, "Deployment/checkout")).breakGlass(t, "deploy/checkout")
		e.kubectl(t, "set", "env", "deploy/checkout", "DEBUG=1")
		e.kubectl(t, "gitonly", "patch", "--write", e.repo.Dir)
		e.repo.Commit(t)
		merge := e.repo.Head(t)
		e.Notice(t)
		e.waitForStatus(t, "argocd app sync")

		e.commitPatch(t, "Deployment/checkout", newImage)
		e.Notice(t)
		e.waitForFates(t, "DEBUG", inGit)
		e.wantFatesToStay(t, "DEBUG", inGit)
		if commit := e.changes(t, "DEBUG")[0].Commit; commit != "" && commit != merge {
			t.Errorf("%s is credited, but %s brought it", commit, merge)
		}
	})
}
