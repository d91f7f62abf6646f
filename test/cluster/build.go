package cluster

import (
	"os"
	"os/exec"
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

// FirstRelease is the commit of 0.1.0.
const FirstRelease = "bd9972d"

// SecondRelease is the commit of 0.2.0.
const SecondRelease = "3b0d8bb"

// Release returns the chart and the guard of an earlier commit, which it builds once. It skips t, in
// CI too, where there is no such commit to build: in a shallow clone, or in an unpacked archive.
func Release(t T, commit string) GuardOptions {
	t.Helper()
	root := Root(t)
	if _, err := output(command("git", "-C", root, "cat-file", "-e", commit+"^{commit}")); err != nil {
		t.Skipf("this needs a clone with its history, as git fetch --unshallow makes it: %v", err)
	}
	dir, err := cached("release-"+commit, func(dir string) error {
		archive := dir + ".tar"
		defer os.Remove(archive)
		build := command("go", "build", "-C", dir, "-buildvcs=false", "-o", "gitonly", "./cmd/gitonly")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		for _, step := range []*exec.Cmd{
			command("git", "-C", root, "archive", "--prefix", filepath.Base(dir)+"/", "--output", archive, commit),
			command("tar", "-x", "-f", archive, "-C", filepath.Dir(dir)),
			build,
		} {
			if _, err := output(step); err != nil {
				return err
			}
		}
		return nil
	})
	Must(t, err)
	return GuardOptions{Chart: filepath.Join(dir, "charts", "gitonly"), Binary: filepath.Join(dir, "gitonly")}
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
