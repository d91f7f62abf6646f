package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// auditReport is the JSON output as a script would declare it, so that a renamed field fails here.
type auditReport struct {
	APIVersion, Kind string
	Coverage         []struct {
		Cluster string
		Since   time.Time
		Gaps    []struct {
			From, To time.Time
			Cause    string
		}
		Discarded int
	}
	Restored []struct {
		CreatedBy  string
		Incomplete bool
		Window     struct{ Reviews, Changes []struct{ By string } }
	}
	Entries []auditedEntry
	Windows []struct {
		Record, State, OpenedBy, Reason, ClosedBy, Ticket, Cluster string
		Target                                                     struct{ Kind, Namespace, Name string }
		OpenedAt, EndsAt                                           time.Time
		Changes                                                    []auditedChange
		Reviews                                                    []struct {
			By, Comment, Ticket string
			At                  time.Time
		}
	}
}

type auditedEntry struct {
	Verdict, User, Reason, Record, Cluster string
	Changes                                []auditedChange
	Object, Owner                          struct{ Kind, Namespace, Name string }
	Fields                                 []struct{ Path, From, To string }
	Count                                  int
	FirstSeen, LastSeen                    time.Time
}

type auditedChange struct{ By, Path, From, To, Outcome, Cause, Commit string }

func auditAsJSON(t *testing.T, user *cluster.User, args ...string) auditReport {
	t.Helper()
	var report auditReport
	result := user.Kubectl(t, append([]string{"gitonly", "audit", "-o", "json"}, args...)...).Must(t)
	cluster.Must(t, json.Unmarshal([]byte(result.Stdout), &report))
	if report.APIVersion != "gitonly.dev/v1alpha1" || report.Kind != "AuditReport" {
		t.Fatalf("not a report: %s", result)
	}
	return report
}

// auditRowsError wants a table of exactly these rows. In them, columns are two spaces apart, and * is any text.
func auditRowsError(result cluster.Result, rows ...string) error {
	pattern := strings.NewReplacer(`\*`, ".*", "  ", " {2,}").Replace(regexp.QuoteMeta(strings.Join(rows, "\n")))
	if !regexp.MustCompile(`^.*\n` + pattern + `\n$`).MatchString(result.Stdout) {
		return fmt.Errorf("want the rows\n%s\nfrom %s", strings.Join(rows, "\n"), result)
	}
	return nil
}

func TestAnAuditorSeesWhatHappenedAfterTheGuardIsGone(t *testing.T) {
	w := newWorld(t, cluster.Options{AuditLog: true}, cluster.Values{"shutdownDelay": "0s"})
	s := w.newShopWith(t, standin.ArgoCDServerSide, func(all standin.Manifests) standin.Manifests {
		return all.Only(t, "Deployment/checkout", "ConfigMap/checkout", "Secret/checkout")
	})
	auditor := w.User(t, "auditor@example.com").Grant(t, cluster.Everywhere, cluster.Auditor).In(t, s.Namespace)
	const reason, secret = `INC-7: "checkout" <down>`, "c2VjcmV0LXR3bw=="
	start := time.Now().Truncate(time.Second)

	if s.developer.Kubectl(t, "scale", "deploy/checkout", "--replicas=10").OK() {
		t.Fatal("the scale was not denied")
	}
	s.developer.Kubectl(t, "scale", "deploy/checkout", "--replicas=11", "--dry-run=server").Must(t)
	s.developer.Kubectl(t, "label", "configmap/checkout", "team=web").Must(t)
	// Records keep whole seconds, which decide the order of the rows.
	time.Sleep(time.Second)
	s.responder.Kubectl(t, "annotate", "secret/checkout", v1alpha1.AnnotationBreakGlass+"=30m", v1alpha1.AnnotationBreakGlassReason+"="+reason).Must(t)
	s.responder.Kubectl(t, "patch", "secret/checkout", "-p", `{"data": {"api-key": "`+secret+`"}}`).Must(t)
	s.responder.Kubectl(t, "annotate", "secret/checkout", v1alpha1.AnnotationBreakGlass+"-").Must(t)

	w.guard.Stop(t)
	time.Sleep(time.Second)
	operator := w.PodAccount(t, s.Namespace, "operator").Grant(t, s.Namespace, cluster.Editor).In(t, s.Namespace)
	operator.Kubectl(t, "scale", "deploy/checkout", "--replicas=4").Must(t)
	if s.developer.Kubectl(t, "scale", "deploy/checkout", "--replicas=5").OK() {
		t.Fatal("a person's write passed while the guard was down")
	}
	whileDown := auditor.Kubectl(t, "gitonly", "audit")
	w.guard.Start(t)
	w.guard.Uninstall(t)

	app, responder := "argocd/"+s.Name, s.responder.Name
	rows := func(state, outcome string) []string {
		return []string{
			"*Z  denied  1  dev@example.com  Deployment/checkout  " + app + "  spec.replicas: 3 -> 10  -  *",
			"*Z  warned  1  dev@example.com  ConfigMap/checkout  " + app + "  metadata.labels*team*web*  -  *",
			"*Z  window-opened  1  " + responder + "  Secret/checkout  " + app + "  until *Z  " + state + "  " + reason,
			"*Z  break-glass  1  " + responder + "  Secret/checkout  " + app + "  data*api-key*  " + outcome + "  " + reason,
			"*Z  window-closed  1  " + responder + "  Secret/checkout  " + app + "  -  -  " + reason,
		}
	}

	t.Run("in the records while the guard was down", func(t *testing.T) {
		cluster.Must(t, auditRowsError(whileDown, rows("Unsettled", "Unsettled")...))
	})

	t.Run("in the records after the uninstall", func(t *testing.T) {
		// The chart's roles went with it.
		reader := w.Admin.In(t, s.Namespace)
		cluster.Must(t, auditRowsError(reader.Kubectl(t, "gitonly", "audit", "--since=1h"), rows("Unsettled", "Unsettled")...))

		report := auditAsJSON(t, reader)
		denial, window := report.Entries[0], report.Windows[0]
		if denial.Reason == "" || denial.Record == "" || denial.Owner.Name != s.Name || denial.Fields[0].To != "10" ||
			denial.FirstSeen.Before(start) || denial.LastSeen.After(window.OpenedAt) {
			t.Errorf("the denial is %+v", denial)
		}
		if window.Reason != reason || window.OpenedBy != responder || window.ClosedBy != responder || window.Target.Kind != "Secret" ||
			window.EndsAt.After(time.Now()) || window.Changes[0].Outcome != "Unsettled" {
			t.Errorf("the window is %+v", window)
		}
	})

	t.Run("in the API server's log, with the write that slipped through", func(t *testing.T) {
		slipped := "*Z  failed-open  1  " + operator.Name + "  deployments/checkout  -  update scale  -  no answer from mutate.gitonly.dev"
		result := auditor.Kubectl(t, "gitonly", "audit", "--from-audit-log", w.AuditLog, "-n", s.Namespace)
		cluster.Must(t, auditRowsError(result, append(rows("Ended", "-"), slipped)...))
	})

	t.Run("without the secret in any format", func(t *testing.T) {
		for _, format := range []string{"table", "json", "yaml", "csv", "html"} {
			for _, source := range []string{"-A", "--from-audit-log=" + w.AuditLog} {
				out := w.Admin.Kubectl(t, "gitonly", "audit", "-o", format, source).Must(t).Stdout
				if !strings.Contains(out, "INC-7") || strings.Contains(out, secret) || strings.Contains(out, "secret-two") {
					t.Errorf("%s %s lacks the reason or shows the secret:\n%s", format, source, out)
				}
			}
		}
	})
}

func TestTheAPIServersLogNamesWhoActedAsSomeoneElse(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.newShopWith(t, standin.ArgoCDServerSide, func(all standin.Manifests) standin.Manifests { return all.Only(t, "Deployment/checkout") })
	admin := w.Admin.In(t, s.Namespace)
	expect(t, admin, deny, "kubectl scale deploy/checkout --replicas=10 --as="+s.developer.Name)
	cluster.Eventually(t, func() error {
		result := admin.Kubectl(t, "gitonly", "audit", "--from-audit-log", w.AuditLog, "-n", s.Namespace)
		return auditRowsError(result, "*Z  denied  1  "+admin.Name+" as "+s.developer.Name+"  Deployment/checkout  *")
	})
}

func TestAnAuditorPagesThroughTenThousandRecords(t *testing.T) {
	c := cluster.Start(t, cluster.Options{})
	if result := c.Admin.Kubectl(t, "gitonly", "audit"); result.OK() || !strings.Contains(result.Stderr, "CRDs of gitonly.dev are not installed") {
		t.Errorf("before the install: %s", result)
	}
	crds := filepath.Join(cluster.Root(t), "charts", "gitonly", "files", "crds")
	c.Admin.Kubectl(t, "create", "-f", crds).Must(t)
	c.Admin.Kubectl(t, "wait", "--for=condition=Established", "-f", crds).Must(t)
	c.CreateNamespace(t, "shop")
	c.CreateNamespace(t, cluster.GuardNamespace)

	// One record in ten is about a namespace that has been deleted.
	const records, writers = 10_000, 10
	var writing sync.WaitGroup
	now := metav1.Now()
	for writer := range writers {
		keptIn, about := "shop", "shop"
		if writer == 0 {
			keptIn, about = cluster.GuardNamespace, "gone"
		}
		writing.Go(func() {
			for i := writer; i < records; i += writers {
				name := fmt.Sprint("object-", i)
				err := c.Client.Create(t.Context(), &v1alpha1.AuditEntry{
					ObjectMeta: metav1.ObjectMeta{Namespace: keptIn, Name: name},
					Spec:       v1alpha1.Decision{Verdict: v1alpha1.VerdictDenied, Object: v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: about, Name: name}},
					Status:     v1alpha1.Occurrences{Count: 2, FirstSeen: now, LastSeen: now},
				})
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()

	lists := func() float64 {
		metrics := cluster.ParseMetrics(t, c.Admin.Kubectl(t, "get", "--raw", "/metrics").Must(t).Stdout)
		return metrics.Sum("apiserver_request_total", "verb", "LIST", "resource", "auditentries")
	}
	before := lists()
	seen := map[string]bool{}
	entries := auditAsJSON(t, c.Admin, "-A").Entries
	for _, entry := range entries {
		seen[entry.Object.Name] = true
	}
	if pages := lists() - before; len(entries) != records || len(seen) != records || pages < records/500 {
		t.Errorf("got %d entries about %d objects in %v pages", len(entries), len(seen), pages)
	}

	cluster.Must(t, auditRowsError(c.Admin.Kubectl(t, "gitonly", "audit", "-n", "gone", "--group-by=namespace"), "gone  2000  *  2000 denied"))

	c.Admin.Kubectl(t, "create", "clusterrole", "reader", "--verb=list", "--resource=auditentries,breakglasses").Must(t)
	tenant := c.User(t, "dev@example.com").Grant(t, "shop", "reader").In(t, "shop")
	result := tenant.Kubectl(t, "gitonly", "audit", "--group-by=namespace")
	cluster.Must(t, auditRowsError(result, "shop  18000  *  18000 denied"))
	if !strings.Contains(result.Stderr, "Only the records kept in namespace shop") {
		t.Errorf("a tenant is not told what is out of sight: %s", result)
	}
	if result := tenant.Kubectl(t, "gitonly", "audit", "-A"); result.OK() || !strings.Contains(result.Stderr, cluster.Auditor) {
		t.Errorf("a tenant is not told which role reads everything: %s", result)
	}
}
