package engines

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// asChild is for an Application that has no parent.
func (a *argoApp) asChild(t *testing.T) *child {
	t.Helper()
	t.Cleanup(func() {
		if app, err := a.Read(suite); t.Failed() && err == nil {
			t.Log(standin.Field(app, "status", "operationState"))
		}
	})
	return newChild(t, a.shop(), nil, "application/"+a.Name, standin.ArgoCDNamespace)
}

// asChild is for an owner that has no parent. Its responder may also edit Flux's objects.
func (a *fluxApp) asChild(t *testing.T) *child {
	t.Helper()
	c := newChild(t, a.shop(), nil, strings.ToLower(a.kind)+"/"+a.name, standin.FluxNamespace)
	c.oncall.Grant(t, standin.FluxNamespace, cluster.Editor)
	return c
}

// release is two ConfigMaps, which are healthy with no node. To Argo CD, one of them is a hook.
func release(t *testing.T, version string) standin.Manifests {
	t.Helper()
	return standin.Parse(t, fmt.Sprintf(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {version: %[1]q}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: migration, annotations: {argocd.argoproj.io/hook: PreSync}}, data: {version: %[1]q}}`, version))
}

const versionPath = "{.data.version}"

func (c *child) commit(t *testing.T, manifests standin.Manifests) {
	t.Helper()
	c.repo.Write(t, c.file, manifests.YAML(t))
	c.repo.Commit(t)
}

// closeAndWantHookFirst closes the window, and checks that the release's hook runs before its app changes. It goes by a
// watch, because RollingSync may sync one commit twice, and each sync begins by deleting the hook.
func (c *child) closeAndWantHookFirst(t *testing.T, version string) {
	t.Helper()
	watcher, err := client.NewWithWatch(c.Admin.Config(), client.Options{Scheme: c.Client.Scheme()})
	cluster.Must(t, err)
	var before corev1.ConfigMapList
	cluster.Must(t, watcher.List(t.Context(), &before, client.InNamespace(c.name)))
	events, err := watcher.Watch(t.Context(), &corev1.ConfigMapList{}, &client.ListOptions{Namespace: c.name, Raw: &metav1.ListOptions{ResourceVersion: before.ResourceVersion}})
	cluster.Must(t, err)
	defer events.Stop()
	c.run(t, "kubectl gitonly close")
	for hookHasRun, limit := false, time.After(cluster.Patience); ; {
		select {
		case <-limit:
			t.Fatalf("version %s was never rolled out", version)
		case event := <-events.ResultChan():
			switch written, isConfigMap := event.Object.(*corev1.ConfigMap); {
			case !isConfigMap:
				t.Fatalf("the watch got %v", event.Object)
			case written.Data["version"] != version:
			case written.Name == "migration":
				hookHasRun = hookHasRun || event.Type == watch.Added
			case hookHasRun:
				return
			default:
				t.Fatalf("version %s was rolled out without its hook", version)
			}
		}
	}
}

func TestACommitMadeDuringAPauseRollsOutWithItsHooks(t *testing.T) {
	t.Parallel()
	for _, selfHeal := range []bool{false, true} {
		t.Run(fmt.Sprint("self-heal-", selfHeal), func(t *testing.T) {
			t.Parallel()
			app := sharedArgoCD(t).deploy(t, uniqueName("shop"), release(t, "1"), argocd.ClientSide,
				"metadata: {annotations: {argocd.argoproj.io/manifest-generate-paths: .}}", fmt.Sprintf("spec: {syncPolicy: {automated: {selfHeal: %t}}}", selfHeal))
			c := app.asChild(t)
			c.run(t, c.command("pause"))
			c.commit(t, release(t, "2"))
			app.Announce(t)
			app.AwaitPeriodicLook(t)
			c.wantLive(t, "configmap/app", versionPath, "1")

			c.run(t, "kubectl gitonly close")
			c.waitForLive(t, "configmap/app", versionPath, "2")
			c.wantLive(t, "configmap/migration", versionPath, "2")

			t.Log("So does the commit that a rollback has left.")
			app.WaitUntilSynced(t)
			c.run(t, c.command("rollback", "--yes"))
			c.wantLive(t, "configmap/app", versionPath, "1")
			c.kubectl(t, "delete", "configmap/migration")
			c.run(t, "kubectl gitonly close")
			c.waitForLive(t, "configmap/app", versionPath, "2")
			c.wantLive(t, "configmap/migration", versionPath, "2")
		})
	}
}

func TestASyncWindowIsNamedAndAWaitingRollbackEndsWithItsWindow(t *testing.T) {
	t.Parallel()
	a, name := sharedArgoCD(t), uniqueName("shop")
	setSyncWindows := func(windows string) {
		a.Admin.Apply(t, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {namespace: argocd, name: %s}
spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], clusterResourceWhitelist: [{group: "*", kind: "*"}], syncWindows: [%s]}`, name, windows))
	}
	const freeze = `{kind: deny, schedule: "* * * * *", duration: 1h, applications: ["shop-*"]}`
	setSyncWindows("")
	app := a.deploy(t, name, release(t, "1"), argocd.ClientSide, autoPrune, "spec: {project: "+name+"}")
	c := app.asChild(t)
	c.commit(t, release(t, "2").With(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: precious, annotations: {argocd.argoproj.io/sync-options: Prune=confirm}}}"))
	c.Notice(t)
	app.WaitUntilSynced(t)

	setSyncWindows(freeze)
	app.AwaitPeriodicLook(t)
	c.fails(t, c.command("rollback", "--yes"), `the deny window "* * * * *" of AppProject argocd/`+name+" blocks syncs", "manualSync")
	c.wantNoTrace(t)

	setSyncWindows(strings.Replace(freeze, "{", "{manualSync: true, ", 1))
	app.AwaitPeriodicLook(t)
	c.fails(t, c.command("rollback", "--yes", "--timeout=10s"), "ConfigMap/precious, it waits until someone confirms", "no longer waiting")
	waitForStatus := func(says string) {
		cluster.Eventually(t, func() error {
			if status := c.kubectl(t, "gitonly", "status"); !strings.Contains(status.Stdout+status.Stderr, says) {
				return fmt.Errorf("%q is missing from:\n%s", says, status)
			}
			return nil
		})
	}
	app.AwaitPeriodicLook(t)
	waitForStatus("waiting for the pruning confirmation of ConfigMap/precious")
	setSyncWindows(freeze)
	waitForStatus("waiting for a sync window")

	c.run(t, "kubectl gitonly close", "no longer pauses")
	if left := c.ownerField(t, "{.operation}"); left != "" {
		t.Errorf("the window has left an operation: %s", left)
	}
	setSyncWindows("")
	c.commit(t, release(t, "3").With(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: precious}}"))
	c.Notice(t)
	c.wantLive(t, "configmap/app", versionPath, "3")
	if deployed := strings.Fields(c.ownerField(t, "{.status.history[*].revision}")); len(deployed) != 3 {
		t.Errorf("Argo CD has deployed %v, and not only the three commits", deployed)
	}
}

func TestGitRulesAgainAfterARollbackUnderRollingSync(t *testing.T) {
	t.Parallel()
	a, name := sharedArgoCD(t), uniqueName("shop")
	app := a.app(t, name, a.commitManifests(t, name, release(t, "1")))
	a.Admin.Apply(t, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {namespace: argocd, name: %[1]s-set}
spec:
  generators: [{list: {elements: [{name: %[1]s}]}}]
  strategy: {type: RollingSync, rollingSync: {steps: [{matchExpressions: [{key: stage, operator: In, values: [prod]}]}]}}
  template: {metadata: {name: "{{name}}", labels: {stage: prod}}, spec: %[2]s}
`, name, standin.Field(argocd.Application(t, name, app.Repo, argocd.ClientSide, autoPrune)[0], "spec")))
	t.Cleanup(func() {
		a.Admin.Kubectl(t, "delete", "-n", "argocd", "applicationset/"+name+"-set", "--cascade=orphan", "--wait=false")
	})
	app.WaitUntilSynced(t)
	c := app.asChild(t)
	c.commit(t, release(t, "2"))
	c.Notice(t)
	app.WaitUntilSynced(t)

	c.run(t, c.command("rollback", "--yes"), "ApplicationSet argocd/"+name+"-set syncs it with RollingSync")
	app.AwaitPeriodicLook(t)
	c.wantLive(t, "configmap/app", versionPath, "1")
	c.closeAndWantHookFirst(t, "2")
	if inherited := c.ownerField(t, "{.status.operationState.operation.sync['revision','source','syncStrategy']}"); inherited != "" {
		t.Errorf("the sync after the rollback has inherited %s", inherited)
	}

	t.Log("A commit that the set tries to roll out during a pause follows it.")
	app.WaitUntilSynced(t)
	c.run(t, c.command("pause"))
	c.commit(t, release(t, "3"))
	app.Announce(t)
	app.AwaitPeriodicLook(t)
	c.wantLive(t, "configmap/app", versionPath, "2")
	c.closeAndWantHookFirst(t, "3")
}

func TestAPromotersSyncIsRefusedDuringAPause(t *testing.T) {
	t.Parallel()
	app := sharedArgoCD(t).deploy(t, uniqueName("shop"), release(t, "1"), argocd.ClientSide,
		"metadata: {annotations: {kargo.akuity.io/authorized-stage: 'shop:prod'}}")
	c := app.asChild(t)
	kargo := c.PodAccount(t, c.name, "kargo-controller").Grant(t, cluster.Everywhere, "cluster-admin")
	promote := func() cluster.Result {
		return kargo.Kubectl(t, "patch", "-n", c.ownerNamespace, c.ownerRef, "--field-manager=kargo", "--type=merge", "--patch",
			"operation: {initiatedBy: {automated: true, username: kargo-controller}, sync: {revision: "+c.repo.Head(t)+"}}")
	}
	c.run(t, c.command("pause"), `Kargo's stage "shop:prod" starts its syncs`)
	c.commit(t, release(t, "2"))
	wantDenied(t, promote(), "Application argocd/"+c.name+" is paused until")
	app.AwaitPeriodicLook(t)
	c.wantLive(t, "configmap/app", versionPath, "1")

	c.run(t, "kubectl gitonly close")
	c.waitForLive(t, "configmap/app", versionPath, "2")
	app.WaitUntilSynced(t)
	promote().Must(t)
}
