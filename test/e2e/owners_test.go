package e2e

import (
	"fmt"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const childApplication = `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: child}
spec:
  project: default
  source: {repoURL: "https://git.example.com/shop/child", path: prod, targetRevision: main, directory: {recurse: false}}
  destination: {server: "https://kubernetes.default.svc", namespace: APP}
  syncPolicy: {automated: {selfHeal: true}}`

func patchChild(patch string) string {
	return "kubectl patch applications.argoproj.io/child --field-manager=argocd-server --type=merge -p '" + patch + "'"
}

// argo-cd 4808
func TestAnApplicationThatAParentManagesIsGuardedLikeAnyObject(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		s := w.shopOf(t, engine, childApplication)
		ui, controller := w.ui(t, s), w.gitops.ApplicationController.In(t, s.Namespace)
		source := func(path, revision string) string {
			return fmt.Sprintf(`{"repoURL":"https://git.example.com/shop/child","path":%q,"targetRevision":%q}`, path, revision)
		}
		finishOperation := func() {
			controller.Shell(t, `kubectl patch applications.argoproj.io/child --field-manager=argocd-application-controller --type=merge -p '{"operation":null,"status":{"sync":{"revision":"abc"},"history":[{"revision":"old","source":`+source("earlier", "main")+`}]}}'`).Must(t)
		}
		finishOperation()

		for _, patch := range []string{
			`{"spec":{"syncPolicy":{"automated":{"selfHeal":false}}}}`,
			`{"spec":{"syncPolicy":{"automated":{"enabled":false}}}}`,
			`{"spec":{"syncPolicy":null}}`,
			`{"spec":{"ignoreDifferences":[{"kind":"*","jsonPointers":["/spec"]}]}}`,
			`{"spec":{"source":{"kustomize":{"images":["app:hotfix"]}}}}`,
			`{"metadata":{"annotations":{"argocd.argoproj.io/skip-reconcile":"true"}}}`,
			`{"spec":{"source":{"helm":{"valuesObject":{"replicaCount":0}}}}}`,
			`{"operation":{"sync":{"manifests":["{}"]}}}`,
			`{"operation":{"sync":{"source":` + source("elsewhere", "main") + `}}}`,
		} {
			expect(t, ui, deny, patchChild(patch))
		}
		for _, status := range []string{`{"operationState":{"operation":{"sync":{"manifests":["{}"]}}}}`, `{"resources":[{"requiresPruning":true}]}`} {
			expect(t, s.developer, deny, `kubectl patch applications.argoproj.io/child --type=merge -p '{"status":`+status+`}'`, "status.")
		}
		expect(t, s.developer, allow, `kubectl patch applications.argoproj.io/child --type=merge -p '{"status":{"operationState":{"phase":"Terminating"}}}'`)
		expect(t, ui, deny, "kubectl delete applications.argoproj.io/child", "hides who is acting")

		expect(t, ui, allow, patchChild(`{"metadata":{"annotations":{"argocd.argoproj.io/refresh":"hard"}}}`))
		// argocd-server drops false values from the spec when it stores a request.
		expect(t, ui, allow, patchChild(`{"spec":{"source":{"directory":null}},"operation":{"sync":{"revision":"abc","source":`+source("prod", "main")+`}}}`))
		finishOperation()
		expect(t, ui, warn, patchChild(`{"operation":{"initiatedBy":{"username":"admin"},"sync":{"revision":"old","source":`+source("earlier", "main")+`}}}`))
		finishOperation()
		expectRecord(t, w, s, "warned", `"viaUI":true,"initiatedBy":"admin"`)

		expect(t, s.responder, allow, "kubectl annotate applications.argoproj.io/child gitonly.dev/break-glass=30m gitonly.dev/break-glass-reason='stop the sync'")
		expect(t, ui, deny, patchChild(`{"spec":{"syncPolicy":null}}`), "hides who is acting")
		expect(t, s.responder, allow, `kubectl patch applications.argoproj.io/child --type=merge -p '{"spec":{"syncPolicy":null}}'`)
		s.Sync(t)
		s.Sync(t)
		if got := s.responder.Shell(t, "kubectl get applications.argoproj.io/child -o jsonpath={.spec.syncPolicy}").Must(t).Stdout; got != "" {
			t.Errorf("the parent's sync brought auto-sync back: %s", got)
		}
	})
}

func TestAnApplicationSetOwnsWhatItGenerates(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, "")
	uid := s.developer.KubectlWithInput(t, `
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: fleet}
spec: {ignoreApplicationDifferences: [{jsonPointers: [/spec/source/targetRevision]}]}`, "create", "-f", "-", "-o", "jsonpath={.metadata.uid}").Must(t).Stdout
	generator := w.PodAccount(t, standin.ArgoCDNamespace, "argocd-applicationset-controller").Grant(t, cluster.Everywhere, cluster.Editor).In(t, s.Namespace)
	child := standin.Parse(t, standin.Expand(childApplication, s.Name)).Patch(t, "Application/child",
		fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: fleet, uid: %s}]}", uid))
	generator.KubectlWithInput(t, child.YAML(t), "create", "--field-manager=argocd-applicationset-controller", "-f", "-").Must(t)

	expect(t, w.ui(t, s), deny, patchChild(`{"spec":{"syncPolicy":null}}`), "Argo CD ApplicationSet "+s.Namespace+"/fleet")
	expectSoon(t, w.ui(t, s), allow, patchChild(`{"spec":{"source":{"targetRevision":"preview"}}}`))
	expect(t, generator, allow, `kubectl patch applications.argoproj.io/child --field-manager=argocd-applicationset-controller --type=merge -p '{"spec":{"project":"other"}}'`)
}

func TestChangingAnOwnerThatWasAppliedByHandWarns(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, "")
	s.developer.Apply(t, standin.Expand(childApplication, s.Name))
	edited := standin.Parse(t, standin.Expand(childApplication, s.Name)).Patch(t, "Application/child", "spec: {project: other}")

	expect(t, s.developer, warn, "kubectl apply -f "+w.WriteFile(t, "app-*.yaml", []byte(edited.YAML(t))), "was applied by hand")
	expect(t, w.ui(t, s), allow, patchChild(`{"operation":{"sync":{}}}`))
	expect(t, w.ui(t, s), deny, patchChild(`{"operation":{"sync":{"manifests":["{}"]}}}`))
	expect(t, s.developer, warn, "kubectl delete applications.argoproj.io/child")
}

func TestSuspendingAKustomizationIsAHandChangeAndResumingIsNot(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.Flux, `
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: child}, spec: {sourceRef: {kind: GitRepository, name: shop}}}`)
	flux := func(patch string) string {
		return "kubectl patch kustomizations/child --field-manager=flux --type=merge -p '" + patch + "'"
	}
	expect(t, s.developer, allow, flux(`{"metadata":{"annotations":{"reconcile.fluxcd.io/requestedAt":"now"}}}`))
	expect(t, s.developer, deny, flux(`{"spec":{"suspend":true}}`))
	expect(t, s.responder, allow, "kubectl annotate kustomizations/child gitonly.dev/break-glass=30m gitonly.dev/break-glass-reason=test")
	expect(t, s.responder, allow, flux(`{"spec":{"suspend":true}}`))
	expect(t, s.developer, allow, flux(`{"spec":{"suspend":false}}`))
}

func TestATenantsImpersonatedAccountIsAnEngineOnlyForItsOwnObjects(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	mine, other := w.shopOf(t, standin.Flux, "", "spec: {serviceAccountName: tenant}"), w.shopOf(t, standin.Flux, "")
	w.ServiceAccount(t, standin.FluxNamespace, "tenant").Grant(t, cluster.Everywhere, cluster.Editor)
	apply := "kubectl --as=system:serviceaccount:flux-system:tenant set env deploy/checkout --field-manager=kustomize-controller BANNER=new"

	expect(t, w.gitops.KustomizeController.In(t, mine.Namespace), allow, apply)
	expect(t, w.gitops.KustomizeController.In(t, other.Namespace), deny, apply, "add it to the chart's value identities.engines")
}

func TestAnOrphanNeedsProof(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, "")
	controller := w.gitops.ApplicationController.In(t, standin.ArgoCDNamespace)
	edit := `kubectl patch cm/checkout -p '{"data":{"timeout":"1s"}}'`

	// In a Git outage, Argo CD flags everything for pruning.
	controller.Shell(t, fmt.Sprintf(`kubectl patch applications.argoproj.io/%s --type=merge -p '{"status":{"resources":[
		{"kind":"ConfigMap","namespace":%[1]q,"name":"checkout","status":"Unknown","requiresPruning":true},
		{"group":"apps","kind":"Deployment","namespace":%[1]q,"name":"checkout","status":"OutOfSync","requiresPruning":true}]}}'`, s.Name)).Must(t)
	expectSoon(t, s.developer, warn, "kubectl scale deploy/checkout --replicas=1")
	expect(t, s.developer, deny, edit)
	expect(t, s.developer, deny, "kubectl delete --wait=false namespace/"+s.Namespace, "holds objects managed by")

	controller.Shell(t, "kubectl delete applications.argoproj.io/"+s.Name).Must(t)
	expectSoon(t, s.developer, warn, edit)
}
