package e2e

import (
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// Like those in field_cases_test.go, these come from other projects' public bug reports.

// kustomize-controller 871. test/engines has the same under real Flux.
func TestAnAccountIsAnEngineForWhatItsOwnOwnerApplies(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s, tenants := w.shopOf(t, standin.Flux, ""), w.shopOf(t, standin.Flux, "")
	account := w.ServiceAccount(t, standin.FluxNamespace, tenants.Name).Grant(t, cluster.Everywhere, cluster.Editor).In(t, s.Namespace)
	w.Admin.Shell(t, `kubectl -n flux-system patch kustomization/`+tenants.Name+` --type=merge -p '{"spec":{"serviceAccountName":"`+tenants.Name+`"}}'`).Must(t)

	takeOver := `kubectl patch configmap/checkout -p '{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"` + tenants.Name + `"}}}'`
	expect(t, account, deny, takeOver)
	expect(t, s.developer, deny, takeOver+" --field-manager=kustomize-controller")
	expectSoon(t, account, allow, takeOver+" --field-manager=kustomize-controller")
	expect(t, account, deny, "kubectl set env deployment/checkout BANNER=mine --field-manager=kustomize-controller")
}

// flux2 3462
func TestSuspendingASourceIsAsSuspendingItsOwner(t *testing.T) {
	t.Parallel()
	s := sharedWorld(t).shopOf(t, standin.Flux, `
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: apps}
spec: {interval: 1m, url: "https://git.example.com/apps"}`)
	const suspend = `kubectl patch gitrepository/apps --type=merge --field-manager=flux -p '{"spec":{"suspend":true}}'`
	denied := expect(t, s.responder, deny, suspend, "spec.suspend: (none) -> true")
	expect(t, s.responder, allow, lineAfter(t, denied, "Emergency: "))
	expect(t, s.responder, allow, suspend)
	expect(t, s.developer, allow, `kubectl patch gitrepository/apps --type=merge --field-manager=flux -p '{"spec":{"suspend":false}}'`)
}

// kube-downscaler 43
func TestAPersonMayPutBackTheValueThatAControllerOverwrote(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		s := w.shopOf(t, engine, "")
		downscaler := w.operator(t, s)
		expect(t, downscaler, allow, `kubectl patch deployment/checkout --field-manager=downscaler -p '{"spec":{"replicas":0}}'`)
		expectRecord(t, w, s, "allowed", "spec.replicas")
		expect(t, s.developer, deny, "kubectl scale deployment/checkout --replicas=4")
		expectSoon(t, s.developer, allow, "kubectl scale deployment/checkout --replicas=3")

		t.Log("Once Git has another value, only that one counts.")
		s.CommitPatch(t, "Deployment/checkout", "spec: {replicas: 5}")
		s.Sync(t)
		expect(t, s.developer, deny, "kubectl scale deployment/checkout --replicas=3")
		expect(t, downscaler, allow, "sleep 1; kubectl scale deployment/checkout --replicas=0")
		expectSoon(t, s.developer, deny, "kubectl scale deployment/checkout --replicas=3")
		expectSoon(t, s.developer, allow, "kubectl scale deployment/checkout --replicas=5")
	})
}

// openshift-apiserver 508. A CRD stands in for OpenShift's API server, which calls the same webhooks.
func TestDeletingAProjectIsDeletingItsNamespace(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	w.Admin.Apply(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: projects.project.openshift.io}
spec:
  group: project.openshift.io
  names: {kind: Project, plural: projects}
  scope: Cluster
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`)
	w.Admin.Shell(t, "kubectl wait --for=condition=Established crd/projects.project.openshift.io").Must(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, "")
	w.CreateNamespace(t, s.Name+"-empty")
	for _, name := range []string{s.Name, s.Name + "-empty"} {
		w.Admin.Apply(t, "{apiVersion: project.openshift.io/v1, kind: Project, metadata: {name: "+name+"}}")
	}

	const remove = "kubectl delete projects.project.openshift.io/"
	expect(t, s.developer, allow, remove+s.Name+"-empty")
	expectSoon(t, s.developer, deny, remove+s.Name, "Namespace "+s.Name+" holds objects managed by Argo CD Application")
	expect(t, w.Admin, allow, lineAfter(t, expect(t, w.Admin, deny, remove+s.Name), "Emergency: "))
	expect(t, w.Admin, allow, remove+s.Name)
}

// flux2 811. These are the commands of "Retiring an engine", in docs/guides/upgrade.md.
func TestTheMarksOfAnEngineThatHasBeenRemovedCanBeTakenOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, nil)
	s := w.shopOf(t, standin.Flux, "")
	w.lastResort(t).Shell(t, "kubectl delete crd/kustomizations.kustomize.toolkit.fluxcd.io").Must(t)
	admin := w.Admin.In(t, s.Namespace)

	const unmark = "label deployments,configmaps -A -l kustomize.toolkit.fluxcd.io/name kustomize.toolkit.fluxcd.io/name- kustomize.toolkit.fluxcd.io/namespace-"
	expectSoon(t, admin, deny, "kubectl "+unmark, "Retiring an engine")
	expect(t, admin, allow, "kubectl --as=admin --as-group=gitonly:emergency --as-group=system:masters "+unmark)
	expectRecord(t, w, s, "emergency", "kustomize.toolkit.fluxcd.io/name")
	expect(t, s.developer, allow, "kubectl set env deployment/checkout BANNER=free && kubectl delete configmap/checkout")
}

// argo-cd 19674
func TestTheDenialOfANamespacesLabelPointsToWhereItIsDeclared(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, "", "spec: {syncPolicy: {managedNamespaceMetadata: {labels: {team: shop}}}}")
	w.gitops.ApplicationController.KubectlWithInput(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+s.Namespace+", labels: {team: shop}}}",
		"apply", "--server-side", "--field-manager=argocd-controller", "-f", "-").Must(t)
	denied := expect(t, s.developer, deny, "kubectl label --overwrite namespace/"+s.Namespace+" team=other",
		"Change it in that Application, under spec.syncPolicy.managedNamespaceMetadata.")
	if linesWith(denied.Stderr, standin.RepoURL)+linesWith(denied.Stderr, "propose") > 0 {
		t.Errorf("the app's folder does not have the label:\n%s", denied)
	}
	expect(t, s.developer, deny, "kubectl scale deployment/checkout --replicas=9", "Change it in Git: "+standin.RepoURL)
}

func TestTheDenialOfANewRuleShowsThatRule(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.Flux, `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules:
  - {apiGroups: [""], resources: [configmaps, services], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}`)
	const rule = `{"verbs":["get","list","watch","create","update","patch"],"apiGroups":[""],"resources":["secrets"]}`
	patch := func(operation string) string { return "kubectl patch role/reader --type=json -p '[" + operation + "]'" }
	admin := w.Admin.In(t, s.Namespace)
	expect(t, admin, deny, patch(`{"op":"add","path":"/rules/-","value":`+rule+`}`), "rules: [...] -> [...,"+rule+"]")
	expect(t, admin, deny, patch(`{"op":"remove","path":"/rules/0"}`), `"resources":["configmaps","services"]},...] -> [...]`)
}

// cert-manager 5817
func TestDeletingACRDThatWasInstalledByHandCountsAsDeletingItsObjectsFromGit(t *testing.T) {
	t.Parallel()
	// Where any object's owner is unknown, as in the shared world, a CRD that the guard may not list is never free to delete.
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1})
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		var crd *standin.Object
		s := w.newShopWith(t, engine, func(all standin.Manifests) standin.Manifests {
			crd = all.Get(t, "CustomResourceDefinition/queues."+all.Get(t, "Queue/orders").GroupVersionKind().Group)
			w.Admin.Apply(t, standin.Manifests{crd}.YAML(t))
			standin.WaitUntilServed(t, w.Client, crd)
			return all.Only(t, "Queue/orders")
		})
		deletion := "kubectl delete --wait=false crd/" + crd.GetName()
		expectSoon(t, s.developer, deny, deletion, s.Name)
		expect(t, s.developer, allow, "kubectl label crd/"+crd.GetName()+" installed=by-hand")
		s.Commit(t, nil)
		s.Sync(t)
		expectSoon(t, s.developer, allow, deletion)
	})
}
