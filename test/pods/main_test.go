// Package pods runs the image and the packaged chart under a real kubelet. It needs root, so only make test-pods runs it.
package pods

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/node"
)

const (
	repository = "registry.example.com/gitonly"
	// version is what this checkout is packaged as. It is later than the first release's, so that its image has another tag.
	version      = "0.3.0-pods"
	firstVersion = "0.1.0"
)

func TestMain(m *testing.M) {
	if os.Getenv("GITONLY_PODS") == "" {
		fmt.Println("skipped: make test-pods runs this package")
		return
	}
	os.Exit(cluster.Main(func(t cluster.T) int { return node.Isolated(t, func() { build(t) }, m.Run) }))
}

// built is the path of a file that build has made.
func built(t cluster.T, name string) string {
	return filepath.Join(cluster.Root(t), "bin", "test", "pods", name)
}

func build(t cluster.T) {
	cluster.Release(t, cluster.FirstRelease)
	cluster.PluginBinary(t)
	for _, args := range [][]string{
		{"run", "./hack/dist", "-version", version, "-out", built(t, ""), "-image-platforms=linux/" + runtime.GOARCH, "-plugin-platforms=", "-trimpath=false"},
		{"build", "-buildvcs=false", "-o", built(t, "pause"), "./test/node/pause"},
	} {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir, command.Env = cluster.Root(t), append(os.Environ(), "CGO_ENABLED=0")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
}
