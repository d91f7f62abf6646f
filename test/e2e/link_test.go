package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/test/cluster"
)

// waitToSee repeats a command until it prints all of says, however it exits.
func waitToSee(t *testing.T, user *cluster.User, command string, says ...string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		result := user.Shell(t, command)
		return verdictError(result, verdictOf(result), says)
	})
}

// The subtests share a hub and a spoke, and build on each other.
func TestTheLink(t *testing.T) {
	t.Parallel()
	values := cluster.WithLink()
	values["replicas"] = 1
	hub, c := newWorld(t, cluster.Options{}, values), cluster.Start(t, cluster.Options{})
	manager, argoCD := c.ArgoCDManager(t), hub.gitops.ApplicationController
	cluster.Must(t, hub.Client.Create(t.Context(), manager.ClusterSecret(t, "east")))
	c.CreateNamespace(t, "shop")
	admin := c.Admin.In(t, "shop")
	deploy := func(app string) {
		argoCD.Apply(t, hubsApplication(app, "{name: east, namespace: shop}", `
    source: {repoURL: "https://robot:example-token@git.example.com/fleet", path: prod, helm: {valuesObject: {database: {password: example-password}}}},
    ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}]`,
			"resources: [{group: apps, version: v1, kind: Deployment, namespace: shop, name: "+app+", status: Synced}]"))
		syncFromHub(t, manager, app, "apps/Deployment:shop/"+app, threeOfCheckout).Must(t)
	}
	deploy("shop")
	argoCD.Apply(t, hubsApplication("elsewhere", "{name: west}", "", ""))
	link := hub.guard.RunLink(t)

	t.Run("the hub names a spoke with no guard", func(t *testing.T) {
		waitToSee(t, hub.Admin, "kubectl gitonly doctor", "east has no guard")
	})
	guard := c.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})

	t.Run("a mirror brings the repository and the ignore rules, and no secret", func(t *testing.T) {
		expectSoon(t, admin, deny, "kubectl set env deploy/shop A=b", "https://git.example.com/fleet")
		expect(t, admin, allow, "kubectl scale deploy/shop --replicas=4")
		mirrors := admin.Kubectl(t, "get", "mirrors.gitonly.dev,hubs.gitonly.dev", "-o", "yaml").Must(t).Stdout
		for _, private := range []string{"example-token", "example-password", "elsewhere", manager.Config().BearerToken} {
			if strings.Contains(mirrors+link.Log(), private) {
				t.Errorf("%.20s has left the hub", private)
			}
		}
		expect(t, hub.Admin, "an error", "kubectl auth can-i get secret/cluster-east -n argocd --as system:serviceaccount:gitonly-system:gitonly", "no")
		waitToSee(t, admin, "kubectl get auditentries -A -o json", "central as "+manager.Name)
	})

	t.Run("a second hub with the same account shows by a Secret, until its app is mirrored", func(t *testing.T) {
		c.CreateNamespace(t, "keys")
		spoke := &world{Cluster: c}
		spoke.waitToBeToldOf(t, anySecret)
		expectSoon(t, admin, allow, deletionOf("keys")+" --dry-run=server")
		syncFromHub(t, manager, "second", "/Secret:keys/signing", "type: Opaque").Must(t)
		expectSoon(t, admin, deny, deletionOf("keys"), manager.Name+" has sent a write as Argo CD Application second")
		deploy("second")
		waitToSee(t, admin, "kubectl get rosters.gitonly.dev cluster -o jsonpath=writers={.hubWriters}.", "writers=.")
	})

	t.Run("only the hub's identity writes a mirror", func(t *testing.T) {
		const refusal = "only a hub's link"
		mirror := strings.TrimSpace(admin.Kubectl(t, "get", "mirrors.gitonly.dev", "-o", "name").Must(t).Stdout)
		expect(t, admin, "an error", "kubectl patch --type=merge -p '{\"spec\":{\"object\":\"{}\"}}' "+mirror, refusal)
		expect(t, admin, "an error", "kubectl patch --type=merge -p '{\"spec\":{\"identity\":\"admin\"}}' "+mirror, refusal)
		expect(t, admin, "an error", "kubectl delete "+mirror, refusal)
		expect(t, admin, "an error", "kubectl patch --subresource=status --type=merge -p '{\"status\":{\"requests\":[]}}' "+mirror, "only the guard")
		editor := c.User(t, "dev@example.com").Grant(t, cluster.Everywhere, cluster.Editor)
		for user, identity := range map[*cluster.User]string{editor: editor.Name, admin: editor.Name, c.Admin: "*"} {
			expect(t, user, "an error", fmt.Sprintf(`echo '{"apiVersion": "gitonly.dev/v1alpha1", "kind": "Hub", "metadata": {"name": "mine"},
				"spec": {"cluster": "a", "name": "a", "engine": "Argo CD", "identity": %q}}' | kubectl create -f -`, identity), refusal)
		}
	})

	t.Run("an app that the hub deletes leaves orphans, unless the link is down", func(t *testing.T) {
		deploy("gone")
		expectSoon(t, admin, deny, "kubectl set env deploy/gone A=b", "https://git.example.com/fleet")
		waitToSee(t, admin, "kubectl get rosters.gitonly.dev cluster -o json", "/gone@")
		argoCD.Kubectl(t, "delete", "-n", "argocd", "application/gone").Must(t)
		expectSoon(t, admin, warn, "kubectl set env deploy/gone A=b")

		link.Kill()
		waitToSee(t, admin, "kubectl gitonly doctor", "link-down")
		expectSoon(t, admin, deny, "kubectl set env deploy/gone A=c")
		expect(t, admin, deny, "kubectl set env deploy/shop A=b", "https://git.example.com/fleet", "link")
		expect(t, admin, "an error", "kubectl gitonly pause --app shop --reason INC-1", "link")
		expect(t, admin, allow, "kubectl gitonly break-glass --app shop --reason INC-1")
		waitToSee(t, admin, "kubectl get coverages.gitonly.dev -o json", "link-down")
		link.Start(t)
		expectSoon(t, admin, warn, "kubectl set env deploy/gone A=c")
		waitToSee(t, admin, "kubectl gitonly audit -A", "link")
	})

	t.Run("credentials that run a program need a kubeconfig from an admin", func(t *testing.T) {
		secret := manager.ClusterSecret(t, "east")
		secret.StringData["config"] = `{"execProviderConfig": {"command": "touch", "args": ["ran"]}}`
		cluster.Must(t, hub.Client.Update(t.Context(), secret))
		waitToSee(t, hub.Admin, "kubectl gitonly doctor", "gitonly.dev/link-kubeconfig")

		other := c.User(t, "arn:aws:sts::111122223333:assumed-role/hub/17").Grant(t, cluster.Everywhere, "gitonly-hub")
		kubeconfig, err := os.ReadFile(other.Kubeconfig)
		cluster.Must(t, err)
		cluster.Must(t, hub.Client.Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster.GuardNamespace, Name: "east", Labels: map[string]string{"gitonly.dev/link-kubeconfig": "true"}},
			Data:       map[string][]byte{"for": []byte("argocd/cluster-east\n"), "kubeconfig": kubeconfig},
		}))
		waitToSee(t, admin, "kubectl get hubs.gitonly.dev", "assumed-role/hub/*")
		if _, err := os.Stat(hub.Dir + "/ran"); err == nil {
			t.Error("the link has run the program of a cluster's Secret")
		}

		t.Log("That identity passes as an engine, with no value.")
		other.Grant(t, "shop", cluster.Editor)
		cluster.Eventually(t, func() error {
			return verdictError(syncFromHub(t, other, "shop", "apps/Deployment:shop/shop", strings.Replace(threeOfCheckout, "image: checkout", "image: newer", 1)), allow, nil)
		})
		waitToSee(t, admin, "kubectl get auditentries -A -o json", "assumed-role/hub/*")

		t.Log("Its syncs keep a fix. With the guard down, only those of a fixed object wait.")
		sync := func(app string) cluster.Result {
			return syncFromHub(t, other, app, "apps/Deployment:shop/"+app, strings.Replace(threeOfCheckout, "image: checkout", "image: newer", 1))
		}
		expect(t, admin, allow, "kubectl set image deploy/shop app=hotfix")
		sync("shop").Must(t)
		expect(t, admin, allow, "kubectl get deploy/shop -o wide", "hotfix")
		waitToSee(t, admin, "kubectl get validatingwebhookconfiguration/gitonly -o yaml", "assumed-role/hub/*")
		if report := admin.Kubectl(t, "gitonly", "doctor").Stdout; strings.Contains(report, "not what the chart rendered") {
			t.Errorf("the guard's own condition counts as an alteration:\n%s", report)
		}
		const borrowed, waits = "kubectl set env --field-manager=argocd-controller deploy/gone A=borrowed", "failed calling webhook"
		hubs := other.In(t, "shop")
		guard.Kill()
		sync("gone").Must(t)
		expect(t, hubs, allow, "kubectl delete --dry-run=server deploy/gone")
		if result := sync("shop"); !strings.Contains(result.Stderr, waits) {
			t.Errorf("the sync did not wait for the guard:\n%s", result)
		}
		expect(t, hubs, "an error", "kubectl delete deploy/shop", waits)

		t.Log("An engine's field manager makes no hub of a cluster admin, and kubectl makes a person of a hub.")
		expect(t, admin, "an error", borrowed, waits)
		expect(t, hubs, "an error", "kubectl set env deploy/gone A=by-hand", waits)

		t.Log("In warn mode people pass, and the fix is still safe from the hub.")
		guard.Start(t)
		guard.Upgrade(t, cluster.Values{"mode": "warn"})
		guard.Kill()
		expect(t, admin, allow, borrowed)
		expect(t, admin, allow, "kubectl label deploy/shop by=hand")
		expect(t, hubs, "an error", "kubectl delete deploy/shop", waits)
		if result := sync("shop"); !strings.Contains(result.Stderr, waits) {
			t.Errorf("the sync did not wait for the guard:\n%s", result)
		}

		t.Log("A hub that is unlinked is a person again.")
		guard.Start(t)
		link.Kill()
		expect(t, admin, allow, "kubectl delete hubs.gitonly.dev --all")
		waitToSee(t, admin, "kubectl get validatingwebhookconfiguration/gitonly -o yaml | grep -c assumed-role | sed s/^/count=/", "count=0")
	})
}
