package engines

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/standin"
)

// kustomize-controller 122. Argo CD does not heal by itself here, or it could create the object between kubectl's two steps.
func TestAnObjectThatIsReplacedByForceIsAFixLikeAnyOther(t *testing.T) {
	t.Parallel()
	const noSelfHeal = "spec: {syncPolicy: {automated: {selfHeal: false}}}"
	for engine, deploy := range map[string]func(t *testing.T, name string) *shop{
		"argocd-client-side": func(t *testing.T, name string) *shop {
			return sharedArgoCD(t).deploy(t, name, smallShop(t), argocd.ClientSide, noSelfHeal).shop()
		},
		"argocd-server-side": func(t *testing.T, name string) *shop {
			return sharedArgoCD(t).deploy(t, name, smallShop(t), argocd.ServerSide, noSelfHeal).shop()
		},
		"flux": func(t *testing.T, name string) *shop {
			return sharedFlux(t).deployKustomization(t, name, smallShop(t)).shop()
		},
	} {
		for from, window := range map[string]string{"the-cluster": "deployment/checkout", "git": "--whole-namespace"} {
			t.Run(engine+"-with-a-file-from-"+from, func(t *testing.T) {
				t.Parallel()
				s := deploy(t, uniqueName("shop"))
				responder, reason := s.responder(t, s.name).In(t, s.name), "replace in "+s.name
				responder.Kubectl(t, "gitonly", "break-glass", window, "--reason", reason).Must(t)
				file := smallShop(t).Only(t, "Deployment/checkout")
				if from != "git" {
					file = standin.Parse(t, responder.Kubectl(t, "get", "deployment/checkout", "-o", "yaml").Must(t).Stdout)
				}
				const fix = "spec: {replicas: 10, template: {spec: {containers: [{name: app, env: [{name: BANNER, value: hotfix}, {name: DEBUG, value: '1'}]}]}}}"
				responder.KubectlWithInput(t, file.Patch(t, "Deployment/checkout", fix).YAML(t), "replace", "--force", "-f", "-").Must(t)
				wantAll := func(outcome v1alpha1.Outcome) {
					t.Helper()
					s.waitForOutcomes(t, reason, map[string]v1alpha1.Outcome{"spec.replicas": outcome, "env[BANNER]": outcome, "env[DEBUG]": outcome})
				}
				wantAll(v1alpha1.OutcomeHeld)
				if status := responder.Kubectl(t, "gitonly", "status").Must(t).Stdout; strings.Contains(status, "kubectl delete") || !strings.Contains(status, "3 -> 10") {
					t.Errorf("want the fields as the fix, and nothing to delete:\n%s", status)
				}

				s.commitPatch(t, "Deployment/checkout", newImage)
				s.Notice(t)
				s.waitForCheckout(t, fixedAndNew)
				wantAll(v1alpha1.OutcomeHeld)

				s.commitPatch(t, "Deployment/checkout", fix)
				s.Notice(t)
				s.Sync(t)
				wantAll(v1alpha1.OutcomeInGit)
				if changes := s.window(t, reason).Status.Changes; len(changes) != 3 || !changes[0].Replacement {
					t.Errorf("want three changes from a replacement, got %+v", changes)
				}
			})
		}
	}
}
