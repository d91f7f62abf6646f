package monitoring

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

var (
	selectorPattern = regexp.MustCompile(`(\w+)\{([^}]*)\}`)
	matcherPattern  = regexp.MustCompile(`(\w+)!?="([^"]*)"`)
	groupingPattern = regexp.MustCompile(`\bby \(([^)]*)\)`)
	metricPattern   = regexp.MustCompile(`gitonly_[a-z_]+`)
)

// scrapeLabel is added by Prometheus, not exported by the guard.
const scrapeLabel = "namespace"

// checkQuery wants every metric, label and label value of a query to be exported.
func checkQuery(query string, exported cluster.Metrics) error {
	selectors := selectorPattern.FindAllStringSubmatch(query, -1)
	if len(selectors) == 0 || len(selectors) != len(metricPattern.FindAllString(query, -1)) {
		return fmt.Errorf("%s: not every metric is one of gitonly's, narrowed to its namespace", query)
	}
	for _, selector := range selectors {
		var labels []string
		for _, matcher := range matcherPattern.FindAllStringSubmatch(selector[2], -1) {
			if matcher[1] != scrapeLabel {
				labels = append(labels, matcher[1], matcher[2])
			}
		}
		samples := exported.Select(selector[1], labels...)
		if len(samples) == 0 {
			return fmt.Errorf("%s: the guard exports no %s with the labels %q", query, selector[1], labels)
		}
		for _, grouping := range groupingPattern.FindAllStringSubmatch(query, -1) {
			for label := range strings.SplitSeq(grouping[1], ", ") {
				if _, has := samples[0].Metric[model.LabelName(label)]; has == (label == scrapeLabel) {
					return fmt.Errorf("%s: the label %s does not suit %s", query, label, samples[0].Metric)
				}
			}
		}
	}
	return nil
}

func TestAMaintainerWhoRenamesAMetricOrALabelIsCaught(t *testing.T) {
	exported := cluster.ParseMetrics(t, `gitonly_decisions_total{verdict="denied"} 0`+"\n")
	for query, suits := range map[string]bool{
		`sum by (namespace, verdict) (gitonly_decisions_total{namespace="guard", verdict="denied"})`: true,
		`gitonly_denials_total{namespace="guard"}`:                                                   false,
		`gitonly_decisions_total{namespace="guard", verdict="deny"}`:                                 false,
		`sum by (result) (gitonly_decisions_total{namespace="guard"})`:                               false,
		`gitonly_decisions_total`:                                                                    false,
	} {
		if err := checkQuery(query, exported); (err == nil) != suits {
			t.Errorf("%s: the check gives %v", query, err)
		}
	}
}

func TestAnAdminsAlertsDashboardAndManualUseWhatTheGuardExports(t *testing.T) {
	queries := dashboardQueries(t)
	for _, alert := range decode[ruleFile](t, alertRules(t)).Groups[0].Rules {
		queries = append(queries, alert.Expr)
	}
	manual, err := os.ReadFile("../../docs/reference/monitoring.md")
	cluster.Must(t, err)

	// Gauges about windows exist only while there is one to report: one about to expire with a lost fix, and one unsettled.
	c := cluster.Start(t, cluster.Options{})
	gitops := standin.Install(t, c)
	guard := c.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1, "shutdownDelay": "0s"}})
	gitops.Deploy(t, standin.ArgoCDServerSide, "shop", standin.Shop(t, "shop").Only(t, "Deployment/checkout", "Deployment/worker"))
	responder := c.User(t, "oncall@example.com").Grant(t, "shop", cluster.Editor, cluster.Responder).In(t, "shop")
	for _, deployment := range []string{"deploy/checkout", "deploy/worker"} {
		responder.Kubectl(t, "annotate", deployment, v1alpha1.AnnotationBreakGlass+"=9m", v1alpha1.AnnotationBreakGlassReason+"=INC-1").Must(t)
		responder.Kubectl(t, "set", "env", deployment, "DEBUG=1").Must(t)
	}
	responder.Kubectl(t, "annotate", "deploy/worker", v1alpha1.AnnotationBreakGlass+"-").Must(t)
	responder.Kubectl(t, "scale", "deploy/checkout", "--replicas=9").Must(t)
	operator := c.PodAccount(t, "shop", "operator").Grant(t, "shop", cluster.Editor).In(t, "shop")
	operator.Kubectl(t, "patch", "deploy/checkout", "--field-manager=operator", "-p", `{"spec": {"replicas": 4}}`).Must(t)

	// Nothing was denied or dropped: increase() sees the first of those only if its counter is already there.
	cluster.Eventually(t, func() error {
		exported := guard.Metrics(t)
		var faults []error
		for _, query := range queries {
			faults = append(faults, checkQuery(query, exported))
		}
		for _, name := range metricPattern.FindAllString(string(manual), -1) {
			if len(slices.Concat(exported.Select(name), exported.Select(name+"_bucket"))) == 0 {
				faults = append(faults, fmt.Errorf("the manual names %s, which the guard does not export", name))
			}
		}
		for _, name := range []string{"gitonly_windows_expiring", "gitonly_changes_unsettled", "gitonly_fixes_lost"} {
			if sum := exported.Sum(name, "window_namespace", "shop"); sum != 1 {
				faults = append(faults, fmt.Errorf("%s is %v, want 1", name, sum))
			}
		}
		if exported.Sum("gitonly_windows_open", "owner_kind", "Application", "owner_namespace", "argocd", "owner_name", "shop") != 1 {
			faults = append(faults, fmt.Errorf("the open windows are %v", exported.Select("gitonly_windows_open")))
		}
		return errors.Join(faults...)
	})
}
