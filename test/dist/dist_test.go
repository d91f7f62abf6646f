//go:build linux

// Package dist tests a release as its users get it. It builds for this machine only.
package dist

import (
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const (
	version  = "1.2.3-rc.1"
	platform = runtime.GOOS + "/" + runtime.GOARCH
)

func command(t *testing.T, folder, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	// No stored credentials of the user's are read, let alone sent.
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "CGO_ENABLED=0", "DOCKER_CONFIG="+emptyDockerConfig(t))
	return cmd
}

func emptyDockerConfig(t *testing.T) string {
	folder := t.TempDir()
	cluster.Must(t, os.WriteFile(filepath.Join(folder, "config.json"), []byte("{}"), 0o600))
	return folder
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// dist leaves out -trimpath, which would compile every dependency again.
func dist(t *testing.T, out string, args ...string) *exec.Cmd {
	return command(t, cluster.Root(t), "go", append([]string{
		"run", "./hack/dist", "-out", out, "-version", "v" + version, "-trimpath=false",
		"-image-platforms", platform, "-plugin-platforms", platform, "-base-url", "https://downloads.example.com/gitonly/",
	}, args...)...)
}

func unpack(t *testing.T, archive string) string {
	t.Helper()
	folder := t.TempDir()
	output(t, command(t, folder, "tar", "-xf", archive))
	return folder
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	cluster.Must(t, err)
	return content
}

func namesIn(t *testing.T, folder string) []string {
	t.Helper()
	entries, err := os.ReadDir(folder)
	cluster.Must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// pullGuard does what a node would, and returns the path of the image's entry point.
func pullGuard(t *testing.T, reference string) string {
	t.Helper()
	parsed, err := name.ParseReference(reference, name.StrictValidation)
	cluster.Must(t, err)
	image, err := remote.Image(parsed, remote.WithPlatform(v1.Platform{OS: runtime.GOOS, Architecture: runtime.GOARCH}))
	cluster.Must(t, err)
	cluster.Must(t, validate.Image(image))
	config, err := image.ConfigFile()
	cluster.Must(t, err)

	root := t.TempDir()
	untar := command(t, root, "tar", "-x")
	untar.Stdin = mutate.Extract(image)
	output(t, untar)
	if files := namesIn(t, root); config.Config.User != "65532:65532" || len(files) != 1 {
		t.Errorf("the image runs as %q and holds %q", config.Config.User, files)
	}
	return filepath.Join(root, config.Config.Entrypoint[0])
}

func TestAnAdminBuildsAndInstallsARelease(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	team, out := server.Listener.Addr().String()+"/team", t.TempDir()
	printed := output(t, dist(t, out, "-push", team))

	t.Run("the pushed image and the packaged chart deny a hand edit", func(t *testing.T) {
		image := team + "/gitonly:" + version
		guard := pullGuard(t, image)
		if got := output(t, command(t, out, guard, "version")); !strings.Contains(got, "v"+version) {
			t.Errorf("the guard's version is %q", got)
		}

		c := cluster.Start(t, cluster.Options{})
		gitops := standin.Install(t, c)
		c.InstallGuard(t, cluster.GuardOptions{
			Chart: filepath.Join(out, "gitonly-"+version+".tgz"), Binary: guard,
			Values: cluster.Values{"replicas": 1, "shutdownDelay": "0s", "image": cluster.Values{"repository": team + "/gitonly"}},
		})
		var deployment appsv1.Deployment
		cluster.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: cluster.GuardNamespace, Name: cluster.GuardName}, &deployment))
		if got := deployment.Spec.Template.Spec.Containers[0].Image; got != image {
			t.Errorf("the chart asks for %s, but %s was pushed", got, image)
		}

		gitops.Deploy(t, standin.Flux, "shop", standin.Shop(t, "shop").Only(t, "Deployment/checkout"))
		result := c.Admin.In(t, "shop").Kubectl(t, "scale", "deploy/checkout", "--replicas=10")
		if result.OK() || !strings.Contains(result.Stderr, "spec.replicas: 3 -> 10") {
			t.Errorf("want a denial: %s", result)
		}
	})

	t.Run("the printed values pin the pushed image", func(t *testing.T) {
		values := strings.Fields(regexp.MustCompile(`--set .*`).FindString(printed))
		rendered := output(t, command(t, out, "helm", append([]string{"template", "gitonly-" + version + ".tgz", "--kube-version=1.30.0"}, values...)...))
		pinned := regexp.MustCompile(`image: "(.*@sha256:.*)"`).FindStringSubmatch(rendered)
		if pinned == nil {
			t.Fatalf("%v pin no image", values)
		}
		if got := output(t, command(t, out, pullGuard(t, pinned[1]), "version")); !strings.Contains(got, "v"+version) {
			t.Errorf("the guard's version is %q", got)
		}
	})

	t.Run("the image archive is the image that was pushed", func(t *testing.T) {
		index, err := layout.ImageIndexFromPath(unpack(t, filepath.Join(out, "gitonly_"+version+"_image.tar")))
		cluster.Must(t, err)
		cluster.Must(t, validate.Index(index))
		manifest, err := index.IndexManifest()
		cluster.Must(t, err)
		if digest := manifest.Manifests[0].Digest.String(); !strings.Contains(printed, "image.digest="+digest) {
			t.Errorf("the archive holds %s, but:\n%s", digest, printed)
		}
	})

	t.Run("the krew manifest leads to a plugin that runs and completes", func(t *testing.T) {
		var manifest struct {
			Spec struct {
				Platforms []struct{ URI, SHA256, Bin string }
			}
		}
		cluster.Must(t, yaml.Unmarshal(readFile(t, out, "gitonly.yaml"), &manifest))
		download := manifest.Spec.Platforms[0]
		archive := strings.TrimPrefix(download.URI, "https://downloads.example.com/gitonly/")
		if got := output(t, command(t, out, "sha256sum", archive)); strings.Fields(got)[0] != download.SHA256 {
			t.Errorf("the manifest has the checksum %s for %s", download.SHA256, got)
		}

		folder, kubectl := unpack(t, filepath.Join(out, archive)), cluster.Program(t, "kubectl")
		if got := output(t, command(t, out, filepath.Join(folder, download.Bin), "version")); got != "kubectl-gitonly v"+version+"\n" {
			t.Errorf("the plugin's version is %q", got)
		}
		complete := command(t, out, kubectl, "__complete", "gitonly", "aud")
		complete.Env = []string{"PATH=" + folder + ":" + filepath.Dir(kubectl), "HOME=" + folder}
		if got := output(t, complete); !strings.Contains(got, "audit\t") {
			t.Errorf("kubectl completes to %q", got)
		}
	})

	t.Run("the checksums cover every file, and a second build has the same", func(t *testing.T) {
		checked := output(t, command(t, out, "sha256sum", "--check", "checksums.txt"))
		if files := namesIn(t, out); strings.Count(checked, "\n") != len(files)-1 {
			t.Errorf("of %q, these were checked:\n%s", files, checked)
		}
		again := t.TempDir()
		output(t, dist(t, again))
		if first, second := readFile(t, out, "checksums.txt"), readFile(t, again, "checksums.txt"); !bytes.Equal(first, second) {
			t.Errorf("first:\n%s\nthen:\n%s", first, second)
		}
	})
}

func TestAMaintainersMistakeIsNamedBeforeAnythingIsBuilt(t *testing.T) {
	for mistake, want := range map[string]string{
		"-version=1.2":                  "is not like 1.2.3",
		"-push=127.0.0.1:0/Team":        "is not like registry.example.com/team",
		"-plugin-platforms=linux":       "is not like linux/amd64",
		"-image-platforms=darwin/arm64": "linux only",
	} {
		out := t.TempDir()
		if got, err := dist(t, out, mistake).CombinedOutput(); err == nil || !strings.Contains(string(got), want) || len(namesIn(t, out)) > 0 {
			t.Errorf("%s: %v, and wrote %q:\n%s", mistake, err, namesIn(t, out), got)
		}
	}
}

func TestGoInstallGivesAUserTheTwoProgramsAndNoOther(t *testing.T) {
	bin := t.TempDir()
	install := command(t, cluster.Root(t), "go", "install", "./cmd/...")
	install.Env = append(install.Env, "GOBIN="+bin)
	output(t, install)
	if got := namesIn(t, bin); !slices.Equal(got, []string{"gitonly", "kubectl-gitonly"}) {
		t.Errorf("it installed %q", got)
	}
}

func TestAUsersPluginComesWithoutThePolicyEngine(t *testing.T) {
	if packages := output(t, command(t, cluster.Root(t), "go", "list", "-deps", "./cmd/kubectl-gitonly")); strings.Contains(packages, "open-policy-agent") {
		t.Error("the plugin imports OPA")
	}
}
