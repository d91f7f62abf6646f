package e2e

import (
	"fmt"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// installation is a cluster whose argocd-cm a test may rewrite.
type installation struct {
	*world
	developer *cluster.User
}

func (in installation) configure(t *testing.T, data string) {
	t.Helper()
	in.Admin.In(t, standin.ArgoCDNamespace).Apply(t, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\ndata:"+data)
}

// create makes a ConfigMap with the given metadata in the namespace default, and returns a command that edits it.
func (in installation) create(t *testing.T, manager, name, metadata string) string {
	t.Helper()
	in.Admin.KubectlWithInput(t, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, data: {a: b}, metadata: {namespace: default, name: %s, %s}}", name, metadata),
		"create", "--field-manager="+manager, "-f", "-").Must(t)
	return "kubectl -n default patch cm/" + name + ` -p '{"data":{"a":"c"}}'`
}

func tracked(app, name string) string {
	return fmt.Sprintf(`annotations: {argocd.argoproj.io/tracking-id: "%s:/ConfigMap:default/%s"`, app, name)
}

// The subtests share a cluster and one argocd-cm, so they run in turn.
func TestEveryWayToRunArgoCD(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"argocd": cluster.Values{"trackingLabel": "app.kubernetes.io/instance"}})
	in := installation{w, w.User(t, "dev@example.com").Grant(t, cluster.Everywhere, cluster.Editor)}
	s := w.shopOf(t, standin.ArgoCDServerSide, "")

	// argo-cd 5431
	t.Run("label tracking, beside a Helm release of the same name", func(t *testing.T) {
		label := "labels: {app.kubernetes.io/instance: " + s.Name + "}"
		byArgo, byHelm := in.create(t, "argocd-controller", "by-argo", label), in.create(t, "helm", "by-helm", label)
		in.configure(t, " {application.resourceTrackingMethod: label}")
		expectSoon(t, in.developer, deny, byArgo, "Application argocd/"+s.Name)
		expect(t, in.developer, deny, "kubectl -n default label cm/by-argo app.kubernetes.io/instance-", "even under break-glass")
		expect(t, in.developer, allow, byHelm)

		// Here the label is only for people, and may be cut short.
		in.configure(t, " {application.resourceTrackingMethod: annotation+label}")
		expectSoon(t, in.developer, allow, byArgo)
	})

	t.Run("an installation id tells a hub's Application from a local one that is gone", func(t *testing.T) {
		in.configure(t, " {installationID: here}")
		w.hadApplication(t, "gone")
		expectSoon(t, in.developer, warn, in.create(t, "argocd-controller", "local", tracked("gone", "local")+", argocd.argoproj.io/installation-id: here}"))
		expect(t, in.developer, deny, in.create(t, "argocd-controller", "hubs", tracked("gone", "hubs")+", argocd.argoproj.io/installation-id: hub}"))
	})

	t.Run("system-wide ignore rules, in both forms, and exclusions", func(t *testing.T) {
		in.configure(t, `
  resource.customizations: |
    apps/Deployment:
      ignoreDifferences: |
        jsonPointers: [/spec/replicas]
    ConfigMap:
      ignoreDifferences: |
        jsonPointers: [/data/currency]
  resource.customizations.ignoreDifferences.ConfigMap: "jqPathExpressions: [.data.timeout]"
  resource.customizations.ignoreDifferences.all: "managedFieldsManagers: [kubectl-label]"
  resource.exclusions: '[{apiGroups: [""], kinds: [Secret]}]'`)
		expectSoon(t, s.developer, allow, "kubectl scale deploy/checkout --replicas=8")
		expect(t, s.developer, allow, `kubectl patch cm/checkout -p '{"data":{"timeout":"1s"}}'`)
		expect(t, s.developer, deny, `kubectl patch cm/checkout -p '{"data":{"currency":"the split key replaces the old one"}}'`)
		expect(t, s.developer, allow, "kubectl label deploy/checkout app=other --overwrite")

		w.Admin.Apply(t, `{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: excluded, annotations: {argocd.argoproj.io/tracking-id: "`+s.Name+`:/Secret:default/excluded"}}}`)
		expect(t, in.developer, allow, "kubectl -n default delete secret/excluded")
	})

	t.Run("an Application in its team's namespace, with several sources", func(t *testing.T) {
		in.configure(t, " {}")
		w.Admin.In(t, s.Namespace).Apply(t, `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: team}
spec:
  sources:
    - {repoURL: "https://charts.example.com", chart: web, targetRevision: 1.0.0}
    - {repoURL: "https://token@git.example.com/values", ref: values}
status: {controllerNamespace: argocd}`)
		expectSoon(t, in.developer, deny, in.create(t, "argocd-controller", "teams", tracked(s.Namespace+"_team", "teams")+"}"),
			"Application "+s.Namespace+"/team", "https://charts.example.com, chart web, revision 1.0.0", "or: https://git.example.com/values, revision HEAD")
	})

	t.Run("sync impersonation, which the UI uses too", func(t *testing.T) {
		w.Admin.In(t, "argocd").Apply(t, `
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default}
spec: {destinationServiceAccounts: [{server: "*", namespace: "other", defaultServiceAccount: wrong}, {server: "*", namespace: "shop-*", defaultServiceAccount: deployer}]}`)
		deployer := w.ServiceAccount(t, s.Namespace, "deployer").Grant(t, s.Namespace, cluster.Editor).In(t, s.Namespace)
		sync := "kubectl set env deploy/checkout --field-manager=argocd-controller BANNER=new"
		expect(t, deployer, deny, sync, "identities.engines")
		in.configure(t, ` {application.sync.impersonation.enabled: "true"}`)
		expectSoon(t, deployer, allow, sync)
		expect(t, deployer, deny, "kubectl set env deploy/checkout --field-manager=argocd-server BANNER=ui", "hides who is acting")
	})

	t.Run("OpenShift GitOps", func(t *testing.T) {
		w.CreateNamespace(t, "openshift-gitops")
		account := func(name string) *cluster.User {
			return w.PodAccount(t, "openshift-gitops", name).Grant(t, cluster.Everywhere, cluster.Editor).In(t, s.Namespace)
		}
		expect(t, account("openshift-gitops-argocd-server"), deny, "kubectl set env deploy/checkout --field-manager=argocd-server BANNER=ui")
		expect(t, account("openshift-gitops-argocd-application-controller"), allow, "kubectl set env deploy/checkout BANNER=sync")
	})

	t.Run("a Namespace whose metadata an Application manages", func(t *testing.T) {
		managed := w.shopOf(t, standin.ArgoCDClientSide, "", "spec: {syncPolicy: {managedNamespaceMetadata: {labels: {team: shop}}}}")
		w.gitops.ApplicationController.KubectlWithInput(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+managed.Namespace+", labels: {team: shop}}}",
			"apply", "--server-side", "--field-manager=argocd-controller", "-f", "-").Must(t)
		expect(t, in.developer, deny, "kubectl label --overwrite namespace/"+managed.Namespace+" team=other")
		expect(t, in.developer, allow, "kubectl label namespace/"+s.Namespace+" team=other")
	})

	t.Run("a hub's Applications for other clusters guard nothing here", func(t *testing.T) {
		remote := w.shopOf(t, standin.ArgoCDClientSide, "", `spec: {destination: {server: "https://spoke.example.com"}}`)
		// The stand-in can only deploy here. A hub has a namespace of that name at most.
		w.gitops.ApplicationController.Kubectl(t, "delete", "deployments,configmaps", "--all", "--namespace="+remote.Namespace).Must(t)
		expectSoon(t, in.developer, allow, "kubectl delete --wait=false namespace/"+remote.Namespace)
	})
}

func TestTheGuardStartsWithoutAnEngineAndNoticesOneArriving(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	w := &world{Cluster: c, guard: c.InstallGuard(t, cluster.GuardOptions{})}
	in := installation{w, w.User(t, "dev@example.com").Grant(t, cluster.Everywhere, cluster.Editor)}

	// With no Application API, the owner must be in another cluster.
	expect(t, in.developer, deny, in.create(t, "argocd-controller", "spoke", tracked("on-the-hub", "spoke")+"}"), "Argo CD Application on-the-hub")

	w.gitops = standin.Install(t, c)
	s := w.shopOf(t, standin.ArgoCDClientSide, "", "spec: {ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}]}")
	w.guard.Pin(w.guard.Replicas()[0])
	expectSoon(t, s.developer, allow, "kubectl scale deploy/checkout --replicas=8")
	expect(t, s.developer, deny, "kubectl set env deploy/checkout BANNER=hotfix", standin.RepoURL)
}
