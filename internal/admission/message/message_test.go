package message_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/message"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

// edited is dev's change of a Flux object from one YAML to another, which is denied if it is declared and warned of otherwise.
func edited(t *testing.T, kind string, class v1alpha1.Class, from, to string) message.Case {
	t.Helper()
	c := message.Case{
		Object: v1alpha1.ObjectRef{Version: "v1", Kind: kind, Namespace: "shop", Name: "web"},
		Facts:  &policy.Input{Operation: "UPDATE", Actor: policy.Actor{Kind: "person", Name: "dev", FieldManager: "kubectl-patch"}},
		Management: &ownership.Management{
			Kind: &gitops.OwnerKind{}, Owner: v1alpha1.OwnerRef{Engine: "Flux", Kind: "Kustomization", Name: "shop"}, Relation: ownership.Managed,
			Treatment: gitops.Treatment{Sources: []v1alpha1.Source{{URL: "https://git.example.com/shop"}}, RemovesKubectlFields: true, KeptManager: "flux-client-side-apply"},
		},
		Decision: policy.Decision{Verdict: v1alpha1.VerdictWarned, Concerns: []policy.Rule{policy.Rule(class)}},
	}
	if class == v1alpha1.ClassDeclared {
		c.Decision = policy.Decision{Verdict: v1alpha1.VerdictDenied, Objections: c.Decision.Concerns}
	}
	for _, change := range fields.Diff(fieldstest.YAML(t, from), fieldstest.YAML(t, to)) {
		shown := c.Facts.Changes.Of(string(class))
		*shown = append(*shown, message.Show(c.Object, change))
		c.Changes = append(c.Changes, classify.Change{Change: change, Ruling: gitops.Ruling{Class: class}})
	}
	return c
}

func expectText(t *testing.T, name string, lines []string, has, lacks string) {
	t.Helper()
	if text := strings.Join(lines, "\n"); !strings.Contains(text, has) || lacks != "" && strings.Contains(text, lacks) {
		t.Errorf("%s: want %q and no %q in:\n%s", name, has, lacks, text)
	}
}

func TestADenialShowsThePartThatDiffersAndNoSecret(t *testing.T) {
	long := strings.Repeat("x", 100)
	for name, test := range map[string]struct{ kind, from, to, has, lacks string }{
		"short values":        {"ConfigMap", "1", "2", "data.a: 1 -> 2", ""},
		"long ones":           {"ConfigMap", long + "1", long + "2", `xx1" -> ...xx`, ""},
		"a list that grows":   {"ConfigMap", "[" + long + "]", "[" + long + ", z]", `x","z"]`, ""},
		"a Secret's":          {"Secret", long + "1", long + "2", "(hidden) -> (hidden)", "xx"},
		"a late credential":   {"ConfigMap", `"` + long + ` s3://a:sesame@one"`, `"` + long + ` s3://a:sesame@two"`, "(hidden) -> (hidden)", "sesame"},
		"only the credential": {"ConfigMap", `[-v, --token=sesame]`, `[-v, --token=sesame2]`, "with another credential", "sesame"},
	} {
		c := edited(t, test.kind, v1alpha1.ClassDeclared, "data: {a: "+test.from+"}", "data: {a: "+test.to+"}")
		expectText(t, name, c.Denial(), test.has, test.lacks)
		if start := c.Facts.Changes.Declared[0].From; strings.HasPrefix(start, "...") {
			t.Errorf("%s: policies get %s, and cannot match its start", name, start)
		}
	}
}

func TestADenialsWayOut(t *testing.T) {
	window := &v1alpha1.BreakGlass{Spec: v1alpha1.BreakGlassSpec{
		Grants: []v1alpha1.Grant{{By: "oncall", Reason: "INC-7\x1b"}}, ExpiresAt: metav1.NewTime(time.Date(2026, 3, 1, 2, 30, 0, 0, time.UTC)),
	}}
	for name, test := range map[string]struct {
		change     func(*message.Case)
		has, lacks string
	}{
		"the usual one":         {func(*message.Case) {}, "Emergency: kubectl -n shop annotate --overwrite configmap/web", "failing"},
		"someone else's window": {func(c *message.Case) { c.Window = window }, `oncall's window is open until 2026-03-01T02:30:00Z, for: INC-7\x1b`, "Emergency"},
		"whom to ask":           {func(c *message.Case) { c.Window = window }, "Ask oncall to make the change", "rolebinding"},
		"a UI":                  {func(c *message.Case) { c.Facts.Actor.UI = true }, "Use kubectl", ""},
		"a failing sync":        {func(c *message.Case) { c.Management.Failure = "BuildFailed" }, "Kustomization is failing to sync (BuildFailed)", ""},
		"a pod":                 {func(c *message.Case) { c.Facts.Actor.StartedBy = "hand" }, "identities.controllers", ""},
		"an ApplicationSet's app": {func(c *message.Case) {
			c.Object.Kind, c.Management.Kind.Generator = "Application", true
			c.Management.Owner.Kind, c.Deploys, c.Management.Sources = "ApplicationSet", c.Management.Sources, nil
		}, "Change it in that ApplicationSet. This Application deploys https://git.example.com/shop", "propose"},
	} {
		c := edited(t, "ConfigMap", v1alpha1.ClassDeclared, "data: {a: 1}", "data: {a: 2}")
		test.change(&c)
		expectText(t, name, c.Denial(), test.has, test.lacks)
	}
}

func TestAWarningSaysThatFluxWillUndoAChangeOnlyIfItWill(t *testing.T) {
	const annotated = `metadata: {annotations: {a: "sesame's"}}`
	for name, test := range map[string]struct {
		kind, to, manager string
		keeps             bool
		has, lacks        string
	}{
		"with the command that keeps it": {"ConfigMap", annotated, "kubectl-annotate", false, `{"a":"sesame'\''s"}`, ""},
		"with none for a Secret":         {"Secret", annotated, "kubectl-annotate", false, "make the change with --field-manager=flux-client-side-apply", "sesame"},
		"nor for a credential":           {"ConfigMap", `metadata: {annotations: {a: "s3://a:sesame@b"}}`, "kubectl-annotate", false, "will undo", "sesame"},
		"not under another manager":      {"ConfigMap", annotated, "flux-client-side-apply", false, "not in Git", "undo"},
		"not where the engine keeps it":  {"ConfigMap", annotated, "kubectl-annotate", true, "not in Git", "undo"},
	} {
		c := edited(t, test.kind, v1alpha1.ClassNote, "{}", test.to)
		c.Facts.Actor.FieldManager, c.Management.RemovesKubectlFields = test.manager, !test.keeps
		expectText(t, name, c.Warnings(), test.has, test.lacks)
	}
}
