package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"gitonly.dev/gitonly/internal/plugin/session"
)

// runOffline runs a command line with a kubeconfig that has contexts, but only a closed port for a cluster.
func runOffline(t *testing.T, stdin string, commandLine ...string) (stdout, stderr string, code int) {
	t.Helper()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	const content = `{"apiVersion": "v1", "kind": "Config", "current-context": "prod",
		"clusters": [{"name": "none", "cluster": {"server": "https://127.0.0.1:0"}}],
		"contexts": [{"name": "prod", "context": {"cluster": "none", "namespace": "other"}}, {"name": "staging", "context": {"cluster": "none"}}]}`
	if err := os.WriteFile(kubeconfig, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)

	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	code = Run(t.Context(), commandLine, session.Environment{IOStreams: streams, Now: time.Now})
	return out.String(), errOut.String(), code
}

func TestKubectlCompletesVerbsAndContextsThroughALink(t *testing.T) {
	for typed, want := range map[string]string{
		"aud":                   "audit\t",
		"--context st":          "staging\n:4\n",
		"audit --verdict would": "would-deny\n:4\n",
	} {
		stdout, _, _ := runOffline(t, "", append([]string{"/usr/bin/kubectl_complete-gitonly"}, strings.Fields(typed)...)...)
		if !strings.HasPrefix(stdout, want) {
			t.Errorf("%q completes to %q, want %q", typed, stdout, want)
		}
	}
}

func TestAUserWhoMistypesAFlagSeesOneErrorAndWhereHelpIs(t *testing.T) {
	stdout, stderr, code := runOffline(t, "", "kubectl-gitonly", "version", "--shrot")
	if want := "error: unknown flag: --shrot\nSee 'kubectl gitonly version --help' for usage\n"; stdout != "" || stderr != want || code != 1 {
		t.Errorf("got %q, %q and exit code %d", stdout, stderr, code)
	}
}

func TestAnErrorKeepsItsLinesButCannotDriveTheTerminal(t *testing.T) {
	var out strings.Builder
	printError(&out, errors.New("denied\n  name: \x1b[2J\r\n"))
	if want := "error: denied\n  name: \\x1b[2J\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
