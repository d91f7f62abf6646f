package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestAnAdminCannotEditARecordButCanDeleteAndRestoreIt(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.Flux, "")
	admin := w.Admin.In(t, s.Namespace)
	expect(t, s.developer, deny, "kubectl scale deploy/checkout --replicas=9")
	entry := "auditentry/" + expectRecord(t, w, s, "denied", "spec.replicas").Name
	expect(t, s.responder, allow, "kubectl gitonly break-glass deploy/checkout --reason 'the real reason' && kubectl gitonly close --yes")
	window := strings.TrimSpace(admin.Shell(t, "kubectl get breakglasses -o name").Must(t).Stdout)

	const onlyTheGuard = "only the guard changes a record"
	for record, patch := range map[string]string{
		entry: `{"spec": {"user": "someone-else"}}`, window: `{"status": {"closedBy": "someone-else"}}`, "coverage/cluster": `{"status": {"clusterName": "other"}}`,
	} {
		expect(t, admin, deny, fmt.Sprintf("kubectl patch %s --type=merge -p '%s'", record, patch), onlyTheGuard)
	}
	expectRecord(t, w, s, "denied", onlyTheGuard)
	expect(t, admin, "an error", "kubectl label --overwrite "+window+" gitonly.dev/state=Open", onlyTheGuard)
	expect(t, admin, "an error", "kubectl patch "+window+` --type=merge -p '{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "1"}]}}'`,
		"takes no owner")
	expect(t, admin, allow, "kubectl label "+window+" "+entry+" backup.example.com/included=true")

	t.Log("The guard stamps a sign-off, whatever it says of itself, and it cannot be taken back.")
	admin.Kubectl(t, "patch", window, "--type=merge", "-p", `{"status": {"reviews": [{"by": "cto@example.com", "at": "2020-01-01T00:00:00Z", "comment": "fine"}]}}`).Must(t)
	stamp := admin.Kubectl(t, "get", window, "-o", "jsonpath={.status.reviews[0].by} {.status.reviews[0].at}").Must(t).Stdout
	if !strings.HasPrefix(stamp, w.Admin.Name+" ") || strings.Contains(stamp, "2020-") {
		t.Errorf("the stamp is %q", stamp)
	}
	expect(t, admin, deny, "kubectl patch "+window+` --type=merge -p '{"status": {"reviews": null}}'`, "changes no other")

	backup := admin.Shell(t, "kubectl get "+window+" -o yaml | grep -v '^  \\(uid\\|resourceVersion\\):'").Must(t).Stdout
	expect(t, admin, allow, "kubectl delete "+window)
	expectRecord(t, w, s, "record-deleted", "the real reason")
	expect(t, w.operator(t, s), allow, "kubectl delete "+entry)
	expectRecord(t, w, s, "record-deleted", "operator")
	admin.KubectlWithInput(t, backup, "create", "-f", "-").Must(t)
	report := auditAsJSON(t, admin)
	if restored := report.Restored; len(report.Windows) != 0 || len(restored) != 1 || len(restored[0].Window.Reviews) != 1 || restored[0].Incomplete || restored[0].CreatedBy != admin.Name {
		t.Errorf("after the restore, the report is %+v", report)
	}

	t.Log("Some backup tools leave the status out.")
	expect(t, admin, allow, "kubectl delete "+window)
	withoutStatus, _, _ := strings.Cut(backup, "\nstatus:")
	admin.KubectlWithInput(t, withoutStatus, "create", "-f", "-").Must(t)
	for _, format := range []string{"table", "json", "csv", "html"} {
		expect(t, admin, allow, "kubectl gitonly audit -o "+format, "incomplete", "the real reason", "Unknown")
	}
}

func TestAWindowDoesNotInheritTheLastOnesTicket(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.Flux, "")
	ticketsAre := func(want string) {
		t.Helper()
		cluster.Eventually(t, func() error {
			var tickets []string
			for _, window := range auditAsJSON(t, w.Admin.In(t, s.Namespace)).Windows {
				if tickets = append(tickets, window.Ticket); window.EndsAt.After(time.Now()) {
					return fmt.Errorf("window %s is still open", window.Record)
				}
			}
			if got := strings.Join(tickets, ","); got != want {
				t.Fatalf("the tickets are %q, want %q", got, want)
			}
			return nil
		})
	}
	expect(t, s.responder, allow, "kubectl gitonly break-glass deploy/checkout --for 3s --reason first --ticket INC-1")
	ticketsAre("INC-1")
	expect(t, s.responder, allow, "kubectl gitonly break-glass deploy/checkout --for 3s --reason again --ticket INC-1")
	ticketsAre("INC-1,INC-1")
	expect(t, s.responder, allow, "kubectl annotate --overwrite deploy/checkout gitonly.dev/break-glass=3s gitonly.dev/break-glass-reason=another", "ticket was left out")
	ticketsAre("INC-1,INC-1,")
}
