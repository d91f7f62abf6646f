package argocd

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

func TestWhatTheEndOfAPauseLeavesOfAnOperation(t *testing.T) {
	rollback := &v1alpha1.Rollback{At: metav1.NewMicroTime(time.Unix(0, 0))}
	spellOut := strings.NewReplacer(
		"ROLLBACK", "operation: {info: [{name: "+rollbackInfo+", value: '"+stampOf(rollback)+"'}]}",
		"AUTO", "spec: {syncPolicy: {automated: {}}}",
		"BEHIND", "sync: {status: OutOfSync, revision: new}, operationState: {phase: Succeeded, syncResult: {revision: old}}",
	).Replace
	for name, test := range map[string]struct {
		app                        string
		keepsOperation, keepsState bool
	}{
		"a commit was missed":            {"{AUTO, status: {BEHIND}}", false, false},
		"but nothing syncs by itself":    {"{status: {BEHIND}}", false, true},
		"unless a set does":              {"{metadata: {ownerReferences: [{kind: ApplicationSet}]}, status: {BEHIND}}", false, false},
		"but someone is syncing it":      {"{AUTO, operation: {sync: {}}, status: {BEHIND}}", true, true},
		"a commit changed nothing":       {"{AUTO, status: {sync: {status: Synced, revision: new}, operationState: {syncResult: {revision: old}}}}", false, true},
		"only a hand has changed it":     {"{AUTO, status: {sync: {status: OutOfSync, revision: old}, operationState: {syncResult: {revision: old}}}}", false, true},
		"a rollback has not begun":       {"{ROLLBACK, status: {BEHIND}}", false, true},
		"a rollback is waiting":          {"{ROLLBACK, status: {operationState: {phase: Running, ROLLBACK}}}", false, false},
		"a rollback has failed":          {"{AUTO, status: {operationState: {phase: Failed, ROLLBACK}}}", false, false},
		"a rollback has ended, no syncs": {"{status: {operationState: {phase: Succeeded, ROLLBACK}}}", false, false},
	} {
		app := fieldstest.YAML(t, spellOut(test.app))
		next := app.Unstructured()
		pauser{}.StopRollback(app, rollback, next)
		pauser{}.Resume(fieldstest.View(t, next), next)
		_, hasState := operationState.Get(next)
		if hasOperation := next["operation"] != nil; hasOperation != test.keepsOperation || hasState != test.keepsState {
			t.Errorf("%s: left %v", name, next)
		}
	}
}

func TestASelfHealJustAfterAPauseBecomesAFullSyncIfACommitWasMissed(t *testing.T) {
	heal := fieldstest.YAML(t, "{operation: {sync: {revision: new, autoHealAttemptsCount: 1, resources: [{name: web}]}}}")
	for synced, staysPartial := range map[string]bool{"old": false, "new": true} {
		old, next := fieldstest.YAML(t, "{status: {operationState: {syncResult: {revision: "+synced+"}}}}"), heal.Unstructured()
		pauser{}.CompleteSync(gitops.Write{Subject: gitops.Subject{Old: old}, New: heal}, next)
		if _, isPartial := fields.Of("operation", "sync", "resources").Get(next); isPartial != staysPartial {
			t.Errorf("after a sync of %s: %v", synced, next)
		}
	}
}

func TestASyncJustAfterAPauseInheritsNothingFromTheLastOne(t *testing.T) {
	const last = "status: {operationState: {phase: Succeeded}}"
	for running, keepsState := range map[string]bool{"": false, "operation: {sync: {}},": true} {
		old, app := fieldstest.YAML(t, "{"+running+last+"}"), fieldstest.YAML(t, "{operation: {sync: {}}, "+last+"}")
		next := app.Unstructured()
		pauser{}.CompleteSync(gitops.Write{Subject: gitops.Subject{Old: old}, New: app}, next)
		if _, hasState := operationState.Get(next); hasState != keepsState {
			t.Errorf("with %q before: %v", running, next)
		}
	}
}
