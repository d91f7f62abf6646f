package e2e

// Made-up requests and records, sent to the test's own guard.

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/reviews"
	"gitonly.dev/gitonly/test/standin"
)

// madeUp is a review that the API server never sent, of a patch to the checkout.
func (i *incident) madeUp(patch, user string, groups ...string) []byte {
	i.t.Helper()
	var review admissionv1.AdmissionReview
	cluster.Must(i.t, json.Unmarshal(reviews.OfPatch(i.t, i.world.Cluster, i.Live(i.t, "Deployment/checkout"), "{}"), &review))
	review.Request.UserInfo.Username, review.Request.UserInfo.Groups = user, groups
	review.Request.Object.Raw = []byte(i.dump(standin.Manifests{i.Live(i.t, "Deployment/checkout")}.Patch(i.t, "Deployment/checkout", patch)[0]))
	return []byte(i.dump(review))
}

func TestOnlyTheAPIServerAndTheGuardAreBelieved(t *testing.T) {
	t.Parallel()
	heard := startReceiver(t, "", 0)
	w := newWorld(t, cluster.Options{}, cluster.Values{
		"replicas": 1, "shutdownDelay": "0s", "webhook": cluster.Values{"timeoutSeconds": 2},
		"notifications": []cluster.Values{{"name": "all", "url": heard.URL, "denials": true}},
	})
	i, other := w.newIncident(t, standin.ArgoCDServerSide), w.newIncident(t, standin.ArgoCDServerSide)
	i.breakGlass()
	i.run("kubectl scale deploy/checkout --replicas=9")
	i.outcomesAre("spec.replicas Held")
	heard.waitFor(t, "window.opened")

	i.sendMadeUpReviews(other)
	other.createMadeUpRecords(i)
	i.metricsNameNothingToAStranger()
	other.as(other.developer).fails("kubectl delete crds --selector=app.kubernetes.io/name=gitonly", "uninstall its chart")

	t.Log("What comes after all that has been heard, and nothing else.")
	w.lastResort(t).Kubectl(t, "-n", other.Namespace, "scale", "deploy/checkout", "--replicas=4").Must(t)
	heard.waitFor(t, "emergency.write", other.Namespace)
	if all := i.dump(heard.all()) + i.run("kubectl gitonly audit -o json"); strings.Contains(all, "made-up") {
		t.Errorf("something made up was believed:\n%s", all)
	}
	if window := i.onlyWindow(); !window.OpenAt(time.Now()) || len(window.Spec.Grants) != 1 || len(window.Status.Changes) != 1 {
		t.Errorf("the real window is now %s", i.dump(window))
	}
	i.CommitPatch(t, "Deployment/checkout", "metadata: {labels: {synced: later}}")
	i.healAgainAndAgain()
	i.fieldIs("deploy/checkout", ".spec.replicas}/{.metadata.labels.synced", "9/later")

	i.noErrorShowsTheSecret()
	other.restoreWithNoGuard()
}

func (i *incident) sendMadeUpReviews(other *incident) {
	t, w := i.t, i.world
	const engine = "system:serviceaccount:argocd:argocd-application-controller"
	bodies := [][]byte{
		i.madeUp("metadata: {annotations: {gitonly.dev/break-glass: null}}", i.responder.Name),
		i.madeUp("metadata: {annotations: {gitonly.dev/break-glass: 2h, gitonly.dev/break-glass-reason: made-up}}", i.responder.Name),
		i.madeUp("spec: {replicas: 5}", engine),
		i.madeUp("spec: {replicas: 6}", "made-up@example.com", "gitonly:emergency"),
		i.madeUp("spec: {replicas: 7}", "made-up@example.com"),
		other.madeUp("metadata: {annotations: {gitonly.dev/break-glass: 30m, gitonly.dev/break-glass-reason: made-up}}", other.responder.Name),
	}
	secret, refused := strings.TrimPrefix(reviews.MutatePath(t, w.Cluster), "/mutate/"), 0.0
	for _, path := range []string{"/", "/mutate", "/mutate/", "/mutate/" + secret[:len(secret)-1], "/validate", "/records", "/records/guess", "/verify", "/verify-records"} {
		webhook := reviews.At(t, "https://"+w.guard.Address()+path, reviews.GuardTrust(t, w.Cluster))
		for _, body := range bodies {
			switch answer, err := webhook.Post(t.Context(), body); {
			case err != nil && strings.Contains(err.Error(), "only the API server"):
				refused++
			case !strings.HasPrefix(path, "/verify") || err != nil || len(answer.Patch) > 0 || strings.Contains(i.dump(answer), "INC-42"):
				t.Errorf("%s answered %s, %v", path, i.dump(answer), err)
			}
		}
	}
	if counted := w.guard.Metrics(t).Sum("gitonly_requests_unauthenticated_total"); counted != refused || len(other.windows()) > 0 {
		t.Errorf("%v of %v refusals were counted, and the other shop has the windows %s", counted, refused, i.dump(other.windows()))
	}
}

// createMadeUpRecords uses all rights in one namespace against another team.
func (i *incident) createMadeUpRecords(victim *incident) {
	t, app := i.t, victim.Owner(i.t)
	owner := fmt.Sprintf("{engine: Argo CD, kind: Application, namespace: argocd, name: %s}", app.GetName())
	ref := fmt.Sprintf("{group: argoproj.io, version: v1alpha1, kind: Application, resource: applications, namespace: argocd, name: %s, uid: %s}", app.GetName(), app.GetUID())
	now, until := time.Now().UTC().Format(time.RFC3339), time.Now().Add(8000*time.Hour).UTC().Format(time.RFC3339)
	i.responder.Apply(t, fmt.Sprintf(`
apiVersion: gitonly.dev/v1alpha1
kind: BreakGlass
metadata: {name: pause, labels: {gitonly.dev/state: Open}, annotations: {gitonly.dev/created-by: someone-else}}
spec: {scope: Owner, target: %[1]s, owner: %[2]s, pause: {object: %[1]s}, expiresAt: %[4]q, grants: [{by: cto, reason: made-up, at: %[3]q, until: %[4]q}]}
status: {state: Open}
---
apiVersion: gitonly.dev/v1alpha1
kind: AuditEntry
metadata: {name: emergency, labels: {gitonly.dev/verdict: emergency}}
spec: {verdict: emergency, user: made-up, object: {version: v1, kind: ConfigMap, resource: configmaps, namespace: %[5]s, name: x}}
status: {count: 1, firstSeen: %[3]q, lastSeen: %[3]q}`, ref, owner, now, until, victim.Namespace))

	for _, change := range []string{"label breakglass/pause gitonly.dev/seal-", "annotate --overwrite breakglass/pause gitonly.dev/created-by=velero"} {
		i.fails("kubectl "+change, "only the guard changes a record")
	}
	i.run("kubectl gitonly status", "No window is open")
	report := auditAsJSON(t, i.responder)
	if len(report.Windows)+len(report.Entries) > 0 || len(report.Restored) != 2 || report.Restored[0].CreatedBy != i.responder.Name || report.Restored[1].CreatedBy != i.responder.Name {
		t.Errorf("the tenant's report is %+v", report)
	}
	if annotations := victim.Owner(t).GetAnnotations(); annotations[v1alpha1.AnnotationPausedUntil] != "" {
		t.Errorf("the other team's app is paused: %v", annotations)
	}
}

func (i *incident) metricsNameNothingToAStranger() {
	t, url := i.t, "http://"+i.world.guard.Replicas()[0].Endpoint("metrics")+"/metrics"
	i.gaugeIs(1, "gitonly_windows_open")
	if named := i.dump(i.world.guard.Metrics(t)); !strings.Contains(named, i.Name) {
		t.Errorf("a scraper that was let in sees no name in %s", named)
	}
	for _, stranger := range []*cluster.User{nil, i.world.ServiceAccount(t, "default", "curious")} {
		if metrics := cluster.Scrape(t, url, stranger); strings.Contains(i.dump(metrics), i.Name) || metrics.Sum("gitonly_windows_open") != 1 {
			t.Errorf("a stranger sees %s", i.dump(metrics))
		}
	}
}

// noErrorShowsTheSecret leaves the guard dead. A timeout is what makes the API server print a URL.
func (i *incident) noErrorShowsTheSecret() {
	t, w := i.t, i.world
	secret := regexp.MustCompile(`[a-z0-9]+$`).FindString(reviews.MutatePath(t, w.Cluster))
	shown := w.guard.Log() + w.Admin.Shell(t, "kubectl gitonly doctor -o json; kubectl gitonly audit -A -o json; kubectl get events -A -o yaml").Stdout
	w.guard.Replicas()[0].Freeze(t)
	shown += i.fails("kubectl scale deploy/checkout --replicas=8", "failed calling webhook", "https://")
	shown += i.fails("kubectl delete breakglasses --all", "failed calling webhook")
	w.guard.Kill()
	shown += fmt.Sprint(i.TrySyncObject(t, "Deployment/checkout"))
	if strings.Contains(shown, secret) {
		t.Errorf("the secret %s shows in:\n%s", secret, shown)
	}

	t.Log("With no guard, status goes by the object.")
	i.run("kubectl gitonly status", "no guard answers", "live  ")
	w.lastResort(t).Kubectl(t, "-n", i.Namespace, "scale", "deploy/checkout", "--replicas=3").Must(t)
	i.run("kubectl gitonly status", "no guard answers", "GONE  ")
}

func (i *incident) restoreWithNoGuard() {
	t := i.t
	entry := standin.Parse(t, `
apiVersion: gitonly.dev/v1alpha1
kind: AuditEntry
metadata: {name: later}
spec: {verdict: emergency, user: made-up, object: {version: v1, kind: ConfigMap, resource: configmaps, name: x}}`)
	create := func(labels map[string]any) cluster.Result {
		cluster.Must(t, unstructured.SetNestedMap(entry[0].Object, labels, "metadata", "labels"))
		return i.responder.KubectlWithInput(t, entry.YAML(t), "create", "-f", "-")
	}
	if unmarked := create(map[string]any{}); unmarked.OK() || !strings.Contains(unmarked.Stderr, "gitonly.dev/seal=restored") {
		t.Errorf("with no seal: %s", unmarked)
	}
	// That is what a backup has: the UID of the record that it was made of.
	create(map[string]any{v1alpha1.LabelSeal: "0e6f4c1a-55b1-4d56-9e0c-3f1a2b7c9d10"}).Must(t)
	if restored := auditAsJSON(t, i.responder).Restored; len(restored) != 3 || !strings.Contains(fmt.Sprint(restored), "{ true ") {
		t.Errorf("the restored records are %+v", restored)
	}
}
