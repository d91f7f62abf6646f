//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
)

// BenchmarkAuditLog reads a 1 GB audit log with the real program, and reports its peak resident memory.
func BenchmarkAuditLog(b *testing.B) {
	const size, memoryLimit = 1e9, 100 << 20
	plugin, log := filepath.Join(b.TempDir(), "kubectl-gitonly"), filepath.Join(b.TempDir(), "audit.log")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", plugin, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	denials := writeAuditLog(b, log, size)
	b.SetBytes(size)

	var peak int64
	var found history.History
	for b.Loop() {
		audit := exec.CommandContext(b.Context(), plugin, "audit", "--from-audit-log", log, "-o", "json")
		out, err := audit.Output()
		if err != nil {
			b.Fatal(err)
		}
		peak = max(peak, audit.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10)
		if err := json.Unmarshal(out, &found); err != nil {
			b.Fatal(err)
		}
	}

	var counted int64
	for i := range found.Entries {
		counted += found.Entries[i].Count
	}
	b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
	b.ReportMetric(float64(counted), "denials")
	b.ReportMetric(float64(len(found.Entries)), "rows")
	if counted != denials || peak >= memoryLimit {
		b.Errorf("found %d of %d denials in %d MiB, with a limit of %d", counted, denials, peak>>20, memoryLimit>>20)
	}
}

// writeAuditLog imitates a busy cluster: one request in twenty is a denial, by twenty people on
// twenty objects, and now and then a 4 MB list is logged with its response.
func writeAuditLog(b *testing.B, path string, size int) (denials int64) {
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	log := bufio.NewWriter(file)

	const event = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata","auditID":"00000000-0000-4000-8000-%012x",` +
		`"stage":"ResponseComplete","requestURI":"/apis/apps/v1/namespaces/shop/deployments/checkout?fieldManager=kubectl-set",` +
		`"verb":"patch","user":{"username":"dev@example.com","groups":["developers","system:authenticated"]},"sourceIPs":["127.0.0.1"],` +
		`"userAgent":"kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1","objectRef":{"resource":"deployments","namespace":"shop",` +
		`"name":"checkout","apiGroup":"apps","apiVersion":"v1"},"responseStatus":{"metadata":{},"code":%d},%s` +
		`"requestReceivedTimestamp":%[5]q,"stageTimestamp":%[5]q,"annotations":{%[4]s"authorization.k8s.io/decision":"allow",` +
		`"authorization.k8s.io/reason":"RBAC: allowed by RoleBinding \"developers/shop\" of ClusterRole \"edit\" to Group \"developers\""}}` + "\n"
	list := `"responseObject":{"items":[` + strings.Repeat(`{"metadata":{"name":"checkout"}},`, 120_000) + `{}]},`
	start := time.Date(2026, time.March, 31, 0, 0, 0, 0, time.UTC)

	for i, written := 0, 0; written < size; i++ {
		code, body, annotations := 200, "", ""
		if i%50_000 == 1 {
			body = list
		}
		if i%20 == 0 {
			decision, _ := json.Marshal(v1alpha1.Decision{
				Verdict: v1alpha1.VerdictDenied, Reason: "Git sets this field", Mode: "enforce", Actor: "person", Operation: "UPDATE",
				User:   fmt.Sprintf("dev-%d@example.com", denials%20),
				Object: v1alpha1.ObjectRef{Group: "apps", Version: "v1", Kind: "Deployment", Namespace: "shop", Name: fmt.Sprint("app-", denials/20%20)},
				Owner:  &v1alpha1.OwnerRef{Engine: "Argo CD", Kind: "Application", Namespace: "argocd", Name: "shop"},
				Fields: []v1alpha1.Field{{Path: "spec.replicas", Class: v1alpha1.ClassDeclared, From: "3", To: "10"}},
			})
			code, annotations = 403, fmt.Sprintf(`"%[1]s/verdict":"denied","%[1]s/decision":%q,`, v1alpha1.ValidatingWebhook, decision)
			denials++
		}
		n, _ := fmt.Fprintf(log, event, i, code, body, annotations, start.Add(time.Duration(i)*50*time.Millisecond).Format(time.RFC3339Nano))
		written += n
	}
	if err := log.Flush(); err != nil {
		b.Fatal(err)
	}
	return denials
}
