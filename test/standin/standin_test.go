package standin_test

import (
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// With no guard in the way, the stand-ins must do to a hand edit what the real engines were seen to do.
func TestStandInsTreatHandEditsAsTheRealEnginesDo(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Controllers: true})
	gitops := standin.Install(t, c)

	for _, engine := range standin.Engines {
		t.Run(string(engine), func(t *testing.T) {
			name := string(engine)
			app := gitops.Deploy(t, engine, name, standin.Shop(t, name))
			developer := c.User(t, "dev@example.com").Grant(t, name, cluster.Editor).In(t, name)
			expect := func(command, want string) {
				t.Helper()
				if got := strings.TrimSpace(c.Admin.In(t, name).Shell(t, command).Must(t).Stdout); got != want {
					t.Errorf("%s: got %q, want %q", command, got, want)
				}
			}
			argoCD := slices.Contains(standin.ArgoCDModes, engine)
			const syncStatus = "kubectl -n argocd get application -o jsonpath={.status.sync.status} "
			const checkout = "kubectl get deploy/checkout -o jsonpath='{.spec.replicas} {..env[*].name}'"

			developer.Kubectl(t, "set", "env", "deploy/checkout", "DEBUG=1").Must(t)
			app.Refresh(t)
			if argoCD {
				expect(syncStatus+name, "Synced")
			}
			developer.Kubectl(t, "scale", "deploy/checkout", "--replicas=10").Must(t)
			app.Refresh(t)
			if argoCD {
				expect(syncStatus+name, "OutOfSync")
			}

			app.SelfHeal(t)
			if argoCD {
				expect(syncStatus+name, "Synced")
				expect(checkout, "3 BANNER LOG_LEVEL DEBUG")
			} else {
				expect(checkout, "3 BANNER LOG_LEVEL")
			}

			app.Commit(t, app.Manifests().Patch(t, "ConfigMap/checkout", "data: {timeout: null}").Without(t, "CronJob/report"))
			app.SelfHeal(t)
			expect("kubectl get cm/checkout -o jsonpath={.data}", `{"currency":"EUR"}`)
			if argoCD {
				expect("kubectl -n argocd get application -o jsonpath='{.status.resources[?(@.requiresPruning)].name}' "+name, "report")
			} else {
				expect("kubectl get cronjobs -o name", "")
			}
		})
	}
}
