package admission

import (
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/trace"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
)

const (
	scaledTo9 = `{spec: {replicas: 9}, metadata: {managedFields: [
  {manager: "gitonly-held-until-2026-03-01T06:00:00Z", operation: Update, subresource: scale, fieldsV1: {"f:spec": {"f:replicas": {}}}}]}}`
	ownWindow   = `{metadata: {annotations: {gitonly.dev/break-glass: "2026-03-01T03:00:00Z"}}}`
	endedWindow = `{metadata: {annotations: {gitonly.dev/break-glass: "2026-03-01T01:00:00Z", gitonly.dev/break-glass-by: oncall}}}`
)

// windowWithFix has the change from 3 replicas to 9.
func windowWithFix(t *testing.T) *v1alpha1.BreakGlass {
	t.Helper()
	request := update(t, responder, editTo9)
	fix := evaluate(t, Mutate, request, snapshotWith(t, &lagging{records: []*v1alpha1.BreakGlass{namespaceWindow()}, cached: true}))
	record, err := breakglass.Apply(fix.Window.Record, breakglass.Context{Now: now, Hasher: handedit.NewHasher(nil)}, fix.Window.Events...)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func TestAnEnginesWriteReadsTheWindowsOnlyIfItsObjectShowsAFix(t *testing.T) {
	const held = "stored with 9 replicas, stamped"
	withFix := []*v1alpha1.BreakGlass{windowWithFix(t)}
	for name, c := range map[string]struct {
		before  []string
		windows lagging
		reads   int
		want    string
	}{
		"a commit":                      {before: []string{`{spec: {replicas: 2}}`}},
		"a commit that adds a field":    {before: []string{`{spec: {replicas: null}}`}},
		"a window's own annotation":     {before: []string{editTo9, ownWindow}, reads: 1, want: "stored with 3 replicas"},
		"a stamp that has served":       {before: []string{editTo9, stamped}, reads: 1, want: "stored with 3 replicas"},
		"a stamp":                       {before: []string{editTo9, stamped}, windows: lagging{records: withFix}, reads: 1, want: held},
		"a scale":                       {before: []string{scaledTo9}, windows: lagging{records: withFix}, reads: 1, want: held},
		"a fix that the cache knows of": {before: []string{editTo9}, windows: lagging{records: withFix, cached: true}, reads: 1, want: held},
	} {
		t.Run(name, func(t *testing.T) {
			if got := summary(evaluate(t, Mutate, update(t, flux, syncTo3, c.before...), snapshotWith(t, &c.windows))); got != c.want || c.windows.reads != c.reads {
				t.Errorf("the plan is %q after %d reads, want %q after %d", got, c.windows.reads, c.want, c.reads)
			}
		})
	}
}

func TestATraceSaysWhenItsHoldCanEndAtTheLatest(t *testing.T) {
	const commit = `{metadata: {labels: {tier: web}}}`
	for name, c := range map[string]struct {
		patch        string
		after        time.Duration
		irreversible bool
		want         trace.Trace
	}{
		"the window can be extended": {patch: syncTo3, want: trace.Trace{HeldUnder: "namespace-shop", HeldUntil: "2026-03-01T06:00:00Z"}},
		"the window is over":         {patch: commit, after: 2 * time.Hour, want: trace.Trace{HeldUnder: "namespace-shop", HeldUntil: "2026-03-01T04:00:00Z"}},
		"the write undoes the fix":   {patch: syncTo3, after: 2 * time.Hour},
		"nobody can undo the change": {patch: syncTo3, after: 9 * time.Hour, irreversible: true, want: trace.Trace{HeldUnder: "namespace-shop"}},
		"the engine drops the trace": {patch: `{metadata: {annotations: null}}`, want: trace.Trace{HeldUnder: "namespace-shop", HeldUntil: "2026-03-01T06:00:00Z"}},
		"Git brings a trace of its own": {
			patch: `{metadata: {annotations: {gitonly.dev/let-sync-through: "true", gitonly.dev/break-glass-held-until: "0"}}}`,
			want:  trace.Trace{HeldUnder: "namespace-shop", HeldUntil: "2026-03-01T06:00:00Z"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			record := windowWithFix(t)
			record.Status.Changes[0].Irreversible = c.irreversible
			snapshot := snapshotWith(t, &lagging{records: []*v1alpha1.BreakGlass{record}})
			snapshot.Now = now.Add(c.after)
			if got := trace.Of(evaluate(t, Mutate, update(t, flux, c.patch, editTo9, stamped), snapshot).Response.Amended); got != c.want {
				t.Errorf("the trace is %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestAnEndedWindowsAnnotationsGoWithTheEnginesNextWrite(t *testing.T) {
	stored := evaluate(t, Mutate, update(t, flux, syncTo3, endedWindow), snapshotWith(t, &lagging{})).Response.Amended
	if strings.Contains(stored.Raw(), v1alpha1.AnnotationBreakGlass) {
		t.Errorf("the object is stored as %s", stored.Raw())
	}
}

func TestADriftsTraceGoesUnlessItWasCommitted(t *testing.T) {
	const (
		drifted   = `{metadata: {annotations: {gitonly.dev/drifted-at: "2026-02-01T00:00:00Z"}}}`
		committed = `{metadata: {managedFields: [{manager: kustomize-controller, operation: Apply, fieldsV1: {"f:metadata": {"f:annotations": {"f:gitonly.dev/drifted-at": {}}}}}]}}`
	)
	for patch, stays := range map[string]bool{syncTo3: false, committed: true} {
		stored := evaluate(t, Mutate, update(t, flux, patch, drifted), snapshotWith(t, &lagging{})).Response.Amended
		if (trace.Of(stored).DriftedAt != "") != stays {
			t.Errorf("after %s, the object is %s", patch, stored.Raw())
		}
	}
}

func TestTheBackstopRefusesOnlyWhatTheFirstStageWouldHaveChanged(t *testing.T) {
	for name, patch := range map[string]string{"a fix is undone": syncTo3, "a trace is dropped": `{metadata: {annotations: null}}`} {
		t.Run(name, func(t *testing.T) {
			request, snapshot := update(t, flux, patch, editTo9, stamped), snapshotWith(t, &lagging{records: []*v1alpha1.BreakGlass{windowWithFix(t)}})
			if plan := evaluate(t, Validate, request, snapshot); summary(plan) != "denied" || len(plan.Evidence) > 0 {
				t.Errorf("as the engine sent it, the plan is %q, with %d events to store", summary(plan), len(plan.Evidence))
			}
			request.New = evaluate(t, Mutate, request, snapshot).Response.Amended
			if got := summary(evaluate(t, Validate, request, snapshot)); got != "" {
				t.Errorf("after the first stage, the plan is %q", got)
			}
		})
	}
}

func TestAFixThatTheFirstStageMissedIsRefused(t *testing.T) {
	snapshot := snapshotWith(t, &lagging{records: []*v1alpha1.BreakGlass{namespaceWindow()}, cached: true})
	if plan := evaluate(t, Validate, update(t, responder, editTo9), snapshot); !strings.Contains(plan.Response.Denial, "try again") || plan.Window != nil {
		t.Errorf("the plan is %q: %s", summary(plan), plan.Response.Denial)
	}
}

func TestOnlyAnEngineThatMayRecreateIsKeptFromDeletingWhatCannotBeUndone(t *testing.T) {
	const forced = `{metadata: {annotations: {kustomize.toolkit.fluxcd.io/force: Enabled}}}`
	for name, c := range map[string]struct {
		before       string
		irreversible bool
		want         string
	}{
		"a prune":            {before: "{}", irreversible: true},
		"force":              {before: forced, irreversible: true, want: "denied"},
		"force, a usual fix": {before: forced},
	} {
		t.Run(name, func(t *testing.T) {
			record := windowWithFix(t)
			record.Status.Changes[0].Irreversible = c.irreversible
			request := update(t, flux, "{}", editTo9, stamped, c.before)
			request.Operation, request.New, request.FieldManager = wire.Delete, fields.NewObject(nil), ""
			for _, stage := range []Stage{Mutate, Validate} {
				if got := summary(evaluate(t, stage, request, snapshotWith(t, &lagging{records: []*v1alpha1.BreakGlass{record}}))); got != c.want {
					t.Errorf("the plan at %s is %q, want %q", stage, got, c.want)
				}
			}
		})
	}
}
