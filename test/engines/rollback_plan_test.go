package engines

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const (
	orders = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: orders}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	// identityPath changes when an object is deleted, even if a finalizer holds it, and when it is created again.
	identityPath = "{.metadata.uid}{.metadata.deletionTimestamp}"
)

// release commits what change makes of the app's manifests, and lets the engine deploy that.
func (s *shop) release(t *testing.T, change func(standin.Manifests) standin.Manifests) {
	t.Helper()
	s.repo.Write(t, s.file, change(standin.Parse(t, s.repo.Read(t, s.file))).YAML(t))
	s.repo.Commit(t)
	s.Notice(t)
}

// releaseBadlyWithAVolume returns the commit before, and the identity of the new claim.
func (c *child) releaseBadlyWithAVolume(t *testing.T) (good, volume string) {
	t.Helper()
	good = c.repo.Head(t)
	c.release(t, func(m standin.Manifests) standin.Manifests { return withBadRelease(t, m).With(t, orders) })
	c.waitForBadRelease(t)
	c.waitForLive(t, "pvc/orders", namePath, "orders")
	return good, c.live(t, "pvc/orders", identityPath)
}

func (c *child) waitForRollback(t *testing.T, phase v1alpha1.RollbackPhase, says string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		for _, record := range c.records(t) {
			if status := record.Status.Rollback; record.OpenAt(time.Now()) && status != nil && status.Phase == phase && strings.Contains(status.Message, says) {
				return nil
			}
		}
		return fmt.Errorf("no rollback is %s with %q", phase, says)
	})
}

// rollBackByHand asks with kubectl alone, as docs/guides/rollback.md says. Under Flux, the responder must have been given the rights.
func (c *child) rollBackByHand(t *testing.T, good string) {
	t.Helper()
	c.run(t, "kubectl create configmap incident")
	c.run(t, "kubectl annotate configmap incident gitonly.dev/break-glass=10m gitonly.dev/break-glass-reason=INC-42 gitonly.dev/break-glass-options=app="+c.name+",pause,rollback")
	if !c.isArgoCD() {
		c.waitForRollback(t, v1alpha1.RollbackRunning, "")
		c.run(t, fmt.Sprintf(`kubectl patch -n flux-system gitrepository/%s --type=merge -p '{"spec": {"ref": {"commit": %q}}}'`, c.name, good))
	}
}

func (c *child) closeAndWaitForGit(t *testing.T) {
	t.Helper()
	c.run(t, "kubectl gitonly close --app "+c.name)
	c.waitForBadRelease(t)
	cluster.Eventually(t, func() error {
		if limits := c.Admin.Kubectl(t, "get", "rollbacklimits", "--output=name").Must(t).Stdout; strings.Contains(limits, "/"+c.name+"-") {
			return fmt.Errorf("the limit has outlived its window: %s", limits)
		}
		return nil
	})
}

func TestARollbackShowsItsPlanAndDeletesDataOnlyIfToldTo(t *testing.T) {
	t.Parallel()
	lineages := []lineage{appOfApps}
	if fullSuite {
		lineages = append(lineages, nestedKustomization, nestedHelmRelease)
	}
	for _, l := range lineages {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			c := l.deploy(t, runbookShop(t))
			good, volume := c.releaseBadlyWithAVolume(t)
			rollBack := c.command("rollback", "--to", good)
			plan := []string{
				"change Deployment " + c.name + "/checkout: " + badImage,
				"delete ConfigMap " + c.name + "/new-feature",
				"keep PersistentVolumeClaim " + c.name + "/orders",
			}
			c.getRightsFor(t, rollBack)
			if shown := c.run(t, rollBack+" --dry-run", append(plan, " -> "+goodImage)...); strings.Contains(shown, "CronJob") {
				t.Error("the plan names an object that does not change")
			}
			c.wantNoTrace(t)

			c.run(t, rollBack+" --yes", plan...)
			c.wantGoodRelease(t)
			c.wantLive(t, "pvc/orders", identityPath, volume)
			if annotations := c.live(t, "pvc/orders", "{.metadata.annotations}"); strings.Contains(annotations, "prune") || strings.Contains(annotations, "resource-policy") {
				t.Errorf("the claim is left with %s", annotations)
			}
			c.run(t, "kubectl gitonly status", plan...)
			for _, format := range []string{"table", "csv", "html"} {
				wantSaid(t, c.Admin.Shell(t, "kubectl gitonly audit -n "+c.name+" -o "+format+" | grep -A3 'new-feature\\|checkout:\\|orders'").Must(t), plan)
			}
			wantSaid(t, c.Admin.Shell(t, "kubectl gitonly audit -n "+c.name+" -o json | grep -A3 '\"action\"'").Must(t), []string{"Change", "Delete", "Keep"})
			c.closeAndWaitForGit(t)
			c.wantLive(t, "pvc/orders", identityPath, volume)

			c.run(t, rollBack+" --yes --delete-data", "delete PersistentVolumeClaim "+c.name+"/orders WITH ITS DATA")
			c.waitForLive(t, "pvc/orders", namePath, "")
		})
	}
}

func TestARollbackThatIsAskedForWithKubectlKeepsDataToo(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	forEachChild(t, usualLineages, func(t *testing.T, c *child) {
		good, volume := c.releaseBadlyWithAVolume(t)
		c.getRightsFor(t, c.command("rollback"))
		c.rollBackByHand(t, good)
		c.waitForRollback(t, v1alpha1.RollbackSucceeded, "")
		c.wantGoodRelease(t)
		c.closeAndWaitForGit(t)
		c.wantLive(t, "pvc/orders", identityPath, volume)
	})
}

func TestARollbackPrunesNothingOfAnAppThatNeverPrunes(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	name := uniqueName("shop")
	app := sharedArgoCD(t).deploy(t, name, runbookShop(t).With(t, orders), argocd.ClientSide)
	c := newChild(t, app.shop(), nil, "application/"+name, standin.ArgoCDNamespace)
	volume := c.live(t, "pvc/orders", identityPath)
	for _, change := range []func(standin.Manifests) standin.Manifests{
		func(m standin.Manifests) standin.Manifests {
			return m.Without(t, "PersistentVolumeClaim/orders").Patch(t, "ConfigMap/checkout", "data: {release: second}")
		},
		func(m standin.Manifests) standin.Manifests { return withBadRelease(t, m) },
	} {
		c.repo.Write(t, c.file, change(standin.Parse(t, c.repo.Read(t, c.file))).YAML(t))
		c.repo.Commit(t)
		app.Refresh(t) // The app never becomes Synced again.
		app.WaitFor(t, "has synced the commit", func(live *standin.Object) bool {
			return strings.Contains(standin.Field(live, "status", "history"), c.repo.Head(t))
		})
	}

	c.run(t, c.command("rollback", "--yes", "--delete-data"), "keep ConfigMap "+name+"/new-feature", "keep PersistentVolumeClaim "+name+"/orders")
	c.wantLive(t, "deployment/checkout", imagePath, goodImage)
	c.wantLive(t, "configmap/new-feature", namePath, "new-feature")
	c.wantLive(t, "pvc/orders", identityPath, volume)
}

func TestARollbackThatWouldDoMoreThanItsResponderMayIsRefused(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	const binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: Group, name: nobody}]}`
	for _, l := range usualLineages {
		for _, kind := range []string{"ClusterRoleBinding", "PersistentVolumeClaim"} {
			t.Run(l.name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				name := uniqueName("old")
				object, advice, byFlux := fmt.Sprintf(binding, name), "needs a responder cluster-wide", "only where its responder may break glass"
				if kind == "PersistentVolumeClaim" {
					object, advice, byFlux = strings.Replace(orders, "orders", name, 1), "with its data, when the window ends", "brings back no storage"
				}
				c, ref := l.deploy(t, runbookShop(t).With(t, object)), kind+"/"+name
				good := c.repo.Head(t)
				c.release(t, func(m standin.Manifests) standin.Manifests { return withBadRelease(t, m).Without(t, ref) })
				c.waitForBadRelease(t)
				c.waitForLive(t, ref, namePath, "")

				c.getRightsFor(t, c.command("rollback", "--yes"))
				c.fails(t, c.command("rollback", "--yes"), name, advice)
				c.wantNoTrace(t)

				if c.rollBackByHand(t, good); c.isArgoCD() {
					c.waitForRollback(t, v1alpha1.RollbackRefused, advice)
				} else {
					c.waitForRollback(t, v1alpha1.RollbackFailed, byFlux)
				}
				c.wantLive(t, "deployment/checkout", imagePath, badImage)
				c.wantLive(t, ref, namePath, "")
				c.closeAndWaitForGit(t)
				c.wantLive(t, ref, namePath, "")
			})
		}
	}
}

func TestTheRevisionBeforeIsTheCommitThatMergedAFix(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	const fixedImage = "registry.example.com/checkout:2.8.0-hotfix"
	forEachChild(t, usualLineages, func(t *testing.T, c *child) {
		c.run(t, c.command("break-glass"))
		c.run(t, "kubectl set image deployment/checkout app="+fixedImage)
		time.Sleep(comparisonLag)
		c.commitPatch(t, "Deployment/checkout", "spec: {template: {spec: {containers: [{name: app, image: "+fixedImage+"}]}}}")
		c.Notice(t)
		c.waitForOutcomes(t, "trouble in "+c.name, outcomes{"image": v1alpha1.OutcomeInGit})
		c.run(t, "kubectl gitonly close")
		merge := c.releaseBadly(t)

		if !c.isArgoCD() {
			c.grant(t, c.fails(t, c.command("rollback", "--dry-run"), "You may not get or patch"))
		}
		c.run(t, c.command("rollback", "--dry-run", "--to", merge[:8]), badImage+" -> "+fixedImage)
		c.run(t, c.command("rollback", "--yes"), merge+"..")
		c.wantLive(t, "deployment/checkout", imagePath, fixedImage)
	})
}

func TestArgoCDRehearsesARollbackThatThePluginCannotRender(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	a, name, other := sharedArgoCD(t), uniqueName("shop"), uniqueName("other")
	a.CreateNamespace(t, other)
	elsewhere := "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: " + other + "}}"
	app := a.deploy(t, name, runbookShop(t).With(t, elsewhere), argocd.ServerSide, autoPrune, "spec: {source: {directory: {exclude: 'notes/*'}}}")
	c := newChild(t, app.shop(), nil, "application/"+name, standin.ArgoCDNamespace)
	c.release(t, func(m standin.Manifests) standin.Manifests {
		return withBadRelease(t, m).Without(t, "ConfigMap/shared")
	})
	c.waitForBadRelease(t)

	c.run(t, c.command("rollback", "--dry-run"), "not known: what changes in Argo CD Application")
	c.wantNoTrace(t)
	c.grant(t, c.fails(t, c.command("rollback", "--yes"), "would write ConfigMap "+other+"/shared", "closed again"))
	c.wantLive(t, "deployment/checkout", imagePath, badImage)
	c.run(t, c.command("rollback", "--yes"), badImage+" -> "+goodImage, "create ConfigMap "+other+"/shared", "delete ConfigMap "+name+"/new-feature")
	c.wantGoodRelease(t)
	c.Admin.Kubectl(t, "get", "-n", other, "configmap/shared").Must(t)
}

func TestSayingNoAfterARehearsalLeavesAnotherRespondersRollback(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	name, answerNow := uniqueName("shop"), filepath.Join(t.TempDir(), "answer-now")
	app := sharedArgoCD(t).deploy(t, name, runbookShop(t), argocd.ServerSide, autoPrune, "spec: {source: {directory: {exclude: 'notes/*'}}}")
	c := newChild(t, app.shop(), nil, "application/"+name, standin.ArgoCDNamespace)
	c.releaseBadly(t)

	hesitant := make(chan cluster.Result, 1)
	go func() {
		// script gives the plugin a terminal.
		hesitant <- c.oncall.Shell(t, fmt.Sprintf(`(echo y; until [ -e %s ]; do sleep 0.2; done; echo n) | script -qec "%s" /dev/null`, answerNow, c.command("rollback")))
	}()
	cluster.Eventually(t, func() error {
		return lacks(c.oncall.Kubectl(t, "get", "breakglasses", "--output=jsonpath={.items[*].status.rollback.phase}").Stdout, "Rehearsed")
	})
	time.Sleep(3 * time.Second) // Nothing shows when the plugin has come to its question.
	second := c.User(t, uniqueName("second")+"@example.com").Grant(t, name, "edit", cluster.Responder).In(t, name)
	second.Shell(t, c.command("rollback", "--yes")).Must(t)
	cluster.Must(t, os.WriteFile(answerNow, nil, 0o600))
	wantSaid(t, <-hesitant, []string{"another rollback of this app"})
	c.run(t, "kubectl gitonly status", "Paused: ")
	c.wantGoodRelease(t)
}
