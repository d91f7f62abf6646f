package engines

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// disturbGuard kills the shared guard, or makes it hang, at random moments until the returned function is called.
func disturbGuard(t cluster.T, seed uint64) (stop func()) {
	random := rand.New(rand.NewPCG(seed, 0))
	seconds := func(from, to int) time.Duration {
		return time.Duration(from*1000+random.IntN((to-from)*1000)) * time.Millisecond
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		err := cluster.Try(t, func(t cluster.T) {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(seconds(2, 16)):
				}
				outage, length := [][2]func(cluster.T){{hang, wake}, {kill, sharedGuard.Start}}[random.IntN(2)], seconds(3, 16)
				outage[0](t)
				time.Sleep(length)
				outage[1](t)
				t.Logf("The guard was away for %s.", length)
			}
		})
		if err != nil {
			t.Errorf("disturbing the guard: %v", err)
		}
	})
	return func() { cancel(); running.Wait() }
}

// persist repeats a command, as a responder would, until it succeeds or says one of done.
func (c *child) persist(t *testing.T, command string, done ...string) {
	t.Helper()
	cluster.EventuallyWithin(t, 3*cluster.Patience, func() error {
		result := c.oncall.Shell(t, command)
		t.Logf("%.600s", result)
		if slices.ContainsFunc(done, func(text string) bool { return strings.Contains(result.Stdout+result.Stderr, text) }) {
			return nil
		}
		time.Sleep(time.Second)
		return result.Err()
	})
}

func TestAWholeIncidentLosesNothingWhileTheGuardComesAndGoes(t *testing.T) {
	onlyInFullSuite(t)
	lineages := map[string]lineage{appOfApps.name: appOfApps, nestedKustomization.name: nestedKustomization}
	for text := range strings.SplitSeq(*seeds, ",") {
		seed, err := strconv.ParseUint(text, 10, 64)
		cluster.Must(t, err)
		t.Run("seed-"+text, func(t *testing.T) {
			calm := func() {}
			defer func() { calm() }()
			sideBySide(t, []string{appOfApps.name, nestedKustomization.name}, func(sub *testing.T, name string, meet meeting) {
				playDisturbedIncident(sub, lineages[name], func() { meet(func(cluster.T) { calm = disturbGuard(t, seed) }) }, func() { meet(func(cluster.T) { calm() }) })
			})
		})
	}
}

func playDisturbedIncident(t *testing.T, l lineage, disturb, calm func()) {
	const (
		inGit, fixed, fixedAndBad = "3 x 2.8.0 BANNER=checkout LOG_LEVEL=info", "10 x 2.8.0 BANNER=hotfix LOG_LEVEL=info", "10 x 2.8.1 BANNER=hotfix LOG_LEVEL=info"
		force                     = "metadata: {annotations: {kustomize.toolkit.fluxcd.io/force: enabled}}"
	)
	oneWayKinds(t)
	c := l.deploy(t, quietShop(t, "Deployment/checkout").With(t, claim).Patch(t, "PersistentVolumeClaim/data", force))
	c.rollOut(t)
	c.getRightsFor(t, c.command("rollback", "--yes"))
	// Flux's intervals are an hour here, so this stands in for them.
	attemptUntil := func(want string) {
		cluster.EventuallyWithin(t, 3*cluster.Patience, func() error {
			c.Attempt(t)
			return lacks(describe(c.checkout(t)), want)
		})
	}
	wantUnharmed := c.bindClaim(t)
	disturb()

	c.persist(t, "kubectl scale deploy/checkout --replicas=10 2>&1 | grep 'Emergency: '")
	c.persist(t, "kubectl gitonly break-glass --app "+c.name+" --for 1h --reason INC-42")
	c.persist(t, growClaim)
	c.persist(t, "kubectl set env deploy/checkout BANNER=hotfix")
	c.persist(t, "kubectl scale deploy/checkout --replicas=10")
	states := c.watchCheckout(t)

	t.Log("A bad release rolls out beside the fixes, and is rolled back.")
	c.repo.Write(t, c.file, withBadRelease(t, standin.Parse(t, c.repo.Read(t, c.file))).YAML(t))
	c.repo.Commit(t)
	attemptUntil(fixedAndBad)
	c.persist(t, c.command("rollback", "--yes"))
	c.waitForCheckout(t, fixed)
	for end := time.Now().Add(40 * time.Second); time.Now().Before(end); time.Sleep(2 * time.Second) {
		c.parent.Attempt(t)
	}
	if got, want := states(), []string{fixed, fixedAndBad, fixed}; !slices.Equal(got, want) {
		t.Errorf("since the fix, checkout has been %q, want %q", got, want)
	}
	wantUnharmed()

	t.Log("Git is mended, and the window is closed. The volume's size never reaches Git.")
	c.repo.Git(t, "revert", "--no-edit", "HEAD")
	if app, isFlux := c.engine.(*fluxApp); isFlux {
		cluster.Must(t, app.reconcile(t, "GitRepository", c.name))
	}
	c.persist(t, "kubectl gitonly close --yes --app "+c.name, "no open window")
	time.Sleep(20 * time.Second)
	calm()
	c.waitForCheckout(t, inGit)
	c.Recover(t)
	c.rollOut(t)
	wantUnharmed()
}
