package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/policy/opa"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/trace"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/object/handedit"
)

const (
	responder = "oncall@example.com"
	developer = "dev@example.com"
	flux      = "system:serviceaccount:flux-system:kustomize-controller"

	inGit = `{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 3}, metadata: {namespace: shop, name: checkout, uid: checkout, resourceVersion: "5",
  labels: {` + ownershiptest.KustomizationLabels + `}, managedFields: [` + fluxsEntry + `]}}`
	fluxsEntry = `{manager: kustomize-controller, operation: Apply, apiVersion: apps/v1, time: "2026-01-01T00:00:00Z", fieldsV1: {"f:spec": {"f:replicas": {}}}}`

	// These are merge patches.
	editTo9 = `{spec: {replicas: 9}, metadata: {managedFields: [{manager: kubectl-edit, operation: Update, fieldsV1: {"f:spec": {"f:replicas": {}}}}]}}`
	syncTo3 = `{spec: {replicas: 3}, metadata: {managedFields: [` + fluxsEntry + `]}}`
	stamped = `{metadata: {annotations: {gitonly.dev/break-glass-held: namespace-shop}}}`
)

var now = time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)

// lagging has windows that only a live read finds, unless they are cached.
type lagging struct {
	records []*v1alpha1.BreakGlass
	cached  bool
	reads   int
}

func (l *lagging) Cached(object v1alpha1.ObjectRef, now time.Time) breakglass.View {
	view := breakglass.View{Object: object, Now: now}
	if l.cached {
		view.Records = l.records
	}
	return view
}

func (l *lagging) Refresh(_ context.Context, view breakglass.View) (breakglass.View, error) {
	l.reads++
	view.Records, view.Live = l.records, true
	return view, nil
}

func snapshotWith(t *testing.T, windows *lagging) Snapshot {
	t.Helper()
	cluster := ownershiptest.New(t, ownershiptest.FluxOwner("Kustomization", "shop_checkout_apps_Deployment"))
	rules, err := opa.Compile(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return Snapshot{
		Now: now, Cluster: cluster.Cluster, Directory: actor.NewDirectory(cluster.Config), Policy: rules,
		Filter: filter.New(cluster.Config, "gitonly-system", "gitonly"), Windows: windows, Hasher: handedit.NewHasher(nil),
		Authorize: func(_ context.Context, user actor.User, _, _ string) (bool, error) {
			return user.Name == responder, nil
		},
	}
}

func patched(t *testing.T, object *fields.Object, patches ...string) *fields.Object {
	t.Helper()
	for _, patch := range patches {
		merged, err := jsonpatch.MergePatch([]byte(object.Raw()), []byte(fieldstest.YAML(t, patch).Raw()))
		if err == nil {
			object, err = fields.ObjectFrom(json.RawMessage(merged))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return object
}

// update changes the Deployment that Git has, once it has been given the patches in before.
func update(t *testing.T, user, patch string, before ...string) *wire.Request {
	t.Helper()
	subject, manager := ownershiptest.Subject(t, inGit), "kubectl-edit"
	if subject.Ref.UID = "checkout"; user == flux {
		manager = "kustomize-controller"
	}
	old := patched(t, subject.Old, before...)
	return &wire.Request{
		UID: "request", Operation: wire.Update, User: actor.User{Name: user}, FieldManager: manager, Object: subject.Ref, Old: old, New: patched(t, old, patch),
	}
}

func namespaceWindow() *v1alpha1.BreakGlass {
	until := metav1.NewTime(now.Add(time.Hour))
	return &v1alpha1.BreakGlass{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "namespace-shop"},
		Spec: v1alpha1.BreakGlassSpec{
			Scope: v1alpha1.ScopeNamespace, Target: v1alpha1.ObjectRef{Kind: "Namespace", Name: "shop", UID: "shop"}, ExpiresAt: until,
			Grants: []v1alpha1.Grant{{By: responder, Reason: "INC-42", At: metav1.NewTime(now), Until: until}},
		},
	}
}

func evaluate(t *testing.T, stage Stage, request *wire.Request, snapshot Snapshot) Plan {
	t.Helper()
	plan, err := Evaluate(t.Context(), stage, request, snapshot)
	if err != nil || len(plan.Faults) > 0 {
		t.Fatal(err, plan.Faults)
	}
	return plan
}

// summary names all that a plan asks for.
func summary(plan Plan) string {
	var parts []string
	note := func(is bool, format string, args ...any) {
		if is {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	note(plan.Response.Denial != "", "denied")
	note(len(plan.Response.Warnings) > 0, "warned")
	if amended := plan.Response.Amended; amended != nil {
		note(true, "stored with %s replicas", amended.Get("spec", "replicas").Raw())
		note(trace.Of(amended).ShowsFix(), "stamped")
	}
	note(plan.Window != nil, "window updated")
	note(plan.Audit != nil, "audited")
	note(plan.AwaitsRecord, "awaits its record")
	return strings.Join(parts, ", ")
}

// The validating stage gets the records as they were, so a write under a window still awaits its own.
func TestAPersonsWriteIsJudgedAndRecordedAtTheFirstStage(t *testing.T) {
	for name, c := range map[string]struct {
		user, patch      string
		window           bool
		change           func(*wire.Request, *Snapshot)
		mutate, validate string
	}{
		"no window":             {user: responder, patch: editTo9, mutate: "denied, audited", validate: "denied, audited"},
		"someone else's window": {user: developer, patch: editTo9, window: true, mutate: "denied, audited", validate: "denied, audited"},
		"a window on the namespace": {
			user: responder, patch: editTo9, window: true,
			mutate: "stored with 9 replicas, stamped, window updated, audited", validate: "denied, audited, awaits its record",
		},
		"a stamp by hand": {user: developer, patch: stamped, mutate: "stored with 3 replicas"},
		"a dry run": {
			user: developer, patch: editTo9, change: func(request *wire.Request, _ *Snapshot) { request.DryRun = true }, mutate: "warned",
		},
		"a record that cannot be written": {
			user: responder, patch: editTo9, window: true, change: func(_ *wire.Request, snapshot *Snapshot) { snapshot.RecordFailure = errors.New("full") },
			mutate: "denied, audited", validate: "denied, audited",
		},
	} {
		t.Run(name, func(t *testing.T) {
			request, snapshot := update(t, c.user, c.patch), snapshotWith(t, &lagging{records: []*v1alpha1.BreakGlass{namespaceWindow()}, cached: c.window})
			if c.change != nil {
				c.change(request, &snapshot)
			}
			for _, stage := range []Stage{Mutate, Validate} {
				want := map[Stage]string{Mutate: c.mutate, Validate: c.validate}[stage]
				plan := evaluate(t, stage, request, snapshot)
				if got := summary(plan); got != want {
					t.Errorf("the plan at %s is %q, want %q", stage, got, want)
				}
				request.New = cmp.Or(plan.Response.Amended, request.New)
			}
		})
	}
}

func TestTheCacheLetsAFixThroughTheSecondStageButNeverRefusesOne(t *testing.T) {
	for name, c := range map[string]struct {
		stage  Stage
		record *v1alpha1.BreakGlass
		want   string
		reads  int
	}{
		"a fix that is on record": {stage: Validate, record: windowWithFix(t)},
		"one that is not":         {stage: Validate, record: namespaceWindow(), want: "denied, audited, awaits its record", reads: 1},
		"the first stage":         {stage: Mutate, record: namespaceWindow(), want: "stored with 9 replicas, stamped, window updated, audited", reads: 1},
	} {
		t.Run(name, func(t *testing.T) {
			request, windows := update(t, responder, editTo9), &lagging{records: []*v1alpha1.BreakGlass{c.record}, cached: true}
			if c.stage == Validate {
				request.New = patched(t, request.New, stamped)
			}
			if got := summary(evaluate(t, c.stage, request, snapshotWith(t, windows))); got != c.want || windows.reads != c.reads {
				t.Errorf("the plan is %q after %d live reads, want %q after %d", got, windows.reads, c.want, c.reads)
			}
		})
	}
}
