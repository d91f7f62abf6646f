package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func (i *incident) suspension() string { return standin.Field(i.Owner(i.t), "spec", "suspend") }

func TestAPauseUnderFluxIsHeldAndEndsByTheClock(t *testing.T) {
	t.Parallel()
	i := sharedWorld(t).newIncident(t, standin.Flux).withStockRights()
	pause, owner := "kubectl gitonly pause --reason INC-42 --app "+i.Name, " -n flux-system kustomization/"+i.Name
	refusal := i.soonFails(pause, "You may not get or patch Kustomization flux-system/"+i.Name)
	i.nothingChanged()
	i.grantAsAdvised(refusal)
	i.soonRuns(pause)
	if got := i.suspension(); got != "true" {
		t.Fatalf("spec.suspend is %q", got)
	}
	i.run("kubectl gitonly patch", "Nothing to bring to Git")

	// Anyone may resume, and the responder is then told the truth.
	i.developer.Shell(t, `kubectl patch --type=merge -p '{"spec": {"suspend": null}}'`+owner).Must(t)
	i.outcomesAre("spec.suspend Reverted")
	i.run("kubectl delete deployment/checkout", "not held")
	i.run(i.offered(i.run("kubectl gitonly status", "NOT paused"), "pause")[0], "is paused")

	i.run("kubectl annotate --overwrite configmap/" + i.onlyWindow().Spec.Target.Name + " gitonly.dev/break-glass=2s")
	i.soon(func() error {
		if i.suspension() != "" || i.onlyWindow().Status.ResumedAt == nil {
			return errors.New("the Kustomization has not been resumed")
		}
		return nil
	})
	i.Sync(t)
	i.outcomesAre("spec.suspend Reverted", "spec.suspend Reverted", " Reverted")
	i.eventSays("BreakGlassResumed")
}

func TestAnAppThatSomeoneElseSuspendedIsLeftSo(t *testing.T) {
	t.Parallel()
	i := sharedWorld(t).newIncident(t, standin.Flux).colleague("lead", cluster.Everywhere)
	i.run(`kubectl patch --type=merge -p '{"spec": {"suspend": true}}' -n flux-system kustomization/` + i.Name)
	i.fails("kubectl gitonly pause --reason INC-42 --app "+i.Name, "suspended already")
	i.nothingChanged()
}

func TestAPauseWhoseWriteIsRefusedLeavesNoWindowOpen(t *testing.T) {
	t.Parallel()
	i := sharedWorld(t).newIncident(t, standin.Flux).colleague("lead", cluster.Everywhere)
	i.world.Admin.Apply(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{operations: [UPDATE], apiGroups: [kustomize.toolkit.fluxcd.io], apiVersions: ["*"], resources: [kustomizations], resourceNames: [%[1]s]}]}
  validations: [{expression: "!has(object.spec.suspend)", message: nothing is ever suspended here}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, i.Name))
	i.soon(func() error {
		if i.responder.Shell(t, `kubectl patch --dry-run=server --type=merge -p '{"spec": {"suspend": true}}' -n flux-system kustomization/`+i.Name).OK() {
			return errors.New("the policy is not in force yet")
		}
		return nil
	})
	i.fails("kubectl gitonly pause --reason INC-42 --app "+i.Name, "nothing is ever suspended here", "closed again")
	if state := i.onlyWindow().Status.State; state == v1alpha1.StateOpen {
		t.Errorf("the window is %s", state)
	}
}

func TestTheGuardsRightToPatchOwnersServesOnlyPausesAndRollbacks(t *testing.T) {
	i := underOneEngine(t)
	flux := i.world.newIncident(t, standin.Flux)
	const entry = `"revision": "abc", "source": {"repoURL": "https://git.example.com/shop"}`
	app, kustomization, source := "-n argocd application/"+i.Name, "-n flux-system kustomization/"+flux.Name, "-n flux-system gitrepository/"+flux.Name
	i.world.gitops.ApplicationController.Shell(t, "kubectl patch --type=merge "+app+` -p '{"status": {"history": [{"id": 1, `+entry+`}]}}'`).Must(t)

	guard := i.as(i.world.ServiceAccount(t, "gitonly-system", "gitonly"))
	for _, write := range []struct {
		object, patch string
		allowed       bool
	}{
		{app, `{"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}`, true},
		{app, `{"operation": {"sync": {"prune": true, ` + entry + `}}}`, true},
		{app, `{"operation": {"sync": {` + strings.Replace(entry, "abc", strings.Repeat("ab", 20), 1) + `}}}`, true},
		{app, `{"operation": {"sync": {` + strings.Replace(entry, "abc", "unreviewed-branch", 1) + `}}}`, false},
		{kustomization, `{"spec": {"suspend": false}}`, true},
		{source, `{"spec": {"ref": {"commit": "abc"}}}`, true},
		{app, `{"operation": {"sync": {"revision": "abc", "source": {"repoURL": "https://git.example.com/other"}}}}`, false},
		{app, `{"operation": {"sync": {"manifests": ["{}"], ` + entry + `}}}`, false},
		{app, `{"spec": {"project": "other"}}`, false},
		{app, `{"status": {"history": []}}`, false},
		{app, `{"status": {"operationState": null}}`, true},
		{app, `{"status": {"operationState": {"phase": "Running", "operation": {"sync": {"manifests": ["{}"]}}}}}`, false},
		{app, `{"metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": "true"}}}`, false},
		{app, `{"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}`, false},
		{kustomization, `{"spec": {"path": "./other"}}`, false},
		{source, `{"spec": {"url": "https://git.example.com/other"}}`, false},
		{source, `{"spec": {"ref": {"branch": "other"}}}`, false},
	} {
		if command := "kubectl patch --dry-run=server --type=merge " + write.object + " -p '" + write.patch + "'"; write.allowed {
			guard.run(command)
		} else {
			guard.fails(command, "gitonly may only")
		}
	}
}

func TestARollbackThatTheGuardMayNotStartSaysSo(t *testing.T) {
	t.Parallel()
	i := newWorld(t, cluster.Options{}, cluster.Values{"rbac": cluster.Values{"pause": false}}).newIncident(t, standin.ArgoCDServerSide)
	const source = `"source": {"repoURL": "https://git.example.com/shop"}`
	i.world.gitops.ApplicationController.Shell(t, "kubectl patch --type=merge -n argocd application/"+i.Name+
		` -p '{"status": {"operationState": null, "history": [{"id": 1, "revision": "good", `+source+`}, {"id": 2, "revision": "bad", `+source+`}]}}'`).Must(t)
	i.soonFails("kubectl gitonly rollback --yes --reason INC-42 --app "+i.Name, "rbac.pause")
	if record := i.onlyWindow(); record.Status.State == v1alpha1.StateOpen || record.Status.Rollback.Phase != v1alpha1.RollbackRefused {
		t.Errorf("the window is %s, and its rollback %s", record.Status.State, record.Status.Rollback.Phase)
	}
}
