package e2e

import (
	"fmt"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestAfterExpiryGitReturnsAndAnAdditionStaysUnsettledUntilReverted(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		i.breakGlass()
		i.run("kubectl scale deployment/checkout --replicas=10")
		// Flux removes what kubectl adds, but not what other tools do.
		i.run("kubectl set env deployment/checkout DEBUG=1 --field-manager=k9s")
		i.healAgainAndAgain()
		i.expire()

		i.isDenied()
		i.fails("kubectl gitonly extend", "no window is open", "To open it again")
		i.Sync(i.t)
		i.checkoutHas(checkoutAsInGit + " DEBUG=1")
		i.outcomesAre("spec.replicas Reverted", "env[DEBUG] Unsettled")
		i.gaugeIs(1, "gitonly_changes_unsettled", "window_namespace", i.Namespace)

		status := i.run("kubectl gitonly status", "ended at", "UNSETTLED   spec.template.spec.containers[app].env[DEBUG]: added")
		i.run(i.offered(status, "revert")[0], "are undone")
		i.checkoutHas(checkoutAsInGit)
		i.outcomesAre("spec.replicas Reverted", "env[DEBUG] Reverted")
		i.gaugeIs(0, "gitonly_changes_unsettled", "window_namespace", i.Namespace)
		i.run("kubectl gitonly status", "nothing is unsettled")
	})
}

func TestAFieldChangedTwiceIsRevertedAfterTheWindowWithoutOpeningAnother(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		i.breakGlass()
		i.run("kubectl scale deployment/checkout --replicas=10 && kubectl scale deployment/checkout --replicas=20")
		i.run("kubectl set env deployment/checkout DEBUG=1 BANNER- && kubectl set env deployment/checkout DEBUG=2")
		i.run("kubectl gitonly close", "spec.replicas: 3 -> 20", "a sync may leave them")
		i.run("kubectl gitonly revert")
		i.checkoutHas(checkoutAsInGit)
		i.run("kubectl gitonly status", "nothing is unsettled")
	})
}

func TestAResponderGetsTenMinutesNoticeOfLosingAFix(t *testing.T) {
	i := underOneEngine(t)
	i.run("kubectl gitonly break-glass deployment/checkout --for 9m --reason INC-42")
	i.run("kubectl scale deployment/checkout --replicas=10")
	i.eventSays("BreakGlassExpiring", "not in Git")
	i.gaugeIs(1, "gitonly_windows_expiring", "window_namespace", i.Namespace, "window", i.onlyWindow().Name)

	i.run("kubectl gitonly extend --for 1h --reason 'waiting for a review'", "is now open until")
	i.gaugeIs(0, "gitonly_windows_expiring", "window_namespace", i.Namespace)
	grants := i.onlyWindow().Spec.Grants
	if len(grants) != 2 || grants[1].Reason != "waiting for a review" || grants[1].Until.Sub(grants[0].Until.Time) != time.Hour {
		t.Errorf("the grants are %s", i.dump(grants))
	}
	i.fails("kubectl gitonly extend --for 3h", "4h")
}

func TestSomeoneHalfAwakeCanSpellADurationInManyWays(t *testing.T) {
	i := underOneEngine(t)
	inIndia := time.Now().Add(3 * time.Hour).In(time.FixedZone("", (5*60+30)*60)).Truncate(time.Second)
	for way, command := range map[string]string{
		"kubectl": "kubectl annotate --overwrite deployment/checkout gitonly.dev/break-glass-reason=INC-42 gitonly.dev/break-glass=",
		"plugin":  "kubectl gitonly break-glass deployment/checkout --reason INC-42 --for ",
	} {
		for _, spelling := range []string{"true", "30", "2020-01-01T00:00:00Z", "-5m", "2099-01-01 09:00"} {
			i.fails(command+plain.ShellWord(spelling), "for example 30m")
		}
		i.fails(command+"5h", "4h")
		for spelling, length := range map[string]time.Duration{"30m": 30 * time.Minute, "1h30m": 90 * time.Minute, "2H": 2 * time.Hour, "30 min": 30 * time.Minute, inIndia.Format(time.RFC3339): 0} {
			earliest := time.Now().Add(length - time.Second)
			i.run(command + plain.ShellWord(spelling))
			latest := time.Now().Add(length)
			if length == 0 {
				earliest, latest = inIndia, inIndia
			}
			end, err := time.Parse(time.RFC3339, i.run("kubectl gitonly close -o jsonpath={.window.endsAt} --dry-run"))
			if err != nil || end.Before(earliest) || end.After(latest) {
				t.Errorf("through %s, %q ends at %v (%v), want %v to %v", way, spelling, end, err, earliest, latest)
			}
			i.run("kubectl annotate deployment/checkout gitonly.dev/break-glass-")
		}
	}
	i.fails("kubectl annotate --overwrite deployment/checkout gitonly.dev/break-glass=30m", "reason")
	i.isDenied()
}

func TestNobodyWithoutThePermissionOpensExtendsOrUsesAWindow(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		const annotate = " gitonly.dev/break-glass=1h gitonly.dev/break-glass-reason=mine --overwrite"
		elsewhere := i.world.User(i.t, i.Name+"-elsewhere@example.com").Grant(i.t, cluster.Everywhere, cluster.Editor, cluster.Auditor).Grant(i.t, "default", cluster.Responder)
		outsiders := []*incident{i.as(i.developer), i.as(elsewhere.In(i.t, i.Namespace))}
		owner := i.Owner(i.t)
		for _, outsider := range outsiders {
			outsider.fails("kubectl gitonly break-glass deployment/checkout --reason mine", "gitonly-responder")
			outsider.fails("kubectl annotate namespace/"+i.Namespace+annotate, "gitonly-responder")
			outsider.fails(fmt.Sprintf("kubectl annotate %s/%s -n %s%s", owner.GetKind(), i.Name, owner.GetNamespace(), annotate), "gitonly-responder")
		}
		if windows := i.windows(); len(windows) > 0 {
			i.t.Fatalf("refused requests left the records %s", i.dump(windows))
		}

		i.breakGlass()
		before := i.onlyWindow()
		for _, outsider := range outsiders {
			outsider.isDenied()
			outsider.fails("kubectl set env deployment/checkout BANNER=mine", "denied the request")
			outsider.fails("kubectl annotate deployment/checkout"+annotate, "gitonly-responder")
			outsider.fails("kubectl gitonly extend", "gitonly-responder")
		}
		if after := i.onlyWindow(); i.dump(after.Spec) != i.dump(before.Spec) || len(after.Status.Changes) > 0 {
			i.t.Errorf("the record became %s", i.dump(after))
		}
		i.checkoutHas(checkoutAsInGit)
	})
}

func TestAnAnnotationFromGitOpensNothingAndBlocksNothing(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		for _, until := range []string{time.Now().Add(time.Hour).UTC().Format(time.RFC3339), "30m"} {
			i.CommitPatch(i.t, "Deployment/checkout", fmt.Sprintf(
				`metadata: {annotations: {gitonly.dev/break-glass: %q, gitonly.dev/break-glass-reason: for ever, gitonly.dev/break-glass-by: %q}}`, until, i.responder.Name))
			i.Sync(i.t)
			i.isDenied()
		}
		if windows := i.windows(); len(windows) > 0 {
			i.t.Fatalf("a commit left the records %s", i.dump(windows))
		}

		i.breakGlass()
		i.run("kubectl scale deployment/checkout --replicas=10")
		i.healAgainAndAgain()
		i.run("kubectl scale deployment/checkout --replicas=11")
		i.checkoutHas("11 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=info")
		i.run("kubectl gitonly close", "is closed")
		i.Sync(i.t)
		i.isDenied()
	})
}

func TestAnAnnotationCopiedFromAnotherObjectOpensNothing(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		i.run("kubectl gitonly break-glass deployment/worker --reason INC-42")
		copied := map[string]string{}
		for _, key := range []string{v1alpha1.AnnotationBreakGlass, v1alpha1.AnnotationBreakGlassReason, v1alpha1.AnnotationBreakGlassBy} {
			copied[key] = i.Live(i.t, "Deployment/worker").GetAnnotations()[key]
		}
		patch := plain.ShellWord(i.dump(map[string]any{"metadata": map[string]any{"annotations": copied}}))
		i.run("kubectl patch deployment/checkout -p "+patch, "opens no window")
		i.isDenied()

		// A backup tool brings the object back with all its annotations, under a new UID.
		i.run("kubectl get deployment/worker -o json --show-managed-fields > " + i.Name + ".json && kubectl delete deployment/worker && kubectl create --field-manager=velero -f " + i.Name + ".json")
		i.fieldIs("deployment/worker", `.metadata.annotations.gitonly\.dev/break-glass`, copied[v1alpha1.AnnotationBreakGlass])
		i.fails("kubectl set image deployment/worker app=other", "denied the request")

		// A controller copies them, as some copy a parent's annotations to its children.
		i.as(i.world.PodAccount(i.t, i.Namespace, "operator").Grant(i.t, i.Namespace, cluster.Editor)).run("kubectl patch deployment/checkout --field-manager=operator -p " + patch)
		i.isDenied()
		i.onlyWindow()
	}, "Deployment/worker")
}

func TestARollbackDoesNotReviveAnOldWindow(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		i.rolledOut()
		i.breakGlass()
		i.run("kubectl set env deployment/checkout BANNER=down")
		i.rolledOut()
		// That ReplicaSet now has a copy of the window's annotations, and keeps it.
		i.run("kubectl set env deployment/checkout BANNER=up")
		i.rolledOut()
		i.run("kubectl gitonly close")
		i.fails("kubectl rollout undo deployment/checkout", "denied the request")

		i.run("kubectl gitonly break-glass --whole-namespace --reason INC-43")
		i.run("kubectl rollout undo deployment/checkout")
		i.checkoutHas("3 replicas, 2.8.0, BANNER=down LOG_LEVEL=info")
		i.run("kubectl gitonly close --whole-namespace")
		i.isDenied()
		for _, window := range i.windows() {
			if window.OpenAt(time.Now()) {
				i.t.Errorf("this window is open: %s", i.dump(window))
			}
		}
	})
}

func TestRevertSaysWhatItCannotUndoAndUndoesTheRest(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	w.Admin.Apply(t, "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growing}, provisioner: example.com/disk, allowVolumeExpansion: true}")
	i := &incident{t: t, world: w, shop: w.newShopWith(t, standin.ArgoCDServerSide, func(all standin.Manifests) standin.Manifests {
		return all.Only(t, "Deployment/checkout", "ConfigMap/checkout").With(t, `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, labels: {tier: small}}
spec: {storageClassName: growing, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
	})}
	i.run("kubectl gitonly break-glass --whole-namespace --reason 'the disk is full'")
	i.run(`kubectl patch pvc/data --subresource=status -p '{"status": {"phase": "Bound", "capacity": {"storage": "2Gi"}}}'`)
	i.run(`kubectl patch pvc/data -p '{"metadata": {"labels": {"tier": "large"}}, "spec": {"resources": {"requests": {"storage": "2Gi"}}}}'`)
	i.run("kubectl delete configmap/checkout", "Warning")
	i.run("kubectl scale deployment/checkout --replicas=10")

	i.fails("kubectl gitonly revert", "are undone", "the API server refuses to change it back", "a deletion cannot be undone")
	i.checkoutHas(checkoutAsInGit)
	i.fieldIs("pvc/data", ".metadata.labels.tier", "small")
	i.fieldIs("pvc/data", ".spec.resources.requests.storage", "2Gi")
	i.SelfHeal(t)
	i.fieldIs("configmap/checkout", ".data.currency", "EUR")
}
