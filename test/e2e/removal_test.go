package e2e

import (
	"errors"
	"regexp"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const uninstall = "helm uninstall gitonly --namespace gitonly-system"

// quoted is the command that a message has between backticks, and that starts so.
func (i *incident) quoted(message, start string) string {
	i.t.Helper()
	found := regexp.MustCompile("`(" + regexp.QuoteMeta(start) + "[^`]*)`").FindStringSubmatch(message)
	if found == nil {
		i.t.Fatalf("there is no %q in:\n%s", start, message)
	}
	return found[1]
}

// removalIs waits until the API server refuses, or allows, the removal of gitonly.
func (i *incident) removalIs(refused bool) {
	i.t.Helper()
	i.soon(func() error {
		if result := i.world.Admin.Shell(i.t, "kubectl delete namespace/gitonly-system --dry-run=server"); result.OK() == refused {
			return errors.New(result.String())
		}
		return nil
	})
}

func (i *incident) isResumedSoon() {
	i.t.Helper()
	i.soon(func() error {
		if i.suspension() != "" {
			return errors.New("the Kustomization is still suspended")
		}
		return nil
	})
}

func TestNothingThatWouldLeaveAnAppPausedForEverIsLetThrough(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{Controllers: true}, cluster.Values{"replicas": 1, "shutdownDelay": "0s"})
	i := w.newIncident(t, standin.Flux).colleague("lead", cluster.Everywhere)
	admin, pause, pauses := i.as(w.Admin), "kubectl gitonly pause --reason INC-42 --app "+i.Name, "pauses Kustomization flux-system/"+i.Name
	operator := i.as(w.ServiceAccount(t, "default", "janitor").Grant(t, cluster.Everywhere, "cluster-admin"))
	i.soonRuns(pause)
	i.removalIs(true)

	admin.fails("kubectl delete breakglasses --all -A", pauses)
	operator.fails("kubectl delete breakglasses --all -A", pauses)
	admin.fails("kubectl delete crds --selector=app.kubernetes.io/name=gitonly", "would delete gitonly's records")
	admin.fails("kubectl delete namespace gitonly-system", pauses)
	refusal := admin.fails(uninstall, pauses)
	admin.run("helm status gitonly --namespace gitonly-system", "STATUS: deployed")
	w.guard.Upgrade(t, cluster.Values{"clusterName": "still-upgradable"})

	t.Log("The command in the refusal ends the pause, and then nothing is refused.")
	i.run(i.quoted(refusal, "kubectl gitonly close"))
	i.removalIs(false)
	if got := i.suspension(); got != "" {
		t.Errorf("spec.suspend is %q", got)
	}
	admin.run("kubectl delete breakglasses --all -A")

	t.Log("The emergency group passes, and the pause ends with its record.")
	i.soonRuns(pause)
	i.as(w.lastResort(t)).run("kubectl delete breakglasses --all -A", "still needed")
	i.isResumedSoon()

	t.Log("A guard that is down says the same, and how to remove it all the same.")
	i.soonRuns(pause)
	i.removalIs(true)
	w.guard.Kill()
	operator.fails("kubectl delete breakglasses --all -A", "failed calling webhook")
	admin.run(i.quoted(admin.fails(uninstall, pauses), "kubectl delete"))
	i.removalIs(false)
	admin.run(uninstall, pauses, "kubectl gitonly doctor")
	report := admin.fails("kubectl gitonly doctor --skip=guard-missing", "was suspended by gitonly, and no guard is ending that")
	admin.run(regexp.MustCompile(`kubectl patch kustomization.*suspend.*`).FindString(report))
	if got := i.suspension(); got != "" {
		t.Errorf("after doctor's command, spec.suspend is %q", got)
	}
}

func TestANamespaceWhoseAppIsPausedCanBeDeletedAndThePauseEnds(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	i := w.newIncident(t, standin.Flux).withStockRights()
	pause := "kubectl gitonly pause --reason INC-42 --app " + i.Name
	i.grantAsAdvised(i.soonFails(pause, "You may not get or patch"))
	i.soonRuns(pause)
	i.as(w.lastResort(t)).run("kubectl delete --timeout=2m namespace/" + i.Name)
	i.isResumedSoon()
}

// orphanedPause sets the fields as a rollback of this version and of the last one does.
func (c *clinic) orphanedPause(t *testing.T) {
	c.admin(t, `kubectl -n flux-system patch kustomization/tidy --type=merge -p '{"spec": {"suspend": true}}'`)
	c.examine(t, c.Admin).passes(t, "orphaned-pause")
	c.admin(t, `kubectl -n flux-system patch kustomization/tidy --type=merge -p '{"spec": {"suspend": null}}'`)

	for _, manager := range []string{"gitonly-pause", "kubectl-gitonly-pause"} {
		patch := "kubectl -n flux-system patch --type=merge --field-manager=" + manager
		c.admin(t, patch+` gitrepository/tidy -p '{"spec": {"ref": {"commit": "abc"}}}' && `+patch+` kustomization/tidy -p '{"spec": {"suspend": true}}'`)
		c.follow(t, c.examine(t, c.Admin).finds(t, "orphaned-pause",
			`GitRepository flux-system/tidy was pinned by gitonly to "abc"`, "Kustomization flux-system/tidy was suspended by gitonly, and no window")...)
		c.admin(t, "! kubectl -n flux-system get gitrepository/tidy kustomization/tidy -o jsonpath='{..spec}' | grep -e suspend -e commit")
	}
}
