package doctor_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"gitonly.dev/gitonly/internal/plugin/cli"
	"gitonly.dev/gitonly/internal/plugin/doctor"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/test/inmemory"
)

// Each function gives an object of inmemory.Shop, or a new one, with more members.
func object(apiVersion, kind, namespace, name string) func(metadata, members string) string {
	return func(metadata, members string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s, %s}, %s}\n---\n", apiVersion, kind, namespace, name, metadata, members)
	}
}

var (
	application   = object("argoproj.io/v1alpha1", "Application", "argocd", "shop")
	kustomization = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "pay", "pay")
	helmRelease   = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "pay", "cache")
	checkout      = object("apps/v1", "Deployment", "shop", "checkout")
	claim         = object("v1", "PersistentVolumeClaim", "pay", "ledger")
	binding       = object("rbac.authorization.k8s.io/v1", "RoleBinding", "shop", "on-call")
	validating    = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "gitonly")
	autoscaler    = object("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "checkout")("", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}}")
	labelTracking = object("v1", "ConfigMap", "argocd", "argocd-cm")("", "data: {application.resourceTrackingMethod: label}")
	onlyLabelled  = checkout("labels: {app.kubernetes.io/instance: shop}, annotations: {argocd.argoproj.io/tracking-id: null}", "")
)

func settings(text string) string {
	return object("v1", "ConfigMap", "gitonly-system", "gitonly")("", fmt.Sprintf("data: {config.yaml: %q}", text))
}

func workload(namespace, account, container string) string {
	return object("apps/v1", "Deployment", namespace, account)("", fmt.Sprintf("spec: {template: {spec: {serviceAccountName: %s, containers: [%s]}}}", account, container))
}

func setByHand(fields, members string) string {
	return checkout("managedFields: [{manager: kubectl-patch, operation: Update, fieldsV1: {f:spec: {"+fields+": {}}}}]", "spec: {"+members+"}")
}

func hub(heartbeat string) string {
	const identity = "identity: 'system:serviceaccount:kube-system:argocd-manager'"
	return object("gitonly.dev/v1alpha1", "Hub", "", "hub-1")(fmt.Sprintf("managedFields: [{manager: gitonly-link, operation: Update, time: %q}]", heartbeat),
		fmt.Sprintf("spec: {name: central, engine: Argo CD, %s, heartbeat: %q, since: %[2]q}", identity, heartbeat)) +
		object("gitonly.dev/v1alpha1", "Mirror", "", "far-1")("", "spec: {hub: hub-1, "+identity+", owner: {engine: Argo CD, kind: Application, name: far}, object: '{}'}")
}

func spoke(status string) string {
	return object("gitonly.dev/v1alpha1", "Spoke", "", "east-1")("", fmt.Sprintf(
		"status: {name: east, reportedAt: %q, guardSeen: %[1]q, %s}", time.Now().Add(time.Hour).UTC().Format(time.RFC3339), status))
}

// Each row changes a healthy cluster. Want is part of the finding or of its fix, and empty if the check must pass.
var rows = []struct{ check, objects, removed, want string }{
	{check: "guard-missing", removed: "mutatingwebhookconfigurations//zz-gitonly", want: "mutate.gitonly.dev is not registered"},
	{check: "guard-config", objects: settings("mode: off"), want: `"off" is not one of`},
	{check: "guard-config", removed: "configmaps/gitonly-system/gitonly", want: "A new replica will not start"},
	{check: "guard-crds", removed: "auditentries//", want: "auditentries.gitonly.dev is missing"},
	{check: "guard-not-ready", removed: "the guard", want: "has no ready replica"},
	{check: "guard-not-enforcing", removed: "the guard", want: "could not ask the guard"},
	{check: "guard-not-enforcing", objects: validating("annotations: {gitonly.dev/rendered: other}", ""), want: "some writes may pass unchecked"},
	{check: "engine-identity", objects: workload("cd", "cd", "{args: [/usr/local/bin/argocd-application-controller]}"), want: "- system:serviceaccount:cd:cd"},
	{check: "engine-identity", objects: workload("cd", "ui", "{args: [argocd-server]}"), want: "People's edits through it would pass"},
	{check: "engine-identity", objects: workload("cd", "kustomize-controller", "{image: fluxcd/kustomize-controller:v1}"), want: "flux:\n  namespaces:\n  - flux-system\n  - cd"},
	{check: "engine-identity", objects: workload("kube-system", "other", "{image: rancher/helm-controller}")},
	{
		check: "flux-default-account", want: "defaultServiceAccount: tenant",
		objects: workload("flux-system", "helm-controller", "{image: fluxcd/helm-controller, args: [--default-service-account, tenant]}"),
	},
	{check: "tracking-label", objects: labelTracking + onlyLabelled, want: "trackingLabel: app.kubernetes.io/instance"},
	{check: "tracking-label", objects: labelTracking + onlyLabelled + settings("argocd: {trackingLabel: app.kubernetes.io/instance}")},
	{check: "exempts-everyone", objects: settings(`identities: {controllers: ["*"]}`), want: "matches every user"},
	{
		check: "orphaned-pause", want: `-p '{"spec":{"suspend":null}}'`,
		objects: kustomization("managedFields: [{manager: gitonly-pause, fieldsV1: {f:spec: {f:suspend: {}}}}]", "spec: {suspend: true}"),
	},
	{
		check: "orphaned-pause", want: `-p '{"spec":{"ref":{"commit":null}}}'`,
		objects: object("source.toolkit.fluxcd.io/v1", "GitRepository", "pay", "config")(
			"managedFields: [{manager: gitonly-pause, fieldsV1: {f:spec: {f:ref: {f:commit: {}}}}}]", "spec: {ref: {commit: abc}}"),
	},
	{check: "orphaned-pause", objects: kustomization("", "spec: {suspend: true}")},
	{check: "cluster-mode", objects: settings("mode: warn"), want: "mode: enforce"},
	{check: "namespace-mode", objects: object("v1", "Namespace", "", "pay")("labels: {gitonly.dev/mode: audit}", ""), want: "is in audit mode"},
	{check: "namespace-mode", objects: object("v1", "Namespace", "", "pay")("labels: {gitonly.dev/mode: enforce}", "")},
	{check: "unmarked-objects", objects: onlyLabelled, want: "never reach the guard: Deployment shop/checkout"},
	{check: "unguarded-groups", objects: validating("", `webhooks: [{name: validate.gitonly.dev, rules: [{apiGroups: [""], resources: ["*"]}]}]`), want: "- apps"},
	{
		check: "would-deny", want: "controllers:\n  - ci",
		objects: object("gitonly.dev/v1alpha1", "AuditEntry", "shop", "one")("labels: {gitonly.dev/verdict: would-deny}",
			"spec: {user: ci, fieldManager: deployer}, status: {count: 3, lastSeen: '2126-01-01T00:00:00Z'}"),
	},
	{
		check: "people-in-pods", want: "runs in Pod shop/toolbox",
		objects: object("v1", "Pod", "shop", "toolbox")("", "") + binding("", "subjects: [{kind: ServiceAccount, name: default}]") +
			object("rbac.authorization.k8s.io/v1", "ClusterRole", "", "gitonly-responder")("", "rules: [{verbs: [delete]}]"),
	},
	{check: "no-responders", removed: "rolebindings/shop/on-call", want: "only admins can break glass"},
	{check: "everyone-responds", objects: binding("", "subjects: [{kind: Group, name: 'system:authenticated'}]"), want: "lets all of system:authenticated"},
	{
		check: "unsettled-window", removed: "the guard", want: "kubectl gitonly patch --window old -n shop",
		objects: object("gitonly.dev/v1alpha1", "BreakGlass", "shop", "old")("", `spec: {grants: [{by: oncall}], expiresAt: "2026-01-01T00:00:00Z"},
			status: {changes: [{object: {kind: ConfigMap, resource: configmaps, namespace: shop, name: checkout, uid: uid-of-configmaps-checkout},
			path: data.banner, steps: [f:data, f:banner], after: '"hello"', outcome: Unsettled}]}`),
	},
	{check: "added-by-hand", objects: setByHand("f:minReadySeconds", "minReadySeconds: 5"), want: "spec.minReadySeconds (kubectl-patch)"},
	{check: "added-by-hand", objects: strings.Replace(setByHand("f:minReadySeconds", "minReadySeconds: 5"), "kubectl-patch", "flux-client-side-apply", 1), want: "spec.minReadySeconds"},
	{check: "added-by-hand", objects: setByHand("f:replicas", "replicas: 5")},
	{check: "switched-by-hand", objects: setByHand("f:paused", "paused: true"), want: "spec.paused (kubectl-patch)"},
	{check: "switched-by-hand", objects: setByHand("f:paused", "paused: false")},
	{check: "replicas-under-hpa", objects: autoscaler, want: "has spec.replicas in Git"},
	{check: "replicas-under-hpa", objects: autoscaler + application("", "spec: {"+ignoresReplicas+"}"), want: "has spec.replicas in Git"},
	{check: "replicas-under-hpa", objects: autoscaler + application("", "spec: {syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}, "+ignoresReplicas+"}")},
	{check: "ignore-not-respected", objects: application("", "spec: {syncPolicy: {syncOptions: [A=b]}, "+ignoresReplicas+"}"), want: `["A=b","RespectIgnoreDifferences=true"]`},
	{check: "no-self-heal", objects: application("", "spec: {syncPolicy: {automated: {selfHeal: false}}}"), want: `"selfHeal":true`},
	{check: "no-self-heal", objects: application("", "spec: {syncPolicy: {automated: {selfHeal: false, enabled: false}}}")},
	{check: "no-self-heal", objects: helmRelease("", ""), want: `{"driftDetection":{"mode":"enabled"}}`},
	{check: "out-of-sync", objects: application("", "status: {sync: {status: OutOfSync}}"), want: "longer than its Events go back: no object is named"},
	{
		check: "out-of-sync",
		objects: application("", "status: {sync: {status: OutOfSync}}") + object("v1", "Event", "argocd", "one")("",
			"involvedObject: {kind: Application, uid: uid-of-applications-shop}, reason: ResourceUpdated, message: 'Synced -> OutOfSync', lastTimestamp: '2126-01-01T00:00:00Z'"),
	},
	{
		check: "out-of-sync", want: "(BuildFailed)",
		objects: kustomization("", "status: {conditions: [{type: Ready, status: 'False', reason: BuildFailed, lastTransitionTime: '2026-01-01T00:00:00Z'}]}"),
	},
	{check: "prune-allow-empty", objects: application("", "spec: {syncPolicy: {automated: {prune: true, allowEmpty: true}}}"), want: `"allowEmpty":false`},
	{check: "prune-volume-claim", objects: kustomization("", "spec: {prune: true}"), want: "kustomize.toolkit.fluxcd.io/prune: disabled"},
	{check: "prune-volume-claim", objects: kustomization("", "spec: {prune: true}") + claim("annotations: {kustomize.toolkit.fluxcd.io/prune: Disabled}", "")},
	{
		check: "prune-volume-claim", want: "argocd.argoproj.io/sync-options: Prune=false",
		objects: application("", "spec: {syncPolicy: {automated: {prune: true}}}") +
			object("v1", "PersistentVolumeClaim", "shop", "orders")(`annotations: {argocd.argoproj.io/tracking-id: "shop:/PersistentVolumeClaim:shop/orders"}`, ""),
	},
	{check: "tracking-collides-with-helm", objects: labelTracking, want: "which Helm charts and operators set too"},
	{check: "link-down", objects: hub("2026-01-01T00:00:00Z"), want: "The link of the hub central"},
	{check: "link-down", objects: hub(time.Now().Add(time.Hour).UTC().Format(time.RFC3339))},
	{check: "spoke-unguarded", objects: spoke("noGuard: true"), want: "east has no guard"},
	{check: "spoke-unguarded", objects: spoke("problem: it does not answer"), want: "east is not linked: it does not answer"},
	{check: "spoke-unguarded", objects: spoke("mode: warn"), want: "east is in warn mode"},
	{check: "spoke-unguarded", objects: spoke("mode: enforce")},
	{check: "hub", objects: hub("2026-01-01T00:00:00Z"), want: "writes as system:serviceaccount:kube-system:argocd-manager"},
	{check: "hub", objects: object("apps/v1", "Deployment", "shop", "far")(`annotations: {argocd.argoproj.io/tracking-id: "far:apps/Deployment:shop/far"}`, ""), want: "A hub manages this cluster"},
	{
		check: "hub", want: "noUnlinkedHubs: true",
		objects: object("gitonly.dev/v1alpha1", "Roster", "", "cluster")("", "hubAccounts: ['system:serviceaccount:kube-system:argocd-manager']"),
	},
	{
		check: "hub", want: "It seems to write as far",
		objects: object("gitonly.dev/v1alpha1", "Roster", "", "cluster")("", "hubWriters: [{user: far, owner: {engine: Flux, kind: Kustomization, name: apps}}]"),
	},
	{
		check: "hub", want: "If that is a hub and no tenant",
		objects: object("gitonly.dev/v1alpha1", "Roster", "", "cluster")("", "hubWriters: [{user: far, namespace: shop, owner: {engine: Flux, kind: Kustomization, name: apps}}]"),
	},
	{
		check: "hub", want: "unset noUnlinkedHubs",
		objects: settings("noUnlinkedHubs: true") + object("apps/v1", "Deployment", "shop", "far")(`annotations: {argocd.argoproj.io/tracking-id: "far:apps/Deployment:shop/far"}`, ""),
	},
	{check: "spokes", objects: spoke("guardVersion: 0.3.0, mode: enforce"), want: "has the guard 0.3.0, in enforce mode"},
	{check: "spokes", objects: object("argoproj.io/v1alpha1", "Application", "argocd", "far")("", "spec: {destination: {name: east}}"), want: "link:\n  enabled: true"},
	{check: "responders", want: "oncall@example.com may break glass in namespace shop"},
}

const ignoresReplicas = "ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}]"

func healthy(t *testing.T) *inmemory.Cluster {
	t.Helper()
	return inmemory.New(t, inmemory.Shop+"---\n"+kustomization("", "spec: {prune: false}"))
}

func examine(t *testing.T, cluster *inmemory.Cluster) (report doctor.Report) {
	t.Helper()
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	cli.Run(t.Context(), []string{"kubectl-gitonly", "doctor", "-o", "json", "--kubeconfig=testdata/kubeconfig", "--cache-dir=" + t.TempDir()},
		session.Environment{IOStreams: streams, Now: time.Now, Transport: cluster.As(inmemory.Admin)})
	if err := json.Unmarshal(out.Bytes(), &report); err != nil {
		t.Fatalf("%v: %s", err, errOut)
	}
	return report
}

func TestAHealthyClusterPassesEveryCheck(t *testing.T) {
	for _, outcome := range examine(t, healthy(t)).Checks {
		if outcome.Status != doctor.Passed && outcome.Severity != doctor.Info {
			t.Errorf("%+v", outcome)
		}
	}
}

func TestEachCheckFindsItsFault(t *testing.T) {
	untested := doctor.IDs()
	for _, row := range rows {
		untested = slices.DeleteFunc(untested, func(id string) bool { return id == row.check && row.want != "" })
		t.Run(row.check, func(t *testing.T) {
			cluster := healthy(t)
			cluster.Put(row.objects)
			if at := strings.Split(row.removed, "/"); len(at) == 3 {
				cluster.Remove(at[0], at[1], at[2])
			} else if cluster.GuardIsDown = row.removed != ""; cluster.GuardIsDown {
				cluster.Remove("deployments", "gitonly-system", "gitonly")
			}

			report, found := examine(t, cluster), ""
			for _, finding := range report.Findings {
				if finding.ID == row.check {
					found += fmt.Sprintln(finding.Message, finding.Fix)
				}
			}
			outcome := report.Checks[slices.Index(doctor.IDs(), row.check)]
			if !strings.Contains(found, row.want) || row.want == "" && outcome.Status != doctor.Passed {
				t.Errorf("got %+v and %q, want %q", outcome, found, row.want)
			}
		})
	}
	if len(untested) > 0 {
		t.Errorf("no row has a fault for %q", untested)
	}
}
