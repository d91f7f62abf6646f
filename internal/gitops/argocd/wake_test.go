package argocd

import (
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/text/plain"
)

func TestOnlyAnAutomatedSyncThatTheGuardStoppedIsRepeated(t *testing.T) {
	const stopped = `{metadata: {}, spec: {syncPolicy: {automated: {}}}, status: {sync: {revision: a}, operationState: {phase: Failed,
  message: 'failed calling webhook "validate.gitonly.dev"', operation: {initiatedBy: {automated: true}, sync: {revision: a}}}}}`
	for name, test := range map[string]struct {
		from, to string
		repeated bool
	}{
		"stopped":          {repeated: true},
		"another webhook":  {from: "validate.gitonly.dev", to: "policy.example.com"},
		"a person's sync":  {from: "{automated: true}", to: "{username: dev}"},
		"a newer commit":   {from: "status: {sync: {revision: a}", to: "status: {sync: {revision: b}"},
		"auto-sync is off": {from: "automated: {}", to: "automated: {enabled: false}"},
		"a sync runs":      {from: "metadata: {}", to: "metadata: {}, operation: {sync: {}}"},
		"paused":           {from: "metadata: {}", to: "metadata: {annotations: {gitonly.dev/paused-until: soon}}"},
	} {
		next := map[string]any{}
		Engine{}.Retry(fieldstest.YAML(t, strings.Replace(stopped, test.from, test.to, 1)), next, time.Now())
		if (next["operation"] != nil) != test.repeated {
			t.Errorf("%s: the Application gets %v", name, next)
		}
	}
}

func TestARefreshThatAnotherWouldSwallowIsAskedForLater(t *testing.T) {
	app := map[string]any{"metadata": map[string]any{}}
	if !(Engine{}).Recompare(app) || plain.JSON(app) != `{"metadata":{"annotations":{"argocd.argoproj.io/refresh":"normal"}}}` {
		t.Errorf("no refresh was asked for: %v", app)
	}
	if (Engine{}).Recompare(app) {
		t.Error("a request counts as made while an earlier one is pending")
	}
}
