package argocd

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

// withCommits spells out <a> as a commit of that digit, and SOURCE as a source.
var withCommits = strings.NewReplacer(
	"<a>", strings.Repeat("a", 40), "<b>", strings.Repeat("b", 40), "<c>", strings.Repeat("c", 40),
	"SOURCE", "source: {repoURL: 'https://me:secret@git.example.com/shop'}",
).Replace

func TestWhichReleaseAnApplicationIsRolledBackTo(t *testing.T) {
	const ab, abc = "{id: 1, revision: <a>, SOURCE}, {id: 2, revision: <b>, SOURCE}", ", {id: 3, revision: <c>, SOURCE}"
	for name, test := range map[string]struct{ status, to, want string }{
		"the one before":              {"history: [" + ab + abc + "]", "", "2: ccccccc -> bbbbbbb"},
		"past a repeated sync":        {"history: [" + ab + ", {id: 3, revision: <b>, SOURCE}]", "", "1: bbbbbbb -> aaaaaaa"},
		"after a sync that failed":    {"history: [" + ab + "], operationState: {syncResult: {revision: <c>, SOURCE, resources: [{}]}}", "", "2: ccccccc -> bbbbbbb"},
		"after one that did nothing":  {"history: [" + ab + "], operationState: {syncResult: {revision: <c>, SOURCE}}", "", "1: bbbbbbb -> aaaaaaa"},
		"to earlier Helm values":      {"history: [{id: 1, revision: <a>, SOURCE}, {id: 2, revision: <a>, source: {repoURL: x, helm: {values: bad}}}]", "", "1:  -> aaaaaaa"},
		"never to what Git still has": {"history: [" + ab + ", {id: 3, revision: <a>, SOURCE}], sync: {revision: <b>, comparedTo: {SOURCE}}", "", "no earlier revision"},
		"with one release":            {"history: [{id: 0, revision: <a>, SOURCE}]", "", "no earlier revision"},
		"with no history":             {"", "", "no earlier revision"},
		"by a short commit":           {"history: [" + ab + abc + "]", "AAAA", "1: ccccccc -> aaaaaaa"},
		"by an ID":                    {"history: [" + ab + abc + "]", "1", "1: ccccccc -> aaaaaaa"},
		"by an unknown name":          {"history: [" + ab + "]", "v1", "which has: bbbbbbb (ID 2), aaaaaaa (ID 1)"},
		"by a name that fits two":     {"history: [" + ab + ", {id: 3, revision: <a>, source: {repoURL: x}}]", "aaaa", "give the ID of one"},
		"with several sources": {
			"history: [{id: 1, revisions: [1.0.0, <a>], sources: [{chart: web}, {ref: values}]}, {id: 2, revisions: [1.0.0, <b>], sources: [{chart: web}, {ref: values}]}]",
			"", "1: 1.0.0 -> 1.0.0 bbbbbbb -> aaaaaaa",
		},
	} {
		plan, err := pauser{}.PlanRollback(gitops.View{}, fieldstest.YAML(t, withCommits("status: {"+test.status+"}")), test.to, gitops.Past{})
		steps := []string{plan.ID + ":"}
		for _, source := range plan.Sources {
			steps = append(steps, gitops.ShortRevision(source.From), "->", gitops.ShortRevision(source.To))
			if strings.Contains(source.URL, "secret") {
				t.Errorf("%s: the plan has the URL %s", name, source.URL)
			}
		}
		if got := strings.Join(steps, " "); err == nil && got != test.want || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

var asked = &v1alpha1.Rollback{
	By: "responder", At: metav1.NewMicroTime(time.Date(2030, 1, 1, 2, 0, 0, 0, time.UTC)), ID: "1", Sources: []v1alpha1.RollbackSource{{From: "b", To: "a"}},
}

const (
	ours    = "{info: [{name: gitonly rollback, value: '2030-01-01T02:00:00.000000Z'}]}"
	history = "history: [{id: 1, revision: a, source: {path: prod}}, {id: 2, revision: b, source: {path: prod}}]"
)

func TestTheRecordsSupplyWhatArgoCDsHistoryLacks(t *testing.T) {
	at := func(hour int) time.Time { return time.Date(2030, 1, 1, hour, 0, 0, 0, time.UTC) }
	entry := func(id int, commit, path string) string {
		return fmt.Sprintf("{id: %d, revision: %s, source: {path: %s}, deployedAt: '%s'}", id, commit, path, at(id).Format(time.RFC3339))
	}
	merged := func(commit string, fixed, seen int) gitops.Past {
		return gitops.Past{Merges: []v1alpha1.Merge{{Commit: withCommits(commit), FixedAt: metav1.NewTime(at(fixed)), At: metav1.NewTime(at(seen))}}}
	}
	rolledBack := gitops.Past{Rollbacks: []v1alpha1.Rollback{{ID: "1", At: metav1.NewMicroTime(at(3)), Sources: []v1alpha1.RollbackSource{{To: withCommits("<a>")}}}}}
	first, last := entry(1, "<a>", "prod"), entry(5, "<c>", "prod")
	for name, test := range map[string]struct {
		history, more string
		past          gitops.Past
		to, want      string
	}{
		"a merge":                      {first + "," + last, "", merged("<b>", 2, 3), "", "1+bbbbbbb: c -> b"},
		"by its commit":                {first + "," + last, "", merged("<b>", 2, 3), "bbbb", "1+bbbbbbb: c -> b"},
		"by its ID":                    {first + "," + last, "", merged("<b>", 2, 3), "1+bbbbbbb", "1+bbbbbbb: c -> b"},
		"one that was seen late":       {first + "," + last, ", operationState: {syncResult: {revision: <c>, source: {path: prod}, resources: [{}]}}", merged("<b>", 2, 6), "", "5+bbbbbbb: c -> b"},
		"one that was synced":          {first + "," + entry(3, "<b>", "prod") + "," + last, "", merged("<b>", 2, 4), "", "3: c -> b"},
		"one that runs now":            {first, ", sync: {status: Synced, revision: <b>, comparedTo: {source: {path: prod}}}", merged("<b>", 2, 3), "", "1: b -> a"},
		"one into the app's spec":      {first + "," + entry(5, "<c>", "fixed"), "", merged("<a>", 2, 3), "", "5+aaaaaaa: c -> a"},
		"and then a bad spec":          {first + "," + entry(5, "<a>", "bad"), "", merged("<a>", 2, 3), "", "which Argo CD never synced"},
		"a rollback that kept a claim": {first + "," + entry(2, "<b>", "prod") + "," + last, "", rolledBack, "", "1: c -> a"},
		"a failed sync, and a rehearsal": {
			first, ", sync: {revision: <c>, comparedTo: {source: {path: prod}}}, operationState: {operation: {sync: {dryRun: true}, info: [{name: gitonly rollback from, value: <c>}]}, syncResult: {revision: <a>, resources: [{}]}}",
			gitops.Past{}, "", "1: c -> a",
		},
	} {
		app := fieldstest.YAML(t, withCommits("status: {history: ["+test.history+"]"+test.more+"}"))
		plan, err := pauser{}.PlanRollback(gitops.View{}, app, test.to, test.past)
		if err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: %v", name, err)
		} else if err == nil {
			if got := fmt.Sprintf("%s: %.1s -> %.1s", plan.ID, plan.Sources[0].From, plan.Sources[0].To); got != test.want {
				t.Errorf("%s: got %q", name, got)
			}
		}
	}
}

func TestARollbackIsRehearsedOnceAndWaitsItsTurn(t *testing.T) {
	for text, starts := range map[string]bool{
		"{spec: {syncPolicy: {syncOptions: [ServerSideApply=true]}}, status: {operationState: {phase: Succeeded}, " + history + "}}": true,
		"{operation: {sync: {}}, status: {" + history + "}}":                                                                         false,
		"status: {operationState: {operation: " + ours + "}, " + history + "}":                                                       false,
		"status: {history: []}": false,
	} {
		app := fieldstest.YAML(t, text)
		next := app.Unstructured()
		pauser{}.RehearseRollback(app, asked, next)
		const want = `{"dryRun":true,"prune":false,"revision":"a","source":{"path":"prod"},"syncOptions":["ServerSideApply=true","ApplyOutOfSyncOnly=true"],"syncStrategy":{"apply":{}}}`
		written := fieldstest.View(t, next)
		if operation := written.Get("operation"); starts != isFor(operation, asked) || starts && (operation.Get("sync").Raw() != want || written.At(operationState) != nil) {
			t.Errorf("%s gives %s", text, written.Raw())
		}
	}
}

func TestTheSyncLeavesOutWhatThePlanKeeps(t *testing.T) {
	const (
		binding = "{group: rbac.authorization.k8s.io, kind: ClusterRoleBinding, namespace: shop, name: admin, status: Synced, message: 'admin created (dry run)'}"
		claim   = "{kind: PersistentVolumeClaim, namespace: shop, name: orders, status: Pruned}"
		skipped = "{kind: ConfigMap, namespace: shop, name: old, status: PruneSkipped}"
	)
	for results, want := range map[string]string{
		binding + "," + skipped: "every object",
		binding + "," + claim:   `[{"group":"rbac.authorization.k8s.io","kind":"ClusterRoleBinding","name":"admin","namespace":""}]`,
		claim:                   "no sync",
	} {
		app := fieldstest.YAML(t, "status: {"+history+", operationState: {phase: Succeeded, syncResult: {resources: ["+results+"]}, operation: {sync: {dryRun: true}, "+ours[1:]+"}}")
		differences, _ := pauser{}.Rehearsed(app, asked, func(v1alpha1.ObjectRef) bool { return false })
		var steps []v1alpha1.RollbackStep
		for _, difference := range differences {
			difference.HoldsData = rollback.MayHoldData(difference.Object)
			steps = append(steps, rollback.Rules{Prunes: true}.Step(difference))
		}
		next := map[string]any{}
		pauser{}.StartRollback(app, asked, rollback.NewPlan(steps), next)
		got := "no sync"
		if sync := fieldstest.View(t, next).Get("operation", "sync"); sync != nil {
			got = cmp.Or(sync.Get("resources").Raw(), "every object")
		}
		if got != want {
			t.Errorf("%s gives %s", results, got)
		}
	}
}

func TestThePluginIsToldToRenderOnlySourcesWithNoSettings(t *testing.T) {
	for settings, renders := range map[string]bool{
		"": true, "directory: {recurse: true, jsonnet: {}}": true, "helm: {valueFiles: [prod.yaml]}": true,
		"helm: {values: 'password: hunter2'}": false, "kustomize: {namePrefix: x}": false, "plugin: {name: x}": false,
	} {
		source := "source: {repoURL: x, path: prod, " + settings + "}"
		app := fieldstest.YAML(t, "status: {history: [{id: 1, revision: a, "+source+"}, {id: 2, revision: b, "+source+"}]}")
		plan, err := pauser{}.PlanRollback(gitops.View{}, app, "", gitops.Past{})
		if err != nil || renders != (plan.Recipe != nil) || renders && plan.Recipe.Deployed[0].Revision+plan.Recipe.Earlier[0].Revision != "ba" {
			t.Errorf("%s gives %+v, %v", settings, plan.Recipe, err)
		}
	}
}

func TestHowARollbackStands(t *testing.T) {
	const pending, running, succeeded = v1alpha1.RollbackPending, v1alpha1.RollbackRunning, v1alpha1.RollbackSucceeded
	state := func(text string) string { return "status: {" + history + ", operationState: {" + text + "}}" }
	for _, test := range []struct {
		app    string
		before v1alpha1.RollbackPhase
		want   string
	}{
		{state("phase: Succeeded"), pending, "Pending "},
		{"status: {}", pending, "Failed the revision has left"},
		{"operation: " + ours, pending, "Running"},
		{state("phase: Succeeded, operation: " + ours), pending, "Succeeded"},
		{state("phase: Error, message: secret, operation: " + ours), running, "Failed Argo CD applied nothing"},
		{state("phase: Failed, operation: " + ours + ", syncResult: {resources: [{kind: Job, name: x, status: SyncFailed, message: secret}]}"), running, "Failed Argo CD could not apply Job/x"},
		{state("phase: Succeeded, syncResult: {revision: a, resources: [{}]}"), succeeded, "Succeeded"},
		{state("phase: Succeeded, syncResult: {revision: b, resources: [{}]}"), succeeded, "Undone"},
	} {
		status := pauser{}.RollbackProgress(fieldstest.YAML(t, test.app), nil, asked, test.before)
		if got := string(status.Phase) + " " + status.Message; !strings.HasPrefix(got, test.want) || strings.Contains(got, "secret") {
			t.Errorf("%s gives %q, want %q", test.app, got, test.want)
		}
	}
}

func TestAPauseDropsOnlyTheStartOfAnAutomatedSync(t *testing.T) {
	const automated, last = "operation: {initiatedBy: {automated: true}}", "status: {operationState: {phase: Succeeded}}"
	for _, test := range []struct {
		old, next string
		drops     bool
	}{{last, automated, true}, {automated, automated, false}, {last, "operation: {initiatedBy: {username: someone}}", false}, {last, last, false}} {
		write := gitops.Write{Subject: gitops.Subject{Old: fieldstest.YAML(t, test.old)}, New: fieldstest.YAML(t, test.next)}
		if got := (pauser{}).StartsAutomatedSync(write); got != test.drops {
			t.Errorf("from %s to %s: %v", test.old, test.next, got)
		}
		if next := write.New.Unstructured(); test.drops {
			pauser{}.DropAutomatedSync(write, next)
			if changes := fields.Diff(write.Old, fieldstest.View(t, next)); len(changes) > 0 {
				t.Errorf("the dropped sync leaves %v", changes)
			}
		}
	}
}
