package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

type explanation struct {
	Standing, Mode, ModeFrom, Autoscaler, Deletion string

	Owner   *v1alpha1.OwnerRef
	Sources []v1alpha1.Source
	Fields  []explainedField
	Windows []struct{ State, Scope, Reason string }
	Notes   []string
}

type explainedField struct{ Path, Value, InGit, Class, IgnoredBy string }

func explainAs(t *testing.T, user *cluster.User, object string) (e explanation) {
	t.Helper()
	cluster.Must(t, json.Unmarshal([]byte(user.Kubectl(t, "gitonly", "explain", object, "-o", "json").Must(t).Stdout), &e))
	return e
}

func (e explanation) field(t *testing.T, path string) explainedField {
	t.Helper()
	at := slices.IndexFunc(e.Fields, func(field explainedField) bool { return field.Path == path })
	if at < 0 {
		t.Fatalf("%s is not among %+v", path, e.Fields)
	}
	return e.Fields[at]
}

func wantPrinted(t *testing.T, result cluster.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			t.Errorf("%q is missing from:\n%s", text, result)
		}
	}
}

// shopToExplain has the checkout's Deployment and Secret, and any other manifests.
func shopToExplain(t *testing.T, engine standin.Engine, more string, ownerPatches ...string) *shop {
	t.Helper()
	return sharedWorld(t).newShopWith(t, engine, func(all standin.Manifests) standin.Manifests {
		return all.Only(t, "Deployment/checkout", "Secret/checkout").With(t, more)
	}, ownerPatches...)
}

const explainedAutoscaler = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: checkout}
spec: {minReplicas: 1, maxReplicas: 20, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}}
`

func TestExplainTellsADeveloperWhatTheGuardThenDoes(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		rule := `spec: {ignoreDifferences: [{group: apps, kind: Deployment, jqPathExpressions: ['.spec.template.spec.containers[].env[] | select(.name == "LOG_LEVEL")']}]}`
		mark := `metadata.annotations["argocd.argoproj.io/tracking-id"]`
		markEdit := `metadata: {annotations: {argocd.argoproj.io/tracking-id: other}}`
		if engine == standin.Flux {
			rule = `spec: {ignore: [{paths: [/spec/template/spec/containers/0/env/1/value]}]}`
			mark, markEdit = `metadata.labels["kustomize.toolkit.fluxcd.io/name"]`, `metadata: {labels: {kustomize.toolkit.fluxcd.io/name: other}}`
		}
		s := shopToExplain(t, engine, explainedAutoscaler, rule)
		s.developer.Kubectl(t, "label", "deployment/checkout", "team=pay").Must(t)
		s.developer.Kubectl(t, "rollout", "restart", "deployment/checkout").Must(t)

		e := explainAs(t, s.developer, "deployment/checkout")
		if e.Standing != "managed" || e.Owner.Name != s.Name || e.Sources[0].URL != standin.RepoURL || e.Mode != "enforce" || e.ModeFrom != "cluster" ||
			e.Autoscaler != "checkout" || e.Deletion != "declared" || len(e.Windows)+len(e.Notes) > 0 {
			t.Errorf("got %+v", e)
		}

		const app = "spec.template.spec.containers[app]."
		container := func(field string) string {
			return "spec: {template: {spec: {containers: [{name: app, " + field + "}]}}}"
		}
		for _, c := range []struct{ path, edit, inGit, class, ignoredBy string }{
			{app + "image", container("image: other"), "yes", "declared", ""},
			{app + "args", container("args: [other]"), "yes", "declared", ""},
			{app + "env[BANNER].value", container("env: [{name: BANNER, value: other}]"), "yes", "declared", ""},
			{app + "env[LOG_LEVEL].value", container("env: [{name: LOG_LEVEL, value: debug}]"), "yes", "ignored", "ignore rules of " + e.Owner.String()},
			{"spec.replicas", "spec: {replicas: 9}", "yes", "ignored", "HorizontalPodAutoscaler checkout"},
			{"spec.revisionHistoryLimit", "spec: {revisionHistoryLimit: 2}", "no", "added", ""},
			{"metadata.labels.team", "metadata: {labels: {team: other}}", "no", "note", ""},
			{
				`spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]`,
				"spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}", "no", "routine", "",
			},
			{mark, markEdit, "yes", "mark", ""},
		} {
			if got := e.field(t, c.path); got.InGit != c.inGit || got.Class != c.class || got.IgnoredBy != c.ignoredBy {
				t.Errorf("explain says %+v, want %+v", got, c)
			}
			// A denial names the field and the owner in explain's words. The guard's cache may lag behind the deployment.
			cluster.EventuallyWithin(t, cluster.Patience/4, func() error {
				denies := slices.Contains([]string{"declared", "added", "mark"}, c.class)
				words := []string{"patch", "deployment/checkout", "-p", c.edit}
				if !denies {
					words = append(words, "--dry-run=server")
				}
				result := s.developer.Kubectl(t, words...)
				named := strings.Contains(result.Stderr, c.path+":") && strings.Contains(result.Stderr, e.Owner.String())
				if result.OK() == denies || named != (denies || c.class == "note") || strings.Contains(result.Stderr, "would deny") {
					return fmt.Errorf("%s is %s to explain, but:\n%s", c.path, c.class, result)
				}
				return nil
			})
		}

		table := s.developer.Kubectl(t, "gitonly", "explain", "deploy", "checkout").Must(t)
		t.Log(table)
		wantPrinted(t, table, e.Owner.String(), e.Sources[0].String(), "none is open", "Ignored:", app+"image", "set by kubectl-label", "--all-fields")
		if strings.Contains(table.Stdout, "revisionHistoryLimit") {
			t.Error("the table lists the server's defaults")
		}

		for _, format := range []string{"--all-fields", "-o=yaml"} {
			secret := s.developer.Kubectl(t, "gitonly", "explain", "secret/checkout", format).Must(t)
			wantPrinted(t, secret, "data.api-key")
			// The value, and the start of its base64.
			if text := secret.String(); strings.Contains(text, "example-value") || strings.Contains(text, "ZXhhbXBsZS") {
				t.Errorf("a Secret's value is shown:\n%s", secret)
			}
		}
	})
}

func TestExplainShowsAResponderTheWindowAndTheNamespacesMode(t *testing.T) {
	t.Parallel()
	s := shopToExplain(t, standin.ArgoCDServerSide, "")
	sharedWorld(t).Admin.Kubectl(t, "label", "namespace", s.Namespace, v1alpha1.LabelMode+"=warn").Must(t)
	for _, object := range []string{"deployment/checkout", "secret/checkout"} {
		s.responder.Kubectl(t, "gitonly", "break-glass", object, "--reason", "INC-7 "+object).Must(t)
	}
	s.responder.Kubectl(t, "scale", "deployment/checkout", "--replicas=9").Must(t)
	s.responder.Kubectl(t, "patch", "secret/checkout", "-p", "stringData: {api-key: example-value-two}").Must(t)

	e := explainAs(t, s.developer, "deployment/checkout")
	if e.Mode != "warn" || e.ModeFrom != "namespace" || len(e.Windows) != 1 || e.Windows[0].State != "Open" || e.Windows[0].Reason != "INC-7 deployment/checkout" {
		t.Errorf("got %+v", e)
	}
	// The engine has lost these fields to kubectl, so only the records show that Git sets them.
	for _, field := range []explainedField{e.field(t, "spec.replicas"), explainAs(t, s.developer, "secret/checkout").field(t, "data.api-key")} {
		if field.InGit != "yes" || field.Class != "declared" {
			t.Errorf("got %+v", field)
		}
	}

	// The responder may read nothing outside the shop.
	limited := s.responder.Kubectl(t, "gitonly", "explain", "deployment/checkout").Must(t)
	t.Log(limited)
	wantPrinted(t, limited, "Argo CD Application "+s.Name, "warn (the namespace's label", "open until", "INC-7",
		"You may not list applications", "only this namespace's windows", "The chart's defaults are assumed")
}

func TestExplainTellsADeveloperWhatNoEngineManages(t *testing.T) {
	t.Parallel()
	s := shopToExplain(t, standin.ArgoCDClientSide, "")
	s.developer.Kubectl(t, "create", "configmap", "scratch").Must(t)
	s.Commit(t, s.Manifests().Without(t, "Secret/checkout"))
	s.Sync(t)

	for object, want := range map[string]string{"configmap/scratch": "unmanaged", "secret/checkout": "orphan", "namespace/" + s.Namespace: "container"} {
		if got := explainAs(t, s.developer, object).Standing; got != want {
			t.Errorf("%s is %s, want %s", object, got, want)
		}
	}
	wantPrinted(t, s.developer.Kubectl(t, "gitonly", "explain", "application/"+s.Name, "-n", standin.ArgoCDNamespace), "It was applied by hand")
	wantPrinted(t, s.developer.Kubectl(t, "gitonly", "explain", "deployment/chekout"), "there is no Deployment "+s.Namespace+"/chekout")
	wantPrinted(t, s.developer.Kubectl(t, "gitonly", "__complete", "explain", "deployments/ch"), "deployments/checkout")
}

func TestExplainKnowsACustomResourcesReplicasAndItsUnmarkedDefinition(t *testing.T) {
	t.Parallel()
	s := sharedWorld(t).newShop(t, standin.ArgoCDClientSide)
	s.Commit(t, s.Manifests().With(t, strings.Replace(explainedAutoscaler, "apps/v1, kind: Deployment, name: checkout", standin.ShopGroup(s.Name)+"/v1, kind: Queue, name: orders", 1)))
	s.Sync(t)

	queues := "queues." + standin.ShopGroup(s.Name)
	if got := explainAs(t, s.developer, queues+"/orders").field(t, "spec.workers"); got.IgnoredBy != "HorizontalPodAutoscaler checkout" {
		t.Errorf("got %+v", got)
	}
	if e := explainAs(t, s.developer, "crd/"+queues); e.Standing != "managed" || e.field(t, "spec.versions[v1].served").Class != "declared" || len(e.Notes) > 0 {
		t.Errorf("got %+v", e)
	}
}
