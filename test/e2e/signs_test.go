package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// Each cluster here has apps of its own, and no account or value that shows a hub.

const (
	hubWriters   = "kubectl get rosters.gitonly.dev cluster -o jsonpath={.hubWriters[*].user}"
	rulesForHubs = `kubectl get mutatingwebhookconfiguration zz-gitonly -o jsonpath='rules={.webhooks[?(@.name=="hubs.gitonly.dev")].rules}.'`
)

func deletionOf(namespace string) string { return "kubectl delete --wait=false namespace/" + namespace }

func (w *world) waitForSurvey(t *testing.T) {
	t.Helper()
	waitToSee(t, w.Admin, "kubectl get rosters.gitonly.dev cluster -o json", "surveyedAt")
}

// restartAfterNow restarts the guard, once the gap that this leaves can no longer seem to cover anything that has been done so far.
func (w *world) restartAfterNow(t *testing.T, meanwhile func()) {
	t.Helper()
	now := time.Now()
	cluster.Eventually(t, func() error {
		var coverage v1alpha1.Coverage
		if err := w.Client.Get(t.Context(), client.ObjectKey{Name: v1alpha1.CoverageName}, &coverage); !coverage.Status.LastSeen.After(now) {
			return errors.Join(errors.New("the coverage has not got that far"), err)
		}
		return nil
	})
	w.guard.Stop(t)
	meanwhile()
	now = time.Now()
	w.guard.Start(t)
	cluster.Eventually(t, func() error {
		var roster v1alpha1.Roster
		if err := w.Client.Get(t.Context(), client.ObjectKey{Name: v1alpha1.RosterName}, &roster); roster.SurveyedAt == nil || roster.SurveyedAt.Unix() < now.Unix() {
			return errors.Join(errors.New("no survey has followed the outage"), err)
		}
		return nil
	})
}

// waitToBeToldOf returns once the API server asks the entry for hubs about an object. A dry run gets as far as its match conditions.
func (w *world) waitToBeToldOf(t *testing.T, manifest string) {
	t.Helper()
	matched := func() float64 {
		return w.apiServerCount(t, "apiserver_admission_match_condition_exclusions_total")
	}
	before := matched()
	cluster.Eventually(t, func() error {
		if result := w.Admin.KubectlWithInput(t, manifest, "create", "--dry-run=server", "-f", "-"); matched() == before {
			return fmt.Errorf("no rule has matched: %s", result)
		}
		return nil
	})
}

func (w *world) apiServerCount(t *testing.T, metric string) float64 {
	t.Helper()
	return cluster.ParseMetrics(t, w.Admin.Kubectl(t, "get", "--raw=/metrics").Must(t).Stdout).Sum(metric, "name", v1alpha1.HubsWebhook)
}

const anySecret = "{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: any}}"

func TestAWriteLikeAHubsCountsOnlyWhereItsWriterHasRights(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1})
	w.gitops.Deploy(t, standin.Flux, "local", standin.Shop(t, "local").Only(t, "Secret/checkout"))
	for _, namespace := range []string{"tenant", "keys", "unseen", "scratch-1", "scratch-2"} {
		w.CreateNamespace(t, namespace)
	}
	reconcile := func(user *cluster.User, namespace, owner string) {
		secret := fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: key,
  labels: {kustomize.toolkit.fluxcd.io/namespace: flux-system, kustomize.toolkit.fluxcd.io/name: %s}}}`, namespace, owner)
		for _, dryRun := range []string{"none", "server"} {
			user.KubectlWithInput(t, secret, "apply", "--server-side", "--field-manager=kustomize-controller", "--dry-run="+dryRun, "-f", "-").Must(t)
		}
	}

	reconcile(w.User(t, "tenant@example.com").Grant(t, "tenant", cluster.Editor), "tenant", "made-up")
	waitToSee(t, w.Admin, hubWriters, "tenant@example.com")
	expectSoon(t, w.Admin, deny, deletionOf("tenant"), "tenant@example.com has sent a write")
	expect(t, w.Admin, allow, deletionOf("scratch-1"))

	t.Log("That sign ends with its Namespace.")
	w.Admin.Kubectl(t, "annotate", "namespace/tenant", "gitonly.dev/disposable=true").Must(t)
	expectSoon(t, w.Admin, allow, deletionOf("tenant"))
	w.Admin.KubectlWithInput(t, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "tenant"}}`,
		"replace", "--raw=/api/v1/namespaces/tenant/finalize", "-f", "-").Must(t)
	waitToSee(t, w.Admin, "kubectl get rosters.gitonly.dev cluster -o jsonpath=writers={.hubWriters}.", "writers=.")

	t.Log("A hub's Kustomization can have a local one's name. What the local one does not list is then no orphan.")
	hub := w.User(t, "flux-on-the-hub", "system:masters")
	reconcile(hub, "keys", "local")
	waitToSee(t, w.Admin, hubWriters, "flux-on-the-hub")
	expectSoon(t, w.Admin, deny, deletionOf("unseen"), "flux-on-the-hub has sent a write", "noUnlinkedHubs")
	expect(t, w.Admin, deny, "kubectl delete -n keys secret/key")

	t.Log("The sign outlasts a restart, and only an admin's word ends it.")
	w.guard.Stop(t)
	w.guard.Start(t)
	expectSoon(t, w.Admin, deny, deletionOf("unseen"), "flux-on-the-hub has sent a write")
	w.guard.Upgrade(t, cluster.Values{"noUnlinkedHubs": true})
	expectSoon(t, w.Admin, allow, deletionOf("scratch-2"))
}

func TestAHubShowsByTheFirstObjectThatTheGuardMayNotList(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1})
	w.gitops.Deploy(t, standin.ArgoCDClientSide, "local", standin.Shop(t, "local").Only(t, "Secret/checkout"))
	for _, namespace := range []string{"keys", "queues", "charts", "namesake", "tenant", "scratch", "unseen"} {
		w.CreateNamespace(t, namespace)
	}
	w.waitForSurvey(t)
	hubIn := func(namespace string) *cluster.User {
		return w.User(t, "hub-of-"+namespace).Grant(t, namespace, cluster.Editor).In(t, namespace)
	}
	w.waitToBeToldOf(t, anySecret)
	syncFromHub(t, hubIn("keys"), "afar", "/Secret:keys/signing", "type: Opaque").Must(t)
	syncFromHub(t, hubIn("namesake"), "local", "/Secret:namesake/signing", "type: Opaque").Must(t)
	hubIn("charts").KubectlWithInput(t, `{apiVersion: v1, kind: Secret, type: helm.sh/release.v1,
  metadata: {name: sh.helm.release.v1.keys.v1, labels: {name: keys, status: pending-install}}}`, "create", "--field-manager=helm-controller", "-f", "-").Must(t)

	restored := `{apiVersion: v1, kind: Secret, metadata: {namespace: scratch, name: restored, annotations: {argocd.argoproj.io/tracking-id: "old:/Secret:scratch/restored"},
  managedFields: [{manager: argocd-controller, operation: Apply, apiVersion: v1, time: "2020-01-01T00:00:00Z", fieldsType: FieldsV1, fieldsV1: {"f:stringData": {"f:key": {}}}}]}}`
	var backup unstructured.Unstructured
	cluster.Must(t, yaml.Unmarshal([]byte(restored), &backup))
	cluster.Must(t, w.Client.Create(t.Context(), &backup))

	t.Log("An API group that comes after the guard is no different.")
	crd := standin.Shop(t, "afar").Only(t, "CustomResourceDefinition/queues.afar.example.com")
	w.Admin.Apply(t, crd.YAML(t))
	w.waitToBeToldOf(t, "{apiVersion: afar.example.com/v1, kind: Queue, metadata: {namespace: default, name: any}}")
	syncFromHub(t, hubIn("queues"), "afar", "afar.example.com/Queue:queues/orders", "spec: {}").Must(t)
	for _, namespace := range []string{"keys", "namesake", "charts", "queues"} {
		expectSoon(t, w.Admin, deny, deletionOf(namespace), "hub-of-"+namespace+" has sent a write as")
	}

	t.Log("Those users have rights in one namespace each. A restore from a backup is no sign, and nor is a mark that is planted.")
	syncFromHub(t, w.Admin, "made-up", "/ConfigMap:tenant/planted", "data: {}").Must(t)
	w.restartAfterNow(t, func() {})
	expectSoon(t, w.Admin, deny, deletionOf("keys"))
	expect(t, w.Admin, allow, deletionOf("scratch"))

	t.Log("A new CRD shows a hub, since its first objects may come before their rule.")
	w.User(t, "argocd-on-the-hub", "system:masters").KubectlWithInput(t, standin.Shop(t, "new").Only(t, "CustomResourceDefinition/queues.new.example.com").YAML(t),
		"apply", "--server-side", "--field-manager=argocd-controller", "-f", "-").Must(t)
	expectSoon(t, w.Admin, deny, deletionOf("unseen"), "argocd-on-the-hub has sent a write")
}

func TestAHubThatTracksByLabelIsSeenBesideAnArgoCDThatDoesNot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1})
	installation{world: w}.configure(t, " {application.resourceTrackingMethod: annotation}")
	w.gitops.Deploy(t, standin.ArgoCDClientSide, "local", standin.Shop(t, "local").Only(t, "Secret/checkout"))
	w.CreateNamespace(t, "keys")
	w.waitForSurvey(t)
	w.waitToBeToldOf(t, anySecret)
	w.User(t, "argocd-on-the-hub", "system:masters").KubectlWithInput(t,
		"{apiVersion: v1, kind: Secret, metadata: {namespace: keys, name: signing, labels: {app.kubernetes.io/instance: afar}}}",
		"apply", "--server-side", "--field-manager=argocd-controller", "-f", "-").Must(t)
	expectSoon(t, w.Admin, deny, deletionOf("keys"), "argocd-on-the-hub has sent a write as Argo CD Application afar")
	expect(t, w.Admin, deny, "kubectl delete -n keys secret/signing", "Argo CD Application afar")
}

// The API server counts each call that it gives up on, so with no guard that count shows who would have waited.
func TestWhichCreatesTheGuardIsToldOf(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1})
	w.waitToBeToldOf(t, anySecret)

	t.Log("The rules are the guard's, so an upgrade leaves them, and they are no alteration.")
	w.guard.Upgrade(t, cluster.Values{"mode": "warn"})
	expect(t, w.Admin, allow, rulesForHubs, "secrets")
	if said := w.Admin.Shell(t, "kubectl gitonly doctor; kubectl get coverages.gitonly.dev -o json").Stdout; strings.Contains(said, "rendered") {
		t.Error(said)
	}
	w.guard.Upgrade(t, cluster.Values{"noUnlinkedHubs": true})
	waitToSee(t, w.Admin, rulesForHubs, "rules=.")
	w.guard.Upgrade(t, cluster.Values{"noUnlinkedHubs": false})
	w.waitToBeToldOf(t, anySecret)

	hub := w.User(t, "flux-on-the-hub", "system:masters")
	inPod := w.PodAccount(t, standin.FluxNamespace, "source-controller").Grant(t, cluster.Everywhere, cluster.Editor)
	borrowed := w.ServiceAccount(t, standin.FluxNamespace, "source-controller")
	const asFlux = " --field-manager=kustomize-controller"
	w.guard.Stop(t)
	for i, c := range []struct {
		user        *cluster.User
		kind, flags string
		calls       float64
	}{
		{hub, "secret generic", asFlux, 1},
		{borrowed, "secret generic", asFlux, 1},
		{inPod, "secret generic", asFlux, 0},
		{hub, "configmap", asFlux, 0},
		{hub, "secret generic", "", 0},
		{hub, "secret generic", asFlux + " --dry-run=server", 0},
		{hub, "secret generic", asFlux + " -n " + cluster.GuardNamespace, 0},
	} {
		const gaveUp = "apiserver_admission_webhook_fail_open_count"
		before := w.apiServerCount(t, gaveUp)
		result := expect(t, c.user.In(t, "default"), allow, fmt.Sprintf("kubectl create %s new-%d --from-literal=a=b%s", c.kind, i, c.flags))
		if got := w.apiServerCount(t, gaveUp) - before; got != c.calls {
			t.Errorf("%s, by %s: %v calls, want %v", result.Command, c.user.Name, got, c.calls)
		}
	}
}

// beforeTheGuard returns a cluster with a Flux of its own, in which deploy has run before the guard is installed.
func beforeTheGuard(t *testing.T, deploy func(*world)) *world {
	t.Helper()
	c := cluster.Start(t, cluster.Options{})
	w := &world{Cluster: c, gitops: standin.Install(t, c)}
	w.gitops.Deploy(t, standin.Flux, "local", standin.Shop(t, "local").Only(t, "Secret/checkout"))
	for _, namespace := range []string{"team", "tenant", "keys", "scratch"} {
		w.CreateNamespace(t, namespace)
	}
	deploy(w)
	w.guard = c.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})
	return w
}

// The hub here sends the guard no write, and the guard may list nothing in the Namespace that is to be deleted.
func TestTheMarksOfAQuietHubKeepItsSecretsAndATenantsDoNot(t *testing.T) {
	t.Parallel()
	w := beforeTheGuard(t, func(w *world) {
		hub := w.User(t, "argocd-on-the-hub", "system:masters")
		syncFromHub(t, hub, "afar", "/ConfigMap:team/early", "data: {}").Must(t)
		syncFromHub(t, hub, "afar", "/Secret:keys/signing", "type: Opaque").Must(t)
	})

	t.Log("The mark counts from the first moment, and only for the Namespaces of that time.")
	expect(t, w.Admin, deny, deletionOf("keys"), "ConfigMap team/early has the mark of Argo CD Application afar", "noUnlinkedHubs")
	report := w.Admin.Kubectl(t, "gitonly", "doctor")
	report.ExitCode = 0
	cluster.Must(t, verdictError(report, allow, []string{"team/early", "only for Namespaces and CRDs from before", "noUnlinkedHubs"}))
	expectSoon(t, w.Admin, allow, "kubectl create namespace preview-$$ && "+deletionOf("preview-$$"))

	t.Log("The sign goes with that mark, and a tenant cannot keep it up.")
	syncFromHub(t, w.User(t, "tenant@example.com").Grant(t, "tenant", cluster.Editor), "afar", "/ConfigMap:tenant/planted", "data: {}").Must(t)
	w.lastResort(t).Kubectl(t, "delete", "-n", "team", "configmap/early").Must(t)
	w.restartAfterNow(t, func() {})
	expectSoon(t, w.Admin, allow, deletionOf("scratch"))

	t.Log("What a hub creates while the guard is down shows by its marks too.")
	w.CreateNamespace(t, "later")
	w.restartAfterNow(t, func() {
		syncFromHub(t, w.Admin, "late", "/ConfigMap:team/late", "data: {}").Must(t)
		syncFromHub(t, w.Admin, "late", "/Secret:later/signing", "type: Opaque").Must(t)
	})
	expectSoon(t, w.Admin, deny, deletionOf("later"), "ConfigMap team/late has the mark")
}

func TestALeftoverOfALocalEngineStopsOnlyTheDeletionOfItsOwnNamespace(t *testing.T) {
	t.Parallel()
	w := beforeTheGuard(t, func(w *world) {
		w.Admin.KubectlWithInput(t, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: team, name: leftover,
  labels: {kustomize.toolkit.fluxcd.io/namespace: flux-system, kustomize.toolkit.fluxcd.io/name: retired}}}`,
			"apply", "--server-side", "--field-manager=kustomize-controller", "-f", "-").Must(t)
	})
	waitToSee(t, w.Admin, "kubectl get rosters.gitonly.dev cluster -o json", "leftover")
	expect(t, w.Admin, allow, deletionOf("scratch"))
	expect(t, w.Admin, deny, deletionOf("team"), "retired")
}

func TestAHubThatIsUnlinkedShowsByTheMarksThatItsMirrorsHadExplained(t *testing.T) {
	t.Parallel()
	values := cluster.WithLink()
	values["replicas"] = 1
	hub, w := newWorld(t, cluster.Options{}, values), newWorld(t, cluster.Options{Controllers: true}, cluster.Values{"replicas": 1})
	w.gitops.Deploy(t, standin.Flux, "local", standin.Shop(t, "local").Only(t, "Secret/checkout"))
	w.CreateNamespace(t, "shop")
	w.CreateNamespace(t, "keys")
	identity := w.User(t, "argocd-on-the-hub", "system:masters")
	cluster.Must(t, hub.Client.Create(t.Context(), identity.ClusterSecret(t, "east")))
	hub.gitops.ApplicationController.Apply(t, hubsApplication("shop", "{name: east, namespace: shop}", "",
		"resources: [{version: v1, kind: ConfigMap, namespace: shop, name: web, status: Synced}, {version: v1, kind: Secret, namespace: keys, name: signing, status: Synced}]"))
	link := hub.guard.RunLink(t)
	expectSoon(t, w.Admin, deny, deletionOf("keys"), "https://git.example.com/fleet")
	syncFromHub(t, identity, "shop", "/ConfigMap:shop/web", "data: {}").Must(t)
	syncFromHub(t, identity, "shop", "/Secret:keys/signing", "type: Opaque").Must(t)
	waitToSee(t, w.Admin, "kubectl get rosters.gitonly.dev cluster -o json", "surveyedHubs")

	link.Kill()
	expect(t, w.Admin, allow, "kubectl delete hubs.gitonly.dev --all")
	waitToSee(t, w.Admin, "kubectl get rosters.gitonly.dev cluster -o json", "unknownMarks")
	expect(t, w.Admin, deny, deletionOf("keys"), "ConfigMap shop/web has the mark of Argo CD Application shop")
}
