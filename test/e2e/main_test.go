// Package e2e tests the chart, the guard and the plugin together, on a real API server with real kubectl.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// suite outlives every test, so what it starts is shared.
var suite cluster.T

func TestMain(m *testing.M) {
	// A third test fills the others' waits. More gain little on two cores, and risk the webhook's timeout. The flag -parallel still counts.
	if err := flag.Set("test.parallel", "3"); err != nil {
		panic(err)
	}
	os.Exit(cluster.Main(func(t cluster.T) int {
		suite = t
		return m.Run()
	}))
}

// world is a cluster with the guard, and stand-ins for both engines.
type world struct {
	*cluster.Cluster
	guard  *cluster.Guard
	gitops *standin.GitOps
}

var startSharedWorld = sync.OnceValues(func() (w *world, err error) {
	err = cluster.Try(suite, func(t cluster.T) { w = newWorld(t, cluster.Options{Controllers: true, AuditLog: true}, nil) })
	return w, err
})

// sharedWorld has the chart's defaults, the controller manager and an audit log. It starts on first
// use. A test that stops, pins or reconfigures the guard needs a newWorld instead.
func sharedWorld(t *testing.T) *world {
	t.Helper()
	w, err := startSharedWorld()
	cluster.Must(t, err)
	return w
}

// newWorld lasts until t ends. Its guard has two replicas, unless values say otherwise.
func newWorld(t cluster.T, options cluster.Options, values cluster.Values) *world {
	t.Helper()
	c := cluster.Start(t, options)
	gitops := standin.Install(t, c)
	return &world{Cluster: c, gitops: gitops, guard: c.InstallGuard(t, cluster.GuardOptions{Values: values})}
}

// shop is a deployed app in a namespace of its own, which is its people's default namespace.
type shop struct {
	*standin.App
	// developer may edit anything anywhere, but may not break glass.
	developer *cluster.User
	// responder may edit and break glass, in this namespace only.
	responder *cluster.User
}

var shops atomic.Int32

// newShop deploys a fresh copy of the shop.
func (w *world) newShop(t *testing.T, engine standin.Engine) *shop {
	t.Helper()
	return w.newShopWith(t, engine, func(all standin.Manifests) standin.Manifests { return all })
}

// newShopWith deploys what choose makes of the shop's manifests. Without the CRD and its Queue, that is much faster.
// See GitOps.Deploy for ownerPatches.
func (w *world) newShopWith(t *testing.T, engine standin.Engine, choose func(standin.Manifests) standin.Manifests, ownerPatches ...string) *shop {
	t.Helper()
	return w.newShopFrom(t, standin.RepoURL, engine, choose, ownerPatches...)
}

func (w *world) newShopFrom(t *testing.T, repoURL string, engine standin.Engine, choose func(standin.Manifests) standin.Manifests, ownerPatches ...string) *shop {
	t.Helper()
	name := fmt.Sprintf("shop-%d", shops.Add(1))
	app := w.gitops.DeployFrom(t, repoURL, engine, name, choose(standin.Shop(t, name)), ownerPatches...)
	return &shop{
		App:       app,
		developer: w.User(t, "dev@example.com").Grant(t, cluster.Everywhere, cluster.Editor).In(t, name),
		responder: w.User(t, name+"-oncall@example.com").Grant(t, name, cluster.Editor, cluster.Responder).In(t, name),
	}
}

// forEach runs a parallel subtest for each engine.
func forEach(t *testing.T, engines []standin.Engine, test func(t *testing.T, engine standin.Engine)) {
	t.Helper()
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}
