//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestAnAdminPaysTwoWebhookEntriesAtMostAndNoneForUsualCreatesOrPodAndNodeStatus(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{})
	w.deployCheckout(t, standin.Flux, "shop")
	w.PodAccount(t, "shop", "app")
	w.Admin.Apply(t, `{apiVersion: v1, kind: Node, metadata: {name: node}}`)
	pod := strings.TrimSpace(w.Admin.Kubectl(t, "get", "pods", "--namespace=shop", "--output=name").Must(t).Stdout)
	admin := w.Admin.In(t, "shop")

	for _, c := range []struct {
		name, command string
		entries       float64
	}{
		{"an update", `annotate --overwrite serviceaccount/app attempt=NUMBER`, 2},
		{"a scale", `patch deployment/checkout --subresource=scale --patch={"spec":{"replicas":NUMBER}} --dry-run=server`, 2},
		{"a create", `create configmap number-NUMBER`, 0},
		{"a create of a workload", `create deployment number-NUMBER --image=app`, 0},
		{"a create of a Pod", `run number-NUMBER --image=app --overrides={"spec":{"serviceAccountName":"app"}}`, 0},
		{"a create of a Secret, which may be a hub's", `create secret generic number-NUMBER`, 1},
		{"Pod status", `patch ` + pod + ` --subresource=status --patch={"status":{"message":"NUMBER"}}`, 0},
		{"Node status", `patch node/node --subresource=status --patch={"status":{"capacity":{"pods":"NUMBER"}}}`, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			// Others write too, such as the API server to its Lease. That can only add, so the least counts.
			var seen []float64
			for attempt := 1; attempt <= 10 && (attempt <= 2 || slices.Min(seen) > c.entries); attempt++ {
				before := w.entriesMatched(t)
				admin.Kubectl(t, strings.Fields(strings.ReplaceAll(c.command, "NUMBER", fmt.Sprint(attempt)))...).Must(t)
				seen = append(seen, w.entriesMatched(t)-before)
			}
			if slices.Min(seen) != c.entries {
				t.Errorf("the attempts matched %v entries, want %v", seen, c.entries)
			}
		})
	}

	t.Run("an unmanaged update does not reach the guard", func(t *testing.T) {
		update, before := w.unmanagedUpdater(t), w.guardCalls(t)
		cluster.Must(t, update())
		if calls := w.guardCalls(t) - before; calls != 0 {
			t.Errorf("the guard was called %v times", calls)
		}
	})
}

func TestADeniedPersonWaitsForNoAPICallButTheReadOfAScalesParent(t *testing.T) {
	t.Parallel()
	log, options := logOfGuardsCalls(t)
	w := newWorld(t, options)
	developer := w.User(t, "dev@example.com").Grant(t, cluster.Everywhere, cluster.Editor)
	for _, engine := range standin.Engines {
		w.gitops.Deploy(t, engine, string(engine), standin.Shop(t, string(engine)).Only(t, "Deployment/checkout", "Secret/checkout"))
	}
	// This owner is the last, and a watch delivers in order. Of an owner that it has not seen yet, the guard would ask.
	guard := w.guardServer(t)
	var recorded *review
	for _, deploy := range []func(cluster.T) *review{w.setEnvUnderArgoCD, w.setEnvUnderFlux} {
		recorded = deploy(t)
		cluster.Eventually(t, func() error { return guard.answer(t.Context(), recorded) })
	}
	deny := func(engine standin.Engine, command string) {
		t.Helper()
		result := developer.Kubectl(t, strings.Fields(command+" --namespace="+string(engine))...)
		if result.OK() || !strings.Contains(result.Stderr, standin.RepoURL) {
			t.Fatalf("not denied: %s", result)
		}
	}

	earlier := len(foregroundCalls(t, log))
	for _, engine := range standin.Engines {
		deny(engine, "set env deployment/checkout BANNER=hotfix")
		deny(engine, "set env deployment/checkout ADDED=yes")
		deny(engine, `patch deployment/checkout --patch={"spec":{"replicas":9}}`)
		deny(engine, `patch secret/checkout --patch={"stringData":{"api-key":"other"}}`)
		deny(engine, "delete deployment/checkout")
	}
	// The scale also shows that the log would have a call, had there been one.
	deny(standin.Flux, "scale deployment/checkout --replicas=9")
	parent := "get /apis/apps/v1/namespaces/flux/deployments/checkout"
	var calls []string
	cluster.Eventually(t, func() error {
		if calls = foregroundCalls(t, log)[earlier:]; !slices.Contains(calls, parent) {
			return fmt.Errorf("the read of the parent is not among %q", calls)
		}
		return nil
	})
	if len(calls) != 1 {
		t.Errorf("the guard called:\n%s\nwant only %s", strings.Join(calls, "\n"), parent)
	}

	// Nor does a denial wait for its record and its Event.
	cluster.Must(t, w.APIServer().Signal(syscall.SIGSTOP))
	cluster.Must(t, guard.answer(t.Context(), recorded))
}

func TestAnEnginesWriteWaitsForNoAPICallUnlessItsObjectHasAFix(t *testing.T) {
	t.Parallel()
	log, options := logOfGuardsCalls(t)
	w := newWorld(t, options)
	lists := func() int {
		return len(slices.DeleteFunc(foregroundCalls(t, log), func(call string) bool { return !strings.HasSuffix(call, "/breakglasses") }))
	}
	var app *standin.App
	for _, engine := range standin.Engines {
		app = w.gitops.Deploy(t, engine, string(engine), standin.Shop(t, string(engine)).Only(t, "Deployment/checkout"))
		earlier := len(foregroundCalls(t, log))
		for _, commit := range []string{`spec: {replicas: 4}`, `spec: {minReadySeconds: 5}`, `spec: {minReadySeconds: null}`} {
			app.CommitPatch(t, "Deployment/checkout", commit)
			app.SyncObject(t, "Deployment/checkout")
		}
		if calls := foregroundCalls(t, log)[earlier:]; len(calls) > 0 {
			t.Errorf("under %s, the guard called:\n%s", engine, strings.Join(calls, "\n"))
		}
	}

	// This shows that the log would have a call, had there been one.
	w.Admin.In(t, app.Namespace).Shell(t, "kubectl gitonly break-glass deployment/checkout --reason INC-42 && kubectl scale deployment/checkout --replicas=9").Must(t)
	earlier := lists()
	app.Sync(t)
	if lists() == earlier {
		t.Errorf("the guard did not read the windows for an object with a fix")
	}
}

// logOfGuardsCalls makes the API server log the guard's calls, but for those of its background work.
func logOfGuardsCalls(t *testing.T) (path string, options cluster.Options) {
	t.Helper()
	dir := t.TempDir()
	path, policy := filepath.Join(dir, "calls.jsonl"), filepath.Join(dir, "policy.yaml")
	cluster.Must(t, os.WriteFile(policy, []byte(`
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - {level: None, verbs: [watch]}
  - {level: None, resources: [{group: gitonly.dev, resources: [auditentries, coverages, rosters]}, {group: "", resources: [events]}]}
  - {level: None, resources: [{group: admissionregistration.k8s.io}]}
  - {level: Metadata, users: ["system:serviceaccount:gitonly-system:gitonly"]}
`), 0o600))
	return path, cluster.Options{APIServerArgs: []string{"--audit-log-path=" + path, "--audit-policy-file=" + policy}}
}

// foregroundCalls also leaves out the survey of marks, and retention, which alone lists windows by pages.
func foregroundCalls(t *testing.T, log string) (calls []string) {
	t.Helper()
	content, err := os.ReadFile(log)
	cluster.Must(t, err)
	for line := range strings.Lines(string(content)) {
		var event struct{ Verb, RequestURI, UserAgent string }
		if !strings.HasSuffix(line, "\n") {
			break // It is still being written.
		}
		cluster.Must(t, json.Unmarshal([]byte(line), &event))
		if event.UserAgent == "gitonly-survey" {
			continue
		}
		if path, query, _ := strings.Cut(event.RequestURI, "?"); !strings.HasSuffix(path, "/breakglasses") || !strings.HasPrefix(query, "limit=") {
			calls = append(calls, event.Verb+" "+path)
		}
	}
	return calls
}
