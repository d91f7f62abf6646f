package filter

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

func TestTheRulesForHubsHaveSecretsAndEveryGroupThatIsGuardedAndNotKubernetesOwn(t *testing.T) {
	known := catalog.New()
	for name, automanaged := range map[string]string{
		"v1.": "onstart", "v1.apps": "onstart", "v1.example.com": "true", "v2.example.com": "true", "v3.projectcalico.org": "", "v1alpha1.gitonly.dev": "true",
	} {
		known.Add([]catalog.Kind{APIServices}, fieldstest.YAML(t, fmt.Sprintf(
			`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: %q, labels: {kube-aggregator.kubernetes.io/automanaged: %q}}}`, name, automanaged)))
	}
	for guarded, want := range map[string]string{
		"*":            "[][secrets] [apiextensions.k8s.io][customresourcedefinitions] [example.com projectcalico.org][*]",
		",example.com": "[][secrets] [example.com][*]",
		"apps":         "",
	} {
		var got []string
		for _, rule := range HiddenKinds(known, strings.Split(guarded, ",")) {
			got = append(got, fmt.Sprintf("%v%v", rule.APIGroups, rule.Resources))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("within %q: got %q", guarded, got)
		}
	}
}
