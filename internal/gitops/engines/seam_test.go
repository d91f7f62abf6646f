package engines_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops/engines"
)

const root = "../../.."

// The API server filters requests and grants rights by the chart's own lists, so a kind that they lack would go unguarded.
func TestTheChartKnowsEveryOwnerKind(t *testing.T) {
	rendered, err := exec.CommandContext(t.Context(), "helm", "template", "gitonly", root+"/charts/gitonly", "--kube-version=1.30.0").CombinedOutput()
	if err != nil {
		t.Fatalf("helm template: %v\n%s", err, rendered)
	}
	var (
		rules      []rbacv1.PolicyRule
		conditions string
	)
	for document := range strings.SplitSeq(string(rendered), "\n---\n") {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
			Rules    []rbacv1.PolicyRule
			Webhooks []admissionv1.MutatingWebhook
		}
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			t.Fatal(err)
		}
		if object.Kind == "ClusterRole" && (object.Metadata.Name == "gitonly" || object.Metadata.Name == "gitonly-pause") {
			rules = append(rules, object.Rules...)
		}
		for _, webhook := range object.Webhooks {
			if webhook.Name == v1alpha1.ValidatingWebhook {
				conditions = fmt.Sprint(webhook.MatchConditions)
			}
		}
	}

	for _, kind := range engines.OwnerKinds {
		may := func(verb string) bool {
			return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.APIGroups, kind.Group) && slices.Contains(rule.Resources, kind.Resource) && slices.Contains(rule.Verbs, verb)
			})
		}
		if !may("watch") {
			t.Errorf("the guard may not watch %s", kind.Resource)
		}
		if pauses := kind.Pauser != nil; may("patch") != pauses {
			t.Errorf("the guard may patch %s: %t, though it pauses them: %t", kind.Resource, may("patch"), pauses)
		}
		names := append([]string{kind.Group + "/" + kind.Kind}, kind.Managers...)
		if kind.Marks != nil {
			for _, mark := range kind.Marks(config.Default()) {
				if key, _ := mark.MetadataKey(); key != "" {
					names = append(names, key)
				}
			}
		}
		for _, name := range names {
			if !strings.Contains(conditions, "'"+name+"'") && !strings.Contains(conditions, `"`+name+`"`) {
				t.Errorf("the webhook's conditions lack %s, of the kind %s", name, kind.Kind)
			}
		}
	}
	for _, engine := range engines.All {
		controllers, _ := engine.Identities(*engine.Namespaces(config.Default()))
		for _, account := range controllers {
			if name := account[strings.LastIndexAny(account, ":*")+1:]; !strings.Contains(conditions, name) {
				t.Errorf("the webhook's conditions lack the account %s, of %s", account, engine.Name())
			}
		}
	}
}

func TestAnEnginesKindsAndKeysAppearOnlyInFilesNamedAfterIt(t *testing.T) {
	names := []string{`argoproj\.io`, `fluxcd\.(io|controlplane)`}
	for _, kind := range engines.OwnerKinds {
		names = append(names, `"`+kind.Kind+`"`)
	}
	ofAnEngine, mayKnow := regexp.MustCompile(strings.Join(names, "|")), regexp.MustCompile(`argocd|flux|test`)

	read := 0
	for _, folder := range []string{"api", "cmd", "config", "internal", "webhook"} {
		tree := os.DirFS(root + "/" + folder)
		err := fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || mayKnow.MatchString(path) {
				return err
			}
			source, err := fs.ReadFile(tree, path)
			if read++; ofAnEngine.Match(source) {
				t.Errorf("%s/%s has %s", folder, path, ofAnEngine.Find(source))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if read == 0 {
		t.Error("no file was read")
	}
}
