// Package monitoring tests the chart's ServiceMonitor, alerts and dashboard.
package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/test/cluster"
)

// run needs the program on PATH. Only CI insists on that.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		cluster.SkipOutsideCI(t, program+" is not on PATH")
	}
	out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

type manifest struct {
	Kind     string            `json:"kind"`
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     json.RawMessage   `json:"spec"`
	Data     map[string]string `json:"data"`
}

// render returns the chart's objects by KIND/NAME, for the namespace "guard".
func render(t *testing.T, values ...string) map[string]manifest {
	t.Helper()
	args := []string{"template", "gitonly", "../../charts/gitonly", "--namespace=guard", "--kube-version=1.34.0"}
	for _, value := range values {
		args = append(args, "--set="+value)
	}
	objects := map[string]manifest{}
	for document := range strings.SplitSeq(run(t, cluster.Program(t, "helm"), args...), "\n---\n") {
		object := decode[manifest](t, []byte(document))
		objects[object.Kind+"/"+object.Metadata.Name] = object
	}
	return objects
}

func decode[T any](t *testing.T, document []byte) (value T) {
	t.Helper()
	if err := yaml.Unmarshal(document, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func writeFile(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type rule struct {
	Alert  string `json:"alert,omitempty"`
	Record string `json:"record,omitempty"`
	Expr   string `json:"expr"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

func alertRules(t *testing.T) json.RawMessage {
	return render(t, "monitoring.alerts.enabled=true")["PrometheusRule/gitonly"].Spec
}

func dashboardQueries(t *testing.T) []string {
	configMap := render(t, "monitoring.dashboard.enabled=true")["ConfigMap/gitonly-dashboard"]
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	if err := json.Unmarshal([]byte(configMap.Data["gitonly.json"]), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	variables := strings.NewReplacer("$__rate_interval", "5m", "$__interval", "5m", "$namespace", "guard")
	var queries []string
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	return queries
}

func TestAnAdminGetsEachPartOnlyOnRequestAndWithTheirLabels(t *testing.T) {
	parts := map[string]string{
		"serviceMonitor": "ServiceMonitor/gitonly", "alerts": "PrometheusRule/gitonly", "dashboard": "ConfigMap/gitonly-dashboard",
	}
	for wanted := range parts {
		objects := render(t, "monitoring."+wanted+".enabled=true", "monitoring."+wanted+".labels.release=prometheus")
		for part, name := range parts {
			if object, rendered := objects[name]; rendered != (part == wanted) || rendered && object.Metadata.Labels["release"] != "prometheus" {
				t.Errorf("with only %s enabled, %s is rendered: %t, with labels %v", wanted, name, rendered, object.Metadata.Labels)
			}
		}
	}
}

func TestAnAdminsPrometheusFindsTheMetricsPortAndNoOther(t *testing.T) {
	objects := render(t, "monitoring.serviceMonitor.enabled=true")
	monitor := decode[struct {
		Selector  metav1.LabelSelector
		Endpoints []struct{ Port string }
	}](t, objects["ServiceMonitor/gitonly"].Spec)

	var scraped []string
	for name, object := range objects {
		if object.Kind != "Service" || !labels.SelectorFromSet(monitor.Selector.MatchLabels).Matches(labels.Set(object.Metadata.Labels)) {
			continue
		}
		for _, port := range decode[corev1.ServiceSpec](t, object.Spec).Ports {
			if port.Name == monitor.Endpoints[0].Port {
				scraped = append(scraped, name+":"+port.TargetPort.String())
			}
		}
	}
	if got := strings.Join(scraped, " "); got != "Service/gitonly-metrics:metrics" {
		t.Errorf("Prometheus would scrape %q", got)
	}
}

func TestAnAdminIsAlertedWhenItMattersAndOnlyThen(t *testing.T) {
	folder, rules := t.TempDir(), alertRules(t)
	cases, err := os.ReadFile("testdata/alerts_test.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, alert := range decode[ruleFile](t, rules).Groups[0].Rules {
		if !strings.Contains(string(cases), alert.Alert) {
			t.Errorf("%s has no test", alert.Alert)
		}
	}
	run(t, "promtool", "check", "rules", writeFile(t, filepath.Join(folder, "rules.yaml"), rules))
	run(t, "promtool", "test", "rules", writeFile(t, filepath.Join(folder, "alerts_test.yaml"), cases))
}

func TestAnAdminsDashboardAsksOnlyValidQueries(t *testing.T) {
	group := ruleGroup{Name: "dashboard"}
	for i, query := range dashboardQueries(t) {
		group.Rules = append(group.Rules, rule{Record: fmt.Sprint("query", i), Expr: query})
	}
	rules, err := yaml.Marshal(ruleFile{Groups: []ruleGroup{group}})
	if err != nil {
		t.Fatal(err)
	}
	run(t, "promtool", "check", "rules", writeFile(t, filepath.Join(t.TempDir(), "rules.yaml"), rules))
}
