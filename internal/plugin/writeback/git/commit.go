package git

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
)

// Change describes a commit.
type Change struct {
	Message string
	// Topic goes into the name of the branch.
	Topic string
	// Author is used only if the user has not told git who they are.
	Author string
}

// Commit is a commit that was made. The rest is set if it was pushed.
type Commit struct {
	Commit string `json:"commit"`
	URL    string `json:"url,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Base is the branch to merge it into.
	Base        string `json:"base,omitempty"`
	PullRequest string `json:"pullRequest,omitempty"`
	// Existed is set if the server had this branch already, from an earlier run.
	Existed bool `json:"existed,omitempty"`
	// PinnedTo is the tag, commit or range that the engine deploys, if it does not follow Base.
	PinnedTo string `json:"pinnedTo,omitempty"`
}

// Record commits the files in each checkout that has some and, if asked to, pushes them.
// After an error, it returns the commits that were made before.
func (w *Workspace) Record(ctx context.Context, files []gitedit.File, change Change) ([]Commit, error) {
	var dirs []string
	paths := map[string][]string{}
	for _, file := range files {
		if paths[file.Dir] = append(paths[file.Dir], file.Path); len(paths[file.Dir]) == 1 {
			dirs = append(dirs, file.Dir)
		}
	}
	var commits []Commit
	for _, dir := range dirs {
		id, err := commit(ctx, dir, paths[dir], change)
		if err != nil {
			return commits, fmt.Errorf("cannot commit: %w", err)
		}
		made := Commit{Commit: id}
		if i := slices.IndexFunc(w.clones, func(c *clone) bool { return c.dir == dir }); i >= 0 && w.Push {
			w.Progress("Pushing to " + w.clones[i].remote.url)
			if made, err = w.clones[i].push(ctx, id, change.Topic); err != nil {
				return commits, err
			}
		}
		commits = append(commits, made)
	}
	return commits, nil
}

func commit(ctx context.Context, dir string, paths []string, change Change) (string, error) {
	committing := command{dir: dir, input: change.Message}
	if _, err := run(ctx, dir, "var", "GIT_COMMITTER_IDENT"); err != nil && change.Author != "" {
		for _, variable := range []string{"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"} {
			committing.env = append(committing.env, variable+"="+change.Author)
		}
	}
	_, err := run(ctx, dir, append([]string{"add", "--all", "--"}, paths...)...)
	if err == nil {
		_, _, err = committing.run(ctx, "commit", "--quiet", "--cleanup=whitespace", "--file=-")
	}
	if err != nil {
		_, unstaging := run(context.WithoutCancel(ctx), dir, append([]string{"reset", "--quiet", "--"}, paths...)...)
		return "", errors.Join(err, unstaging)
	}
	return run(ctx, dir, "rev-parse", "HEAD")
}

var unsafeInBranch = regexp.MustCompile(`[^a-z0-9]+`)

// push makes a new branch. Its name ends in a hash of the files, so the same change always gets
// the same branch, and another change never touches one that exists.
func (c *clone) push(ctx context.Context, id, topic string) (Commit, error) {
	tree, err := run(ctx, c.dir, "rev-parse", "--short=8", "HEAD^{tree}")
	if err != nil {
		return Commit{}, err
	}
	topic = unsafeInBranch.ReplaceAllString(strings.ToLower(topic), "-")
	made := Commit{Commit: id, URL: c.remote.url, Base: c.base, Branch: "gitonly/" + strings.TrimLeft(topic[:min(len(topic), 40)]+"-"+tree, "-")}
	if !c.isFollowed {
		made.PinnedTo = c.revision
	}
	ref, answer := "refs/heads/"+made.Branch, ""
	if existing := c.remote.commits[ref]; existing != "" {
		made.Commit, made.Existed = existing, true
	} else if _, answer, err = (command{dir: c.dir}).run(ctx, "push", "--no-follow-tags", "--", c.remote.name, id+":"+ref); err != nil {
		return Commit{}, fmt.Errorf("%s refused the branch %s: %w", c.remote.url, made.Branch, err)
	}
	if c.parent != "" && !made.Existed {
		_, _ = run(ctx, c.parent, "branch", "--", made.Branch, id) // It is only a convenience.
	}
	made.PullRequest = pullRequestLink(c.remote.site, c.base, made.Branch, answer)
	return made, nil
}
