package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
)

// shopOnEast is an Application that has deployed the Deployment shop/shop.
func shopOnEast(destination, repository string) string {
	return hubsApplication("shop", destination, "source: {repoURL: 'https://git.example.com/"+repository+"'}",
		"sync: {status: Synced}, resources: [{group: apps, version: v1, kind: Deployment, namespace: shop, name: shop, status: Synced}]")
}

// The subtests share a hub and a spoke, and build on each other.
func TestTheLinkFollowsChangesToAHubsClusters(t *testing.T) {
	t.Parallel()
	newHub := func(name string) *world {
		values := cluster.WithLink()
		values["replicas"], values["clusterName"], values["breakGlass"] = 1, name, cluster.Values{"maxDuration": "1h"}
		return newWorld(t, cluster.Options{}, values)
	}
	hub, east := newHub("central"), cluster.Start(t, cluster.Options{})
	east.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})
	east.CreateNamespace(t, "shop")
	east.CreateNamespace(t, "scratch")
	manager, admin := east.ArgoCDManager(t), east.Admin.In(t, "shop")
	syncFromHub(t, manager, "shop", "apps/Deployment:shop/shop", threeOfCheckout).Must(t)
	hub.gitops.ApplicationController.Apply(t, shopOnEast("{name: east}", "fleet"))
	const edit, scratch = "kubectl set env deploy/shop A=b", "kubectl delete --wait=false namespace/scratch"
	const pause, closeIt = "kubectl gitonly pause --app shop --reason INC-1 --for 30m", "kubectl gitonly close --yes --app shop"
	isLinked := func(t *testing.T) { t.Helper(); expectSoon(t, admin, deny, edit, "https://git.example.com/fleet") }

	toItself := hub.Admin.ClusterSecret(t, "east")
	cluster.Must(t, hub.Client.Create(t.Context(), toItself))
	link := hub.guard.RunLink(t)
	t.Run("a Secret that led to the hub itself is corrected", func(t *testing.T) {
		waitToSee(t, hub.Admin, "kubectl get spokes.gitonly.dev -o yaml", "isHub: true")
		cluster.Must(t, hub.Client.Update(t.Context(), manager.ClusterSecret(t, "east")))
		isLinked(t)
		waitToSee(t, hub.Admin, "kubectl gitonly doctor", "The spoke east, with 1 app")
	})

	// The link takes Secrets in the order of their names.
	other := manager.ClusterSecret(t, "a-namesake")
	other.StringData["server"] = "https://127.0.0.1:1"
	t.Run("a second cluster of the same name gets no app", func(t *testing.T) {
		other.StringData["name"] = "east"
		cluster.Must(t, hub.Client.Create(t.Context(), other.DeepCopy()))
		waitToSee(t, admin, "kubectl gitonly doctor", "cannot tell where these deploy")
		expect(t, admin, deny, edit)
		waitToSee(t, hub.Admin, "kubectl gitonly doctor", "matches no spoke, or several")
		if report := admin.Kubectl(t, "gitonly", "doctor").Stdout; strings.Contains(report, "link.enabled") {
			t.Errorf("doctor takes the link to be off:\n%s", report)
		}
	})

	t.Run("nor does one whose name is another's URL", func(t *testing.T) {
		other.StringData["name"] = manager.Config().Host
		cluster.Must(t, hub.Client.Update(t.Context(), other.DeepCopy()))
		hub.gitops.ApplicationController.Apply(t, shopOnEast(`{server: "`+manager.Config().Host+`"}`, "fleet-by-url"))
		expectSoon(t, admin, deny, edit, "fleet-by-url")
	})

	t.Run("a spoke is removed, and added again", func(t *testing.T) {
		hub.Admin.Kubectl(t, "delete", "-n", "argocd", "secret/cluster-east").Must(t)
		waitToSee(t, admin, "kubectl get hubs.gitonly.dev", "No resources found")
		expect(t, admin, deny, edit)
		expectSoon(t, admin, deny, scratch, "a hub with no link")
		cluster.Must(t, hub.Client.Create(t.Context(), manager.ClusterSecret(t, "east")))
		isLinked(t)
		expectSoon(t, admin, allow, scratch+" --dry-run=server")
	})

	t.Run("a pause that gets no answer is said to stand, and an extension says what the hub has given", func(t *testing.T) {
		expect(t, admin, allow, "kubectl gitonly break-glass --app shop --reason INC-1")
		link.Kill()
		expect(t, admin, "an error", pause, "STILL ASKED FOR", "kubectl gitonly close")
		link.Start(t)
		waitToSee(t, admin, "kubectl gitonly status", "Paused: ")
		if said := expect(t, admin, allow, "kubectl gitonly extend --for 5m").Stdout; strings.Contains(said, "SOONER") {
			t.Errorf("the hub allows that:\n%s", said)
		}

		t.Log("An extension waits for the hub's guard.")
		hub.guard.Stop(t)
		expect(t, admin, allow, "kubectl gitonly extend --for 10m", "ends the pause SOONER")
		cluster.Must(t, verdictError(cluster.Result{Stdout: link.Log()}, allow, []string{"no guard has answered"}))
		hub.guard.Start(t)
		cluster.Eventually(t, func() error {
			status := admin.Kubectl(t, "gitonly", "status")
			if strings.Contains(status.Stdout, "SOONER") {
				return fmt.Errorf("the pause is not extended:\n%s", status)
			}
			return verdictError(status, allow, []string{"Paused: "})
		})
		expect(t, admin, allow, "kubectl gitonly extend --for 1h", "ends the pause SOONER")

		t.Log("A hub that gets another name keeps its pause.")
		hub.guard.Upgrade(t, cluster.Values{"clusterName": "renamed"})
		waitToSee(t, admin, "kubectl get hubs.gitonly.dev", "renamed")
		expect(t, admin, allow, "kubectl gitonly status", "Paused: ")
	})

	t.Run("an app that moves takes no pause with it", func(t *testing.T) {
		hub.gitops.ApplicationController.Apply(t, shopOnEast("{name: in-cluster}", "fleet"))
		waitToSee(t, admin, "kubectl gitonly status", "NOT paused", "no longer deploys to this cluster")
		waitToSee(t, admin, "kubectl get events", "has ended before its window")
		waitToSee(t, admin, "kubectl get mirrors.gitonly.dev", "No resources found")
		if live := hub.Admin.Kubectl(t, "get", "-n", "argocd", "application/shop", "-o", "json").Must(t).Stdout; strings.Contains(live, v1alpha1.AnnotationPausedUntil) {
			t.Errorf("the app is still paused:\n%s", live)
		}
		expect(t, admin, allow, closeIt)
		hub.gitops.ApplicationController.Apply(t, shopOnEast("{name: east}", "fleet"))
		isLinked(t)
	})

	t.Run("an unanswered pause stands if a second responder has used its window meanwhile", func(t *testing.T) {
		second := east.User(t, "second@example.com").Grant(t, "shop", cluster.Editor, cluster.Responder).In(t, "shop")
		link.Kill()
		fixed := make(chan error)
		go func() {
			fixed <- cluster.Try(t, func(t cluster.T) {
				cluster.Eventually(t, func() error { return second.Shell(t, "kubectl set env deploy/shop SECOND=fix").Err() })
			})
		}()
		expect(t, admin, "an error", pause, "STILL ASKED FOR")
		cluster.Must(t, <-fixed)
		link.Start(t)
		waitToSee(t, admin, "kubectl gitonly status", "Paused: ")
		expect(t, second, allow, "kubectl set env deploy/shop SECOND-")
		expect(t, admin, allow, closeIt)
		waitToSee(t, hub.Admin, "kubectl get -n argocd application/shop -o json | grep -q "+v1alpha1.AnnotationPausedUntil+" || echo resumed", "resumed")
	})

	t.Run("a hub that only warns says why it refuses", func(t *testing.T) {
		hub.guard.Upgrade(t, cluster.Values{"mode": "warn"})
		setOperation := func(value string) {
			hub.lastResort(t).Kubectl(t, "patch", "-n", "argocd", "application/shop", "--type=merge", "-p", `{"operation": `+value+"}").Must(t)
		}
		setOperation(`{"sync": {}}`)
		expect(t, admin, "an error", pause, "argocd app terminate-op")
		setOperation("null")
	})

	t.Run("a rebuilt hub has no pause of the old one's, and does not remove that", func(t *testing.T) {
		expect(t, admin, allow, pause, "is paused")
		link.Kill()
		rebuilt := newHub("rebuilt")
		cluster.Must(t, rebuilt.Client.Create(t.Context(), manager.ClusterSecret(t, "east")))
		rebuilt.gitops.ApplicationController.Apply(t, shopOnEast("{name: east}", "fleet-restored"))
		rebuilt.guard.RunLink(t)
		waitToSee(t, admin, "kubectl gitonly status", "NOT paused", "the hub rebuilt has the app now")
		expect(t, admin, allow, closeIt)
		expect(t, admin, allow, pause, "is paused")
		expect(t, admin, allow, closeIt)

		expect(t, admin, deny, scratch, "has been silent")
		_, unlink, _ := strings.Cut(admin.Kubectl(t, "gitonly", "doctor").Stdout, "kubectl delete hubs.gitonly.dev ")
		expect(t, admin, allow, "kubectl delete hubs.gitonly.dev "+strings.Fields(unlink)[0])
		expectSoon(t, admin, deny, edit, "fleet-restored")
		expectSoon(t, admin, allow, scratch)
	})
}

func TestTheOwnerOnAHubIsNeverANamesakeForAnotherCluster(t *testing.T) {
	t.Parallel()
	hub, prod := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1}), cluster.Start(t, cluster.Options{})
	prod.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})
	prod.CreateNamespace(t, "shop")
	syncFromHub(t, prod.ArgoCDManager(t), "shop", "apps/Deployment:shop/shop", threeOfCheckout).Must(t)
	install := func(namespace, application string) {
		hub.CreateNamespace(t, namespace)
		hub.lastResort(t).Apply(t, strings.Replace(application, "namespace: argocd", "namespace: "+namespace, 1))
	}
	oncall := prod.Admin.In(t, "shop").WithContext(t, "hub", hub.Admin)
	const explain, pause = "kubectl gitonly explain deploy/shop --owner-context hub", "kubectl gitonly pause --app shop --reason INC-1 --yes --owner-context hub"

	expect(t, oncall, "an error", "kubectl gitonly pause --reason INC-1 --owner-context hub", "--app NAME --reason WHY --owner-context hub")
	install("argocd-dev", strings.Replace(shopOnEast("{name: dev}", "dev"), "namespace: shop", "namespace: other", 1))
	expect(t, oncall, "an error", pause, "has nothing in namespace shop")

	install("argocd-dev", shopOnEast("{name: dev}", "dev"))
	install("argocd-prod", shopOnEast("{name: prod}", "prod"))
	expect(t, oncall, "an error", explain, "several apps")
	_, choice, _ := strings.Cut(expect(t, oncall, "an error", pause, "argocd-dev/shop, for the cluster dev").Stderr, "for the cluster prod:\n")
	expect(t, oncall, allow, explain+" --owner-namespace argocd-prod", "https://git.example.com/prod")
	expect(t, oncall, "an error", "kubectl gitonly explain deploy/shop --owner-namespace argocd-prod", "needs --owner-context")
	expect(t, oncall, "an error", explain+" --owner-namespace argocd-typo", "in namespace argocd-typo")
	if said := expect(t, oncall, allow, strings.Split(choice, "\n")[0], "argocd-prod/shop is paused", "break-glass --app shop").Stdout; strings.Contains(said, "gitonly patch") {
		t.Errorf("the hub's window has no fix to bring to Git:\n%s", said)
	}

	t.Log("A destination that is this cluster's URL needs no choice.")
	install("argocd-url", shopOnEast(`{server: "`+oncall.Config().Host+`"}`, "by-url"))
	expect(t, oncall, allow, explain, "https://git.example.com/by-url")
}
