package engines

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/gitserver"
	"gitonly.dev/gitonly/test/standin"
)

var fluxCRDs = []string{
	"kustomizations.kustomize.toolkit.fluxcd.io", "helmreleases.helm.toolkit.fluxcd.io",
	"buckets.source.toolkit.fluxcd.io", "externalartifacts.source.toolkit.fluxcd.io", "gitrepositories.source.toolkit.fluxcd.io",
	"helmcharts.source.toolkit.fluxcd.io", "helmrepositories.source.toolkit.fluxcd.io", "ocirepositories.source.toolkit.fluxcd.io",
}

// missingForFlux names all that real Flux needs and this machine lacks.
func missingForFlux(t *testing.T) []string {
	t.Helper()
	var missing []string
	for _, program := range []string{"git", "source-controller", "kustomize-controller", "helm-controller"} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program+" on PATH")
		}
	}
	for _, name := range fluxCRDs {
		if providedCRDs(t)[name] == nil {
			missing = append(missing, "the CRD "+name+" in $"+crdsVariable)
		}
	}
	return missing
}

func needFlux(t *testing.T) {
	t.Helper()
	if missing := missingForFlux(t); len(missing) > 0 {
		withoutFlux(t, strings.Join(missing, ", "))
	}
}

// withoutFlux skips t also in CI, which has no Flux.
func withoutFlux(t cluster.T, what string) {
	t.Helper()
	if fullSuite {
		t.Fatalf("real Flux is missing: %s", what)
	}
	t.Skipf("this needs real Flux: see make test-engines")
}

// flux is the three running controllers.
type flux struct {
	*world
	controllers []*cluster.Process
	// home has the controllers and the owners.
	home string
}

var startSharedFlux = shared(func(t cluster.T) *flux { return startFlux(t, sharedWorld(t)) })

func sharedFlux(t *testing.T) *flux {
	t.Helper()
	needFlux(t)
	return startSharedFlux(t)
}

func startFlux(t cluster.T, w *world) *flux {
	t.Helper()
	return startFluxIn(t, w, standin.FluxNamespace)
}

func startFluxIn(t cluster.T, w *world, home string) *flux {
	t.Helper()
	w.installProvidedCRDs(t, fluxCRDs...)
	f := &flux{world: w, home: home}
	start := func(name, host string, args ...string) {
		account := w.PodAccount(t, home, name).Grant(t, cluster.Everywhere, "cluster-admin")
		controller := w.StartProcess(t, name, []string{"KUBECONFIG=" + account.Kubeconfig, "RUNTIME_NAMESPACE=" + home},
			name, append(args, "--metrics-addr="+host+":8080", "--health-addr="+host+":9440")...)
		controller.WaitForPort(t, host+":9440")
		f.controllers = append(f.controllers, controller)
	}

	host, storage := w.NewAddress(), filepath.Join(w.Dir, "artifacts")
	cluster.Must(t, os.Mkdir(storage, 0o750))
	start("source-controller", host, "--storage-path="+storage, "--storage-addr="+host+":9090", "--storage-adv-addr="+host+":9090")
	start("kustomize-controller", w.NewAddress())
	start("helm-controller", w.NewAddress())
	return f
}

// cli runs the flux command as a user.
func (f *flux) cli(t cluster.T, user *cluster.User, args ...string) cluster.Result {
	t.Helper()
	if _, err := exec.LookPath("flux"); err != nil {
		withoutFlux(t, err.Error())
	}
	return user.Run(t, "flux", append(args, "--timeout="+cluster.Patience.String())...)
}

// The intervals are long, so that Flux acts only when a test asks it to. Flux does the same on a request as at an interval.
const (
	gitRepository = `
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: flux-system, name: %[1]s}
spec: {interval: 1h, url: %[2]q, ref: {branch: main}}
---`
	kustomization = gitRepository + `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {namespace: flux-system, name: %[1]s}
spec:
  interval: 1h
  path: ./prod
  prune: true
  sourceRef: {kind: GitRepository, name: %[1]s}
  targetNamespace: %[1]s
`
	helmRelease = gitRepository + `
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {namespace: flux-system, name: %[1]s}
spec:
  interval: 1h
  chart:
    spec: {chart: ./prod, reconcileStrategy: Revision, sourceRef: {kind: GitRepository, name: %[1]s}}
  targetNamespace: %[1]s
  driftDetection: {mode: enabled}
  # There are no nodes, so no Deployment ever becomes ready.
  install: {disableWait: true}
  upgrade: {disableWait: true}
`
)

// fluxApp is a Kustomization or a HelmRelease, and its repository.
type fluxApp struct {
	*flux
	kind, name string
	repo       *gitserver.Repository
}

// deployKustomization commits manifests to a new repository, applies a Kustomization for it by hand, and waits until that is Ready.
func (f *flux) deployKustomization(t *testing.T, name string, manifests standin.Manifests, patches ...string) *fluxApp {
	t.Helper()
	return f.deploy(t, "Kustomization", name, f.commitManifests(t, name, manifests), kustomization, patches)
}

// deployHelmRelease makes manifests the one template of a chart.
func (f *flux) deployHelmRelease(t *testing.T, name string, manifests standin.Manifests, patches ...string) *fluxApp {
	t.Helper()
	repo, template := f.commitFor(t, "HelmRelease", name, manifests)
	return f.deploy(t, "HelmRelease", name, repo, template, patches)
}

func (f *flux) deploy(t *testing.T, kind, name string, repo *gitserver.Repository, template string, patches []string) *fluxApp {
	t.Helper()
	owners := standin.Parse(t, fmt.Sprintf(template, name, repo.URL))
	for _, patch := range patches {
		owners = owners.Patch(t, kind+"/"+name, patch)
	}
	for _, owner := range owners {
		if owner.GetNamespace() == standin.FluxNamespace {
			owner.SetNamespace(f.home)
		}
	}
	f.CreateNamespace(t, name)
	f.Admin.Apply(t, owners.YAML(t))
	return f.waitUntilReady(t, kind, name, repo)
}

func (f *flux) waitUntilReady(t *testing.T, kind, name string, repo *gitserver.Repository) *fluxApp {
	t.Helper()
	logOnFailure(t, name, f.controllers...)
	f.Admin.Kubectl(t, "-n", f.home, "wait", "--for=condition=Ready", "--timeout="+cluster.Patience.String(), kind+"/"+name).Must(t)
	return &fluxApp{flux: f, kind: kind, name: name, repo: repo}
}

func (a *fluxApp) read(t cluster.T, kind, name string) *standin.Object {
	t.Helper()
	apiVersions := map[string]string{
		"GitRepository": "source.toolkit.fluxcd.io/v1", "HelmChart": "source.toolkit.fluxcd.io/v1",
		"Kustomization": "kustomize.toolkit.fluxcd.io/v1", "HelmRelease": "helm.toolkit.fluxcd.io/v2",
	}
	object, err := a.get(t, apiVersions[kind], kind, a.home, name)
	cluster.Must(t, err)
	return object
}

// reconcile does what flux reconcile does, with less waiting. Its error says why the object is not Ready.
func (a *fluxApp) reconcile(t cluster.T, kind, name string) error {
	t.Helper()
	request := uniqueName("request")
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": %q}}}`, request)
	cluster.Must(t, a.timer.Patch(t.Context(), a.read(t, kind, name), client.RawPatch(types.MergePatchType, patch), client.FieldOwner("flux")))

	var ready *metav1.Condition
	cluster.Eventually(t, func() error {
		object := a.read(t, kind, name)
		var conditions []metav1.Condition
		cluster.Must(t, json.Unmarshal([]byte(cmp.Or(standin.Field(object, "status", "conditions"), "[]")), &conditions))
		ready = meta.FindStatusCondition(conditions, "Ready")
		// The guard may have put a later request of its own in place of this one.
		if standin.Field(object, "status", "lastHandledReconcileAt") != object.GetAnnotations()["reconcile.fluxcd.io/requestedAt"] || ready == nil || ready.Status == metav1.ConditionUnknown {
			return fmt.Errorf("%s %s has not been reconciled: %v", kind, name, conditions)
		}
		return nil
	})
	if ready.Status != metav1.ConditionTrue {
		return fmt.Errorf("%s %s is not Ready: %s", kind, name, ready.Message)
	}
	return nil
}

func (a *fluxApp) reconcileWithSource(t cluster.T) error {
	t.Helper()
	cluster.Must(t, a.reconcile(t, "GitRepository", a.name))
	if a.kind == "HelmRelease" {
		cluster.Must(t, a.reconcile(t, "HelmChart", a.home+"-"+a.name))
	}
	return a.reconcile(t, a.kind, a.name)
}

// Notice, like Heal and Sync, fails t unless the owner becomes Ready. Others may depend on that even while a fix is held.
func (a *fluxApp) Notice(t cluster.T) {
	t.Helper()
	cluster.Must(t, a.reconcileWithSource(t))
}

func (a *fluxApp) NoticeRefusal(t cluster.T) {
	t.Helper()
	if a.reconcileWithSource(t) == nil {
		t.Fatalf("%s %s is Ready, so nothing was refused", a.kind, a.name)
	}
}

func (a *fluxApp) Heal(t cluster.T) {
	t.Helper()
	cluster.Must(t, a.reconcile(t, a.kind, a.name))
}

func (a *fluxApp) Sync(t cluster.T) {
	t.Helper()
	a.Heal(t)
}

func (a *fluxApp) Attempt(t cluster.T) {
	t.Helper()
	if err := a.reconcileWithSource(t); err != nil {
		t.Logf("%.300s", err)
	}
}

func (a *fluxApp) Recover(t cluster.T) {
	t.Helper()
	a.Admin.Kubectl(t, "-n", standin.FluxNamespace, "wait", "--for=condition=Ready", "--timeout="+cluster.Patience.String(), a.kind+"/"+a.name).Must(t)
}

func (a *fluxApp) SyncAgain(t cluster.T) {
	t.Helper()
	a.Notice(t)
}
