package git

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/slice"
)

// clone is a temporary checkout: a worktree of the user's, or a shallow clone.
type clone struct {
	start
	dir      string
	remote   *remote
	revision string
	// parent is the checkout that it is a worktree of.
	parent string
}

func (c *clone) fetch(ctx context.Context) (err error) {
	if c.dir, err = os.MkdirTemp("", "gitonly-checkout-"); err != nil {
		return err
	}
	wanted, depth, head := []string{c.ref}, []string{"--depth=1"}, "FETCH_HEAD"
	// A server gives out a commit only by its whole hash, so a short one is looked for in the history of every branch and tag.
	if shortCommit.MatchString(c.ref) {
		wanted, depth, head = slice.Where(slices.Sorted(maps.Keys(c.remote.commits)), func(ref string) bool { return !strings.HasSuffix(ref, "^{}") }), nil, c.ref
	}
	steps := [][]string{
		{"init", "--quiet"},
		{"remote", "add", "--", "origin", c.remote.name}, // The user's config may depend on the remote.
		slices.Concat([]string{"fetch", "--quiet", "--no-tags"}, depth, []string{"--", "origin"}, wanted),
		{"checkout", "--quiet", "--detach", head},
	}
	if c.parent != "" {
		steps = [][]string{
			slices.Concat([]string{"fetch", "--quiet", "--no-tags", "--", c.remote.name}, wanted),
			{"worktree", "add", "--quiet", "--detach", "--", c.dir, head},
		}
	}
	for _, step := range steps {
		if _, err := run(ctx, cmp.Or(c.parent, c.dir), step...); err != nil {
			return err
		}
	}
	if _, err := os.Stat(filepath.Join(c.dir, ".gitmodules")); err == nil {
		// The engines read submodules too. If one cannot be fetched, an app that needs it names the missing file.
		_, _ = run(ctx, c.dir, "submodule", "--quiet", "update", "--init", "--recursive")
	}
	return nil
}

func (c *clone) remove(ctx context.Context) {
	if c.parent != "" {
		_, _ = run(context.WithoutCancel(ctx), c.parent, "worktree", "remove", "--force", "--", c.dir) // Git prunes it in time otherwise.
	}
	_ = os.RemoveAll(c.dir)
}
