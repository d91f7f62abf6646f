package engines

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

var argoCDNeeds = requirements{
	programs: []string{"argocd", "git-verify-wrapper.sh", "redis-server"},
	crds:     []string{"applications.argoproj.io", "applicationsets.argoproj.io", "appprojects.argoproj.io"},
}

// applyMode is the value of the sync option ServerSideApply.
type applyMode bool

const clientSide, serverSide applyMode = false, true

func inBothModes(t *testing.T, test func(t *testing.T, mode applyMode)) {
	t.Helper()
	for _, mode := range []applyMode{clientSide, serverSide} {
		t.Run(mode.String(), func(t *testing.T) { test(t, mode) })
	}
}

func (m applyMode) String() string {
	if m == serverSide {
		return "argocd-server-side"
	}
	return "argocd-client-side"
}

// argoCD is a running Argo CD: application and ApplicationSet controllers, repo server, API server and Redis.
type argoCD struct {
	*world
	server     string
	controller *cluster.Process
}

var startSharedArgoCD = shared(func(t cluster.T) *argoCD { return startArgoCD(t, sharedWorld(t)) })

func sharedArgoCD(t *testing.T) *argoCD {
	t.Helper()
	argoCDNeeds.check(t)
	return startSharedArgoCD(t)
}

const argoCDSettings = `
apiVersion: v1
kind: ConfigMap
metadata: {namespace: argocd, name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}}
data:
  resource.customizations.ignoreDifferences.policy_PodDisruptionBudget: "jsonPointers: [/spec/minAvailable]"
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: argocd, name: argocd-rbac-cm, labels: {app.kubernetes.io/part-of: argocd}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: argocd, name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {server.secretkey: example-signing-key}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {namespace: argocd, name: default}
spec:
  sourceRepos: ["*"]
  sourceNamespaces: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  clusterResourceWhitelist: [{group: "*", kind: "*"}]
`

// startArgoCD gives each of Argo CD's processes the further variables in env.
func startArgoCD(t cluster.T, w *world, env ...string) *argoCD {
	t.Helper()
	argoCDNeeds.installCRDs(t, w.Cluster)
	w.CreateNamespace(t, "argocd")
	w.Admin.Apply(t, argoCDSettings)

	host := w.NewAddress()
	redis, repoServer := host+":6379", host+":8081"
	waitForPort(t, w.StartProcess(t, "redis", nil, "redis-server", "--bind", host, "--protected-mode", "no", "--save", ""), redis)

	// Argo CD is one binary, which acts as its name says. The name is also its default field manager.
	start := func(name string, args ...string) *cluster.Process {
		program := filepath.Join(w.BinDir(), name)
		cluster.Must(t, os.Symlink(onPath(t, "argocd"), program))
		return w.StartProcess(t, name, append([]string{
			"KUBECONFIG=" + w.PodAccount(t, "argocd", name).Grant(t, cluster.Everywhere, "cluster-admin").Kubeconfig,
			"ARGOCD_FAKE_IN_CLUSTER=true",
			"ARGOCD_GPG_ENABLED=false",
			"ARGOCD_ASK_PASS_SOCK=" + filepath.Join(w.Dir, "ask-pass.sock"),
		}, env...), program, args...)
	}
	waitForPort(t, start("argocd-repo-server", "--redis="+redis, "--address="+host, "--metrics-address="+host,
		"--disable-tls", "--client-ca-path="), repoServer)

	a := &argoCD{world: w, server: host + ":8080"}
	// Self-heal's backoff is capped at 2 seconds, not at 5 minutes.
	a.controller = start("argocd-application-controller", "--redis="+redis, "--repo-server="+repoServer, "--repo-server-plaintext",
		"--metrics-port=0", "--self-heal-backoff-cap-seconds=2")
	start("argocd-applicationset-controller", "--argocd-repo-server="+repoServer, "--repo-server-plaintext",
		"--metrics-addr="+host+":7001", "--probe-addr="+host+":7002", "--webhook-addr="+host+":7000")
	waitForPort(t, start("argocd-server", "--redis="+redis, "--repo-server="+repoServer, "--repo-server-plaintext",
		"--address="+host, "--metrics-address="+host, "--insecure", "--disable-auth"), a.server)
	return a
}

func waitForPort(t cluster.T, process *cluster.Process, address string) {
	t.Helper()
	process.WaitUntil(t, func() error {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// cli runs the argocd command. Like the UI, it writes as argocd-server.
func (a *argoCD) cli(t *testing.T, args ...string) cluster.Result {
	t.Helper()
	return a.developer.Run(t, "argocd", append(args, "--server="+a.server, "--plaintext")...)
}

// application is the manifest of an Application that syncs and heals the folder prod into a namespace of its name.
func application(t *testing.T, name string, repo *repository, mode applyMode, patches ...string) standin.Manifests {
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
`, name, repo.url, bool(mode)))
	for _, patch := range patches {
		manifests = manifests.Patch(t, "Application/"+name, patch)
	}
	return manifests
}

// deploy commits manifests to a new repository, applies an Application for it by hand, and waits until that is Synced.
func (a *argoCD) deploy(t *testing.T, name string, manifests standin.Manifests, mode applyMode, patches ...string) *argoApp {
	t.Helper()
	app := a.app(t, name, a.commitManifests(t, name, manifests))
	a.Admin.Apply(t, application(t, name, app.repo, mode, patches...).YAML(t))
	app.waitUntilSynced(t)
	return app
}

// argoApp is an Application and its repository.
type argoApp struct {
	*argoCD
	namespace, name string
	repo            *repository
}

func (a *argoCD) app(t *testing.T, name string, repo *repository) *argoApp {
	t.Helper()
	logOnFailure(t, name, a.controller)
	return &argoApp{argoCD: a, namespace: "argocd", name: name, repo: repo}
}

func (a *argoApp) read(t *testing.T) (*standin.Object, error) {
	return a.get(t, "argoproj.io/v1alpha1", "Application", a.namespace, a.name)
}

// waitFor repeats check on the Application. No sync may fail meanwhile, not even one that is retried.
func (a *argoApp) waitFor(t *testing.T, what string, check func(*standin.Object) bool) {
	t.Helper()
	cluster.Eventually(t, func() error {
		app, err := a.read(t)
		if err != nil {
			return err
		}
		if field(app, "status", "operationState", "retryCount") != "" || field(app, "status", "operationState", "phase") == "Failed" {
			t.Fatalf("a sync of %s failed: %s", a.name, field(app, "status", "operationState", "message"))
		}
		if check(app) {
			return nil
		}
		return fmt.Errorf("waiting until %s %s. It is %s at %s; conditions: %s; operation: %s: %s", a.name, what,
			field(app, "status", "sync", "status"), field(app, "status", "sync", "revision"), field(app, "status", "conditions"),
			field(app, "status", "operationState", "phase"), field(app, "status", "operationState", "message"))
	})
}

func (a *argoApp) waitUntilSynced(t *testing.T) {
	t.Helper()
	head := a.repo.head(t)
	a.waitFor(t, "is Synced", func(app *standin.Object) bool {
		return at(app, head, "sync") && field(app, "status", "sync", "status") == "Synced" && idle(app)
	})
}

// at reports whether a part of the status names a revision, for the one source or among several.
func at(app *standin.Object, revision string, part ...string) bool {
	path := append([]string{"status"}, part...)
	return field(app, append(path, "revision")...) == revision || strings.Contains(field(app, append(path, "revisions")...), revision)
}

func idle(app *standin.Object) bool {
	return app.Object["operation"] == nil && field(app, "status", "operationState", "phase") != "Running"
}

// refresh asks for a comparison with the latest commit, as a developer would with kubectl, and waits for it.
func (a *argoApp) refresh(t *testing.T) {
	t.Helper()
	const request = "argocd.argoproj.io/refresh"
	a.developer.Kubectl(t, "-n", a.namespace, "annotate", "--overwrite", "application/"+a.name, request+"=normal").Must(t)
	a.waitFor(t, "is refreshed", func(app *standin.Object) bool { return app.GetAnnotations()[request] == "" })
}

func (a *argoApp) notice(t *testing.T) {
	t.Helper()
	head := a.repo.head(t)
	a.refresh(t)
	a.waitFor(t, "has the latest commit", func(app *standin.Object) bool {
		return at(app, head, "sync") &&
			(field(app, "status", "sync", "status") == "Synced" || at(app, head, "operationState", "syncResult"))
	})
}

// heal waits for a whole self-heal that starts after the call. It needs drift that Argo CD can see.
func (a *argoApp) heal(t *testing.T) {
	t.Helper()
	attempts := func(app *standin.Object) int64 {
		count, _, _ := unstructured.NestedInt64(app.Object, "status", "operationState", "operation", "sync", "autoHealAttemptsCount")
		return count
	}
	app, err := a.read(t)
	cluster.Must(t, err)
	before := attempts(app)
	a.waitFor(t, "has healed itself", func(app *standin.Object) bool {
		return attempts(app) > before && field(app, "status", "operationState", "phase") == "Succeeded"
	})
}

// apply syncs by hand, which Argo CD does even when it sees no difference.
func (a *argoApp) apply(t *testing.T) {
	t.Helper()
	a.waitFor(t, "is idle", idle)
	a.cli(t, "app", "sync", a.name).Must(t)
}
