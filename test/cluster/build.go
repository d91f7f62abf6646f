package cluster

import (
	"os"
	"path/filepath"
	"sync"
)

// Root is the top folder of this checkout.
func Root(t T) string {
	t.Helper()
	root, err := moduleRoot()
	Must(t, err)
	return root
}

// GuardBinary builds gitonly, once, and returns its path.
func GuardBinary(t T) string {
	t.Helper()
	path, err := buildGuard()
	Must(t, err)
	return path
}

// PluginBinary builds kubectl-gitonly, once, and returns its path.
func PluginBinary(t T) string {
	t.Helper()
	path, err := buildPlugin()
	Must(t, err)
	return path
}

var (
	moduleRoot  = sync.OnceValues(func() (string, error) { return output(command("go", "list", "-m", "-f", "{{.Dir}}")) })
	buildGuard  = sync.OnceValues(func() (string, error) { return build("gitonly", os.Getenv("GITONLY_RACE") != "") })
	buildPlugin = sync.OnceValues(func() (string, error) { return build("kubectl-gitonly", false) })
)

// build writes to the same path every time, so that go build links only after a change.
func build(name string, race bool) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	path, raceFlag, cgo := builtPath(root, name), "-race=false", "CGO_ENABLED=0"
	if race {
		path, raceFlag, cgo = path+"-race", "-race", "CGO_ENABLED=1"
	}
	cmd := command("go", "build", raceFlag, "-buildvcs=false", "-o", path, "./cmd/"+name)
	cmd.Dir, cmd.Env = root, append(os.Environ(), cgo)
	return path, withLock(path+".lock", func() error {
		_, err := output(cmd)
		return err
	})
}

func builtPath(root, name string) string { return filepath.Join(root, "bin", "test", name) }
