package e2e

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const jobSpec = "{template: {spec: {serviceAccountName: jobs, restartPolicy: Never, containers: [{name: kubectl, image: kubectl}]}}}"

func TestAPersonInAPodIsAPerson(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		s := w.shopOf(t, engine, "")
		toolbox, operator := w.PodAccount(t, s.Namespace, "toolbox").Grant(t, s.Namespace, cluster.Editor, cluster.Responder), w.operator(t, s)
		const scale = "kubectl scale deploy/checkout --replicas="
		expect(t, toolbox, deny, scale+"0", "neither Git nor an operator started it", "identities.controllers")
		expect(t, toolbox, deny, "kubectl delete cm/checkout")
		expect(t, operator, allow, "kubectl delete cm/checkout")

		command := `kubectl patch deploy/checkout -p '{"spec":{"template":{"spec":{"containers":[{"name":"app","command":["sleep"]}]}}}}' --field-manager=`
		expect(t, operator, deny, command+"Mozilla")
		expect(t, operator, deny, `kubectl patch deploy/checkout --subresource=scale --type=merge -p '{"spec":{"replicas":1}}' --field-manager=Mozilla`)
		expect(t, operator, allow, command+"operator")
		expectRecord(t, w, s, "allowed", "containers[app].command")

		expect(t, toolbox, allow, "kubectl annotate deploy/checkout gitonly.dev/break-glass=10m gitonly.dev/break-glass-reason=load && "+scale+"9")
		s.Sync(t)
		expect(t, toolbox, allow, "kubectl get deploy/checkout -o jsonpath=replicas={.spec.replicas}", "replicas=9")
	})
}

func TestWhatGitStartedIsGitsWork(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		w.NeedControllers(t)
		s := w.shopOf(t, engine, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: jobs}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: `+jobSpec+`}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "0 3 1 1 *", jobTemplate: {spec: `+jobSpec+`}}}`)
		w.ServiceAccount(t, s.Namespace, "jobs").Grant(t, s.Namespace, cluster.Editor)
		s.developer.Shell(t, "kubectl create job tonight --from=cronjob/nightly").Must(t)
		s.developer.Apply(t, "{apiVersion: batch/v1, kind: Job, metadata: {name: mine, annotations: {helm.sh/hook: post-install}}, spec: "+jobSpec+"}")

		expect(t, w.InPodOfJob(t, s.Namespace, "migrate"), allow, "kubectl set env deploy/checkout MIGRATED=1")
		expectRecord(t, w, s, "allowed", `"fieldManager":"kubectl-set","startedBy":"git"`)
		expect(t, w.InPodOfJob(t, s.Namespace, "tonight"), allow, "kubectl scale deploy/checkout --replicas=0 && kubectl set env deploy/checkout BANNER=night")
		s.Sync(t)
		byHand := w.InPodOfJob(t, s.Namespace, "mine")
		expect(t, byHand, deny, "kubectl scale deploy/checkout --replicas=1")
		expect(t, byHand, deny, "kubectl set env deploy/checkout BANNER=mine")
	})
}

func TestIdentitiesWinOverThePodAndAnUnreadablePodIsRecorded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1, "identities": cluster.Values{
		"people": []string{"system:serviceaccount:*:operator"}, "controllers": []string{"system:serviceaccount:*:robot"},
	}})
	s := w.shopOf(t, standin.Flux, "")
	bare := func(name string) *cluster.User {
		return w.PodAccount(t, s.Namespace, name).Grant(t, s.Namespace, cluster.Editor)
	}
	const scale = "kubectl scale deploy/checkout --replicas="
	expect(t, w.operator(t, s), deny, scale+"4")
	expect(t, bare("robot"), allow, scale+"5")
	s.Sync(t)
	known := bare("known")
	expect(t, known, deny, scale+"6")

	w.Admin.Shell(t, `kubectl delete clusterrolebinding/gitonly-view && kubectl get clusterrole/gitonly -o yaml | sed 's/- pods$/- nothing/' | kubectl replace -f -`).Must(t)
	cluster.Eventually(t, func() error {
		return w.Admin.Shell(t, "! kubectl auth can-i get pods --as=system:serviceaccount:gitonly-system:gitonly").Err()
	})
	expect(t, known, deny, scale+"7")
	expect(t, bare("unknown"), allow, scale+"8")
	expectRecord(t, w, s, "allowed", "pod could not be read")
	if !strings.Contains(w.guard.Log(), "reading Pod "+s.Namespace+"/unknown-") {
		t.Error("the log does not name the pod")
	}
}

func TestADeletionThroughAHubIsRecorded(t *testing.T) {
	t.Parallel()
	// A hub's account would make a spoke of the shared world.
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1})
	s := w.shopOf(t, standin.ArgoCDClientSide, "")
	hub := w.ServiceAccount(t, "kube-system", "argocd-manager").Grant(t, s.Namespace, cluster.Editor).In(t, s.Namespace)
	expect(t, w.gitops.ApplicationController.In(t, s.Namespace), allow, "kubectl delete deploy/worker")
	expect(t, hub, allow, "kubectl delete cm/checkout")
	expectRecord(t, w, s, "allowed", "may be a prune or a person")
	if entries := w.Admin.Kubectl(t, "-n", s.Namespace, "get", "auditentries").Stdout; strings.Contains(entries, "worker") {
		t.Errorf("the controller's own deletion is recorded:\n%s", entries)
	}
}

func TestOnlyArgoCDServerAddsToItsSecret(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, "{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret}}")
	const add = `kubectl patch secret/argocd-secret -p '{"stringData":{"admin.password":"x"}}' --field-manager=argocd-server`
	expect(t, s.developer, deny, add)
	expect(t, w.ui(t, s), deny, add) // That is another namespace's server.
	expect(t, w.OperatorAccount(t, s.Namespace, "argocd-server").Grant(t, s.Namespace, cluster.Editor), allow, add)
}

func TestAJobsScaleDoesNotOpenTheWayForAPersons(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		w.NeedControllers(t)
		s := w.shopOf(t, engine, `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: `+jobSpec+`}`)
		w.ServiceAccount(t, s.Namespace, "jobs").Grant(t, s.Namespace, cluster.Editor)
		job := w.InPodOfJob(t, s.Namespace, "migrate")

		expect(t, job, allow, "kubectl scale deploy/checkout deploy/worker --replicas=0")
		expectRecord(t, w, s, "allowed", `"name":"checkout"`)
		expect(t, s.developer, deny, "kubectl scale deploy/checkout --replicas=8", "spec.replicas: 0 -> 8")
		expect(t, job, allow, "kubectl scale deploy/checkout --replicas=1")
		expect(t, s.developer, deny, "kubectl scale deploy/checkout --replicas=8")
		// Git leaves the worker's replicas out.
		expect(t, s.developer, allow, "kubectl scale deploy/worker --replicas=8")
	})
}
