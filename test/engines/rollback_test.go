package engines

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestARollbackUnderArgoCDWorksAndStaysWithGitDown(t *testing.T) {
	t.Parallel()
	c := appOfApps.deploy(t, runbookShop(t))
	c.releaseBadly(t)
	bringBack := c.git.TakeDown(c.name)
	if c.Admin.Run(t, "git", "ls-remote", c.repo.URL).OK() {
		t.Fatal("Git is still up")
	}
	c.provoke(t)

	c.run(t, c.command("rollback", "--yes"), "is rolled back")
	c.provoke(t)
	c.wantGoodRelease(t)
	bringBack()
	c.provoke(t)
	c.wantGoodRelease(t)

	c.run(t, "kubectl gitonly close --app "+c.name, "WILL RETURN")
	c.waitForBadRelease(t)
}

func TestARollbackThatCannotBeMadeChangesNothing(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	forEachChild(t, usualLineages, func(t *testing.T, c *child) {
		c.fails(t, c.command("rollback", "--yes"), "no earlier revision")
		c.fails(t, "kubectl gitonly rollback --app nowhere --reason INC-42 --yes", `no app called "nowhere"`, c.name)
		c.releaseBadly(t)
		c.getRightsFor(t, c.command("rollback", "--yes"))
		c.fails(t, c.command("rollback", "--yes", "--to=fedcba9"), "fedcba9")
		c.fails(t, c.command("rollback", "--yes", "--to="+c.repo.Head(t)[:8]), "at that revision already")
		c.fails(t, c.command("rollback"), "will be rolled back", "add --yes")
		c.run(t, c.command("rollback", "--dry-run"), c.repo.Head(t)[:7]+" -> ")
		c.wantNoTrace(t)
		c.waitForBadRelease(t)
	})
}

func TestAnAppWhoseSyncIsStillRunningIsLeftAlone(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	c := appOfApps.deploy(t, runbookShop(t))
	c.releaseBadly(t)
	// No node runs the hook, so the sync never ends.
	c.repo.Write(t, "prod/hook.yaml", `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {argocd.argoproj.io/hook: PreSync}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: never-pulled}]}}}}`)
	c.commitPatch(t, "Deployment/checkout", "spec: {replicas: 4}")
	app := c.engine.(*argoApp)
	app.Announce(t)
	c.waitForLive(t, "job/migrate", namePath, "migrate")

	c.fails(t, c.command("rollback", "--yes"), "has a sync that is still running")
	refusal := c.fails(t, c.command("pause"), "has a sync that is still running", "waiting for the completion of hook Job/migrate")
	c.wantNoTrace(t)

	_, stop, _ := strings.Cut(refusal, "To stop it:  argocd ")
	stop, _, _ = strings.Cut(stop, "\n")
	sharedArgoCD(t).CLI(t, strings.Fields(stop)...).Must(t)
	c.waitForLive(t, "job/migrate", namePath, "")
}

func TestAPausedAppIsRolledBackTwiceAndThenGitRulesAgain(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	forEachChild(t, slices.Concat(allLineages, spokeLineages), func(t *testing.T, c *child) {
		first := c.repo.Head(t)
		c.rollOut(t)
		good := c.releaseBadly(t)
		bad, rollBack := c.repo.Head(t), c.command("rollback", "--yes")
		if strings.HasPrefix(c.ownerRef, "helmrelease") {
			c.fails(t, rollBack, "git rev-parse "+good[:12])
			rollBack += " --to " + good
		}
		c.getRightsFor(t, rollBack)
		c.run(t, c.command("pause"))
		c.run(t, rollBack, good+".."+bad[:12])
		c.provoke(t)
		c.wantGoodRelease(t)

		// Neither of these may take the bad release for the revision before.
		c.run(t, c.command("rollback", "--yes"), "already")
		c.run(t, "kubectl gitonly extend")
		c.wantGoodRelease(t)

		if further := c.command("rollback", "--yes", "--to", first); c.isSpoke() && strings.HasPrefix(c.ownerRef, "helmrelease") {
			// A HelmRelease's history reaches back only one release.
			c.fails(t, further, "only to what ran there")
			c.wantGoodRelease(t)
		} else {
			c.run(t, further, first+".."+bad[:12])
			c.provoke(t)
			c.wantLive(t, "configmap/checkout", "{.data.unrelated}", "")
		}
		if records := c.records(t); len(records) != 1 {
			t.Errorf("the incident took %d windows", len(records))
		}

		c.run(t, "kubectl gitonly close --app "+c.name)
		c.waitForBadRelease(t)
		c.waitUntilSettled(t)
	})
}

func TestAnInterruptedRollbackLeavesNothingPastItsWindow(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	forEachChild(t, usualLineages, func(t *testing.T, c *child) {
		c.releaseBadly(t)
		c.getRightsFor(t, c.command("rollback", "--yes"))
		plugin := exec.CommandContext(t.Context(), cluster.PluginBinary(t), "rollback", "--app", c.name, "--reason", "INC-42", "--yes")
		plugin.Env = c.oncall.Env()
		progress, err := plugin.StderrPipe()
		cluster.Must(t, err)
		cluster.Must(t, plugin.Start())
		for lines := bufio.NewScanner(progress); !strings.HasPrefix(lines.Text(), "Rolling back"); {
			if !lines.Scan() {
				t.Fatal("the plugin never began to wait for the engine")
			}
		}
		cluster.Must(t, plugin.Process.Kill())
		_ = plugin.Wait()

		c.waitForLive(t, "deployment/checkout", imagePath, goodImage)
		c.endSoon(t, 3*time.Second)
		c.waitForBadRelease(t)
		c.waitUntilSettled(t)
	})
}

func TestARollbackThatIsUndoneSaysSoAndCanBeMadeAgain(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	c := appOfApps.deploy(t, runbookShop(t))
	c.releaseBadly(t)
	c.run(t, c.command("rollback", "--yes"))
	c.Sync(t)
	cluster.Eventually(t, func() error {
		if status := c.records(t)[0].Status.Rollback; status.Phase != v1alpha1.RollbackUndone {
			return fmt.Errorf("the rollback is %+v", status)
		}
		return nil
	})
	_, again, _ := strings.Cut(c.run(t, "kubectl gitonly status", "has since synced another revision"), "To try it again:")
	again, _, _ = strings.Cut(again, "\n")
	c.run(t, again+" --yes")
	c.wantGoodRelease(t)
}

func TestARollbackToACommitThatFluxCannotFetchFailsAndIsTakenBack(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	c := nestedKustomization.deploy(t, runbookShop(t))
	rollBack := c.command("rollback", "--yes", "--to", strings.Repeat("ab", 20))
	c.getRightsFor(t, rollBack)
	c.fails(t, rollBack, "FAILED", "GitRepository "+c.name+" is not Ready")
	c.run(t, "kubectl gitonly close")
	c.rollOut(t)
}

func TestARollbackUnderFluxNamesWhatSharesItsSourceAndNeedsRightsThere(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	f, c, other := sharedFlux(t), nestedKustomization.deploy(t, runbookShop(t)), uniqueName("other")
	f.CreateNamespace(t, other)
	f.Admin.Apply(t, standin.Parse(t, fmt.Sprintf(kustomization, other, c.repo.URL)).Only(t, "Kustomization/"+other).
		Patch(t, "Kustomization/"+other, "spec: {sourceRef: {name: "+c.name+"}}").YAML(t))
	neighbour := f.waitUntilReady(t, "Kustomization", other, c.repo).shop()
	c.releaseBadlyWithAVolume(t)
	neighbour.waitForLive(t, "pvc/orders", namePath, "orders")
	volume := neighbour.live(t, "pvc/orders", identityPath)

	c.oncall.Grant(t, standin.FluxNamespace, cluster.Editor)
	refusal := c.fails(t, c.command("rollback", "--yes"), "would also roll back Flux Kustomization flux-system/"+other)
	c.wantNoTrace(t)
	c.grant(t, refusal)
	output := c.run(t, c.command("rollback", "--yes"))
	if first, _, _ := strings.Cut(output, "will be rolled back"); !strings.Contains(first, "Kustomization flux-system/"+other) {
		t.Errorf("the other owner is not named first")
	}
	c.wantGoodRelease(t)
	// The responder may not annotate the neighbour's claim, so it is the rollback's limit that keeps it.
	f.Admin.Kubectl(t, "-n", standin.FluxNamespace, "wait", "kustomization/"+other, "--timeout="+cluster.Patience.String(),
		`--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=PruneFailed`).Must(t)
	neighbour.wantLive(t, "configmap/new-feature", namePath, "")
	neighbour.wantLive(t, "pvc/orders", identityPath, volume)
}

// serveCharts publishes the shop as a chart, and returns a HelmRepository's spec. Version 1.0.0 is good, and 2.0.0 is bad.
func (f *flux) serveCharts(t *testing.T, asOCI bool) (spec string) {
	t.Helper()
	published := t.TempDir()
	handler := http.FileServer(http.Dir(published))
	if asOCI {
		handler = registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	inRegistry := "oci://" + server.Listener.Addr().String() + "/charts"
	for version, manifests := range map[string]standin.Manifests{"1.0.0": runbookShop(t), "2.0.0": withBadRelease(t, runbookShop(t))} {
		chart := f.git.NewRepository(t, uniqueName("chart"))
		chart.Write(t, "prod/Chart.yaml", "apiVersion: v2\nname: shop\nversion: "+version+"\n")
		chart.Write(t, "prod/values.yaml", "stage: test\n")
		chart.Write(t, "prod/values-prod.yaml", "stage: prod\n")
		chart.Write(t, templateFile, manifests.YAML(t))
		f.Admin.Helm(t, "package", chart.Path("prod"), "--destination", published).Must(t)
		if asOCI {
			f.Admin.Helm(t, "push", filepath.Join(published, "shop-"+version+".tgz"), inRegistry, "--plain-http").Must(t)
		}
	}
	if asOCI {
		return fmt.Sprintf("{interval: 1h, type: oci, insecure: true, url: %q}", inRegistry)
	}
	f.Admin.Helm(t, "repo", "index", published, "--url", server.URL).Must(t)
	return fmt.Sprintf("{interval: 1h, url: %q}", server.URL)
}

// With valuesFiles, Flux calls the deployed versions 1.0.0+1 and 2.0.0+2, which no repository has.
func TestARollbackPinsTheVersionOfAChartFromAHelmRepository(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	for _, protocol := range []string{"http", "oci"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			f, name := sharedFlux(t), uniqueName("shop")
			f.CreateNamespace(t, name)
			owners := standin.Parse(t, fmt.Sprintf(helmRelease, name, "")).Only(t, "HelmRelease/"+name).
				Patch(t, "HelmRelease/"+name, "spec: {chart: {spec: {chart: shop, version: 1.0.0, valuesFiles: [values-prod.yaml], reconcileStrategy: null, sourceRef: {kind: HelmRepository}}}}").
				With(t, fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {namespace: flux-system, name: %s}, spec: %s}", name, f.serveCharts(t, protocol == "oci")))
			parent := f.deployKustomization(t, uniqueName("parent"), owners, "spec: {targetNamespace: null}")
			c := newChild(t, f.waitUntilReady(t, "HelmRelease", name, nil).shop(), parent, "helmrelease/"+name, standin.FluxNamespace)
			parent.shop().commitPatch(t, "HelmRelease/"+name, "spec: {chart: {spec: {version: 2.0.0}}}")
			parent.Notice(t)
			c.waitForBadRelease(t)

			c.getRightsFor(t, c.command("rollback", "--yes"))
			c.run(t, c.command("rollback", "--yes"), badImage+" -> "+goodImage, "have Git ask for 1.0.0 in place of 2.0.0,")
			parent.Sync(t)
			c.wantGoodRelease(t)
			if got := c.ownerField(t, "{.spec.chart.spec.version} {.spec.suspend}"); got != "1.0.0 true" {
				t.Errorf("after the parent's sync, the version and the suspension are %q", got)
			}
			c.run(t, "kubectl gitonly close")
			c.waitForBadRelease(t)
			c.waitUntilSettled(t)
		})
	}
}

// This is the layout of flux bootstrap: the parent manages the very source that it and the app deploy from.
func TestARollbackStaysWhenTheParentSharesAndManagesTheSource(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	f, name, rootName := sharedFlux(t), uniqueName("shop"), uniqueName("root")
	repo := f.git.NewRepository(t, name)
	owners := standin.Parse(t, fmt.Sprintf(kustomization, name, repo.URL))
	repo.Write(t, manifestsFile, runbookShop(t).YAML(t))
	repo.Write(t, "cluster/shop.yaml", owners.YAML(t))
	repo.Commit(t)
	f.CreateNamespace(t, name)
	f.Admin.Apply(t, owners.Patch(t, "Kustomization/"+name, "{metadata: {name: "+rootName+"}, spec: {path: ./cluster, targetNamespace: null}}").YAML(t))
	root := f.waitUntilReady(t, "Kustomization", rootName, repo)
	c := newChild(t, f.waitUntilReady(t, "Kustomization", name, repo).shop(), root, "kustomization/"+name, standin.FluxNamespace)
	c.releaseBadly(t)

	c.grant(t, c.fails(t, c.command("rollback", "--yes"), "would also roll back Flux Kustomization flux-system/"+rootName))
	c.getRightsFor(t, c.command("rollback", "--yes"))
	c.run(t, c.command("rollback", "--yes"), rootName)
	c.provoke(t)
	c.provoke(t)
	c.wantGoodRelease(t)
	if pin := standin.Field(root.read(t, "GitRepository", name), "spec", "ref", "commit"); pin == "" {
		t.Error("the parent took the pin off")
	}
	// The window is on the Kustomization, since this responder may open one there.
	c.afterwards(t, "status", "Succeeded")
	c.afterwards(t, "close")
	c.waitForBadRelease(t)
}
