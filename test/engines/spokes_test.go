package engines

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// The shared world is also the hub of two spokes, whose charts have no values but the number of replicas.
var (
	sharedLink = shared(func(t cluster.T) *cluster.Replica { return sharedWorld(t).guard.RunLink(t) })
	east, west = sharedSpoke("east"), sharedSpoke("west")
)

// spoke is a world that the hub's engines know by a name.
type spoke struct {
	*world
	name string
}

func (w *world) isSpoke() bool { return w.hub != w }

func sharedSpoke(name string) func(t cluster.T) *spoke {
	return shared(func(t cluster.T) *spoke {
		s := newSpoke(t, sharedWorld(t), name)
		s.addLaterWebhook(t)
		s.wantNoSignOfHubAtTheEnd(t)
		sharedLink(t)
		return s
	})
}

// newSpoke gives Argo CD the account that `argocd cluster add` makes, and Flux an admin's client certificate, as Cluster API does.
func newSpoke(t cluster.T, hub *world, name string) *spoke {
	t.Helper()
	w := newWorld(t)
	w.hub, w.git, w.guard = hub, hub.git, w.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})
	for _, secret := range []*corev1.Secret{
		w.ArgoCDManager(t).ClusterSecret(t, name),
		w.adminForFlux(t, "flux-on-the-hub", name),
	} {
		hub.CreateNamespace(t, secret.Namespace)
		cluster.Must(t, hub.Client.Create(t.Context(), secret))
	}
	return &spoke{w, name}
}

// wantNoSignOfHubAtTheEnd checks that nothing which the tests make the engines do leaves a false sign of a hub with no link.
func (w *world) wantNoSignOfHubAtTheEnd(t cluster.T) {
	t.Cleanup(func() {
		var roster v1alpha1.Roster
		if err := w.Client.Get(context.Background(), client.ObjectKey{Name: v1alpha1.RosterName}, &roster); client.IgnoreNotFound(err) != nil || len(roster.HubWriters) > 0 || len(roster.UnknownMarks) > 0 {
			t.Errorf("the Roster has the writers %v, and the marks %v: %v", roster.HubWriters, roster.UnknownMarks, err)
		}
	})
}

// adminForFlux makes a user a cluster admin, and returns the Secret with which a hub's Flux writes as that user.
func (w *world) adminForFlux(t cluster.T, user, secret string) *corev1.Secret {
	t.Helper()
	kubeconfig, err := os.ReadFile(w.User(t, user).Grant(t, cluster.Everywhere, "cluster-admin").Kubeconfig)
	cluster.Must(t, err)
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: standin.FluxNamespace, Name: secret}, Data: map[string][]byte{"value": kubeconfig}}
}

// argoCDDestination and fluxDestination are patches for an owner.
func (s *spoke) argoCDDestination() string {
	return "spec: {destination: {server: null, name: " + s.name + "}}"
}

func (s *spoke) fluxDestination() string {
	return "spec: {kubeConfig: {secretRef: {name: " + s.name + "}}}"
}

// host moves a shop that was described for the hub to the spoke, and waits for its mirror.
func (s *spoke) host(t *testing.T, onHub *shop) *shop {
	t.Helper()
	hosted := *onHub
	hosted.world = s.world
	s.waitForMirror(t, onHub.owner[strings.LastIndex(onHub.owner, "/")+1:])
	return &hosted
}

func (s *spoke) mirrors(t *testing.T) (owners []string) {
	t.Helper()
	var mirrors v1alpha1.MirrorList
	cluster.Must(t, s.Client.List(t.Context(), &mirrors))
	for i := range mirrors.Items {
		owners = append(owners, mirrors.Items[i].Spec.Owner.Name)
	}
	return owners
}

func (s *spoke) waitForMirror(t *testing.T, owner string) {
	t.Helper()
	cluster.Eventually(t, func() error { return lacks(strings.Join(s.mirrors(t), "\n")+"\n", owner+"\n") })
}

// waitForHeartbeat returns when every Hub of the spoke has been written again.
func (w *world) waitForHeartbeat(t cluster.T) {
	t.Helper()
	called := metav1.Now()
	cluster.Eventually(t, func() error {
		var hubs v1alpha1.HubList
		cluster.Must(t, w.Client.List(t.Context(), &hubs))
		for i := range hubs.Items {
			if hub := &hubs.Items[i]; !called.Before(hub.Spec.Heartbeat) {
				return fmt.Errorf("the last heartbeat of %s was at %v", hub.Name, hub.Spec.Heartbeat)
			}
		}
		return nil
	})
}

var (
	argoCDSpoke = lineage{"argocd-spoke", deployUnderApplicationToSpoke}
	argoCDFleet = lineage{"argocd-applicationset-spoke", deployUnderApplicationSetToSpokes}
	fluxSpoke   = lineage{"flux-spoke", func(t *testing.T, m standin.Manifests) *child {
		return deployUnderKustomizationToSpoke(t, "Kustomization", m)
	}}
	fluxHelmSpoke = lineage{"flux-helmrelease-spoke", func(t *testing.T, m standin.Manifests) *child {
		return deployUnderKustomizationToSpoke(t, "HelmRelease", m)
	}}
)

func deployUnderApplicationToSpoke(t *testing.T, manifests standin.Manifests) *child {
	t.Helper()
	onlyInFullSuite(t)
	a, name, s := sharedArgoCD(t), uniqueName("shop"), east(t)
	app := a.app(t, name, a.commitManifests(t, name, manifests))
	parent := a.deploy(t, uniqueName("parent"), argocd.Application(t, name, app.Repo, argocd.ClientSide, autoPrune, s.argoCDDestination()), argocd.ClientSide)
	app.WaitUntilSynced(t)
	return newChild(t, s.host(t, app.shop()), parent, "application/"+name, standin.ArgoCDNamespace)
}

// deployUnderApplicationSetToSpokes returns the app of east. West has the same objects from another folder, and must keep them as they are.
func deployUnderApplicationSetToSpokes(t *testing.T, manifests standin.Manifests) *child {
	t.Helper()
	onlyInFullSuite(t)
	a, name, s, other := sharedArgoCD(t), uniqueName("shop"), east(t), west(t)
	repo := a.commitManifests(t, name, manifests)
	repo.Write(t, "west/manifests.yaml", manifests.YAML(t))
	repo.Commit(t)
	spec := argocd.Application(t, name, repo, argocd.ClientSide, autoPrune, `spec: {source: {path: "{{folder}}"}, destination: {server: null, name: "{{cluster}}"}}`)[0]
	a.Admin.Apply(t, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {namespace: argocd, name: %[1]s-set}
spec:
  generators: [{list: {elements: [{app: %[1]s, cluster: east, folder: prod}, {app: %[1]s-west, cluster: west, folder: west}]}}]
  template: {metadata: {name: "{{app}}"}, spec: %[2]s}
`, name, standin.Field(spec, "spec")))
	app := a.app(t, name, repo)
	app.WaitUntilSynced(t)
	a.app(t, name+"-west", repo).WaitUntilSynced(t)
	stateOfWest := func() string {
		return other.Admin.Kubectl(t, "get", "-n", name, "configmap/checkout", "secret/checkout", "deployment/checkout", "cronjob/report",
			"-o", "jsonpath={.items[*].metadata.uid} {.items[*].spec} {.items[*].data}").Must(t).Stdout
	}
	before := stateOfWest()
	t.Cleanup(func() {
		if after := stateOfWest(); after != before {
			t.Errorf("the other spoke had\n%s\nand now has\n%s", before, after)
		}
		a.Admin.Kubectl(t, "delete", "-n", "argocd", "applicationset/"+name+"-set", "--cascade=orphan", "--wait=false")
	})
	return newChild(t, s.host(t, app.shop()), generator{app: app, set: name + "-set"}, "application/"+name, standin.ArgoCDNamespace)
}

func deployUnderKustomizationToSpoke(t *testing.T, kind string, manifests standin.Manifests, patches ...string) *child {
	t.Helper()
	f, name, s := sharedFlux(t), uniqueName("shop"), east(t)
	repo, template := f.commitFor(t, kind, name, manifests)
	s.CreateNamespace(t, name)
	owners := standin.Parse(t, fmt.Sprintf(template, name, repo.URL)).Patch(t, kind+"/"+name, s.fluxDestination())
	if kind == "HelmRelease" {
		owners = owners.Patch(t, kind+"/"+name, "spec: {storageNamespace: "+name+"}")
	}
	for _, patch := range patches {
		owners = owners.Patch(t, kind+"/"+name, patch)
	}
	parent := f.deployKustomization(t, uniqueName("parent"), owners, "spec: {targetNamespace: null}")
	return newChild(t, s.host(t, f.waitUntilReady(t, kind, name, repo).shop()), parent, strings.ToLower(kind)+"/"+name, standin.FluxNamespace)
}

// deployToSpoke is deploy for the spoke east.
func (w way) deployToSpoke(t *testing.T, manifests standin.Manifests) *shop {
	t.Helper()
	name, s := uniqueName("shop"), east(t)
	if w.isArgoCD() {
		return s.host(t, w.deployAs(t, name, manifests, s.argoCDDestination()))
	}
	s.CreateNamespace(t, name)
	return s.host(t, w.deployAs(t, name, manifests, s.fluxDestination()))
}
