package engines

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const namesTheHub = "kubectl get validatingwebhookconfiguration/gitonly -o yaml | grep user-of-a-hub"

// linkAUser registers a hub that is no ServiceAccount, and returns when the guard has named it in its webhook.
func (w *world) linkAUser(t *testing.T) (unlink func()) {
	t.Helper()
	hub := w.User(t, "user-of-a-hub").Grant(t, cluster.Everywhere, "gitonly-hub")
	hub.Apply(t, `{apiVersion: gitonly.dev/v1alpha1, kind: Hub, metadata: {name: afar}, spec: {cluster: a, name: afar, engine: Flux, identity: user-of-a-hub}}`)
	cluster.Eventually(t, func() error { return w.Admin.Shell(t, namesTheHub).Err() })
	return func() { hub.Kubectl(t, "delete", "hubs.gitonly.dev/afar").Must(t) }
}

func TestAnAdminDeploysTheChartWithArgoCDAndItStaysSynced(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	inBothModes(t, func(t *testing.T, mode argocd.Mode) {
		a := startArgoCD(t, newWorld(t))
		app := a.app(t, cluster.GuardName, a.git.NewRepository(t, "charts"))
		cluster.Must(t, os.CopyFS(app.Repo.Path("prod"), os.DirFS(filepath.Join(cluster.Root(t), "charts", "gitonly"))))
		app.Repo.Commit(t)
		values, err := json.Marshal(cluster.HostValues())
		cluster.Must(t, err)
		a.Admin.Apply(t, argocd.Application(t, app.Name, app.Repo, mode,
			fmt.Sprintf("spec: {destination: {namespace: %s}, source: {helm: {valuesObject: %s}}}", cluster.GuardNamespace, values)).YAML(t))
		app.WaitUntilSynced(t)
		lastSync := func() string {
			live, err := app.Read(t)
			cluster.Must(t, err)
			return standin.Field(live, "status", "sync", "status") + " since " + standin.Field(live, "status", "operationState", "startedAt")
		}
		before := lastSync()

		// The running guard writes its CA and a hub's name into the webhook configurations, and makes a Secret.
		guard := a.RunGuard(t)
		unlink := a.linkAUser(t)
		for range 3 {
			time.Sleep(2 * time.Second) // Self-heal's backoff.
			a.CLI(t, "app", "get", app.Name, "--hard-refresh").Must(t)
			if after := lastSync(); after != before {
				t.Fatalf("the Application was %s, and is now %s:\n%s", before, after, a.CLI(t, "app", "diff", app.Name))
			}
		}

		// A full sync must not wipe the CA, and the guard must protect other Applications.
		app.Sync(t)
		app.WaitUntilSynced(t)
		guard.WaitUntilReachable(t)
		shop := a.deploy(t, uniqueName("shop"), smallShop(t), mode)
		wantDenied(t, a.developer.Kubectl(t, "-n", shop.Name, "scale", "deploy/checkout", "--replicas=10"), "Application argocd/"+shop.Name)

		// A policy that does not compile never reaches the guard's ConfigMap, and the Application says why.
		a.Admin.Kubectl(t, "patch", "--namespace=argocd", "application/"+app.Name, "--type=merge", "--patch",
			`spec: {source: {helm: {valuesObject: {policies: {bad.rego: "package gitonly.custom\n\ndeny contains"}}}}}`).Must(t)
		cluster.Eventually(t, func() error {
			return a.Admin.Shell(t, "kubectl -n argocd get application/"+app.Name+" -o jsonpath='{.status.conditions}{.status.operationState}' | grep bad.rego:3").Err()
		})
		a.Admin.Shell(t, "! kubectl -n gitonly-system get configmap/gitonly -o yaml | grep bad.rego").Must(t)

		// A guard that is down is repaired through its engine. A new version changes the labels of every object.
		guard.Kill()
		a.User(t, "last-resort@example.com", "gitonly:emergency", "system:masters").Kubectl(t, "patch", "--namespace=argocd", "application/"+app.Name,
			"--type=merge", "--patch", "spec: {source: {helm: {valuesObject: {policies: null}}}}").Must(t)
		app.Repo.Write(t, "prod/Chart.yaml", regexp.MustCompile(`(?m)^appVersion: .*`).ReplaceAllString(app.Repo.Read(t, "prod/Chart.yaml"), "appVersion: 99.0.0"))
		app.Repo.Commit(t)
		app.Attempt(t)
		cluster.Eventually(t, func() error {
			return a.Admin.Shell(t, "kubectl -n gitonly-system get deployment/gitonly flowschema/gitonly -o yaml | grep -c 'version: 99.0.0' | grep -v '^[01]$'").Err()
		})
		a.Admin.Shell(t, namesTheHub).Must(t)
		guard.Start(t)
		unlink()

		// Argo CD does not begin a deletion while it retries a sync.
		app.Sync(t)
		a.Admin.Kubectl(t, "patch", "--namespace=argocd", "application/"+app.Name, "--type=json", "--patch",
			`[{"op": "add", "path": "/metadata/finalizers/-", "value": "resources-finalizer.argocd.argoproj.io"}]`).Must(t)
		a.removeTheGuardDuringAPause(t, shop.Name, "argocd", "application/"+app.Name)
	})
}

func TestABadPolicyFailsTheUpgradeOfAHelmReleaseThatDeploysTheChart(t *testing.T) {
	onlyInFullSuite(t)
	needFlux(t)
	f := startFlux(t, newWorld(t))
	repo := f.git.NewRepository(t, "charts")
	cluster.Must(t, os.CopyFS(repo.Path("prod"), os.DirFS(filepath.Join(cluster.Root(t), "charts", "gitonly"))))
	repo.Commit(t)
	values, err := json.Marshal(cluster.HostValues())
	cluster.Must(t, err)
	app := f.deploy(t, "HelmRelease", cluster.GuardNamespace, repo, helmRelease,
		[]string{fmt.Sprintf("spec: {releaseName: %s, values: %s}", cluster.GuardName, values)})
	f.RunGuard(t)
	unlink := f.linkAUser(t)
	const generation = "kubectl get validatingwebhookconfiguration/gitonly -o jsonpath={.metadata.generation}"
	before := f.Admin.Shell(t, generation).Must(t).Stdout
	cluster.Must(t, app.reconcileWithSource(t))
	if after := f.Admin.Shell(t, generation).Must(t).Stdout; after != before {
		t.Errorf("Flux has taken the guard's own changes for drift: the generation went from %s to %s", before, after)
	}

	defaults := repo.Read(t, "prod/values.yaml")
	commitPolicy := func(rule string) error {
		repo.Write(t, "prod/values.yaml", strings.Replace(defaults, "policies: {}", fmt.Sprintf("policies: {mine.rego: %q}", "package gitonly.custom\n\n"+rule), 1))
		repo.Commit(t)
		return app.reconcileWithSource(t)
	}
	const hasPolicy = "kubectl -n gitonly-system get configmap/gitonly -o yaml | grep mine.rego"
	if err := commitPolicy("deny contains input.misspelt"); !strings.Contains(fmt.Sprint(err), "mine.rego:3") || f.Admin.Shell(t, hasPolicy).OK() {
		t.Fatalf("the upgrade should fail with the file and the line, and store nothing: %v", err)
	}
	cluster.Must(t, commitPolicy(`warn contains "mended"`))
	f.Admin.Shell(t, hasPolicy).Must(t)
	unlink()

	f.removeTheGuardDuringAPause(t, f.deployKustomization(t, uniqueName("shop"), smallShop(t)).name, "flux-system", "helmrelease/"+app.name)
}
