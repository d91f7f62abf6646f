package argocd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/gitserver"
	"gitonly.dev/gitonly/test/standin"
)

// Mode is how Argo CD applies and compares. Its value suits a subtest's name.
type Mode string

// The modes.
const (
	ClientSide Mode = "argocd-client-side"
	ServerSide Mode = "argocd-server-side"
	// ServerSideDiff applies server-side, and compares by a dry run.
	ServerSideDiff Mode = "argocd-server-side-diff"
)

// Application is the manifest of one that syncs and heals the folder prod into a namespace of its name.
// Each of patches is a merge patch for it.
func Application(t cluster.T, name string, repo *gitserver.Repository, mode Mode, patches ...string) standin.Manifests {
	t.Helper()
	manifests := standin.Parse(t, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {namespace: argocd, name: %[1]s}
spec:
  project: default
  source: {repoURL: %[2]q, path: prod, targetRevision: main}
  destination: {server: "https://kubernetes.default.svc", namespace: %[1]s}
  syncPolicy:
    automated: {selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=%[3]t]
`, name, repo.URL, mode != ClientSide))
	if mode == ServerSideDiff {
		manifests[0].SetAnnotations(map[string]string{compareOptions: "ServerSideDiff=true"})
	}
	for _, patch := range patches {
		manifests = manifests.Patch(t, "Application/"+name, patch)
	}
	return manifests
}

const compareOptions = "argocd.argoproj.io/compare-options"

// App is an Application and its repository.
type App struct {
	Namespace, Name string
	Repo            *gitserver.Repository

	argo *Instance
	// recovered is the start of a sync that had to be retried because the guard was down.
	recovered string
}

// Deploy applies an [Application] by hand, and waits until it is Synced.
func (a *Instance) Deploy(t cluster.T, name string, repo *gitserver.Repository, mode Mode, patches ...string) *App {
	t.Helper()
	app := a.App(t, name, repo)
	a.cluster.Admin.Apply(t, Application(t, name, repo, mode, append([]string{"metadata: {namespace: " + a.Home + "}"}, patches...)...).YAML(t))
	app.WaitUntilSynced(t)
	return app
}

// App is an Application that the caller creates. It is removed when t ends, or it would go on healing a held fix.
func (a *Instance) App(t cluster.T, name string, repo *gitserver.Repository) *App {
	app := &App{Namespace: a.Home, Name: name, Repo: repo, argo: a}
	t.Cleanup(func() {
		cluster.Must(t, client.IgnoreNotFound(a.janitor.Delete(context.WithoutCancel(t.Context()), app.stub())))
	})
	return app
}

func (a *App) stub() *standin.Object {
	app := &standin.Object{}
	app.SetAPIVersion("argoproj.io/v1alpha1")
	app.SetKind("Application")
	app.SetNamespace(a.Namespace)
	app.SetName(a.Name)
	return app
}

// Read gets the Application from the cluster.
func (a *App) Read(t cluster.T) (*standin.Object, error) {
	app := a.stub()
	return app, a.argo.cluster.Client.Get(t.Context(), client.ObjectKeyFromObject(app), app)
}

// WaitFor repeats check on the Application. No sync of the latest commit may fail meanwhile, not even one that is retried.
func (a *App) WaitFor(t cluster.T, what string, check func(*standin.Object) bool) {
	t.Helper()
	head := a.Repo.Head(t)
	a.waitDespiteFailures(t, what, func(app *standin.Object) bool {
		if failing(app) && operation(app, "startedAt") != a.recovered && at(app, head, "operationState", "syncResult") {
			t.Fatalf("a sync of %s failed: %s", a.Name, operation(app, "message"))
		}
		return check(app)
	})
}

func (a *App) waitDespiteFailures(t cluster.T, what string, check func(*standin.Object) bool) {
	t.Helper()
	cluster.Eventually(t, func() error {
		app, err := a.Read(t)
		if err != nil || check(app) {
			return err
		}
		return fmt.Errorf("waiting until %s %s. It is %s at %s; conditions: %s; operation: %s: %s", a.Name, what,
			standin.Field(app, "status", "sync", "status"), standin.Field(app, "status", "sync", "revision"),
			standin.Field(app, "status", "conditions"), operation(app, "phase"), operation(app, "message"))
	})
}

// WaitUntilSynced returns when the Application is Synced at the latest commit.
func (a *App) WaitUntilSynced(t cluster.T) {
	t.Helper()
	head := a.Repo.Head(t)
	a.WaitFor(t, "is Synced", func(app *standin.Object) bool { return at(app, head, "sync") && synced(app) && idle(app) })
}

const refreshRequest = "argocd.argoproj.io/refresh"

// Refresh asks for a comparison with the latest commit, as a developer would with kubectl, and waits for it.
// A refresh also drops Argo CD's cached diff, so it must not stand in for time passing: see AwaitPeriodicLook.
// Argo CD can miss a request that arrives while it writes the Application, so an unanswered one is made again.
func (a *App) Refresh(t cluster.T) {
	t.Helper()
	const patience = 30 * time.Second
	a.askForRefresh(t, "normal")
	asked := time.Now()
	a.waitDespiteFailures(t, "is refreshed", func(app *standin.Object) bool {
		pending := app.GetAnnotations()[refreshRequest]
		if pending == "normal" && time.Since(asked) > patience {
			// The same value would be no write at all.
			withdraw := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}}`, refreshRequest)
			cluster.Must(t, a.argo.janitor.Patch(t.Context(), a.stub(), client.RawPatch(types.MergePatchType, withdraw)))
			a.askForRefresh(t, "normal")
			asked = time.Now()
		}
		return pending == ""
	})
}

func (a *App) askForRefresh(t cluster.T, kind string) {
	t.Helper()
	asked := a.argo.developer.Kubectl(t, "-n", a.Namespace, "annotate", "--overwrite", "application/"+a.Name, refreshRequest+"="+kind)
	if strings.Contains(asked.Stderr, "failed calling webhook") {
		// While the guard is down, this stands in for Argo CD's own polling of Git.
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, refreshRequest, kind)
		cluster.Must(t, a.argo.janitor.Patch(t.Context(), a.stub(), client.RawPatch(types.MergePatchType, patch)))
	} else {
		asked.Must(t)
	}
}

// AwaitPeriodicLook asks for nothing, and returns when Argo CD has made a comparison that began after the call.
func (a *App) AwaitPeriodicLook(t cluster.T) {
	t.Helper()
	called := time.Now()
	a.waitDespiteFailures(t, "is compared again", func(app *standin.Object) bool {
		compared, err := time.Parse(time.RFC3339, standin.Field(app, "status", "reconciledAt"))
		return err == nil && compared.After(called)
	})
}

// Announce tells Argo CD of a new commit with a refresh, as a Git webhook does, and returns when it has compared that commit.
func (a *App) Announce(t cluster.T) {
	t.Helper()
	// A refresh that is already running, from before the commit, swallows the request.
	if a.Refresh(t); !a.knowsLatestCommit(t) {
		a.Refresh(t)
	}
}

func (a *App) knowsLatestCommit(t cluster.T) bool {
	t.Helper()
	app, err := a.Read(t)
	cluster.Must(t, err)
	return at(app, a.Repo.Head(t), "sync")
}

// catchUp asks for nothing unless there is a new commit.
func (a *App) catchUp(t cluster.T) {
	t.Helper()
	if a.knowsLatestCommit(t) {
		a.AwaitPeriodicLook(t)
	} else {
		a.Announce(t)
	}
}

// Notice returns when Argo CD has acted on the latest commit.
func (a *App) Notice(t cluster.T) {
	t.Helper()
	head := a.Repo.Head(t)
	a.catchUp(t)
	a.WaitFor(t, "has the latest commit", func(app *standin.Object) bool {
		return at(app, head, "sync") && (synced(app) || at(app, head, "operationState", "syncResult") && operation(app, "phase") == "Succeeded")
	})
}

// NoticeRefusal returns when Argo CD has given up on the latest commit. By default, its retries take minutes.
func (a *App) NoticeRefusal(t cluster.T) {
	t.Helper()
	head := a.Repo.Head(t)
	a.catchUp(t)
	a.waitDespiteFailures(t, "has failed", func(app *standin.Object) bool {
		hasFailed := idle(app) && (operation(app, "phase") == "Failed" && at(app, head, "operationState", "syncResult") ||
			at(app, head, "sync") && strings.Contains(standin.Field(app, "status", "conditions"), "ComparisonError"))
		// Under server-side diff, the error shows only until the next comparison, which uses a cached diff.
		if !hasFailed && idle(app) && synced(app) && app.GetAnnotations()[refreshRequest] == "" {
			a.askForRefresh(t, "normal")
		}
		return hasFailed
	})
}

// Heal waits for a whole self-heal that starts after the call, so it needs drift that Argo CD can see.
// Server-side diff may not see a held fix, and then the next comparison is all that there is to wait for.
func (a *App) Heal(t cluster.T) {
	t.Helper()
	attempts := func(app *standin.Object) int64 {
		count, _, _ := unstructured.NestedInt64(app.Object, "status", "operationState", "operation", "sync", "autoHealAttemptsCount")
		return count
	}
	before, err := a.Read(t)
	cluster.Must(t, err)
	byDryRun := strings.Contains(before.GetAnnotations()[compareOptions], "ServerSideDiff=true")
	if byDryRun {
		a.AwaitPeriodicLook(t)
	}
	a.WaitFor(t, "has healed itself", func(app *standin.Object) bool {
		return byDryRun && synced(app) && idle(app) || attempts(app) > attempts(before) && operation(app, "phase") == "Succeeded"
	})
}

// Sync syncs by hand, which Argo CD does even when it sees no difference.
func (a *App) Sync(t cluster.T) {
	t.Helper()
	cluster.Eventually(t, func() error {
		a.WaitFor(t, "is idle", idle)
		result := a.argo.CLI(t, "app", "sync", a.Name)
		// A self-heal may start first.
		if strings.Contains(result.Stderr, "another operation is already in progress") {
			return result.Err()
		}
		result.Must(t)
		return nil
	})
}

// at reports whether a part of the status names a revision, for the one source or among several.
func at(app *standin.Object, revision string, part ...string) bool {
	path := append([]string{"status"}, part...)
	return standin.Field(app, append(path, "revision")...) == revision || strings.Contains(standin.Field(app, append(path, "revisions")...), revision)
}

func operation(app *standin.Object, field string) string {
	return standin.Field(app, "status", "operationState", field)
}

func synced(app *standin.Object) bool {
	return standin.Field(app, "status", "sync", "status") == "Synced"
}

func idle(app *standin.Object) bool {
	return app.Object["operation"] == nil && operation(app, "phase") != "Running"
}

func failing(app *standin.Object) bool {
	// Replace=true reads and then writes, so any controller's write of the status can make it try again. Only that cause is accepted.
	// The message names the cause until the next attempt begins.
	message := operation(app, "message")
	mayRetry := strings.Contains(standin.Field(app, "spec", "syncPolicy", "syncOptions"), "Replace=true") &&
		(!strings.Contains(message, "Retrying attempt") || strings.Contains(message, "the object has been modified"))
	return operation(app, "retryCount") != "" && !mayRetry || operation(app, "phase") == "Failed"
}

// Server is the address of Argo CD's API server, for a command line that a test builds itself.
func (a *App) Server() string { return a.argo.server }
