package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const (
	badModule    = "package gitonly.custom\n\ndeny contains \"frozen\" if input.object.namespace == )\n"
	futureModule = "package gitonly.custom\n\ndeny contains \"no\" if input.object.laterField\n"
)

func withPolicy(source string) cluster.Values {
	return cluster.Values{"policies": cluster.Values{"mine.rego": source}}
}

// waitForGauge returns when the samples of every replica add up to want.
func (w *world) waitForGauge(t *testing.T, name string, want float64) {
	t.Helper()
	for _, replica := range w.guard.Replicas() {
		cluster.Eventually(t, func() error {
			if samples := replica.Metrics(t).Select(name); len(samples) == 0 || samples.Sum(name) != want {
				return fmt.Errorf("%s exports %v, want %s to be %v", replica.Name, samples, name, want)
			}
			return nil
		})
	}
}

// laterChart is this chart as a later release might be, with a setting that this guard does not have.
func laterChart(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	cluster.Must(t, os.CopyFS(dir, os.DirFS(cluster.Root(t)+"/charts/gitonly")))
	for file, edit := range map[string][2]string{
		"Chart.yaml":               {"appVersion: ", "appVersion: 9"},
		"templates/configmap.yaml": {"kind: Config\n", "kind: Config\n    laterSetting: true\n"},
	} {
		content, err := os.ReadFile(filepath.Join(dir, file))
		cluster.Must(t, err)
		cluster.Must(t, os.WriteFile(filepath.Join(dir, file), []byte(strings.Replace(string(content), edit[0], edit[1], 1)), 0o600))
	}
	return dir
}

// The steps share a cluster, and each starts from where the one before it ended.
func TestABadUpgradeLocksNobodyOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1, "shutdownDelay": "0s"})
	s := w.shopOf(t, standin.ArgoCDServerSide, "")
	admin := w.Admin.In(t, cluster.GuardNamespace)
	doctor := func() string { return w.Admin.Kubectl(t, "gitonly", "doctor").Stdout }
	wantIn := func(t *testing.T, what, text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%s lacks %q:\n%s", what, part, cluster.Tail(text, 40))
			}
		}
	}

	t.Run("Helm fails with the file and the line", func(t *testing.T) {
		for says, values := range map[string]cluster.Values{
			"mine.rego:3: rego_parse_error":        withPolicy(badModule),
			"mine.rego:3: rego_type_error":         withPolicy(futureModule),
			"ignore.0.jqPathExpressions.0: jq":     {"ignore": []any{cluster.Values{"kind": "Pod", "jqPathExpressions": []string{".a["}}}},
			"client-ca.crt: tls.clientCA: data do": {"tls": cluster.Values{"clientCA": "not a certificate"}},
		} {
			if err := verdictError(w.guard.TryUpgrade(t, values), deny, []string{says}); err != nil {
				t.Error(err)
			}
		}
		// The chart refuses this itself, so no guard is needed.
		zero := w.guard.TryUpgrade(t, cluster.Values{"breakGlass": cluster.Values{"maxDuration": "0s"}})
		if err := verdictError(zero, "an error", []string{`breakGlass.maxDuration: "0s" is not`}); err != nil {
			t.Error(err)
		}
		w.guard.Upgrade(t, cluster.Values{})
	})

	t.Run("an engine's write fails too, in a dry run already", func(t *testing.T) {
		settings, err := json.Marshal(withPolicy(badModule))
		cluster.Must(t, err)
		patch := fmt.Sprintf("kubectl -n gitonly-system patch configmap/gitonly -p '{\"data\": {\"config.yaml\": %q}}'", settings)
		kubeSystem := w.PodAccount(t, "kube-system", "helm-gitonly").Grant(t, cluster.Everywhere, cluster.Editor)
		for _, engine := range []*cluster.User{w.gitops.ApplicationController, w.gitops.KustomizeController, kubeSystem} {
			expect(t, engine, deny, patch, "mine.rego:3")
			expect(t, engine, deny, patch+" --dry-run=server", "mine.rego:3")
		}
		expect(t, w.User(t, "last-resort", "gitonly:emergency", "system:masters"), allow, patch+" --dry-run=server", "cannot use this", "mine.rego:3")
	})

	t.Run("the settings of a later release only get warnings, and can be rolled back", func(t *testing.T) {
		upgrade := "helm upgrade gitonly " + laterChart(t) + ` --reuse-values --set-file 'policies.mine\.rego='`
		expect(t, admin, allow, upgrade+w.WriteFile(t, "*.rego", []byte(futureModule)), "laterSetting", "input.object.laterField")
		expect(t, admin, allow, "helm rollback gitonly")
		expect(t, admin, allow, upgrade+w.WriteFile(t, "*.rego", []byte(badModule)), "another release may", "mine.rego:3")
		w.guard.Upgrade(t, cluster.Values{})
		w.waitForGauge(t, "gitonly_config_valid", 1)
	})

	t.Run("with the guard down Helm goes on, and a replica starts without the bad parts", func(t *testing.T) {
		w.guard.Kill()
		w.guard.Upgrade(t, cluster.Values{
			"policies": cluster.Values{
				"mine.rego":   badModule,
				"ticket.rego": "package gitonly.custom\ndeny contains \"name a ticket\" if input.window.reason == \"none\"",
				"excuse.rego": "package gitonly.custom\nallow contains \"anything goes\"",
			},
			"ignore": []any{cluster.Values{"kind": "ConfigMap", "jqPathExpressions": []string{".a[", ".data.timeout"}}},
			"tls":    cluster.Values{"clientCA": "not a certificate"},
		})
		w.guard.Start(t)
		w.waitForGauge(t, "gitonly_config_valid", 0)
		faults := []string{"mine.rego:3", "ignore.0.jqPathExpressions.0", "tls.clientCA"}
		wantIn(t, "the log", w.guard.Replicas()[0].Log(), faults...)
		wantIn(t, "doctor", doctor(), faults...)

		const open = "kubectl annotate --overwrite deploy/checkout gitonly.dev/break-glass=30m gitonly.dev/break-glass-reason="
		expect(t, s.developer, deny, "kubectl scale deploy/checkout --replicas=9")
		expect(t, s.developer, warn, "kubectl label deploy/checkout tier=gold")
		expect(t, s.developer, allow, `kubectl patch cm/checkout -p '{"data":{"timeout":"1s"}}'`)
		expect(t, s.responder, deny, open+"none", "name a ticket")
		expect(t, s.responder, allow, open+"INC-1")
	})

	t.Run("a fault that got past blocks no other change, and ends when it is mended", func(t *testing.T) {
		wantIn(t, "Helm", w.guard.TryUpgrade(t, cluster.Values{"additions": "warn"}).Must(t).Stderr, "mine.rego:3")
		w.guard.Upgrade(t, cluster.Values{"policies": cluster.Values{"mine.rego": "package gitonly.custom"}, "ignore": []any{}, "tls": cluster.Values{"clientCA": ""}})
		w.waitForGauge(t, "gitonly_config_valid", 1)
		expect(t, s.developer, allow, "kubectl set image deploy/worker app=other", "anything goes")
	})
}

func TestAGuardWhoseCRDsAreDeletedSaysSoAndRecovers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, nil)
	s := w.shopOf(t, standin.Flux, "")
	const fix = "kubectl annotate --overwrite deploy/checkout gitonly.dev/break-glass=30m gitonly.dev/break-glass-reason=INC-1"

	w.lastResort(t).Kubectl(t, "delete", "crds", "--selector=app.kubernetes.io/name=gitonly").Must(t)
	// One replica has run all along, and the other starts with no CRDs.
	w.guard.Replicas()[1].Kill()
	w.guard.Start(t)
	w.waitForGauge(t, "gitonly_crd_missing", float64(len(records.Kinds)))
	for _, replica := range w.guard.Replicas() {
		w.guard.Pin(replica)
		expect(t, s.developer, deny, "kubectl scale deploy/checkout --replicas=9", "spec.replicas")
		expect(t, s.responder, deny, fix, "the CRD breakglasses.gitonly.dev is missing")
		s.Sync(t)
		if !strings.Contains(replica.Log(), `"a CRD is missing","crd":"breakglasses.gitonly.dev"`) {
			t.Errorf("%s does not say so:\n%s", replica.Name, cluster.Tail(replica.Log(), 10))
		}
	}
	w.guard.Pin(nil)

	w.guard.Upgrade(t, cluster.Values{})
	w.waitForGauge(t, "gitonly_crd_missing", 0)
	cluster.Eventually(t, func() error { return s.responder.Shell(t, fix).Err() })
	expect(t, s.responder, allow, "kubectl scale deploy/checkout --replicas=9")
	w.waitForGauge(t, "gitonly_windows_open", 1) // Both caches follow the records again.
	s.Sync(t)
	s.responder.Shell(t, "kubectl get deploy/checkout -o jsonpath={.spec.replicas} | grep -x 9").Must(t)
	// The denials from meanwhile were not lost.
	expectRecord(t, w, s, "denied", "spec.replicas")

	// The replica that has run all along notices the next change of settings, although the Coverage record is new.
	cluster.Eventually(t, func() error { return w.Admin.Shell(t, "kubectl get coverages -o yaml | grep additions:").Err() })
	w.guard.Replicas()[1].Kill()
	w.guard.Upgrade(t, cluster.Values{"additions": "warn"})
	cluster.Eventually(t, func() error {
		return w.Admin.Shell(t, "kubectl gitonly audit -A | grep 'additions: deny -> warn'").Err()
	})
}
