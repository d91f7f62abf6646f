//go:build publicrepositories

package engines

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/gitserver"
	"gitonly.dev/gitonly/test/standin"
)

// publicRepository is one entry of testdata/public-repositories.yaml.
type publicRepository struct {
	Name, Engine string
	// Kinds are the custom resources that it deploys, as GROUP/VERSION KIND, followed by "cluster" if they have no namespace.
	Kinds []string
	// Prepare points the checkout at local servers, and Install has the engine deploy it.
	Prepare, Install string
	// Elsewhere renders what other clusters would get from the checkout.
	Elsewhere string
	// Fixes are a namespace, an object, and kubectl's arguments with % for the object. Flags for patch may follow.
	Fixes [][]string
}

// TestFixesToPublicRepositories takes the figures in docs/dev/benchmarks.md. GITONLY_REPOSITORIES is a folder with
// their checkouts, and with the packaged charts that they use in charts/.
func TestFixesToPublicRepositories(t *testing.T) {
	folder := os.Getenv("GITONLY_REPOSITORIES")
	if folder == "" {
		t.Fatal("GITONLY_REPOSITORIES names no folder of checkouts")
	}
	content, err := os.ReadFile("testdata/public-repositories.yaml")
	cluster.Must(t, err)
	var repositories []publicRepository
	cluster.Must(t, yaml.UnmarshalStrict(content, &repositories))

	var tried int
	var took []time.Duration
	for _, repository := range repositories {
		t.Run(repository.Name, func(t *testing.T) {
			trial := startPublicTrial(t, folder, repository)
			for _, fix := range repository.Fixes {
				if tried++; !t.Run(fix[1], func(t *testing.T) { took = append(took, trial.fix(t, fix)...) }) {
					return
				}
			}
			trial.checkOthers(t)
		})
	}
	if slices.Sort(took); len(took) == 0 || len(took)*10 < tried*9 {
		t.Fatalf("only %d of %d fixes were written", len(took), tried)
	}
	t.Logf("%d of %d fixes were written. The median took %s, and the longest %s.", len(took), tried, took[len(took)/2], took[len(took)-1])
}

// publicTrial is one public repository under its engine, in a cluster of its own.
type publicTrial struct {
	*world
	publicRepository
	repo  *gitserver.Repository
	admin *cluster.User
	// variables start every command line.
	variables string
	// wanted is every object as it should be, and elsewhere what other clusters got at first.
	wanted    map[string]string
	elsewhere string
}

func startPublicTrial(t *testing.T, folder string, repository publicRepository) *publicTrial {
	t.Helper()
	w := newWorld(t)
	w.InstallGuard(t, cluster.GuardOptions{})
	if repository.Engine == "Flux" {
		startFlux(t, w)
	} else {
		startArgoCD(t, w)
	}
	r := &publicTrial{world: w, publicRepository: repository, repo: w.git.NewRepository(t, repository.Name), admin: w.User(t, "admin@example.com", "gitonly:emergency", "system:masters")}
	for _, kind := range repository.Kinds {
		r.installKind(t, strings.Fields(kind))
	}

	shelf, registry := t.TempDir(), httptest.NewTLSServer(ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0))))
	charts := httptest.NewServer(http.FileServer(http.Dir(shelf)))
	t.Cleanup(charts.Close)
	t.Cleanup(registry.Close)
	authority := w.WriteFile(t, "registry-*.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Certificate().Raw}))
	r.variables = fmt.Sprintf("set -e; export ALL=%q URL=%q SHELF=%q CHARTS=%q REGISTRY=%q SSL_CERT_FILE=%q; ",
		folder, r.repo.URL, shelf, charts.URL, "oci://"+registry.Listener.Addr().String(), authority)

	r.shell(t, `cp -R "$ALL/`+repository.Name+`/." . ; cp "$ALL"/charts/*.tgz "$SHELF"; git config http.receivepack true`+"\n"+repository.Prepare+"\n"+`helm repo index "$SHELF"`)
	r.repo.Commit(t)
	r.shell(t, repository.Install)
	r.elsewhere = r.shell(t, repository.Elsewhere)
	r.nudgeUntil(t, "", func() error {
		r.wanted = r.objects(t)
		for _, fix := range repository.Fixes {
			if r.wanted[fix[0]+" "+fix[1]] == "" {
				return fmt.Errorf("%s has no %s", fix[0], fix[1])
			}
		}
		return nil
	})
	r.wanted = r.settled(t)
	return r
}

func (r *publicTrial) shell(t *testing.T, script string) string {
	t.Helper()
	return r.admin.Shell(t, r.variables+fmt.Sprintf("cd %q\n", r.repo.Dir)+script).Must(t).Stdout
}

func (r *publicTrial) installKind(t *testing.T, words []string) {
	t.Helper()
	group, version, _ := strings.Cut(words[0], "/")
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: words[1]})
	crd := standin.Parse(t, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[1]s.%[2]s, annotations: {api-approved.kubernetes.io: unapproved}},
  spec: {group: %[2]s, names: {kind: %[3]s, plural: %[1]s}, scope: %[5]s,
    versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		plural.Resource, group, words[1], version, []string{"Namespaced", "Cluster"}[len(words)-2]))[0]
	cluster.Must(t, r.Client.Create(t.Context(), crd))
	standin.WaitUntilServed(t, r.Client, crd)
}

// fix returns how long patch took, unless it refused. The fix counts once the engine has rebuilt the object from Git alone.
func (r *publicTrial) fix(t *testing.T, fix []string) (took []time.Duration) {
	t.Helper()
	namespace, id := fix[0], fix[0]+" "+fix[1]
	user := r.responder(t, namespace).In(t, cmp.Or(namespace, "default"))
	named := regexp.MustCompile(`(?m)^\S+/` + regexp.QuoteMeta(path.Base(fix[1])) + `(` + nameHash.String() + `)?$`)
	object := named.FindString(user.Kubectl(t, "get", path.Dir(fix[1]), "-o", "name").Must(t).Stdout)
	user.Shell(t, "set -e; kubectl gitonly break-glass "+object+" --reason Outage; kubectl "+strings.ReplaceAll(fix[2], "%", object)).Must(t)
	fixed, started := r.objects(t)[id], time.Now()
	if fixed == r.wanted[id] {
		t.Fatal("the fix changed nothing")
	}

	pushed := user.Shell(t, r.variables+"kubectl gitonly patch "+object+" --push -o json "+strings.Join(fix[3:], " "))
	if elapsed := time.Since(started).Round(10 * time.Millisecond); pushed.OK() {
		var result struct {
			Commits []struct{ Branch string }
			Notes   []string
		}
		if cluster.Must(t, json.Unmarshal([]byte(pushed.Stdout), &result)); len(result.Commits) != 1 {
			t.Fatalf("want one commit: %s", pushed)
		}
		r.repo.Git(t, "merge", "--ff-only", result.Commits[0].Branch)
		t.Logf("%s took %s %s\n%s", fix[2], elapsed, result.Notes, r.repo.Git(t, "show", "--format=", "--unified=2"))
		took, r.wanted[id] = append(took, elapsed), fixed
	} else {
		t.Logf("%s was refused:\n%s", fix[2], pushed.Stderr)
	}

	user.Kubectl(t, "gitonly", "close", object).Must(t)
	r.admin.Kubectl(t, "-n", namespace, "delete", "--ignore-not-found", object).Must(t)
	r.nudgeUntil(t, namespace, func() error {
		if diff := gocmp.Diff(r.wanted[id], r.objects(t)[id]); diff != "" {
			return fmt.Errorf("the engine rebuilt it differently:\n%s", diff)
		}
		return nil
	})
	return took
}

// nudgeUntil stands in for the engine's intervals. It spares Argo CD the apps of other namespaces, if one is named.
func (r *publicTrial) nudgeUntil(t *testing.T, namespace string, check func() error) {
	t.Helper()
	var nudged time.Time
	cluster.EventuallyWithin(t, 2*time.Minute, func() error {
		if time.Since(nudged) > 6*time.Second {
			r.nudge(t, namespace)
			nudged = time.Now()
		}
		time.Sleep(500 * time.Millisecond)
		if err := check(); err != nil {
			return fmt.Errorf("%w\n%s", err, r.complaints(t))
		}
		return nil
	})
}

func (r *publicTrial) owners(t *testing.T) (all []standin.Object) {
	t.Helper()
	if r.Engine == "Flux" {
		return r.list(t, "source.toolkit.fluxcd.io/v1 GitRepository", "kustomize.toolkit.fluxcd.io/v1 Kustomization", "helm.toolkit.fluxcd.io/v2 HelmRelease")
	}
	return r.list(t, "argoproj.io/v1alpha1 ApplicationSet", "argoproj.io/v1alpha1 Application")
}

func (r *publicTrial) nudge(t *testing.T, namespace string) {
	t.Helper()
	now := uniqueName("request")
	for _, owner := range r.owners(t) {
		requests := map[string]string{"reconcile.fluxcd.io/requestedAt": now, "reconcile.fluxcd.io/forceAt": now}
		switch destination := standin.Field(&owner, "spec", "destination", "namespace"); {
		case owner.GetKind() == "ApplicationSet":
			requests = map[string]string{"argocd.argoproj.io/application-set-refresh": "true"}
		case owner.GetKind() == "Application" && namespace != "" && destination != namespace && destination != "argocd":
			continue
		case owner.GetKind() == "Application":
			requests = map[string]string{"argocd.argoproj.io/refresh": "normal"}
		}
		patch := plain.JSON(map[string]any{"metadata": map[string]any{"annotations": requests}})
		cluster.Must(t, client.IgnoreNotFound(r.timer.Patch(t.Context(), &owner, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner("flux"))))
	}
}

func (r *publicTrial) complaints(t *testing.T) (text string) {
	t.Helper()
	for _, owner := range r.owners(t) {
		conditions, _, _ := unstructured.NestedSlice(owner.Object, "status", "conditions")
		for _, item := range conditions {
			if c, _ := item.(map[string]any); c["type"] == "Ready" && c["status"] == "False" || strings.HasSuffix(fmt.Sprint(c["type"]), "Error") {
				text += fmt.Sprintf("%s %s: %.400s\n", owner.GetKind(), owner.GetName(), c["message"])
			}
		}
	}
	return text
}

func (r *publicTrial) list(t *testing.T, kinds ...string) (all []standin.Object) {
	t.Helper()
	for _, kind := range kinds {
		words, list := strings.Fields(kind), &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(schema.FromAPIVersionAndKind(words[0], words[1]+"List"))
		cluster.Must(t, r.Client.List(t.Context(), list))
		all = append(all, list.Items...)
	}
	return all
}

var (
	nameHash = regexp.MustCompile(`-[245-9bcdfghkmt]{10}\b`)
	// incidental matches the keys whose values differ each time that an object is made.
	incidental = regexp.MustCompile(`gitonly\.dev/|last-applied|/revision$|^clusterIP|^nodePort$|^healthCheck|^checksum/`)
)

// objects has what Git decides of each object, by namespace, kind and name.
func (r *publicTrial) objects(t *testing.T) map[string]string {
	t.Helper()
	var tidy func(name string, value any)
	tidy = func(name string, value any) {
		members, _ := value.(map[string]any)
		for key, member := range members {
			if tidy(key, member); incidental.MatchString(key) || plain.JSON(member) == "{}" && key == "annotations" {
				delete(members, key)
			}
		}
		items, _ := value.([]any)
		for _, item := range items {
			tidy("", item)
		}
		if name == "env" {
			slices.SortFunc(items, func(a, b any) int { return strings.Compare(plain.JSON(a), plain.JSON(b)) })
		}
	}
	all := map[string]string{}
	kinds := []string{"apps/v1 Deployment", "apps/v1 StatefulSet", "batch/v1 CronJob", "v1 Service", "v1 ConfigMap", "networking.k8s.io/v1 Ingress", "autoscaling/v2 HorizontalPodAutoscaler"}
	for _, object := range r.list(t, append(kinds, r.Kinds...)...) {
		if object.GetNamespace() == "gitonly-system" || object.GetNamespace() == "argocd" {
			continue
		}
		id := object.GetNamespace() + " " + strings.ToLower(object.GetKind()) + "/" + nameHash.ReplaceAllString(object.GetName(), "")
		kept := map[string]any{"metadata": object.Object["metadata"], "spec": object.Object["spec"], "data": object.Object["data"]}
		maps.DeleteFunc(object.Object["metadata"].(map[string]any), func(key string, _ any) bool { return key != "labels" && key != "annotations" })
		tidy("", kept)
		encoded, err := yaml.Marshal(kept)
		cluster.Must(t, err)
		all[id] += nameHash.ReplaceAllString(string(encoded), "")
	}
	return all
}

// settled has the engine look at every app, until that changes nothing more.
func (r *publicTrial) settled(t *testing.T) (objects map[string]string) {
	t.Helper()
	for before := map[string]string{}; !maps.Equal(before, objects) || objects == nil; {
		before = r.objects(t)
		r.nudge(t, "")
		time.Sleep(5 * time.Second)
		cluster.Eventually(t, func() error {
			if i := slices.IndexFunc(r.owners(t), isBusy); i >= 0 {
				return fmt.Errorf("owner %d is still at work", i)
			}
			return nil
		})
		objects = r.objects(t)
	}
	return objects
}

func isBusy(owner standin.Object) bool {
	requested := owner.GetAnnotations()["reconcile.fluxcd.io/requestedAt"]
	return owner.GetAnnotations()["argocd.argoproj.io/refresh"] != "" || owner.Object["operation"] != nil ||
		requested != "" && requested != standin.Field(&owner, "status", "lastHandledReconcileAt")
}

func (r *publicTrial) checkOthers(t *testing.T) {
	t.Helper()
	if diff := gocmp.Diff(r.wanted, r.settled(t)); diff != "" {
		t.Errorf("more changed than the fixes:\n%s", diff)
	}
	if diff := gocmp.Diff(r.elsewhere, r.shell(t, r.Elsewhere)); diff != "" {
		t.Errorf("another cluster would change:\n%s", diff)
	}
	if complaints := r.complaints(t); complaints != "" {
		t.Errorf("the engine complains:\n%s", complaints)
	}
}
