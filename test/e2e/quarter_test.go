package e2e

import (
	"encoding/csv"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// quarter is a cluster whose guard has two replicas and three receivers: one signed, one in Slack's format, and one that never works.
type quarter struct {
	*world
	shop *shop

	admin, auditor, reviewer *cluster.User
	signed, slack            *receiver

	start time.Time
	// fixCommit brought the first window's fix to Git.
	fixCommit string
	// earlyExport is a file from before the first sign-off.
	earlyExport string
}

const (
	signingKey  = "whsec_c2lnbmluZy1rZXktb2YtdGhlLXRlc3Q="
	firstReason = "<!channel> checkout & cart are down"
	lostReason  = "the worker is stuck"
)

func TestAnAuditorAndATeamLearnAllOfAQuarter(t *testing.T) {
	t.Parallel()
	q := startQuarter(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a denial, and a window whose fix reaches Git", q.fixReachesGit},
		{"only someone else signs it off", q.signOff},
		{"settings change in a rolling upgrade, and drift gets in", q.changeSettings},
		{"a fix is lost in an outage", q.outage},
		{"an admin deletes the webhooks", q.deleteWebhooks},
		{"the receivers have heard everything once", q.checkNotifications},
		{"the JSON shows it", q.checkJSON},
		{"the CSV shows it", q.checkCSV},
		{"the HTML shows it", q.checkHTML},
		{"an export keeps what an admin deletes", q.checkMerge},
		{"a cluster that cannot be reached is a gap", q.checkContexts},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func startQuarter(t *testing.T) *quarter {
	t.Helper()
	q := &quarter{start: time.Now().Truncate(time.Second), signed: startReceiver(t, signingKey, 2), slack: startReceiver(t, "", 0)}
	q.world = newWorld(t, cluster.Options{AuditLog: true}, cluster.Values{"clusterName": "prod-eu", "shutdownDelay": "1s", "notifications": []cluster.Values{
		{"name": "siem", "format": "json", "secretName": "siem-hook", "denials": true},
		{"name": "on-call", "format": "slack", "url": q.slack.URL},
		{"name": "dead", "url": startReceiver(t, "", -1).URL},
	}})
	// Both values end in a line break, as they do when they come from a file.
	q.Admin.Kubectl(t, "-n", cluster.GuardNamespace, "create", "secret", "generic", "siem-hook",
		"--from-literal=url="+q.signed.URL+"\n", "--from-literal=key="+signingKey+"\n").Must(t)
	q.shop = q.newShopWith(t, standin.ArgoCDServerSide, func(all standin.Manifests) standin.Manifests {
		return all.Only(t, "Deployment/checkout", "Deployment/worker", "ConfigMap/checkout")
	})
	namespace := q.shop.Namespace
	q.admin = q.Admin.In(t, namespace)
	q.auditor = q.User(t, "auditor@example.com").Grant(t, cluster.Everywhere, cluster.Auditor)
	q.reviewer = q.User(t, "reviewer@example.com").Grant(t, namespace, cluster.Reviewer).In(t, namespace)
	q.earlyExport = filepath.Join(t.TempDir(), "early.json")
	return q
}

// waitForRow returns when a line of the auditor's table, or of the statement of coverage before it, matches a pattern.
func (q *quarter) waitForRow(t *testing.T, pattern string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		if result := q.auditor.Kubectl(t, "gitonly", "audit", "-A").Must(t); !regexp.MustCompile(pattern).MatchString(result.Stderr + result.Stdout) {
			return fmt.Errorf("no line matches %q: %s", pattern, result)
		}
		return nil
	})
}

func (q *quarter) fixReachesGit(t *testing.T) {
	s := q.shop
	expect(t, s.developer, deny, "kubectl scale deploy/checkout --replicas=10")
	s.responder.Kubectl(t, "gitonly", "break-glass", "deploy/checkout", "--for=9m", "--reason", firstReason, "--ticket=INC-2041").Must(t)
	s.responder.Kubectl(t, "scale", "deploy/checkout", "--replicas=10").Must(t)
	q.signed.waitFor(t, "window.expiring", "1 change(s) not in Git")

	window := strings.TrimSpace(s.responder.Kubectl(t, "gitonly", "status", "-o", "name").Must(t).Stdout)
	expect(t, q.reviewer, "an error", "kubectl gitonly sign-off --comment early --window "+window, "once it has ended")

	s.CommitPatch(t, "Deployment/checkout", "spec: {replicas: 10}")
	s.Sync(t)
	q.fixCommit = s.Revision()
	q.waitForRow(t, `break-glass .*\(Committed, commit `+q.fixCommit+`\) +InGit`)
	s.responder.Kubectl(t, "gitonly", "close").Must(t)
	cluster.Must(t, os.WriteFile(q.earlyExport, []byte(q.auditor.Kubectl(t, "gitonly", "audit", "-A", "-o", "json").Must(t).Stdout), 0o600))
}

func (q *quarter) signOff(t *testing.T) {
	listed := q.reviewer.Kubectl(t, "gitonly", "audit", "--unreviewed").Must(t)
	window := regexp.MustCompile(`deployment-checkout-\w+`).FindString(listed.Stdout)
	signOff := "kubectl gitonly sign-off --comment 'Matches the incident log' --ticket CHG-88 --window " + window

	expect(t, q.shop.responder.Grant(t, q.shop.Namespace, cluster.Reviewer), "an error", signOff, "opened or extended this window, so someone else must review it")
	expect(t, q.shop.developer, "an error", signOff, "lacks the verb review")
	expect(t, q.auditor.In(t, q.shop.Namespace), "an error", signOff, "you are not a reviewer")
	expect(t, q.reviewer, allow, signOff, "reviewer@example.com has signed off")
	if left := q.reviewer.Kubectl(t, "gitonly", "audit", "--unreviewed").Must(t); left.Stdout != "" {
		t.Errorf("it is still unreviewed: %s", left)
	}
}

func (q *quarter) changeSettings(t *testing.T) {
	s := q.shop
	q.guard.Upgrade(t, cluster.Values{"additions": "warn", "podAnnotations": cluster.Values{"restart": "1"}})
	q.guard.WaitUntilReachable(t)
	expect(t, q.admin, allow, "kubectl label namespace/"+s.Namespace+" gitonly.dev/mode=warn")
	q.waitForRow(t, `settings-changed .*Namespace/`)

	expect(t, s.developer, warn, "kubectl scale deploy/checkout --replicas=4")
	q.waitForRow(t, `would-deny .*\(NoWindow\) +Unsettled`)
	s.SelfHeal(t)
	q.waitForRow(t, `would-deny .*\(NoWindow\) +Reverted`)

	emergency := q.User(t, "last-resort@example.com", "gitonly:emergency").Grant(t, s.Namespace, cluster.Editor).In(t, s.Namespace)
	emergency.Kubectl(t, "patch", "cm/checkout", "-p", `{"data": {"timeout": "99s"}}`).Must(t)
	q.waitForRow(t, `emergency .*\(NoWindow\) +Unsettled`)
	s.CommitPatch(t, "ConfigMap/checkout", "data: {timeout: 99s}")
	s.Sync(t)
	q.waitForRow(t, `emergency .*\(Committed, commit `+s.Revision()+`\) +InGit`)
}

func (q *quarter) outage(t *testing.T) {
	s := q.shop
	q.signed.waitFor(t, "emergency.write")
	q.signed.refuse(-1) // So the opening is still to be told when the guard stops.
	s.responder.Kubectl(t, "gitonly", "break-glass", "deploy/worker", "--reason", lostReason).Must(t)
	s.responder.Kubectl(t, "set", "image", "deploy/worker", "*=registry.example.com/worker:hotfix").Must(t)
	q.waitForRow(t, `hotfix"? +Held`)

	emergency := q.User(t, "last-resort@example.com", "gitonly:emergency").In(t, s.Namespace)
	q.guard.Stop(t)
	q.signed.refuse(0)
	emergency.Kubectl(t, "annotate", "deploy/worker", "gitonly.dev/let-sync-through=true").Must(t)
	s.SelfHeal(t)
	expect(t, q.admin, "an error", "kubectl delete breakglasses --all", "failed calling webhook")
	q.waitForRow(t, `Gap \(guard-down\) since .* and not over`)
	q.guard.Start(t)
	q.waitForRow(t, `hotfix.* \(Outage\) +Reverted`)
	q.waitForRow(t, `Gap \(guard-down\) of`)
}

func (q *quarter) deleteWebhooks(t *testing.T) {
	expect(t, q.admin, allow, "kubectl delete validatingwebhookconfiguration/gitonly mutatingwebhookconfiguration/zz-gitonly", "this changes gitonly's webhooks")
	q.signed.waitFor(t, "coverage.gap", "webhooks-missing")

	t.Log("The records are safe meanwhile.")
	window := strings.TrimSpace(q.admin.Shell(t, "kubectl get breakglasses -o name | grep worker").Must(t).Stdout)
	cluster.Eventually(t, func() error {
		return verdictError(q.admin.Kubectl(t, "patch", window, "--type=merge", "-p", `{"status": {"changes": null}}`), "an error",
			[]string{"ValidatingAdmissionPolicy", "only the guard changes a record"})
	})
	expect(t, q.reviewer, "an error", `kubectl patch `+window+` --type=merge -p '{"status": {"reviews": [{"by": "cto@example.com", "comment": "fine"}]}}'`,
		"the guard must stamp it")

	q.guard.Upgrade(t, cluster.Values{})
	q.guard.WaitUntilReachable(t)
	q.waitForRow(t, `Gap \(webhooks-missing\) of`)
	q.admin.Shell(t, `grep '"verb":"delete"' `+q.AuditLog+` | grep -c 'validation_failure.*gitonly-webhooks' | grep -x 2`).Must(t)
}

func (q *quarter) checkNotifications(t *testing.T) {
	for _, words := range [][]string{
		{"writes.denied", "dev@example.com"}, {"window.opened", firstReason, "INC-2041"}, {"window.expiring"}, {"window.ended", "was closed by"},
		{"settings.changed", "additions from deny to warn"}, {"settings.changed", "Namespace", "to warn, by " + q.Admin.Name},
		{"emergency.write", "last-resort@example.com"}, {"window.opened", lostReason}, {"fix.lost", "while no guard answered"},
		{"coverage.gap", "guard-down"}, {"coverage.gap", "webhooks-missing"}, {"coverage.restored"},
	} {
		q.signed.waitFor(t, words...)
	}
	q.slack.waitFor(t, "gitonly, prod-eu:", "&lt;!channel&gt; checkout &amp; cart")
	q.slack.waitFor(t, "was back at")

	ids := map[string]bool{}
	for _, heard := range q.signed.all() {
		if ids[heard.ID] || heard.Cluster != "prod-eu" {
			t.Errorf("this is a repeat, or lacks its cluster: %+v", heard)
		}
		ids[heard.ID] = true
	}
	if slices.ContainsFunc(q.slack.all(), func(heard notification) bool { return strings.Contains(heard.Text, "were denied") }) {
		t.Error("a receiver that did not ask for denials was told of them")
	}
	cluster.Eventually(t, func() error {
		if waiting := q.guard.Metrics(t).Sum("gitonly_notifications_waiting", "receiver", "dead"); waiting == 0 {
			return fmt.Errorf("%v notifications wait for the dead receiver", waiting)
		}
		return nil
	})
	log, records := q.guard.Log(), q.admin.Shell(t, "kubectl get coverages,auditentries,leases,events -A -o yaml").Must(t).Stdout
	if !strings.Contains(log, `receiver \"dead\"`) || strings.Contains(log+records, tokenInURL) {
		t.Error("the log does not name the dead receiver, or a URL's token shows")
	}
}

func (q *quarter) checkJSON(t *testing.T) {
	report := auditAsJSON(t, q.auditor, "-A")
	coverage := report.Coverage[0]
	if len(report.Coverage) != 1 || coverage.Cluster != "prod-eu" || coverage.Since.Before(q.start) || coverage.Since.After(report.Windows[0].OpenedAt) ||
		coverage.Discarded != 0 || len(coverage.Gaps) != 2 || coverage.Gaps[0].Cause != "guard-down" || coverage.Gaps[1].Cause != "webhooks-missing" {
		t.Fatalf("the coverage is %+v", report.Coverage)
	}

	var got []string
	for _, entry := range report.Entries {
		words := []string{entry.Cluster, entry.Verdict, entry.Object.Kind}
		for _, change := range entry.Changes {
			words = append(words, change.Outcome)
		}
		got = append(got, strings.Join(words, " "))
	}
	for _, window := range report.Windows {
		fix := window.Changes[0]
		words := []string{window.Cluster, "window", window.Ticket, fix.Commit, fix.Outcome + "/" + fix.Cause}
		for _, review := range window.Reviews {
			words = append(words, review.By, review.Ticket+":", review.Comment)
			if review.At.Before(window.EndsAt) || review.At.After(coverage.Gaps[0].To) {
				t.Errorf("the sign-off is stamped %s", review.At)
			}
		}
		got = append(got, strings.Join(words, " "))
	}
	for line, want := range map[string]int{
		"prod-eu denied Deployment": 1, "prod-eu denied BreakGlass": 3, "prod-eu settings-changed ConfigMap": 1, "prod-eu settings-changed Namespace": 1,
		"prod-eu would-deny Deployment Reverted": 1, "prod-eu emergency ConfigMap InGit": 1, "prod-eu window   Reverted/Outage": 1,
		"prod-eu window INC-2041 " + q.fixCommit + " InGit/Committed reviewer@example.com CHG-88: Matches the incident log": 1,
	} {
		if count := len(slices.DeleteFunc(slices.Clone(got), func(other string) bool { return other != line })); count != want {
			t.Errorf("want %d of %q among:\n%s", want, line, strings.Join(got, "\n"))
		}
	}
}

func (q *quarter) checkCSV(t *testing.T) {
	rows, err := csv.NewReader(strings.NewReader(q.auditor.Kubectl(t, "gitonly", "audit", "-A", "-o", "csv").Must(t).Stdout)).ReadAll()
	cluster.Must(t, err)
	const released = "first_seen,last_seen,count,verdict,user,initiated_by,namespace,kind,name,app,changes,status,reason,mode,window,"
	if header := strings.Join(rows[0], ","); !strings.HasPrefix(header, released) || !strings.HasSuffix(header, ",cluster") {
		t.Errorf("the header is %s", header)
	}
	type cells = map[string]string
	for _, want := range []cells{
		{"verdict": "coverage-gap", "cause": "guard-down", "count": "0"},
		{"verdict": "coverage-gap", "cause": "webhooks-missing"},
		{"verdict": "denied", "user": "dev@example.com", "changes": "spec.replicas: 3 -> 10"},
		{"verdict": "break-glass", "status": "InGit", "commit": q.fixCommit, "ticket": "INC-2041", "reason": firstReason},
		{"verdict": "break-glass", "status": "Reverted", "cause": "Outage"},
		{"verdict": "signed-off", "user": "reviewer@example.com", "ticket": "CHG-88"},
		{"verdict": "denied", "user": q.shop.responder.Name, "kind": "BreakGlass"},
		{"verdict": "settings-changed", "changes": "additions: deny -> warn"},
		{"verdict": "emergency", "status": "InGit"},
	} {
		want["cluster"] = "prod-eu"
		if !slices.ContainsFunc(rows, func(row []string) bool {
			for column, cell := range want {
				if row[slices.Index(rows[0], column)] != cell {
					return false
				}
			}
			return true
		}) {
			t.Errorf("no row has %v among:\n%q", want, rows)
		}
	}
}

func (q *quarter) checkHTML(t *testing.T) {
	page := q.auditor.Kubectl(t, "gitonly", "audit", "-A", "-o", "html").Must(t).Stdout
	_, body, _ := strings.Cut(page, "<main>")
	text := strings.TrimSpace(html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, "")))
	if !strings.HasPrefix(text, "Coverage of prod-eu") {
		t.Errorf("the page opens with %.100q", text)
	}
	for _, want := range []string{
		"except for 2 gaps", q.shop.Namespace + " (warn)", "Gap (guard-down)", "Gap (webhooks-missing)", "spec.replicas: 3 -> 10", firstReason, "Ticket INC-2041", q.fixCommit[:7],
		"Signed off by reviewer@example.com", "CHG-88", "Reverted Outage", "1 Unreviewed windows", "someone else must review it", "additions: deny -> warn",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	fromLog := q.auditor.Kubectl(t, "gitonly", "audit", "--from-audit-log", q.AuditLog, "-o", "html").Must(t).Stdout
	if !strings.Contains(fromLog, "Matches the incident log") || !strings.Contains(fromLog, "INC-2041") {
		t.Error("the API server's log lacks the sign-off or the ticket")
	}
}

func (q *quarter) checkMerge(t *testing.T) {
	before := auditAsJSON(t, q.auditor, "-A")
	denial := before.Entries[slices.IndexFunc(before.Entries, func(entry auditedEntry) bool { return entry.Object.Kind == "Deployment" })]
	expect(t, q.admin, allow, "kubectl delete auditentry/"+filepath.Base(denial.Record))
	q.waitForRow(t, `record-deleted +1 +`+q.Admin.Name)
	q.signed.waitFor(t, "record.deleted")

	merged := auditAsJSON(t, q.auditor, "-A", "--merge", q.earlyExport, q.earlyExport)
	if len(merged.Entries) != len(before.Entries)+1 || len(merged.Windows) != 2 || len(merged.Windows[0].Reviews) != 1 ||
		len(merged.Coverage) != 1 || !slices.Equal(merged.Coverage[0].Gaps, before.Coverage[0].Gaps) {
		t.Errorf("merged, the report is\n%+v\nand before the deletion it was\n%+v", merged, before)
	}
}

func (q *quarter) checkContexts(t *testing.T) {
	kubeconfig, err := clientcmd.LoadFromFile(q.auditor.Kubeconfig)
	cluster.Must(t, err)
	own := kubeconfig.Contexts[kubeconfig.CurrentContext]
	kubeconfig.Clusters["us"] = &clientcmdapi.Cluster{Server: "https://" + q.NewAddress() + ":6443"}
	kubeconfig.Contexts["eu"], kubeconfig.Contexts["eu-again"], kubeconfig.Contexts["us"] = own, own, &clientcmdapi.Context{Cluster: "us", AuthInfo: own.AuthInfo}
	file := filepath.Join(t.TempDir(), "kubeconfig")
	cluster.Must(t, clientcmd.WriteToFile(*kubeconfig, file))

	report := auditAsJSON(t, q.auditor, "-A", "--kubeconfig", file, "--contexts", "eu,us,eu-again")
	if len(report.Windows) != 2 || len(report.Coverage) != 2 || report.Coverage[1].Cluster != "us" || report.Coverage[1].Gaps[0].Cause != "unreachable" {
		t.Errorf("the report has %d windows, and the coverage %+v", len(report.Windows), report.Coverage)
	}
	expect(t, q.auditor, allow, "kubectl gitonly audit -A --contexts eu,us --kubeconfig "+file, "CLUSTER ", "Coverage of us: It is not known", "connection refused")
}
