package engines

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestARollbackFollowsTheHealthChecksOfTheBadRelease(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	app := sharedFlux(t).deployKustomization(t, uniqueName("shop"), release(t, "1"), "spec: {wait: true, timeout: 40s}")
	c := app.asChild(t)
	// There are no nodes, so the Deployment never becomes ready.
	c.commit(t, append(release(t, "2"), runbookShop(t).Only(t, "Deployment/checkout")...))
	cluster.Must(t, app.reconcile(t, "GitRepository", c.name))
	c.Admin.Kubectl(t, "wait", "-n", c.ownerNamespace, c.ownerRef, "--for=condition=Healthy=Unknown", "--timeout="+cluster.Patience.String()).Must(t)

	c.run(t, c.command("rollback", "--yes"), "Flux is waiting for health checks, with a timeout at", "is rolled back")
	c.wantLive(t, "configmap/app", versionPath, "1")
	c.wantLive(t, "deployment/checkout", namePath, "")
}

func TestARollbackFollowsAHelmUpgradeThatIsWaiting(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	app := sharedFlux(t).deployHelmRelease(t, uniqueName("shop"), release(t, "1"), "spec: {timeout: 50s, upgrade: {disableWait: false}}")
	c := app.asChild(t)
	good := c.repo.Head(t)
	c.commit(t, append(release(t, "2"), runbookShop(t).Only(t, "Deployment/checkout")...))
	cluster.Must(t, app.reconcile(t, "GitRepository", c.name))
	c.waitForLive(t, "deployment/checkout", namePath, "checkout")

	c.fails(t, c.command("pause"), "Flux is waiting for Helm's upgrade, with a timeout at", "a rollback can be queued")
	c.run(t, c.command("rollback", "--yes", "--to", good), "The rollback starts only after that", "is rolled back")
	c.wantLive(t, "configmap/app", versionPath, "1")
}

func TestWhatAPauseStallsUnderFluxIsNamedFirst(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	f := sharedFlux(t)
	app := f.deployKustomization(t, uniqueName("shop"), release(t, "1"))
	c, name := app.asChild(t), uniqueName("dependent")
	f.CreateNamespace(t, name)
	f.Admin.Apply(t, standin.Parse(t, fmt.Sprintf(kustomization, name, c.repo.URL)).Only(t, "Kustomization/"+name).
		Patch(t, "Kustomization/"+name, fmt.Sprintf("spec: {sourceRef: {name: %[1]s}, dependsOn: [{name: %[1]s}]}", c.name)).YAML(t))
	dependent := f.waitUntilReady(t, "Kustomization", name, c.repo)
	// This one has its own source, so it only needs the paused app to stay Ready.
	unharmed := f.deployKustomization(t, uniqueName("unharmed"), release(t, "1"), "spec: {dependsOn: [{name: "+c.name+"}]}")
	c.commit(t, release(t, "2"))
	c.Notice(t)
	dependent.Heal(t)

	first, _, _ := strings.Cut(c.run(t, c.command("pause"), "WILL STALL"), "is paused until")
	if !strings.Contains(first, "flux-system/"+name) || strings.Contains(first, unharmed.name) {
		t.Errorf("the pause should first name %s, and only that", name)
	}
	c.commit(t, release(t, "3"))
	cluster.Must(t, app.reconcile(t, "GitRepository", c.name))
	if err := dependent.reconcile(t, "Kustomization", name); err == nil {
		t.Error("the app that was said to stall does not")
	}
	unharmed.Notice(t)

	other := dependent.asChild(t)
	other.fails(t, other.command("rollback", "--yes"), "it would wait for Flux Kustomization flux-system/"+c.name)
	other.wantNoTrace(t)

	f.Admin.Kubectl(t, "patch", "-n", c.ownerNamespace, "gitrepository/"+c.name, "--type=merge", "--patch", "spec: {verify: {mode: Tag, secretRef: {name: keys}}}").Must(t)
	c.fails(t, c.command("rollback", "--yes"), "verifies the signatures of tags")
	if pin := standin.Field(app.read(t, "GitRepository", c.name), "spec", "ref", "commit"); pin != "" {
		t.Errorf("the source is pinned to %s", pin)
	}
}

// The GitRepository of a FluxInstance has no mark that the guard knows, so no write to it reaches the guard.
func TestAPinSurvivesFluxOperatorAndEndsUnderItsOldManagerToo(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	app := sharedFlux(t).deployKustomization(t, uniqueName("shop"), release(t, "1"))
	c := app.asChild(t)
	operator := c.PodAccount(t, standin.FluxNamespace, "flux-operator").Grant(t, cluster.Everywhere, "cluster-admin").Client(t)
	declared := standin.Parse(t, fmt.Sprintf(kustomization, c.name, c.repo.URL)).Only(t, "GitRepository/"+c.name)[0]
	standin.ApplyAsFluxOperator(t, operator, declared)
	good := c.repo.Head(t)
	c.commit(t, release(t, "2"))
	c.Notice(t)

	c.run(t, c.command("rollback", "--yes"), "is rolled back")
	standin.ApplyAsFluxOperator(t, operator, declared)
	cluster.Eventually(t, func() error {
		source := app.read(t, "GitRepository", c.name)
		if pin := standin.Field(source, "spec", "ref", "commit"); pin != good {
			t.Fatalf("after Flux Operator's apply, the pin is %q", pin)
		}
		managers := source.GetManagedFields()
		for i := range managers {
			managers[i].Manager = strings.Replace(managers[i].Manager, "gitonly-pause", "kubectl-gitonly-pause", 1)
		}
		source.SetManagedFields(managers)
		return c.Client.Update(t.Context(), source, client.FieldOwner("test"))
	})
	c.run(t, "kubectl gitonly close", "no longer pauses")
	c.waitForLive(t, "configmap/app", versionPath, "2")
}
