//go:build publiccharts

package engines

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/gitserver"
	"gitonly.dev/gitonly/test/standin"
)

// stockWorld runs all of Kubernetes' default controllers, where other tests run only a few.
func stockWorld(t *testing.T) *world {
	t.Helper()
	c := cluster.Start(t, cluster.Options{})
	c.StartProcess(t, "kube-controller-manager", nil, cluster.Program(t, "kube-controller-manager"),
		"--kubeconfig="+c.User(t, "system:kube-controller-manager").Kubeconfig, "--use-service-account-credentials", "--leader-elect=false", "--secure-port=0",
		"--flex-volume-plugin-dir="+t.TempDir(),
	).WaitUntil(t, func() error {
		return c.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "kube-root-ca.crt"}, &corev1.ConfigMap{})
	})
	return &world{Cluster: c, git: gitserver.Start(t, c)}
}

// TestACleanInstallOfPublicChartsHasNoDrift takes the figure in docs/guides/drift.md. GITONLY_CHARTS is a folder of unpacked charts.
func TestACleanInstallOfPublicChartsHasNoDrift(t *testing.T) {
	charts, _ := filepath.Glob(filepath.Join(os.Getenv("GITONLY_CHARTS"), "*", "Chart.yaml"))
	if len(charts) == 0 {
		t.Fatal("GITONLY_CHARTS names no folder of charts")
	}
	type deployer func(name string, repo *gitserver.Repository)
	byArgoCD := func(mode argocd.Mode) func(*testing.T, *world) deployer {
		return func(t *testing.T, w *world) deployer {
			needArgoCD(t)
			argo := startArgoCD(t, w)
			return func(name string, repo *gitserver.Repository) {
				// Under server-side apply, a StatefulSet's claim templates never show as Synced.
				w.Admin.Apply(t, argocd.Application(t, name, repo, mode).YAML(t))
				argo.App(t, name, repo).WaitFor(t, "has synced", func(app *standin.Object) bool {
					return standin.Field(app, "status", "operationState", "phase") == "Succeeded"
				})
			}
		}
	}
	for way, start := range map[string]func(*testing.T, *world) deployer{
		"client-side": byArgoCD(argocd.ClientSide),
		"server-side": byArgoCD(argocd.ServerSide),
		"helmrelease": func(t *testing.T, w *world) deployer {
			needFlux(t)
			flux := startFlux(t, w)
			return func(name string, repo *gitserver.Repository) {
				w.Admin.Kubectl(t, "create", "namespace", name).Must(t)
				flux.deploy(t, "HelmRelease", name, repo, helmRelease, []string{"spec: {releaseName: " + name + "}"})
			}
		},
	} {
		t.Run(way, func(t *testing.T) {
			w := stockWorld(t)
			deploy := start(t, w)
			for _, chart := range charts {
				name := filepath.Base(filepath.Dir(chart))
				repo := w.git.NewRepository(t, name)
				cluster.Must(t, os.CopyFS(repo.Path("prod"), os.DirFS(filepath.Dir(chart))))
				repo.Commit(t)
				deploy(name, repo)
			}
			var list drift.List
			printed := w.Admin.Kubectl(t, "gitonly", "drift", "-A", "--exit-code", "-o", "json").Must(t)
			cluster.Must(t, json.Unmarshal([]byte(printed.Stdout), &list))
			if t.Logf("%d charts: %s", len(charts), printed.Stderr); len(list.Items) > 0 || list.Counts.Managed < len(charts) {
				t.Error(printed)
			}
		})
	}
}
