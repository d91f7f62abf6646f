package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// The verdicts, as someone at a terminal sees them.
const (
	deny  = "deny"
	warn  = "warn"
	allow = "allow"
)

func verdictOf(result cluster.Result) string {
	switch output := result.Stderr; {
	case !result.OK() && strings.Contains(output, `gitonly.dev" denied the request`):
		return deny
	case !result.OK():
		return "an error"
	case strings.Contains(output, "not in Git") || strings.Contains(output, "no longer has it in Git") || strings.Contains(output, "would deny"):
		return warn
	default:
		return allow
	}
}

func verdictError(result cluster.Result, want string, says []string) error {
	if got := verdictOf(result); got != want {
		return fmt.Errorf("got %s, want %s:\n%s", got, want, result)
	}
	for _, text := range says {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			return fmt.Errorf("the output lacks %q:\n%s", text, result)
		}
	}
	return nil
}

// expect pastes a command, and checks its verdict and its words.
func expect(t *testing.T, user *cluster.User, want, command string, says ...string) cluster.Result {
	t.Helper()
	result := user.Shell(t, command)
	if err := verdictError(result, want, says); err != nil {
		t.Error(err)
	}
	return result
}

// expectSoon is expect for when the guard has yet to hear of something. It tries dry runs until then.
func expectSoon(t *testing.T, user *cluster.User, want, command string, says ...string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		result := user.Shell(t, command+" --dry-run=server")
		got := verdictOf(result)
		if strings.Contains(result.Stderr, "would deny") {
			got = deny
		}
		if got != want {
			return fmt.Errorf("got %s, want %s:\n%s", got, want, result)
		}
		return verdictError(result, verdictOf(result), says)
	})
	expect(t, user, want, command, says...)
}

// shopOf deploys the checkout Deployment and some manifests of the test's own, in which APP is the shop's name.
func (w *world) shopOf(t *testing.T, engine standin.Engine, extra string, ownerPatches ...string) *shop {
	t.Helper()
	return w.newShopWith(t, engine, func(all standin.Manifests) standin.Manifests {
		name := all.Get(t, "Queue/orders").GroupVersionKind().Group
		name, _, _ = strings.Cut(name, ".")
		return all.Only(t, "Deployment/checkout", "Deployment/worker", "ConfigMap/checkout").With(t, standin.Expand(extra, name))
	}, ownerPatches...)
}

// operator is a controller in a pod, which may edit anything. Its writes need a field manager of its own.
func (w *world) operator(t *testing.T, s *shop) *cluster.User {
	t.Helper()
	return w.OperatorAccount(t, s.Namespace, "operator").Grant(t, cluster.Everywhere, cluster.Editor).In(t, s.Namespace)
}

// lastResort is an admin in the emergency group.
func (w *world) lastResort(t *testing.T) *cluster.User {
	t.Helper()
	return w.User(t, "root@example.com", "gitonly:emergency", "system:masters")
}

// ui is argocd-server, which writes for whoever is logged in to Argo CD.
func (w *world) ui(t *testing.T, s *shop) *cluster.User {
	t.Helper()
	return w.gitops.ArgoCDServer.In(t, s.Namespace)
}

// anyKind defines a namespaced custom kind that takes any fields.
func anyKind(group, kind string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[1]s}
spec:
  group: %[1]s
  names: {kind: %[2]s, plural: %[3]ss}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, group, kind, strings.ToLower(kind))
}
