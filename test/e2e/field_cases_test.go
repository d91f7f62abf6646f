package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// These are situations from other projects' public bug reports, each named in a comment.

// argo-cd 8683, kustomize-controller 410
func TestAMarkThatAnOperatorCopiedIsNotOwnership(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.Flux, "")
	w.operator(t, s).KubectlWithInput(t, standin.Expand(`
apiVersion: v1
kind: ConfigMap
metadata: {name: child, annotations: {argocd.argoproj.io/tracking-id: "APP:apps/Deployment:APP/checkout"}}
data: {a: b}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: child, labels: {kustomize.toolkit.fluxcd.io/name: APP, kustomize.toolkit.fluxcd.io/namespace: flux-system}}
spec: {selector: {matchLabels: {app: child}}, template: {metadata: {labels: {app: child}}, spec: {containers: [{name: app, image: db}]}}}
`, s.Name), "create", "--field-manager=operator", "-f", "-").Must(t)

	expect(t, s.developer, allow, `kubectl patch cm/child -p '{"data":{"a":"c"}}'`)
	expect(t, s.developer, allow, "kubectl set image sts/child app=other")
	expect(t, s.developer, allow, "kubectl scale sts/child --replicas=2")
}

// argo-cd 15101, 27907, 23368
func TestObjectsWithOddMarksOrNoneAreGuarded(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		s := sharedWorld(t).shopOf(t, engine, anyKind("APP.example.com", "Widget")+`---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "APP:b"}}`)
		expect(t, s.developer, deny, "kubectl delete clusterrole/"+s.Name+":b")
		expectSoon(t, s.developer, deny, "kubectl delete crd/widgets."+s.Name+".example.com")
		expect(t, s.developer, deny, `kubectl patch crd/widgets.`+s.Name+`.example.com --type=merge -p '{"spec":{"names":{"shortNames":["w"]}}}'`)
		expect(t, s.developer, deny, "kubectl set env deploy/checkout DEBUG=1")
	})
}

// argo-cd 8501
func TestAStatefulSetIsOrphanedOnlyUnderBreakGlass(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	w.NeedControllers(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, image: db}]}}}`)
	expect(t, s.responder, deny, "kubectl delete sts/db --cascade=orphan")
	expect(t, s.responder, allow, "kubectl annotate sts/db gitonly.dev/break-glass=10m gitonly.dev/break-glass-reason='grow the volumes'")
	expect(t, s.responder, allow, "kubectl delete sts/db --cascade=orphan", "a deletion is not held")
}

// argo-rollouts 4412, 3854
func TestARolloutIsSteeredButItsRouteIsLeftToItsController(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	w.Admin.Apply(t, anyKind("argoproj.io", "Rollout")+"---"+anyKind("mesh.example.com", "Route"))
	w.Admin.Shell(t, "kubectl wait --for=condition=Established crd/rollouts.argoproj.io crd/routes.mesh.example.com").Must(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, `
{apiVersion: argoproj.io/v1, kind: Rollout, metadata: {name: web}, spec: {replicas: 2}}
---
{apiVersion: mesh.example.com/v1, kind: Route, metadata: {name: web}, spec: {backends: [{host: stable, weight: 100}, {host: canary, weight: 0}]}}`)

	expect(t, s.developer, allow, `kubectl patch rollouts/web --type=merge -p '{"spec":{"paused":true}}'`)
	expect(t, s.developer, allow, `kubectl patch rollouts/web --type=merge -p '{"spec":{"paused":false},"status":{"promoteFull":true}}'`)
	expect(t, s.developer, allow, `kubectl patch rollouts/web --type=merge -p '{"spec":{"restartAt":"2026-01-01T00:00:00Z"}}'`)

	shift := `kubectl patch routes/web --field-manager=rollouts-controller --type=json -p '[{"op":"replace","path":"/spec/backends/1/weight","value":20}]'`
	expect(t, s.developer, deny, shift)
	expect(t, w.operator(t, s), allow, shift)
}

// kustomize-controller 1388
func TestDeletingWhatGitHasDroppedOnlyWarns(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		s := sharedWorld(t).shopOf(t, engine, "", "spec: {prune: false}")
		s.Commit(t, s.Manifests().Without(t, "ConfigMap/checkout"))
		s.Sync(t)
		expectSoon(t, s.developer, warn, "kubectl delete cm/checkout", "no longer has it in Git")
	})
}

// helm-controller 299
func TestAHelmReleasesObjectIsGuardedWithoutDriftDetection(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.Flux, "")
	w.Admin.In(t, s.Namespace).Apply(t, `
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts}, spec: {url: "https://bot:hunter2@charts.example.com"}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cache}
spec:
  chart: {spec: {chart: redis, version: 1.2.3, sourceRef: {kind: HelmRepository, name: charts}}}
  driftDetection: {ignore: [{paths: [/data/free]}]}`)
	// As Helm 3 leaves it: an Update entry in managedFields, no last-applied, and no inventory.
	helm := w.PodAccount(t, standin.FluxNamespace, "helm-controller").Grant(t, cluster.Everywhere, cluster.Editor).In(t, s.Namespace)
	helm.KubectlWithInput(t, standin.Expand(`
apiVersion: v1
kind: ConfigMap
metadata: {name: cache, labels: {helm.toolkit.fluxcd.io/name: cache, helm.toolkit.fluxcd.io/namespace: APP}}
data: {size: 1Gi, free: "1"}`, s.Name), "create", "--field-manager=helm-controller", "-f", "-").Must(t)

	edit := `kubectl patch cm/cache -p '{"data":{"size":"2Gi"}}'`
	expectSoon(t, s.developer, deny, edit, "Flux HelmRelease "+s.Namespace+"/cache", "https://charts.example.com, chart redis, revision 1.2.3")
	if said := s.developer.Shell(t, edit).Stderr; strings.Contains(said, "revert") || strings.Contains(said, "hunter2") {
		t.Errorf("the denial promises a revert, or shows a password:\n%s", said)
	}
	expect(t, s.developer, allow, `kubectl patch cm/cache -p '{"data":{"free":"2"}}'`)
	expect(t, helm, allow, `kubectl patch cm/cache --field-manager=helm-controller -p '{"data":{"size":"3Gi"}}'`)
}

// flux2 2526
func TestARestartUnderFluxIsAllowedWithAWordOfWarning(t *testing.T) {
	t.Parallel()
	s := sharedWorld(t).shopOf(t, standin.Flux, "")
	expect(t, s.developer, allow, "kubectl rollout restart deploy/checkout", "restarts the pods a second time")
	if said := expect(t, s.developer, allow, "kubectl rollout restart deploy/worker --field-manager=flux-client-side-apply").Stderr; said != "" {
		t.Errorf("following the advice should end it, but: %s", said)
	}
}

// kyverno 9551
func TestKubernetesOwnControllersDeleteManagedObjects(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	w.NeedControllers(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, "")
	engine := w.gitops.ApplicationController.In(t, s.Namespace)

	uid := engine.Shell(t, "kubectl create cm parent -o jsonpath={.metadata.uid}").Must(t).Stdout
	engine.Shell(t, fmt.Sprintf(`kubectl patch cm/checkout -p '{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"parent","uid":%q}]}}'`, uid)).Must(t)
	expect(t, s.developer, allow, "kubectl delete cm/parent && kubectl wait --for=delete cm/checkout --timeout=2m")
	expect(t, engine, allow, "kubectl delete namespace/"+s.Namespace+" --timeout=2m")
}

// velero 7848, Reloader 1015, chaos-mesh 4395
func TestOperatorsGoAboutTheirWork(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		s := w.shopOf(t, engine, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: APP}
webhooks:
  - {name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://127.0.0.1:1", caBundle: Cg==}}`)
		operator := w.operator(t, s)
		expect(t, operator, allow, "kubectl set env deploy/checkout --field-manager=Reloader STAKATER_CHECKOUT_CONFIGMAP=abc")
		expect(t, operator, allow, `kubectl patch validatingwebhookconfiguration/`+s.Name+` --field-manager=cainjector -p '{"webhooks":[{"name":"a.example.com","clientConfig":{"caBundle":"YQ=="}}]}'`)

		backup := s.developer.Shell(t, "kubectl get cm/checkout -o json --show-managed-fields").Must(t).Stdout
		fields := s.developer.Shell(t, "kubectl get cm/checkout -o jsonpath={.metadata.managedFields}").Must(t).Stdout
		expect(t, operator, allow, "kubectl delete cm/checkout")
		operator.KubectlWithInput(t, strings.Replace(backup, `"resourceVersion"`, `"selfLink"`, 1), "create", "--field-manager=velero-server", "-f", "-").Must(t)
		expect(t, operator, allow, `kubectl patch cm/checkout --field-manager=velero-server --type=merge -p '{"metadata":{"managedFields":`+fields+`}}'`)

		// The same account is a person when it runs kubectl, and so is its token outside a pod.
		expect(t, operator, deny, "kubectl set env deploy/checkout BANNER=hotfix")
		outside := w.ServiceAccount(t, s.Namespace, "operator").In(t, s.Namespace)
		expect(t, outside, deny, "kubectl set env deploy/checkout --field-manager=Reloader BANNER=hotfix")
	})
}

func TestFinishedJobsAndHooksMayBeDeleted(t *testing.T) {
	t.Parallel()
	s := sharedWorld(t).shopOf(t, standin.ArgoCDServerSide, `
{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {argocd.argoproj.io/hook: PreSync}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec: {managedBy: example.com/nobody, template: {spec: {restartPolicy: Never, containers: [{name: app, image: migrate}]}}}`)
	expect(t, s.developer, allow, "kubectl delete cm/hook")
	expect(t, s.developer, deny, "kubectl delete job/migrate")
	expect(t, s.developer, allow, `kubectl patch job/migrate --subresource=status --type=merge -p '{"status":{"startTime":"2026-01-01T00:00:00Z","conditions":[{"type":"FailureTarget","status":"True"},{"type":"Failed","status":"True"}]}}'`)
	expect(t, s.developer, allow, "kubectl delete job/migrate")
}

func TestAMalformedTrackingIDIsNamedAndGuardsNothing(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, "")
	s.developer.Apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: odd, annotations: {argocd.argoproj.io/tracking-id: "shop:\e[2Jnonsense"}}}`)
	expect(t, s.developer, allow, `kubectl patch cm/odd -p '{"data":{"a":"b"}}'`, `"shop:\x1b[2Jnonsense" is not APP:GROUP/KIND:NAMESPACE/NAME`)
}
