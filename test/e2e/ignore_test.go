package e2e

import (
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestAnApplicationsIgnoreDifferencesAreReadAsArgoCDReadsThem(t *testing.T) {
	t.Parallel()
	forEach(t, standin.ArgoCDModes, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		s := w.shopOf(t, engine, `{apiVersion: v1, kind: ConfigMap, metadata: {name: certs, annotations: {checksum/certs: a}}, data: {a: b}}`, `
spec:
  ignoreDifferences:
    - {group: apps, kind: Deployment, name: checkout, jsonPointers: [/spec/replicas, /spec/template/spec/containers/0/args]}
    - {group: "*", kind: "Deploy*", jqPathExpressions: ['.spec.template.spec.containers[].env[]? | select(.name == "BANNER" or .name == "TRACE")']}
    - {kind: Deployment, jsonPointers: [/spec/template/spec/containers/0/image]}
    - {kind: ConfigMap, jsonPointers: [/metadata/annotations/checksum~1certs, /data/*], managedFieldsManagers: [rotator]}`)

		expect(t, s.developer, allow, "kubectl scale deploy/checkout --replicas=7")
		expect(t, s.developer, allow, "kubectl set env deploy/checkout BANNER=sale TRACE=1")
		expect(t, s.developer, allow, `kubectl patch deploy/checkout --type=json -p '[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"-v"}]'`)
		result := expect(t, s.developer, deny, "kubectl set env deploy/checkout BANNER=other LOG_LEVEL=debug", "env[LOG_LEVEL].value")
		if verdictError(result, deny, []string{"BANNER"}) == nil {
			t.Errorf("the denial names an ignored field:\n%s", result)
		}
		// An empty group is the core group, not any group.
		expect(t, s.developer, deny, "kubectl set image deploy/checkout app=other")

		expect(t, s.developer, allow, "kubectl annotate cm/certs checksum/certs=b --overwrite")
		expect(t, s.developer, deny, `kubectl patch cm/certs -p '{"data":{"a":"pointers have no wildcards"}}'`)

		// A trusted manager's name opens nothing, and a field of its is Git's again once kubectl takes it.
		expect(t, s.developer, deny, `kubectl patch cm/checkout --field-manager=rotator -p '{"data":{"timeout":"6s"}}'`)
		expect(t, s.developer, deny, `echo '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "checkout"}, "data": {"timeout": "5s"}}' |
			kubectl apply --server-side --field-manager=rotator -f -`, "managedFields")
		expect(t, w.operator(t, s), allow, `kubectl patch cm/checkout --field-manager=rotator -p '{"data":{"timeout":"7s"}}'`)
		expect(t, s.developer, deny, `kubectl patch cm/checkout -p '{"data":{"timeout":"8s"}}'`)
		expect(t, s.developer, allow, `kubectl patch cm/checkout --field-manager=rotator -p '{"data":{"timeout":"9s"}}'`)

		expect(t, s.responder, allow, "kubectl annotate deploy/checkout gitonly.dev/break-glass=5m gitonly.dev/break-glass-reason=load")
		expect(t, s.responder, allow, "kubectl scale deploy/checkout --replicas=20", "the window does not hold spec.replicas")
	})
}

func TestABrokenIgnoreRuleIsNamedAndIgnoresNothing(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	for expression, cause := range map[string]string{
		".spec.replicas[":                      "unexpected token",
		"def spin: spin; spin":                 "limit of",
		`.spec[("x" | until(false; . + .))]`:   "limit of",
		`.spec.replicas | no_such_function(1)`: "function not defined",
	} {
		s := w.shopOf(t, standin.ArgoCDServerSide, "", "spec: {ignoreDifferences: [{group: apps, kind: Deployment, jqPathExpressions: ['"+expression+"']}]}")
		expect(t, s.developer, deny, "kubectl scale deploy/checkout --replicas=7", "An ignore rule could not be used", "jq expression", cause)
	}
}

func TestAnAnnotationInGitIgnoresFields(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		s := sharedWorld(t).shopOf(t, engine, `
apiVersion: v1
kind: ConfigMap
metadata: {name: flags, annotations: {gitonly.dev/ignore-fields: "/data/beta, /data/new"}}
data: {beta: "off", currency: EUR}`)
		expect(t, s.developer, allow, `kubectl patch cm/flags -p '{"data":{"beta":"on","new":"on"}}'`)
		expect(t, s.developer, deny, `kubectl patch cm/flags -p '{"data":{"currency":"USD"}}'`)
	})
}

func TestReplicasAreFreeUnderAnHPAFromGit(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		w.NeedControllers(t)
		s := w.shopOf(t, engine, "")

		// The real HPA controller scales up to its minimum, but an HPA made by hand frees nothing for people.
		expect(t, s.developer, allow, "kubectl autoscale deploy/checkout --name=by-hand --min=4 --max=9")
		cluster.Eventually(t, func() error {
			return s.developer.Shell(t, "kubectl get deploy/checkout -o jsonpath={.spec.replicas} | grep -x 4").Err()
		})
		s.Refresh(t)
		s.developer.Shell(t, "kubectl delete hpa/by-hand").Must(t)
		s.Sync(t)
		expect(t, s.developer, allow, "kubectl autoscale deploy/checkout --name=by-hand --min=1 --max=9")
		expect(t, s.developer, deny, "kubectl scale deploy/checkout --replicas=5")
		s.developer.Shell(t, "kubectl delete hpa/by-hand").Must(t)

		s.Commit(t, s.Manifests().With(t, `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: checkout}
spec: {minReplicas: 1, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec:
  maxReplicas: 9
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  metrics: [{type: Pods, pods: {metric: {name: jobs}, target: {type: AverageValue, averageValue: "5"}}}]`))
		s.Sync(t)
		expectSoon(t, s.developer, allow, "kubectl scale deploy/checkout --replicas=5", "HorizontalPodAutoscaler checkout will override")
		expect(t, s.developer, deny, "kubectl scale deploy/checkout --replicas=0")
		// Zero switches the HPA off, even where Git leaves replicas out. So does editing it in an older version.
		expectSoon(t, s.developer, deny, "kubectl scale deploy/worker --replicas=0")
		expect(t, s.developer, deny, "kubectl annotate horizontalpodautoscalers.v1.autoscaling/worker autoscaling.alpha.kubernetes.io/metrics-")
	})
}

func TestFluxsIgnoreRulesAndOptOutsAreHonoured(t *testing.T) {
	t.Parallel()
	s := sharedWorld(t).shopOf(t, standin.Flux, `
{apiVersion: v1, kind: ConfigMap, metadata: {name: seeded, annotations: {kustomize.toolkit.fluxcd.io/ssa: ifnotpresent}}, data: {a: b}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: merged, labels: {kustomize.toolkit.fluxcd.io/ssa: Merge}}, data: {a: b}}`, `
spec:
  ignore:
    - {paths: [/spec/replicas], target: {kind: "Deploy.*", labelSelector: app=checkout}}
    - {paths: [/data/timeout], target: {name: check}}
    - {paths: [/data/currency]}`)
	expect(t, s.developer, allow, "kubectl scale deploy/checkout --replicas=7")
	expect(t, s.developer, deny, `kubectl patch cm/checkout -p '{"data":{"timeout":"a name is matched whole"}}'`)
	expect(t, s.developer, allow, `kubectl patch cm/checkout -p '{"data":{"currency":"USD"}}'`)
	expect(t, s.developer, allow, `kubectl patch cm/seeded -p '{"data":{"a":"c"}}'`)
	expect(t, s.developer, deny, `kubectl patch cm/merged -p '{"data":{"a":"c"}}'`)
	expect(t, s.developer, deny, "kubectl annotate cm/seeded kustomize.toolkit.fluxcd.io/ssa-")
}
