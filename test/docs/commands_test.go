// Package docs types the commands of the README and the tutorial into the cluster of make demo-up, and compares what they
// print with what the pages show. test/engines does the same for the runbook.
package docs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"gitonly.dev/gitonly/test/cluster"
)

// onlyReads matches the commands that may be repeated until Argo CD and the guard have caught up, as a reader would.
var onlyReads = regexp.MustCompile(`^kubectl (get|gitonly (status|audit|explain|drift))\b`)

func TestTheCommandsOfAPagePrintWhatItShows(t *testing.T) {
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			steps := transcript(t, page)
			terminal := startDemo(t)
			for _, step := range steps {
				patience := time.Duration(0)
				if onlyReads.MatchString(step.command) {
					patience = cluster.Patience
				}
				cluster.EventuallyWithin(t, patience, func() error {
					if printed := terminal.run(t, step.command); !shows(step.output, printed) {
						return fmt.Errorf("$ %s\n%s\nbut the page shows:\n%s", step.command, printed, step.output)
					}
					return nil
				})
			}
		})
	}
}

// These build, push or install, which other tests do for real. Here they are only rehearsed.
func TestTheSetUpCommandsNameWhatExists(t *testing.T) {
	rehearsals := strings.NewReplacer(
		"make ", "make --dry-run ", "go install ", "go list ", "helm install ", cluster.Program(t, "helm")+" template --kube-version=1.30.0 ",
		"kubectl gitonly doctor", cluster.PluginBinary(t)+" doctor --help", "source bin/demo.env", "grep -qF bin/demo.env test/demo/main.go",
	)
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		for _, block := range blocks(t, page, "sh") {
			for line := range strings.Lines(block) {
				rehearsal := rehearsals.Replace(line)
				if rehearsal == line {
					t.Fatalf("%s has a command that no test runs: %s", page, line)
				}
				command := exec.CommandContext(t.Context(), "bash", "-c", rehearsal)
				command.Dir, command.Env = cluster.Root(t), append(os.Environ(), "KUBECONFIG="+os.DevNull)
				if output, err := command.CombinedOutput(); err != nil {
					t.Errorf("%s: %s%v\n%s", page, line, err, output)
				}
			}
		}
	}
}

// terminal is a reader's shell, with none of the settings of whoever runs the test.
type terminal struct {
	home string
	// setUp are the commands so far that change the shell itself.
	setUp []string
}

// startDemo does what make demo-up does, until t ends.
func startDemo(t *testing.T) *terminal {
	t.Helper()
	dir := t.TempDir()
	program, env, logPath := filepath.Join(dir, "demo"), filepath.Join(dir, "demo.env"), filepath.Join(dir, "demo.log")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", program, "../demo").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	log, err := os.Create(logPath)
	cluster.Must(t, err)
	defer log.Close()
	demo := exec.CommandContext(t.Context(), program, "-up", "-env", env)
	demo.Stdout, demo.Stderr = log, log
	demo.Cancel = func() error { return demo.Process.Signal(syscall.SIGTERM) }
	cluster.Must(t, demo.Start())
	ended := make(chan struct{})
	go func() { _ = demo.Wait(); close(ended) }() // Its log says why.
	t.Cleanup(func() { <-ended })

	for {
		said, _ := os.ReadFile(logPath)
		if strings.Contains(string(said), "Ctrl-C removes everything") {
			if strings.Contains(string(said), "stand-in") {
				cluster.SkipOutsideCI(t, "this needs real Argo CD:\n"+string(said))
			}
			return &terminal{home: dir, setUp: []string{"source " + env}}
		}
		select {
		case <-ended:
			said, _ = os.ReadFile(logPath)
			t.Fatalf("the demo has ended:\n%s", said)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// run returns all that a command prints. A page shows no exit codes, but a command that fails says so.
func (s *terminal) run(t *testing.T, line string) string {
	t.Helper()
	if line == "# Merge the pull request." { // A reader does that on their forge.
		line = `cd "$SHOP_REPO" && git merge --quiet $(git branch --no-merged)`
	}
	command := exec.CommandContext(t.Context(), "bash", "-c", strings.Join(append(s.setUp, line), "\n"))
	command.Dir, command.Env = s.home, []string{"HOME=" + s.home, "PATH=" + os.Getenv("PATH"), "TZ=UTC"}
	printed, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatalf("%s: %v", line, err)
	}
	if strings.HasPrefix(line, "export ") {
		s.setUp = append(s.setUp, line)
	}
	return string(printed)
}
