package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func render(t *testing.T, args ...string) cluster.Result {
	t.Helper()
	return sharedWorld(t).Admin.Helm(t, append([]string{"template", "gitonly", cluster.Root(t) + "/charts/gitonly", "--kube-version=1.30.0"}, args...)...)
}

// apisix-helm-chart 993
func TestTheChartRendersTheSameBytesEveryTime(t *testing.T) {
	t.Parallel()
	if first, second := render(t).Must(t).Stdout, render(t).Must(t).Stdout; first != second || !strings.Contains(first, "kind: Deployment") {
		t.Error("two renderings differ, or are empty")
	}
}

func TestTheChartsDefaultsAreTheGuardsDefaults(t *testing.T) {
	t.Parallel()
	data, _ := standin.Parse(t, render(t, "-s", "templates/configmap.yaml").Must(t).Stdout).Get(t, "ConfigMap/gitonly").Object["data"].(map[string]any)
	content, _ := data["config.yaml"].(string)
	rendered, err := config.Parse("config.yaml", []byte(content))
	cluster.Must(t, err)
	if content == "" || !equality.Semantic.DeepEqual(rendered, config.Default()) {
		t.Errorf("the chart gives %+v\nand the guard %+v", rendered, config.Default())
	}
}

func TestAMistakeInTheValuesIsNamed(t *testing.T) {
	t.Parallel()
	for setting, name := range map[string]string{
		"mod=warn": "mod", "mode=off": "mode", "breakGlass.maxDuration=forever": "maxDuration",
		"rbac.readGroups={*}": "readGroups", "rbac.scaleGroups={example.com}": "rbac.readGroups",
	} {
		if result := render(t, "--set", setting); result.OK() || !strings.Contains(result.Stderr, name) {
			t.Errorf("--set %s:\n%s", setting, result)
		}
	}
}

func TestABadReceiverIsNamedAndItsURLIsNotShown(t *testing.T) {
	t.Parallel()
	const good = `{"name": "first", "url": "https://hooks.example.com/sesame"}, `
	for entry, fault := range map[string]string{
		`{"name": "ops", "format": "teams", "url": "https://hooks.example.com/sesame"}`: `"ops" has the format "teams"`,
		`{"name": "ops"}`: `"ops" needs either url or secretName`,
		`{"name": "ops", "url": "https://hooks.example.com/sesame", "secretName": "hook"}`: `"ops" needs either url or secretName`,
		`{"name": "ops", "url": "hooks.example.com/sesame"}`:                               `"ops" has a url that is not`,
		`{"name": "ops", "secretName": "My Hook"}`:                                         `"ops" has a secretName that is not`,
		`{"name": "ops", "secret": "hook"}`:                                                `"ops" has the unknown key "secret"`,
		`{"name": "ops", "secretName": "hook", "denials": "yes"}`:                          `"ops" has denials set to neither`,
		`{"name": "first", "secretName": "hook"}`:                                          `"first" has the name of an earlier one`,
		`{"secretName": "hook"}`:                                                           "notifications[1] has no name",
	} {
		result := render(t, "--set-json", "notifications=["+good+entry+"]")
		if result.OK() || !strings.Contains(result.Stderr, fault) || strings.Contains(result.Stderr, "sesame") {
			t.Errorf("want %q:\n%s", fault, result)
		}
	}
}

// Helm drops a value that is left blank, and its default with it.
func TestAValueThatIsLeftBlankMeansNoneOrIsNamed(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile(cluster.Root(t) + "/charts/gitonly/values.yaml")
	cluster.Must(t, err)
	var defaults map[string]any
	cluster.Must(t, yaml.Unmarshal(content, &defaults))

	const everything = "--set=networkPolicy.enabled=true,monitoring.serviceMonitor.enabled=true,monitoring.alerts.enabled=true,monitoring.dashboard.enabled=true"
	blankField := regexp.MustCompile(`(?m)(ort: [,}]|=$|apiGroups: null|^ *(replicas|timeoutSeconds|imagePullPolicy|interval): *$|image: ":)`)
	var leaveBlank func(prefix string, values map[string]any)
	leaveBlank = func(prefix string, values map[string]any) {
		for key, value := range values {
			result := render(t, everything, "--set="+prefix+key+"=null")
			if !result.OK() && !strings.Contains(result.Stderr, "missing property '"+key+"'") {
				t.Errorf("%s: %s", prefix+key, result.Stderr)
			}
			if blank := blankField.FindString(result.Stdout); blank != "" {
				t.Errorf("without %s, the chart renders %q", prefix+key, blank)
			}
			if inner, ok := value.(map[string]any); ok && key != "nodeSelector" {
				leaveBlank(prefix+key+".", inner)
			}
		}
	}
	leaveBlank("", defaults)
}

// external-secrets 1761
func TestEveryPortIsAValue(t *testing.T) {
	t.Parallel()
	rendered := render(t, "--set=hostNetwork=true,networkPolicy.enabled=true,ports.webhook=10260,ports.metrics=10261,ports.health=10262,service.port=10263").Must(t).Stdout
	for _, port := range []string{"443", "8080", "8081"} {
		if strings.Contains(rendered, port) {
			t.Errorf("the port %s is still there", port)
		}
	}
	if !strings.Contains(rendered, "hostNetwork: true") || !strings.Contains(rendered, "--webhook-port=10260") {
		t.Error("the values had no effect")
	}
}

func TestTheGuardsPodsMeetTheRestrictedProfile(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	w.Admin.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: restricted, labels: {pod-security.kubernetes.io/warn: restricted}}}")
	complains := func(args ...string) bool {
		deployment := render(t, append(args, "-n", "restricted", "-s", "templates/deployment.yaml")...).Must(t).Stdout
		return strings.Contains(w.Admin.KubectlWithInput(t, deployment, "create", "--dry-run=server", "-f", "-").Must(t).Stderr, "PodSecurity")
	}
	if complains() || !complains("--set=hostNetwork=true") {
		t.Error("the profile should accept the defaults, and only hostNetwork should break it")
	}
}

func TestTheGuardMayReadNoSecretsAndWriteNoWorkloads(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	for question, want := range map[string]string{
		"get deployments -n default": "yes", "get secret/gitonly-hash-key -n gitonly-system": "yes",
		"get secrets -n default": "no", "list secrets -n gitonly-system": "no", "get configmaps -n default": "yes",
		"patch deployments -n default": "no", "update applications.argoproj.io -n argocd": "no", "patch namespaces": "no",
		"patch validatingwebhookconfigurations/other": "no", "update leases -n kube-system": "no", "delete coverages": "no",
	} {
		if got := w.Admin.Shell(t, "kubectl auth can-i --as=system:serviceaccount:gitonly-system:gitonly "+question).Stdout; strings.TrimSpace(got) != want {
			t.Errorf("can the guard %s? %s", question, got)
		}
	}
	auditor := w.User(t, "reviewer@example.com").Grant(t, cluster.Everywhere, cluster.Auditor, cluster.Responder)
	auditor.Shell(t, "kubectl get auditentries,breakglasses -A").Must(t)
	if auditor.Shell(t, "kubectl auth can-i delete auditentries || kubectl auth can-i update breakglasses").OK() {
		t.Error("the chart's roles can write records")
	}
}

// aws-observability/helm-charts 350
func TestTheGuardDoesNotFightAPlatformThatRewritesItsSelector(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, nil)
	w.Admin.Shell(t, `kubectl patch validatingwebhookconfiguration/gitonly --field-manager=admissionsenforcer -p '{"webhooks":[{"name":"validate.gitonly.dev",
		"clientConfig":{"caBundle":null},"namespaceSelector":{"matchExpressions":[{"key":"control-plane","operator":"DoesNotExist"}]}}]}'`).Must(t)
	w.guard.Upgrade(t, cluster.Values{"additions": "warn"})
	w.guard.WaitUntilReachable(t) // The guard has put its CA back.

	var configuration admissionv1.ValidatingWebhookConfiguration
	cluster.Must(t, w.Client.Get(t.Context(), client.ObjectKey{Name: "gitonly"}, &configuration))
	if selector := configuration.Webhooks[0].NamespaceSelector; len(selector.MatchExpressions) != 1 {
		t.Errorf("the selector is now %v", selector)
	}
}
