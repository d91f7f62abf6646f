package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// mutateDeployments registers a webhook that adds a pull secret, moves the image to a mirror, drops a limit and stamps each
// request, in every update that a person makes in one namespace. Its name decides whether it runs before or after the guard.
func (w *world) mutateDeployments(t *testing.T, s *shop, name string) {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		request, _ := wire.Parse(string(body))
		object := request.New.Unstructured()
		pod := fields.Of("spec", "template", "spec")
		app := func(names ...string) fields.Path {
			return slices.Concat(pod, fields.Path{{Field: "containers"}, {Key: `{"name":"app"}`}}, fields.Of(names...))
		}
		slices.Concat(pod, fields.Of("imagePullSecrets")).Set(object, []any{map[string]any{"name": "mirror"}}, 0)
		app("image").Set(object, strings.Replace(request.New.At(app("image")).Text(), "registry.", "mirror.", 1), 0)
		app("resources", "limits", "memory").Remove(object)
		fields.Annotation("example.com/seen").Set(object, request.UID, 0)
		amended, _ := fields.ObjectFrom(object)
		answer, _ := wire.Response{Amended: amended}.Encode(request)
		_, _ = out.Write(answer)
	}))
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	w.Admin.Apply(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s-%s}
webhooks:
  - name: mirror.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: %q, caBundle: %s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}
    matchConditions: [{name: people, expression: "request.userInfo.username.endsWith('@example.com')"}]
    rules: [{operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}]`,
		name, s.Namespace, server.URL, base64.StdEncoding.EncodeToString(authority)))
	cluster.Eventually(t, func() error {
		return s.developer.Shell(t, "kubectl annotate deploy/checkout a=b --dry-run=server -o yaml | grep imagePullSecrets").Err()
	})
}

func TestOnlyAPersonsOwnChangesAreJudgedAndRecorded(t *testing.T) {
	t.Parallel()
	for engine, name := range map[standin.Engine]string{standin.ArgoCDClientSide: "before", standin.ArgoCDServerSide: "zzz-after", standin.Flux: "before"} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			w := sharedWorld(t)
			s := w.shopOf(t, engine, "")
			w.mutateDeployments(t, s, name)

			for _, own := range []string{
				"set env deploy/checkout BANNER=hotfix", "set env deploy/checkout LOG_LEVEL-", "set env deploy/checkout DEBUG=1",
				`patch deploy/checkout --type=json -p '[{"op":"move","from":"/spec/template/spec/containers/0/env/1","path":"/spec/template/spec/containers/0/env/0"}]'`,
			} {
				if said := expect(t, s.developer, deny, "kubectl "+own, ".env").Stderr; strings.Contains(said, "mirror") || strings.Contains(said, "limits") {
					t.Errorf("the denial has the webhook's changes:\n%s", said)
				}
			}
			// The same field as the webhook's is still the person's, if the person sets it.
			expect(t, s.developer, deny, `kubectl patch deploy/checkout -p '{"spec":{"template":{"spec":{"imagePullSecrets":[{"name":"mirror"}]}}}}'`)
			expect(t, s.developer, allow, "kubectl rollout restart deploy/checkout && kubectl get deploy/checkout -o yaml", "mirror.example.com/checkout")

			expect(t, s.responder, allow, "kubectl annotate deploy/worker gitonly.dev/break-glass=10m gitonly.dev/break-glass-reason=debug")
			expect(t, s.responder, allow, "kubectl set env deploy/worker DEBUG=1 && kubectl annotate deploy/worker gitonly.dev/break-glass-")
			recorded := s.responder.Shell(t, "kubectl get breakglasses -o jsonpath='{.items[*].status.changes[*].path} {.items[*].status.closedBy}'").Must(t).Stdout
			if recorded != "spec.template.spec.containers[app].env[DEBUG] "+s.responder.Name {
				t.Errorf("the window has %q", recorded)
			}
		})
	}
}

func TestReplacingTextThroughoutAnEditorLeavesLastAppliedAlone(t *testing.T) {
	t.Parallel()
	s := sharedWorld(t).shopOf(t, standin.ArgoCDClientSide, "")
	const edit = `KUBE_EDITOR="sed -i.old s/checkout:2.8.0/checkout:2.8.1/g" kubectl edit deploy/checkout`
	if said := s.responder.Shell(t, edit); said.OK() || !strings.Contains(said.Stderr, "Emergency: ") {
		t.Errorf("with no window: %s", said)
	}
	expect(t, s.responder, allow, "kubectl annotate deploy/checkout gitonly.dev/break-glass=10m gitonly.dev/break-glass-reason=CVE && "+edit)
	expect(t, s.responder, allow, "kubectl apply view-last-applied deploy/checkout", "checkout:2.8.0")
	s.Sync(t)
	expect(t, s.responder, allow, "kubectl get deploy/checkout -o wide", "checkout:2.8.1")
	expect(t, s.responder, deny, "kubectl annotate --overwrite deploy/checkout kubectl.kubernetes.io/last-applied-configuration={}")
}

func TestAFixThatALaterWebhookRewritesIsHeldAsItWasStored(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	i := w.newIncident(t, standin.Flux)
	w.mutateDeployments(t, i.shop, "zzz-after")
	i.breakGlass()
	i.Sync(t) // This undoes what the webhook made of that write.
	i.run("kubectl set image deploy/checkout app=registry.example.com/checkout:hotfix")
	i.healAgainAndAgain()
	i.fieldIs("deploy/checkout", "..image", "mirror.example.com/checkout:hotfix")
	i.outcomesAre("image Held")
}
