package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// expectRecord waits for an AuditEntry about the shop whose JSON has the given text.
func expectRecord(t *testing.T, w *world, s *shop, verdict v1alpha1.Verdict, text string) (found v1alpha1.AuditEntry) {
	t.Helper()
	cluster.Eventually(t, func() error {
		var entries v1alpha1.AuditEntryList
		cluster.Must(t, w.Client.List(t.Context(), &entries))
		var seen []string
		for _, found = range entries.Items {
			spec, err := json.Marshal(found.Spec)
			cluster.Must(t, err)
			if found.Spec.Object.HomeNamespace() != s.Namespace {
				continue
			}
			if found.Spec.Verdict == verdict && strings.Contains(string(spec), text) {
				return nil
			}
			seen = append(seen, string(spec))
		}
		return fmt.Errorf("no %s entry has %s among:\n%s", verdict, text, strings.Join(seen, "\n"))
	})
	return found
}

func linesWith(text string, words ...string) (count int) {
lines:
	for line := range strings.Lines(text) {
		for _, word := range words {
			if !strings.Contains(line, word) {
				continue lines
			}
		}
		count++
	}
	return count
}

func TestEachDecisionThatMattersLeavesOneTraceEverywhere(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, "")
	here := `"namespace":"` + s.Namespace + `"`
	denialsBefore := w.guard.Metrics(t).Sum("gitonly_decisions_total", "verdict", "denied", "actor", "person")

	expect(t, s.developer, warn, "kubectl scale deploy/checkout --replicas=9 --dry-run=server", "gitonly would deny this")
	for range 3 {
		expect(t, s.developer, deny, "kubectl set env deploy/checkout BANNER=hotfix")
	}
	expect(t, s.developer, warn, "kubectl label deploy/checkout tier=gold")
	expect(t, s.developer, allow, "kubectl rollout restart deploy/checkout")
	expect(t, w.operator(t, s), allow, "kubectl set image deploy/checkout --field-manager=updater app=newer")

	expectRecord(t, w, s, "warned", "metadata.labels.tier")
	expectRecord(t, w, s, "allowed", `"actor":"controller"`)
	cluster.Eventually(t, func() error {
		// The hour may turn between two denials, which starts a new entry.
		return s.developer.Shell(t, `kubectl get auditentries | awk '$2 == "denied" && $3 == "dev@example.com" { n += $8 } END { exit n != 3 }'`).Err()
	})
	cluster.Eventually(t, func() error {
		return s.developer.Shell(t, "kubectl events --for deploy/checkout | grep WriteDenied | grep 'dev@example.com.*BANNER'").Err()
	})

	if got := linesWith(w.guard.Log(), `"msg":"decision"`, here); got != 5 {
		t.Errorf("the guard logged %d decisions, want three denials, a warning and a controller's write", got)
	}
	if got := w.guard.Metrics(t).Sum("gitonly_decisions_total", "verdict", "denied", "actor", "person"); got < denialsBefore+3 {
		t.Errorf("the metric of denials went from %v to %v", denialsBefore, got)
	}
	apiLog, err := os.ReadFile(w.AuditLog)
	cluster.Must(t, err)
	if got := linesWith(string(apiLog), here, `gitonly.dev/verdict":"denied"`, "gitonly.dev/decision"); got != 3 {
		t.Errorf("the API server's log has %d annotated denials, want 3", got)
	}
}

func TestNoSecretValueShowsAnywhere(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		s := w.shopOf(t, engine, `{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {key: sesame-in-git}}`)
		file := w.WriteFile(t, "secret-*.yaml", []byte("apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\nstringData: {key: sesame-applied}"))

		var output strings.Builder
		for _, command := range []string{
			`kubectl patch secret/keys -p '{"stringData":{"key":"sesame-by-hand","more":"sesame-added"}}'`,
			`kubectl patch secret/keys --type=json -p '[{"op":"remove","path":"/data"}]'`,
			`kubectl annotate --overwrite secret/keys kubectl.kubernetes.io/last-applied-configuration='{"key":"sesame-forged"}'`,
			`kubectl patch cm/checkout -p '{"data":{"timeout":"postgres://app:sesame-in-url@db/shop"}}'`,
			"kubectl replace -f " + file,
			"kubectl delete secret/keys",
		} {
			output.WriteString(expect(t, s.developer, deny, command).Stderr)
		}
		expectRecord(t, w, s, "denied", `"operation":"DELETE"`)
		apiLog, err := os.ReadFile(w.AuditLog)
		cluster.Must(t, err)
		shown := output.String() + w.guard.Log() + string(apiLog) + w.Admin.In(t, s.Namespace).Shell(t, "kubectl get auditentries,events -o yaml").Must(t).Stdout

		for _, secret := range []string{"sesame", base64.StdEncoding.EncodeToString([]byte("sesame"))} {
			if at := strings.Index(shown, secret); at >= 0 {
				t.Errorf("a secret shows: ...%s...", shown[max(at-200, 0):at+20])
			}
		}
	})
}

func TestRecordsOutliveTheirNamespace(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	w.NeedControllers(t)
	s := w.shopOf(t, standin.Flux, "")
	expect(t, s.developer, deny, "kubectl scale deploy/checkout --replicas=9")
	expectRecord(t, w, s, "denied", "spec.replicas")
	expect(t, w.Admin, allow, "kubectl annotate namespace/"+s.Namespace+" gitonly.dev/break-glass=5m gitonly.dev/break-glass-reason='covering tracks'")
	expect(t, w.Admin, allow, "kubectl delete namespace/"+s.Namespace+" --timeout=2m")

	if entry := expectRecord(t, w, s, "denied", "spec.replicas"); entry.Namespace != cluster.GuardNamespace {
		t.Errorf("the entry is in %s", entry.Namespace)
	}
	w.Admin.Shell(t, "kubectl get breakglasses -n gitonly-system | grep 'Namespace *"+s.Namespace+" .*covering tracks'").Must(t)
}
