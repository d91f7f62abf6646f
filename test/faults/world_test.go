// Package faults breaks the guard and what it depends on, under load. make test-faults adds the race detector.
package faults

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestMain(m *testing.M) {
	os.Exit(cluster.Main(func(cluster.T) int { return m.Run() }))
}

// Each writer has a ConfigMap of its own in every app, so that what is stored tells who got through.
const (
	forPerson     = "person"
	forEngine     = "engine"
	forController = "controller"
	forResponder  = "responder"
	forEmergency  = "emergency"
	// held is under a window for as long as a test runs.
	held = "held"
)

const (
	fromGit = "from-git"
	// denial is in the guard's denials, and unreachable in the API server's refusals in its stead.
	denial      = "is managed by"
	unreachable = `failed calling webhook "` + v1alpha1.ValidatingWebhook
)

// world is a cluster with an app of each engine, and those who write to them.
type world struct {
	*cluster.Cluster
	guard      *cluster.Guard
	gitops     *standin.GitOps
	argo, flux *standin.App

	person, responder, emergency, controller client.Client
}

// newWorld has a guard of two replicas.
func newWorld(t *testing.T, options cluster.Options, values cluster.Values) *world {
	t.Helper()
	w := newUnguardedWorld(t, options)
	w.guard = w.InstallGuard(t, cluster.GuardOptions{Values: values})
	w.responder = w.User(t, "oncall@example.com").Grant(t, cluster.Everywhere, cluster.Editor, cluster.Responder).Client(t)
	return w
}

func newUnguardedWorld(t *testing.T, options cluster.Options) *world {
	t.Helper()
	w := &world{Cluster: cluster.Start(t, options)}
	w.gitops = standin.Install(t, w.Cluster)
	w.argo, w.flux = w.deploy(t, standin.ArgoCDClientSide, "argo-shop"), w.deploy(t, standin.Flux, "flux-shop")
	w.person, w.emergency = w.editor(t, w.User(t, "dev@example.com")), w.editor(t, w.User(t, "root@example.com", "gitonly:emergency"))
	w.controller = w.editor(t, w.OperatorAccount(t, "operators", "operator"))
	return w
}

func (w *world) editor(t *testing.T, user *cluster.User) client.Client {
	t.Helper()
	return user.Grant(t, cluster.Everywhere, cluster.Editor).Client(t)
}

func (w *world) deploy(t *testing.T, engine standin.Engine, name string) *standin.App {
	t.Helper()
	manifests := standin.Shop(t, name).Only(t, "Deployment/checkout")
	for _, configMap := range []string{forPerson, forEngine, forController, forResponder, forEmergency, held} {
		manifests = manifests.With(t, fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %s}", configMap, fromGit))
	}
	return w.gitops.Deploy(t, engine, name, manifests)
}

func configMap(app *standin.App, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: name}}
}

func patch(ctx context.Context, writer client.Client, object client.Object, format string, args ...any) error {
	return writer.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))
}

func setValue(ctx context.Context, writer client.Client, object *corev1.ConfigMap, value string) error {
	return patch(ctx, writer, object, `{"data": {"value": %q}}`, value)
}

// openAndFix opens a window and sets the value in one write. The value is also the reason.
func (w *world) openAndFix(ctx context.Context, object *corev1.ConfigMap, value string) error {
	return patch(ctx, w.responder, object, `{"metadata": {"annotations": {%q: "30m", %q: %q}}, "data": {"value": %[3]q}}`,
		v1alpha1.AnnotationBreakGlass, v1alpha1.AnnotationBreakGlassReason, value)
}

func (w *world) closeWindow(ctx context.Context, object *corev1.ConfigMap) error {
	return patch(ctx, w.responder, object, `{"metadata": {"annotations": {%q: null}}}`, v1alpha1.AnnotationBreakGlass)
}

// release has the engine bring a new value from Git.
func release(t cluster.T, app *standin.App, value string) error {
	return cluster.Try(t, func(t cluster.T) {
		app.CommitPatch(t, "ConfigMap/"+forEngine, fmt.Sprintf("data: {value: %q}", value))
		app.SyncObject(t, "ConfigMap/"+forEngine)
	})
}

func (w *world) checkValue(t *testing.T, object *corev1.ConfigMap, want string) {
	t.Helper()
	cluster.Must(t, w.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
	if got := object.Data["value"]; got != want {
		t.Errorf("ConfigMap %s/%s holds %q, want %q", object.Namespace, object.Name, got, want)
	}
}

// refusal is nil if err is a refusal that holds words.
func refusal(err error, words string) error {
	if err == nil || !strings.Contains(err.Error(), words) {
		return fmt.Errorf("want a refusal with %q, got: %v", words, err) //nolint:errorlint // It may be nil.
	}
	return nil
}

// waitUntilPersonIsRefused tries until the refusal holds words.
func (w *world) waitUntilPersonIsRefused(t *testing.T, words string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		err := setValue(t.Context(), w.person, configMap(w.argo, forPerson), "by hand")
		if err == nil {
			t.Fatal("a person's edit was allowed")
		}
		return refusal(err, words)
	})
}

func (w *world) windows(t *testing.T) []v1alpha1.BreakGlass {
	t.Helper()
	var list v1alpha1.BreakGlassList
	cluster.Must(t, parts.List(t.Context(), w.Client, &list))
	return list.Items
}

// recorded counts the AuditEntries of a verdict, and the decisions that they stand for.
func (w *world) recorded(t *testing.T, verdict v1alpha1.Verdict) (entries, decisions int) {
	t.Helper()
	var list v1alpha1.AuditEntryList
	cluster.Must(t, w.Client.List(t.Context(), &list, client.MatchingLabels{v1alpha1.LabelVerdict: string(verdict)}))
	for i := range list.Items {
		decisions += int(list.Items[i].Status.Count)
	}
	return len(list.Items), decisions
}

// waitUntilDenialsAreRecorded expects the records to count exactly what the running replicas have denied.
func (w *world) waitUntilDenialsAreRecorded(t *testing.T) {
	t.Helper()
	cluster.Eventually(t, func() error {
		_, recorded := w.recorded(t, v1alpha1.VerdictDenied)
		if denied := w.counter(t, "gitonly_decisions_total", "verdict", "denied"); denied == 0 || recorded != denied {
			return fmt.Errorf("the records count %d of %d denials", recorded, denied)
		}
		return nil
	})
}

func (w *world) counter(t *testing.T, name string, labels ...string) int {
	t.Helper()
	return int(w.guard.Metrics(t).Sum(name, labels...))
}

// waitUntilReported expects a failure in the metrics, and its cause in the log.
func (w *world) waitUntilReported(t *testing.T, stage, cause string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		for line := range strings.Lines(w.guard.Log()) {
			if strings.Contains(line, `"stage":"`+stage+`"`) && strings.Contains(line, cause) && w.counter(t, "gitonly_errors_total", "stage", stage) > 0 {
				return nil
			}
		}
		return fmt.Errorf("the log and the metrics show no failure at the stage %s with %q", stage, cause)
	})
}

// storageFault is why records cannot be written, after breakRecordWrites.
const storageFault = "no room for records"

// breakRecordWrites makes the API server refuse every write of a record, with a reason such as Forbidden.
func (w *world) breakRecordWrites(t *testing.T, reason metav1.StatusReason) (repair func()) {
	t.Helper()
	policy := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-records}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [gitonly.dev], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE]}]
  validations: [{expression: "false", message: %s, reason: %s}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-records}
spec: {policyName: no-records, validationActions: [Deny]}
`, storageFault, reason)
	probe := func() error {
		return w.Client.Create(t.Context(), &v1alpha1.AuditEntry{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe"},
			Spec:       v1alpha1.Decision{Verdict: v1alpha1.VerdictDenied},
			Status:     v1alpha1.Occurrences{Count: 1, FirstSeen: metav1.Now(), LastSeen: metav1.Now()},
		}, client.DryRunAll)
	}
	w.Admin.Apply(t, policy)
	cluster.Eventually(t, func() error { return refusal(probe(), storageFault) })
	return func() {
		for _, object := range standin.Parse(t, policy) {
			cluster.Must(t, w.Client.Delete(t.Context(), object))
		}
		cluster.Eventually(t, probe)
	}
}
