package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/discovery"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// meeting is what the API server does about a write while no guard runs.
type meeting string

const (
	noCall    meeting = "it is not called"
	failsOpen meeting = "it fails open"
	waits     meeting = "it fails closed"
)

func TestAnEngineMeetsTheGuardOnlyWhereThereIsATrace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1, "identities": cluster.Values{"engines": []string{"hub"}}})
	w.guard.Stop(t)
	admin := func(user *cluster.User) *cluster.User {
		return user.Grant(t, cluster.Everywhere, "cluster-admin").In(t, "default")
	}
	var (
		flux, argoCD = admin(w.gitops.KustomizeController), admin(w.gitops.ApplicationController)
		hub, tenant  = admin(w.User(t, "hub")), admin(w.ServiceAccount(t, "tenant", "deployer"))
		emergency    = admin(w.User(t, "last-resort", "gitonly:emergency"))
		soon, past   = time.Now().UTC().Add(time.Hour).Format(time.RFC3339), time.Now().UTC().Add(-time.Hour).Format(time.RFC3339)
	)
	const (
		configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME, labels: {kustomize.toolkit.fluxcd.io/name: a}, annotations: {%s}}, data: {a: b}}`
		app       = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: NAME, annotations: {%s}}, spec: {project: default, destination: {name: in-cluster}}}`
		claim     = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: NAME, labels: {kustomize.toolkit.fluxcd.io/name: a}, annotations: {%s}},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}`

		update    = `kubectl patch cm/NAME --field-manager=kustomize-controller -p '{"data": {"a": "c"}}'`
		deletion  = "kubectl delete cm/NAME"
		autoSync  = `kubectl patch application/NAME --type=merge --field-manager=argocd-application-controller -p '{"operation": {"initiatedBy": {"automated": true}, "sync": {}}}'`
		appStatus = `kubectl patch application/NAME --type=merge --field-manager=argocd-application-controller -p '{"status": {"health": {"status": "Healthy"}}}'`
		appSpec   = `kubectl patch application/NAME --type=merge --field-manager=argocd-controller -p '{"spec": {"project": "other"}}'`
	)
	held := func(until string) string {
		return fmt.Sprintf(`gitonly.dev/break-glass-held: w, gitonly.dev/break-glass-held-until: %q`, until)
	}
	window, paused := fmt.Sprintf("gitonly.dev/break-glass: %q", soon), fmt.Sprintf("gitonly.dev/paused-until: %q", soon)
	cases := []struct {
		name, object, trace string
		// byHand is run by the emergency group first.
		byHand  string
		writer  *cluster.User
		command string
		want    meeting
	}{
		{name: "no trace", writer: flux, command: update, want: noCall},
		{name: "no trace, a prune", writer: flux, command: deletion, want: noCall},
		{name: "no trace, a hub", writer: hub, command: update, want: noCall},
		{name: "a hub's UI", writer: hub, command: strings.Replace(update, "kustomize-controller", "argocd-server", 1), want: failsOpen},
		{name: "a hub's deletion, which may be a click", writer: hub, command: deletion, want: failsOpen},
		{name: "a field manager excuses nobody", writer: tenant, command: update, want: failsOpen},
		{name: "a hand edit is undone", byHand: `kubectl patch cm/NAME -p '{"data": {"a": "x"}}'`, writer: flux, command: update, want: failsOpen},
		{name: "a hand edit is left alone", byHand: `kubectl patch cm/NAME -p '{"data": {"x": "y"}}'`, writer: flux, command: update, want: noCall},
		{name: "drift that is followed", trace: fmt.Sprintf("gitonly.dev/drifted-at: %q", past), writer: flux, command: update, want: failsOpen},

		{name: "a fix", trace: held(soon), writer: flux, command: update, want: waits},
		{name: "a fix, a deletion", trace: held(soon), writer: flux, command: deletion, want: waits},
		{name: "a fix, an impersonated account", trace: held(soon), writer: tenant, command: update, want: waits},
		{name: "a fix, an impersonated deletion", trace: held(soon), writer: tenant, command: deletion, want: waits},
		{name: "a fix, an operator", trace: held(soon), writer: tenant, command: strings.Replace(update, "kustomize-controller", "operator", 1), want: failsOpen},
		{name: "a fix, the emergency group", trace: held(soon), writer: emergency, command: deletion, want: failsOpen},
		{name: "a fix, a write that changes nothing", trace: held(soon), writer: flux, command: strings.Replace(update, `"c"`, `"b"`, 1), want: failsOpen},
		{name: "a fix, a dry run", trace: held(soon), writer: flux, command: update + " --dry-run=server", want: failsOpen},
		{name: "a fix that is let go", trace: held(soon), byHand: "kubectl annotate cm/NAME gitonly.dev/let-sync-through=true", writer: flux, command: update, want: failsOpen},
		// A running guard takes an empty value for none, and so would not remove it.
		{name: "a fix, an empty let-sync-through", trace: held(soon) + `, gitonly.dev/let-sync-through: ""`, writer: flux, command: update, want: waits},
		{name: "a hold that has ended", trace: held(past), writer: flux, command: update, want: failsOpen},
		{name: "a hold with no end", trace: "gitonly.dev/break-glass-held: w", writer: flux, command: update, want: waits},
		{name: "a window", trace: window, writer: flux, command: update, want: waits},
		{name: "a window that has ended", trace: fmt.Sprintf("gitonly.dev/break-glass: %q", past), writer: flux, command: update, want: failsOpen},
		{name: "an annotation that the guard never stamped", trace: "gitonly.dev/break-glass: 30m", writer: flux, command: update, want: failsOpen},

		{name: "an automated sync", object: app, writer: argoCD, command: autoSync, want: noCall},
		{name: "an automated sync under a window", object: app, trace: window, writer: argoCD, command: autoSync, want: noCall},
		{name: "a pause", object: app, trace: paused, writer: argoCD, command: autoSync, want: waits},
		{name: "a pause, a promoter", object: app, trace: paused, writer: tenant, command: strings.Replace(autoSync, "argocd-application-controller", "kargo", 1), want: waits},
		{name: "a pause, a status", object: app, trace: paused, writer: argoCD, command: appStatus, want: noCall},
		{name: "a pause that has ended", object: app, trace: fmt.Sprintf("gitonly.dev/paused-until: %q", past), writer: argoCD, command: autoSync, want: failsOpen},
		{name: "a fix on an Application, its parent", object: app, trace: held(soon), writer: argoCD, command: appSpec, want: waits},

		// The API server refuses this write itself, after the mutating stage.
		{name: "a volume would shrink", object: claim, writer: flux, want: failsOpen,
			command: `! kubectl patch pvc/NAME --field-manager=kustomize-controller -p '{"spec": {"resources": {"requests": {"storage": "900Mi"}}}}'`},
	}
	for _, mode := range []string{"enforce", "warn"} {
		w.Admin.Helm(t, "upgrade", cluster.GuardName, cluster.Root(t)+"/charts/gitonly", "--namespace="+cluster.GuardNamespace, "--reuse-values", "--set=mode="+mode).Must(t)
		cluster.Eventually(t, func() error {
			if refused := !w.Admin.Kubectl(t, "label", "--dry-run=server", "namespace/default", "a=b").OK(); refused != (mode == "enforce") {
				return fmt.Errorf("in %s mode, a person's write is refused: %t", mode, refused)
			}
			return nil
		})
		for i, c := range cases {
			if mode != "enforce" && c.want != waits {
				continue // The mode changes only the entry that fails closed.
			}
			named := strings.NewReplacer("NAME", fmt.Sprint(mode, "-", i), "\t", " ").Replace
			flux.KubectlWithInput(t, named(fmt.Sprintf(cmp.Or(c.object, configMap), c.trace)), "create", "--field-manager=kustomize-controller", "-f", "-").Must(t)
			if c.byHand != "" {
				emergency.Shell(t, named(c.byHand)).Must(t)
			}
			before, got := 0.0, noCall
			if c.want != waits {
				before = w.failedOpen(t)
			}
			switch result := c.writer.Shell(t, named(c.command)); {
			case strings.Contains(result.Stderr, `failed calling webhook "`+v1alpha1.ValidatingWebhook):
				got = waits
			case result.Must(t).OK() && w.failedOpen(t) > before:
				got = failsOpen
			}
			if got != c.want {
				t.Errorf("in %s mode, %s: %s, want that %s", mode, c.name, got, c.want)
			}
		}
	}
}

// failedOpen is the API server's count of calls to the mutating webhook that got no answer.
func (w *world) failedOpen(t *testing.T) float64 {
	t.Helper()
	api, err := discovery.NewDiscoveryClientForConfig(w.Admin.Config())
	cluster.Must(t, err)
	text, err := api.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	cluster.Must(t, err)
	return cluster.ParseMetrics(t, string(text)).Sum("apiserver_admission_webhook_fail_open_count", "name", v1alpha1.MutatingWebhook)
}

// An engine that installs the chart marks its objects. Helm, or that engine, must still be able to repair a guard that is down.
func TestEveryObjectOfTheChartCanBeChangedWhileTheGuardIsDown(t *testing.T) {
	t.Parallel()
	rendered := sharedWorld(t).Admin.Helm(t, "template", cluster.GuardName, cluster.Root(t)+"/charts/gitonly", "--kube-version=1.30.0", "--namespace="+cluster.GuardNamespace)
	own := filter.New(config.Default(), cluster.GuardNamespace, cluster.GuardName)
	for _, object := range standin.Parse(t, rendered.Must(t).Stdout) {
		ref := v1alpha1.ObjectRef{Group: object.GroupVersionKind().Group, Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
		if !own.IsOwnObject(ref) && filter.NeverSent(ref) == "" {
			t.Errorf("%s is not among the chart's own objects", ref)
		}
	}
}
