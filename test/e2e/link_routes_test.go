package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
)

// The steps share a hub and a spoke, and build on each other.
func TestTheLinkOutlastsChangesToItsRoutes(t *testing.T) {
	t.Parallel()
	values := cluster.WithLink()
	values["replicas"] = 1
	hub, spoke := newWorld(t, cluster.Options{}, values), newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1})
	manager, argoCD, admin := spoke.ArgoCDManager(t), hub.gitops.ApplicationController, spoke.Admin.In(t, "shop")
	const repository, edit = "https://git.example.com/fleet", "kubectl set env deploy/shop A=b"
	spoke.CreateNamespace(t, "shop")
	argoCD.Apply(t, hubsApplication("shop", "{name: east, namespace: shop}", "",
		"resources: [{group: apps, version: v1, kind: Deployment, namespace: shop, name: shop, status: Synced}]"))
	syncFromHub(t, manager, "shop", "apps/Deployment:shop/shop", threeOfCheckout).Must(t)
	isPaused := func(want bool) {
		t.Helper()
		cluster.Eventually(t, func() error {
			app := hub.Admin.Kubectl(t, "get", "-n", "argocd", "application/shop", "-o", "json").Must(t)
			if strings.Contains(app.Stdout, "gitonly.dev/paused-until") != want {
				return fmt.Errorf("being paused should be %t:\n%s", want, app)
			}
			return nil
		})
	}

	t.Log("Neither a Secret that is scoped to another project, nor a tenant's mistyped one, keeps an app from its spoke.")
	secret := manager.ClusterSecret(t, "east")
	secret.StringData["project"] = "team"
	cluster.Must(t, hub.Client.Create(t.Context(), secret))
	hub.Admin.Apply(t, `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: default, name: typo},
  spec: {interval: 1m, prune: false, sourceRef: {kind: GitRepository, name: x}, kubeConfig: {secretRef: {name: flux-system/prod}}}}`)
	link := hub.guard.RunLink(t)
	expectSoon(t, admin, deny, edit, repository)
	waitToSee(t, hub.Admin, "kubectl gitonly doctor", "default/flux-system/prod", "cannot be read")
	waitToSee(t, admin, "kubectl get rosters.gitonly.dev cluster -o json", "/shop@")

	t.Log("An app that has lost its route leaves no orphans, and its pause can still be ended.")
	expect(t, admin, allow, "kubectl gitonly pause --app shop --reason INC-1")
	isPaused(true)
	rename := func(name string) {
		secret.StringData = map[string]string{"name": name}
		cluster.Must(t, hub.Client.Update(t.Context(), secret))
	}
	rename("eastern")
	waitToSee(t, admin, "kubectl get mirrors.gitonly.dev -o yaml", "unrouted: true")
	expect(t, admin, allow, "kubectl gitonly close --yes --app shop")
	isPaused(false)
	expectSoon(t, admin, deny, edit)
	rename("east")
	expectSoon(t, admin, deny, edit, repository)

	t.Log("A pause outlasts a move to another Secret, of which the link hears only when it starts. The old Hub goes.")
	expect(t, admin, allow, "kubectl gitonly pause --app shop --reason INC-2")
	earlier := admin.Kubectl(t, "get", "hubs.gitonly.dev", "-o", "name").Must(t).Stdout
	link.Kill()
	moved := manager.ClusterSecret(t, "east")
	moved.Name = "prod-east"
	cluster.Must(t, hub.Client.Create(t.Context(), moved))
	cluster.Must(t, hub.Client.Delete(t.Context(), secret))
	link.Start(t)
	waitToSee(t, admin, "kubectl get "+earlier, "NotFound")
	isPaused(true)
	expect(t, admin, allow, "kubectl gitonly close --yes --app shop", "no longer pauses")
	isPaused(false)

	t.Log("An app that goes while it has no route does leave orphans.")
	secret = moved
	rename("eastern")
	waitToSee(t, admin, "kubectl get mirrors.gitonly.dev -o yaml", "unrouted: true")
	argoCD.Kubectl(t, "delete", "-n", "argocd", "application/shop").Must(t)
	expectSoon(t, admin, warn, edit)
}
