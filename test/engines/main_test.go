// Package engines tests the guard against real Argo CD and real Flux. See docs/dev/testing.md.
package engines

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/gitserver"
	"gitonly.dev/gitonly/test/standin"
)

// crdsVariable names the folder that holds the engines' own CRDs, as YAML files. Argo CD can do without.
const crdsVariable = "GITONLY_ENGINE_CRDS"

// fullSuite is set by make test-engines. It adds the long tests, and a missing engine is then a failure.
var fullSuite = os.Getenv("GITONLY_ENGINES") == "all"

// suite outlives every test, so what it starts is shared.
var suite cluster.T

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are cores. The flag -parallel still counts.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	os.Exit(cluster.Main(func(t cluster.T) int {
		suite = t
		if fullSuite {
			return argocd.Run(t, argocd.FromPath, m.Run)
		}
		return argocd.Run(t, argocd.FromCondaForge, m.Run)
	}))
}

func onlyInFullSuite(t *testing.T) {
	t.Helper()
	if !fullSuite {
		t.Skip("this is long, so only make test-engines runs it")
	}
}

// installProvidedCRDs installs those of the named CRDs that are in the folder.
func (w *world) installProvidedCRDs(t cluster.T, names ...string) {
	t.Helper()
	provided := providedCRDs(t)
	for _, name := range names {
		if crd := provided[name]; crd != nil {
			cluster.Must(t, client.IgnoreAlreadyExists(w.Client.Create(t.Context(), crd.DeepCopy())))
			standin.WaitUntilServed(t, w.Client, crd)
		}
	}
}

var providedCRDs = shared(func(t cluster.T) map[string]*standin.Object {
	crds, dir := map[string]*standin.Object{}, os.Getenv(crdsVariable)
	if dir == "" {
		return crds
	}
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	cluster.Must(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		cluster.Must(t, err)
		for _, object := range standin.Parse(t, string(content)) {
			crds[object.GetName()] = object
		}
	}
	return crds
})

// world is a cluster with a Git server.
type world struct {
	*cluster.Cluster
	git *gitserver.Server
	// developer may edit anything, but may not break glass.
	developer *cluster.User
	// timer stands in for Flux's intervals, which go on while the guard is down.
	timer client.Client
	// hub has the engines and the owners. It is the world itself, unless that is a spoke.
	hub *world
	// guard is nil until one is installed.
	guard *cluster.Guard
}

func newWorld(t cluster.T) *world {
	t.Helper()
	c := cluster.Start(t, cluster.Options{Controllers: true})
	w := &world{
		Cluster:   c,
		git:       gitserver.Start(t, c),
		developer: c.User(t, "dev@example.com").Grant(t, cluster.Everywhere, cluster.Editor),
		timer:     c.User(t, "timer@example.com", "gitonly:emergency", "system:masters").Client(t),
	}
	w.hub = w
	return w
}

// responder may edit and break glass in one namespace, or everywhere.
func (w *world) responder(t cluster.T, namespace string) *cluster.User {
	t.Helper()
	return w.User(t, uniqueName("oncall")+"@example.com").Grant(t, namespace, cluster.Editor, cluster.Responder)
}

// The guard starts before either engine, so it must notice their CRDs when they arrive.
// A test that stops this guard, or takes something from it, must not be parallel.
var (
	sharedWorld = shared(func(t cluster.T) *world {
		w := newWorld(t)
		// The link's pod runs only once a test asks for a spoke.
		sharedGuard = w.InstallGuard(t, cluster.GuardOptions{Values: cluster.WithLink()})
		w.guard = sharedGuard
		w.wantNoSignOfHubAtTheEnd(t)
		return w
	})
	sharedGuard *cluster.Guard
)

// shared starts something on first use, for the rest of the suite.
func shared[V any](start func(t cluster.T) V) func(t cluster.T) V {
	get := sync.OnceValues(func() (value V, err error) {
		err = cluster.Try(suite, func(t cluster.T) { value = start(t) })
		return value, err
	})
	return func(t cluster.T) V {
		t.Helper()
		value, err := get()
		cluster.Must(t, err)
		return value
	}
}

var names atomic.Int32

func uniqueName(prefix string) string { return fmt.Sprintf("%s-%d", prefix, names.Add(1)) }

// logOnFailure shows the warnings and errors in the processes' logs that name something, if t fails.
func logOnFailure(t *testing.T, name string, processes ...*cluster.Process) {
	t.Helper()
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		aboutIt := regexp.MustCompile(`\b` + name + `\b`)
		for _, process := range processes {
			var lines []string
			for line := range strings.Lines(process.Log()) {
				if aboutIt.MatchString(line) && !strings.Contains(line, `"level":"info"`) {
					lines = append(lines, fmt.Sprintf("%.500s", strings.TrimSpace(line)))
				}
			}
			t.Log("\n" + cluster.Tail(strings.Join(lines, "\n"), 6))
		}
	})
}
