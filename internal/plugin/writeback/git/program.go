// Package git finds, clones, commits to and pushes repositories, with the user's own git and credentials.
package git

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// ErrMissing is returned when the user has no git.
var ErrMissing = errors.New("git is not on your PATH; install it, or use --write DIR alone and commit by other means")

// command is one call of git, with no shell. Other people's text goes only after "--", or to standard input.
type command struct {
	dir, input string
	env        []string
}

func (c command) run(ctx context.Context, args ...string) (stdout, stderr string, err error) {
	var out, said strings.Builder
	cmd := exec.CommandContext(ctx, "git", append([]string{"--literal-pathspecs"}, args...)...) //nolint:gosec // See above.
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.dir, strings.NewReader(c.input), &out, &said
	cmd.Env = append(cmd.Environ(), c.env...)
	cmd.WaitDelay = time.Second // A transport that hangs keeps the output open after git is killed.
	switch err = cmd.Run(); {
	case errors.Is(err, exec.ErrWaitDelay): // It succeeded, and left a helper running, such as a shared SSH connection.
		err = nil
	case errors.Is(err, exec.ErrNotFound):
		err = ErrMissing
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case err != nil && said.Len()+out.Len() > 0:
		err = fmt.Errorf("git %s said: %s", args[0], plain.Shorten(credential.Redact(strings.TrimSpace(said.String()+out.String())), 2000))
	case err != nil:
		err = fmt.Errorf("git %s: %w", args[0], err)
	}
	return strings.TrimRight(out.String(), "\r\n"), said.String(), err
}

func run(ctx context.Context, dir string, args ...string) (string, error) {
	stdout, _, err := command{dir: dir}.run(ctx, args...)
	return stdout, err
}
