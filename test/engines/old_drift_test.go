package engines

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/gitserver"
	"gitonly.dev/gitonly/test/standin"
)

//go:embed testdata/old-drift.tsv
var oldDrift string

// seed runs every line of oldDrift, and checks that drift finds it, and no other object.
func (d *driftedShop) seed() {
	d.t.Helper()
	d.wantFindings()
	var seeds [][]string
	for line := range strings.Lines(standin.Expand(oldDrift, d.name)) {
		if seed := strings.Split(strings.TrimSpace(line), "\t"); len(seed) == 3 {
			seeds = append(seeds, seed)
			d.user.Shell(d.t, seed[2]).Must(d.t)
		}
	}
	if app, isArgoCD := d.engine.(*argoApp); isArgoCD {
		app.Refresh(d.t)
	}
	items, found := d.drift().Items, 0
	for _, seed := range seeds {
		if slices.ContainsFunc(items, func(finding drift.Finding) bool {
			hasField := slices.ContainsFunc(finding.Fields, func(field drift.Field) bool { return strings.Contains(field.Path, seed[1]) })
			return finding.Object.TypeAndName() == seed[0] && (hasField || string(finding.Type) == seed[1])
		}) {
			found++
		} else {
			d.t.Errorf("not found: %s", seed[2])
		}
	}
	d.t.Logf("%d of %d seeded drifts were found", found, len(seeds))
	for _, finding := range items {
		if !slices.ContainsFunc(seeds, func(seed []string) bool { return seed[0] == finding.Object.TypeAndName() }) {
			d.t.Errorf("nobody seeded this: %s", finding.Summary())
		}
	}
}

// TestOldDrift takes the figure in docs/guides/drift.md. Nothing corrects drift by itself here, or some of it would not be old.
func TestOldDrift(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	needFlux(t)
	w := newWorld(t)
	argo, flux := startArgoCD(t, w), startFlux(t, w)
	ways := map[string]func(t *testing.T, name string) *shop{
		"client-side": func(t *testing.T, name string) *shop {
			return argo.deploy(t, name, standin.Shop(t, name), argocd.ClientSide, noSelfHeal).shop()
		},
		"server-side": func(t *testing.T, name string) *shop {
			return argo.deploy(t, name, standin.Shop(t, name), argocd.ServerSide, noSelfHeal).shop()
		},
		"kustomization": func(t *testing.T, name string) *shop {
			return flux.deployKustomization(t, name, standin.Shop(t, name)).shop()
		},
		"helmrelease": func(t *testing.T, name string) *shop {
			return flux.deployHelmRelease(t, name, standin.Shop(t, name).Without(t, "Queue/orders"), "spec: {driftDetection: null}").shop()
		},
	}
	for way, deploy := range ways {
		t.Run("with nothing installed/"+way, func(t *testing.T) {
			d := newDriftedShop(t, deploy(t, uniqueName("shop")))
			d.seed()
			d.discardAll()
			d.wantAsInGit()

			t.Log("kubectl apply of an edited copy leaves a manifest that has the engine's marks, but is not Git's.")
			d.user.Shell(t, `kubectl get deploy/checkout -o yaml | sed 's/^        - name: LOG_LEVEL/        - {name: TRACE, value: "1"}\n&/' | kubectl apply -f -`).Must(t)
			d.wantFindings("deployment/checkout env[TRACE]")
			d.discardAll()
			d.wantAsInGit()

			if way == "helmrelease" {
				return // Its chart has no values to adopt a field with.
			}
			d.user.Shell(t, `kubectl set env deploy/worker QUEUE=slow && kubectl patch cm/checkout -p '{"data":{"timeout":"30s","beta":"on"}}'`).Must(t)
			d.adopt("configmap/checkout")
			d.user.Shell(t, "kubectl set env deploy/worker QUEUE=slow").Must(t) // Flux has taken it away.
			d.adopt("deployment/worker")
			d.user.Shell(t, "kubectl create cronjob cleanup --image=registry.example.com/cleanup:1 --schedule='0 4 1 1 *'").Must(t)
			d.adopt("cronjob/cleanup")
			d.wantFindings()
		})
	}

	t.Run("with nothing installed/Helm by hand over Flux", func(t *testing.T) { helmOverFlux(t, flux) })
	t.Run("with nothing installed/Helm before Argo CD", func(t *testing.T) { helmBeforeArgoCD(t, argo) })
	t.Run("with nothing installed/adopting into a chart's values", func(t *testing.T) { adoptingIntoValues(t, argo, flux) })
	t.Run("with nothing installed/switches of Flux", func(t *testing.T) { switchesOfFlux(t, flux) })

	t.Run("under a guard that came later", func(t *testing.T) {
		shops := map[string]*driftedShop{}
		for way, deploy := range ways {
			shops[way] = newDriftedShop(t, deploy(t, uniqueName("shop")))
			shops[way].seed()
		}
		w.InstallGuard(t, cluster.GuardOptions{})
		for way, d := range shops {
			t.Run(way, func(t *testing.T) {
				d.t = t
				d.discardAll()
				d.wantAsInGit()
			})
		}
	})
}

func helmOverFlux(t *testing.T, flux *flux) {
	name := uniqueName("shop")
	app := flux.deployHelmRelease(t, name, standin.Shop(t, name).Without(t, "Queue/orders"), "spec: {releaseName: shop, storageNamespace: "+name+"}")
	d := newDriftedShop(t, app.shop())
	d.wantFindings()
	d.user.Shell(t, fmt.Sprintf("cp -r %s %s && sed -i s/2.8.0/hotfix/ %[2]s/templates/* && helm upgrade shop ./%[2]s --force-conflicts", app.repo.Path("prod"), name)).Must(t)
	// To a server-side apply, the chart's 0.5 differs from the 500m that is stored, so Helm has taken that field too.
	revision := d.wantFindings("deployment/checkout image resources.requests.cpu", "secret/sh.helm.release.v1.shop.v2 Revision")[1]
	d.paste(revision, drift.Discard, " --yes").Must(t)
	d.waitForCheckout(t, "3 x 2.8.0 BANNER=checkout LOG_LEVEL=info")
	app.Heal(t)
	d.wantFindings()
}

// helmBeforeArgoCD is how most apps come to Git. Helm's fields are no drift then, but its revisions are left over.
func helmBeforeArgoCD(t *testing.T, argo *argoCD) {
	for _, mode := range []argocd.Mode{argocd.ClientSide, argocd.ServerSide} {
		for _, serverSide := range []string{"true", "false"} {
			name := uniqueName("shop")
			manifests := standin.Shop(t, name).Without(t, "Queue/orders")
			chart := argo.git.NewRepository(t, name+"-chart")
			chart.Write(t, "Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
			chart.Write(t, "templates/shop.yaml", manifests.YAML(t))
			argo.developer.Helm(t, "install", "shop", chart.Dir, "-n", name, "--create-namespace", "--server-side="+serverSide).Must(t)

			d := newDriftedShop(t, argo.deploy(t, name, manifests, mode).shop())
			d.wantFindings("secret/sh.helm.release.v1.shop.v1 Revision")
			d.discardAll()
			d.wantAsInGit()
		}
	}
}

func switchesOfFlux(t *testing.T, flux *flux) {
	name := uniqueName("shop")
	app := flux.deployKustomization(t, name, standin.Shop(t, name))
	d := newDriftedShop(t, app.shop())
	d.user.Shell(t, `kubectl annotate cm/checkout kustomize.toolkit.fluxcd.io/reconcile=disabled && kubectl patch cm/checkout -p '{"data":{"timeout":"30s"}}'`).Must(t)
	time.Sleep(time.Second) // Flux's times are in seconds.
	app.Heal(t)
	d.wantFindings(`configmap/checkout data.timeout metadata.annotations["kustomize.toolkit.fluxcd.io/reconcile"]`)
	d.discardAll()
	d.wantAsInGit()

	flux.cli(t, d.user, "suspend", "kustomization", name).Must(t)
	suspended := d.wantFindings("kustomization.kustomize.toolkit.fluxcd.io/" + name + " spec.suspend")[0]
	d.paste(suspended, drift.Discard, " --yes").Must(t)
	app.Heal(t)
	d.wantFindings()
}

func adoptingIntoValues(t *testing.T, argo *argoCD, flux *flux) {
	for _, deploy := range []func(name string, repo *gitserver.Repository) *shop{
		func(name string, repo *gitserver.Repository) *shop {
			return (&argoApp{argo.world, argo.Deploy(t, name, repo, argocd.ServerSide, noSelfHeal)}).shop()
		},
		func(name string, repo *gitserver.Repository) *shop {
			repo.Write(t, "apps/release.yaml", strings.NewReplacer("NAME", name, "mode: enabled", "mode: disabled").Replace(releaseInGit))
			repo.Commit(t)
			apps := flux.deploy(t, "Kustomization", name, repo, kustomization, []string{"spec: {path: ./apps, targetNamespace: null}"})
			flux.waitUntilReady(t, "HelmRelease", name, repo)
			return apps.shop()
		},
	} {
		name := uniqueName("shop")
		repo := argo.git.NewRepository(t, name)
		cluster.Must(t, os.CopyFS(repo.Path("prod"), os.DirFS(filepath.Join(cluster.Root(t), "internal/plugin/writeback/gitedit/testdata/shop"))))
		repo.Commit(t)
		repo.Git(t, "config", "http.receivepack", "true")
		d := &driftedShop{shop: deploy(name, repo), t: t, user: argo.developer.In(t, name)}
		d.user.Shell(t, "kubectl scale deploy/checkout --replicas=10 && kubectl set env deploy/checkout BANNER=down").Must(t)
		if app, isArgoCD := d.engine.(*argoApp); isArgoCD {
			app.Refresh(t)
		}
		d.wantFindings("deployment/checkout spec.replicas env[BANNER].value")
		d.adopt("deployment/checkout")
		if values := repo.Git(t, "show"); !strings.Contains(values, "size: 10") || !strings.Contains(values, "banner: down") {
			t.Errorf("the commit is:\n%s", values)
		}
	}
}
