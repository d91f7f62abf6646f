package engines

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/gitserver"
	"gitonly.dev/gitonly/test/standin"
)

// Where a repository holds its manifests: plain, or as a chart's template.
const (
	manifestsFile = "prod/manifests.yaml"
	templateFile  = "prod/templates/manifests.yaml"
)

func (w *world) commitManifests(t *testing.T, name string, manifests standin.Manifests) *gitserver.Repository {
	t.Helper()
	repo := w.git.NewRepository(t, name)
	repo.Write(t, manifestsFile, manifests.YAML(t))
	repo.Commit(t)
	return repo
}

// engine is what a test asks of Argo CD or Flux. Each method returns when the engine has done it.
type engine interface {
	// Notice acts on the latest commit. If the engine has seen that commit, this is its next periodic look.
	Notice(t cluster.T)
	// NoticeRefusal is Notice for a commit that the API server refuses.
	NoticeRefusal(t cluster.T)
	// Heal corrects drift.
	Heal(t cluster.T)
	// Sync looks at every object, drifted or not.
	Sync(t cluster.T)
	// Attempt is Notice while the guard may be down, so the sync may fail.
	Attempt(t cluster.T)
	// Recover asks for nothing, and waits until such a failure is over.
	Recover(t cluster.T)
	// SyncAgain is Sync after such a failure.
	SyncAgain(t cluster.T)
}

// shop is the fixture, deployed by a real engine into a namespace of its name.
type shop struct {
	*world
	engine
	name string
	// owner is as a denial names it.
	owner string
	repo  *gitserver.Repository
	file  string
}

func (a *argoApp) shop() *shop {
	return &shop{a.world, a, a.Name, "Application " + a.Namespace + "/" + a.Name, a.Repo, manifestsFile}
}

func (a *fluxApp) shop() *shop {
	file := map[string]string{"Kustomization": manifestsFile, "HelmRelease": templateFile}[a.kind]
	return &shop{a.world, a, a.name, a.kind + " " + a.home + "/" + a.name, a.repo, file}
}

// forEachEngine runs a subtest on a fresh shop for each way to deploy one.
func forEachEngine(t *testing.T, test func(t *testing.T, s *shop)) {
	t.Helper()
	for _, mode := range []argocd.Mode{argocd.ClientSide, argocd.ServerSide, argocd.ServerSideDiff} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			name := uniqueName("shop")
			test(t, sharedArgoCD(t).deploy(t, name, standin.Shop(t, name), mode).shop())
		})
	}
	t.Run("flux-kustomization", func(t *testing.T) {
		t.Parallel()
		name := uniqueName("shop")
		test(t, sharedFlux(t).deployKustomization(t, name, standin.Shop(t, name)).shop())
	})
	t.Run("flux-helmrelease", func(t *testing.T) {
		t.Parallel()
		name := uniqueName("shop")
		// Helm cannot install a CRD and an object of its kind from the same templates.
		test(t, sharedFlux(t).deployHelmRelease(t, name, standin.Shop(t, name).Without(t, "Queue/orders")).shop())
	})
}

const newImage = `spec: {template: {spec: {containers: [{name: app, image: "registry.example.com/checkout:2.8.1"}]}}}`

func (s *shop) commitPatch(t *testing.T, ref, patch string) {
	t.Helper()
	s.repo.Write(t, s.file, standin.Parse(t, s.repo.Read(t, s.file)).Patch(t, ref, patch).YAML(t))
	s.repo.Commit(t)
}

// describe is what the stories change in a Deployment, in a form that reads well in a failure.
func describe(deployment *appsv1.Deployment) string {
	container := deployment.Spec.Template.Spec.Containers[0]
	var env []string
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	slices.Sort(env)
	_, tag, _ := strings.Cut(container.Image, ":")
	return fmt.Sprintf("%d x %s %s", *deployment.Spec.Replicas, tag, strings.Join(env, " "))
}

func (s *shop) checkout(t *testing.T) *appsv1.Deployment {
	t.Helper()
	deployment := &appsv1.Deployment{}
	cluster.Must(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: s.name, Name: "checkout"}, deployment))
	return deployment
}

// waitForCheckout returns when the Deployment is one of the wanted ones.
func (s *shop) waitForCheckout(t *testing.T, want ...string) string {
	t.Helper()
	var got string
	cluster.Eventually(t, func() error {
		if got = describe(s.checkout(t)); !slices.Contains(want, got) {
			return fmt.Errorf("checkout is %q, want %q", got, want)
		}
		return nil
	})
	return got
}

// watchCheckout collects every state that the Deployment has from now on, so that not even a brief revert goes unseen.
func (s *shop) watchCheckout(t *testing.T) (statesSoFar func() []string) {
	t.Helper()
	watcher, err := client.NewWithWatch(s.Admin.Config(), client.Options{})
	cluster.Must(t, err)
	// With no version to start from, the API server gives up on a watch unless some Deployment changes within seconds.
	first := s.checkout(t)
	watch, err := watcher.Watch(t.Context(), &appsv1.DeploymentList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: first.ResourceVersion}},
		client.InNamespace(s.name), client.MatchingFields{"metadata.name": "checkout"})
	cluster.Must(t, err)
	t.Cleanup(watch.Stop)

	deployments := make(chan *appsv1.Deployment, 10_000)
	deployments <- first
	go func() {
		defer close(deployments)
		for event := range watch.ResultChan() {
			if deployment, ok := event.Object.(*appsv1.Deployment); ok {
				deployments <- deployment
			} else if t.Context().Err() == nil {
				t.Logf("the watch got %v", event.Object)
			}
		}
	}()
	return func() []string {
		var states []string
		latest := s.checkout(t).Generation
		for deployment := range deployments {
			if states = append(states, describe(deployment)); deployment.Generation >= latest {
				return slices.Compact(states)
			}
		}
		t.Fatal("the watch ended early")
		return nil
	}
}

// window is the record that has that reason.
func (w *world) window(t *testing.T, reason string) *v1alpha1.BreakGlass {
	t.Helper()
	records := &v1alpha1.BreakGlassList{}
	cluster.Must(t, w.Client.List(t.Context(), records))
	at := slices.IndexFunc(records.Items, func(record v1alpha1.BreakGlass) bool { return record.Opening().Reason == reason })
	if at < 0 {
		t.Fatalf("no window was recorded for %q", reason)
	}
	return &records.Items[at]
}

// waitForOutcomes takes each change by a part of its path.
func (w *world) waitForOutcomes(t *testing.T, reason string, want map[string]v1alpha1.Outcome) {
	t.Helper()
	cluster.Eventually(t, func() error {
		changes := w.window(t, reason).Status.Changes
		got := map[string]v1alpha1.Outcome{}
		for _, change := range changes {
			for part := range want {
				if strings.Contains(change.Path, part) {
					got[part] = change.Outcome
				}
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the outcomes are %v, want %v", got, want)
		}
		return nil
	})
}

func (w *world) get(t cluster.T, apiVersion, kind, namespace, name string) (*standin.Object, error) {
	object := &standin.Object{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	return object, w.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, object)
}

const denial = "gitonly.dev\" denied the request"

// wantDenied checks that the guard refused a command, in words that include all of parts.
func wantDenied(t *testing.T, result cluster.Result, parts ...string) {
	t.Helper()
	// The argocd command prints errors as JSON.
	message := strings.ReplaceAll(result.Stdout+result.Stderr, `\"`, `"`)
	if result.OK() || !strings.Contains(message, denial) {
		t.Fatalf("the guard did not deny this:\n%s", result)
	}
	for _, part := range parts {
		if !strings.Contains(message, part) {
			t.Errorf("the denial does not say %q:\n%s", part, result)
		}
	}
}
