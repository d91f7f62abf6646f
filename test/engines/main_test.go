// Package engines tests the guard against real Argo CD and real Flux. See docs/engines.md.
package engines

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// crdsVariable names the folder that holds the engines' CRDs, as YAML files.
const crdsVariable = "GITONLY_ENGINE_CRDS"

// suite outlives every test, so what it starts is shared.
var suite cluster.T

func TestMain(m *testing.M) {
	os.Exit(cluster.Main(func(t cluster.T) int {
		suite = t
		if os.Getenv(crdsVariable) == "" {
			return m.Run() // Each test skips, and says what it lacks.
		}
		// Argo CD's application controller serves its metrics on every address.
		return cluster.Isolated(t, func() { cluster.PluginBinary(t) }, m.Run)
	}))
}

// requirements are what one engine needs from this machine.
type requirements struct{ programs, crds []string }

// check skips t, and names everything that is missing.
func (r requirements) check(t cluster.T) {
	t.Helper()
	var missing []string
	for _, program := range append(r.programs, "git") {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program+" on PATH")
		}
	}
	if os.Getenv(crdsVariable) == "" {
		missing = append(missing, crdsVariable+", a folder with the CRDs "+strings.Join(r.crds, ", "))
	} else {
		found := providedCRDs(t)
		for _, name := range r.crds {
			if found[name] == nil {
				missing = append(missing, "the CRD "+name+" in "+os.Getenv(crdsVariable))
			}
		}
	}
	if len(missing) > 0 {
		t.Skipf("missing: %s", strings.Join(missing, "; "))
	}
}

func (r requirements) installCRDs(t cluster.T, c *cluster.Cluster) {
	t.Helper()
	found := providedCRDs(t)
	for _, name := range r.crds {
		cluster.Must(t, c.Client.Create(t.Context(), found[name]))
		standin.WaitUntilServed(t, c.Client, found[name])
	}
}

func providedCRDs(t cluster.T) map[string]*standin.Object {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(os.Getenv(crdsVariable), "*.yaml"))
	cluster.Must(t, err)
	crds := map[string]*standin.Object{}
	for _, file := range files {
		for _, object := range standin.Parse(t, readFile(t, file)) {
			crds[object.GetName()] = object
		}
	}
	return crds
}

func readFile(t cluster.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	cluster.Must(t, err)
	return string(content)
}

// world is a cluster with a Git server.
type world struct {
	*cluster.Cluster
	git *gitServer
	// developer may edit anything, but may not break glass.
	developer *cluster.User
}

func newWorld(t cluster.T) *world {
	t.Helper()
	c := cluster.Start(t, cluster.Options{Controllers: true})
	return &world{
		Cluster:   c,
		git:       startGitServer(t, c),
		developer: c.User(t, "dev@example.com").Grant(t, cluster.Everywhere, cluster.Editor),
	}
}

// responder may edit and break glass in one namespace, or everywhere.
func (w *world) responder(t cluster.T, namespace string) *cluster.User {
	t.Helper()
	return w.User(t, uniqueName("oncall")+"@example.com").Grant(t, namespace, cluster.Editor, cluster.Responder)
}

// The guard starts before either engine, so it must notice their CRDs when they arrive.
var (
	sharedWorld = shared(func(t cluster.T) *world {
		w := newWorld(t)
		sharedGuard = w.InstallGuard(t, cluster.GuardOptions{})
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

// logOnFailure shows the lines of the processes' logs that name something, if t fails.
func logOnFailure(t *testing.T, name string, processes ...*cluster.Process) {
	t.Helper()
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, process := range processes {
			var lines []string
			for line := range strings.Lines(process.Log()) {
				if strings.Contains(line, name) {
					lines = append(lines, fmt.Sprintf("%.500s", strings.TrimSpace(line)))
				}
			}
			t.Log("\n" + cluster.Tail(strings.Join(lines, "\n"), 6))
		}
	})
}
