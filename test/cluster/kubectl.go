package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Result is how a command ended. A refusal is a result, not a failure of the test.
type Result struct {
	Command  string
	Stdout   string
	Stderr   string
	ExitCode int
}

// OK reports whether the command succeeded.
func (r Result) OK() bool { return r.ExitCode == 0 }

// Err is nil if the command succeeded.
func (r Result) Err() error {
	if r.OK() {
		return nil
	}
	return errors.New(r.String())
}

// Must fails t unless the command succeeded.
func (r Result) Must(t T) Result {
	t.Helper()
	Must(t, r.Err())
	return r
}

func (r Result) String() string {
	return fmt.Sprintf("$ %s\n%s%s(exit code %d)", r.Command, r.Stdout, r.Stderr, r.ExitCode)
}

// Kubectl runs real kubectl. With "gitonly" as the first argument, that runs the plugin of this checkout.
func (u *User) Kubectl(t T, args ...string) Result {
	t.Helper()
	return u.KubectlWithInput(t, "", args...)
}

// KubectlWithInput is [User.Kubectl] with text on standard input.
func (u *User) KubectlWithInput(t T, input string, args ...string) Result {
	t.Helper()
	if slices.Index(args, "gitonly") == 0 {
		PluginBinary(t)
	}
	// Older kubectl takes whatever starts with a brace for JSON, flow-style YAML too.
	if strings.HasPrefix(strings.TrimSpace(input), "{") && !json.Valid([]byte(input)) {
		input = "---\n" + input
	}
	return u.run(t, input, filepath.Join(u.cluster.BinDir(), "kubectl"), args...)
}

// Apply runs kubectl apply on manifests, which must succeed.
func (u *User) Apply(t T, manifests string) {
	t.Helper()
	u.KubectlWithInput(t, manifests, "apply", "--filename=-").Must(t)
}

// Shell runs a command line as if it were pasted into a terminal.
func (u *User) Shell(t T, line string) Result {
	t.Helper()
	if strings.Contains(line, "kubectl gitonly") || strings.Contains(line, "kubectl-gitonly") {
		PluginBinary(t)
	}
	result := u.Run(t, "sh", "-c", line)
	result.Command = line
	return result
}

// Helm runs real helm.
func (u *User) Helm(t T, args ...string) Result {
	t.Helper()
	return u.Run(t, filepath.Join(u.cluster.BinDir(), "helm"), args...)
}

// Run runs any program with the user's kubeconfig.
func (u *User) Run(t T, program string, args ...string) Result {
	t.Helper()
	return u.run(t, "", program, args...)
}

// Env is [Cluster.Env] and the user's KUBECONFIG.
func (u *User) Env() []string { return append(u.cluster.Env(), "KUBECONFIG="+u.Kubeconfig) }

func (u *User) run(t T, input, program string, args ...string) Result {
	t.Helper()
	// A test's context has ended by the time that it cleans up, which may take a command.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*Patience)
	defer cancel()

	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.cluster.Dir, u.Env(), 5*time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	err := cmd.Run()
	result := Result{
		Command:  filepath.Base(program) + " " + strings.Join(args, " "),
		Stdout:   stdout.String(),
		Stderr:   stderr.String(),
		ExitCode: cmd.ProcessState.ExitCode(),
	}
	if result.ExitCode < 0 {
		t.Fatalf("the command did not finish: %v\n%s", errors.Join(err, ctx.Err()), result)
	}
	return result
}
