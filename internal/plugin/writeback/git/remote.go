package git

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"gitonly.dev/gitonly/internal/text/credential"
)

// remote is a repository on a server, as it was when it was listed.
type remote struct {
	// name is a URL, or the name of a remote of the user's checkout.
	name, url string
	// site is the URL whose host people open in a browser.
	site string
	// commits are by the full name of a branch or tag.
	commits       map[string]string
	defaultBranch string
}

func listRemote(ctx context.Context, dir, name, url string) (*remote, error) {
	listed, err := run(ctx, dir, "ls-remote", "--symref", "--", name, "HEAD", "refs/heads/*", "refs/tags/*")
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", url, err)
	}
	rewritten, _ := run(ctx, dir, "ls-remote", "--get-url", "--", name) // It has just been listed.
	r := &remote{name: name, url: url, site: siteOf(url, credential.Redact(rewritten)), commits: map[string]string{}}
	for line := range strings.Lines(listed) {
		value, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if branch, isLink := strings.CutPrefix(value, "ref: refs/heads/"); !isLink {
			r.commits[ref] = value
		} else if ref == "HEAD" {
			r.defaultBranch = branch
		}
	}
	return r, nil
}

// start is what a new branch begins at.
type start struct {
	// ref is a commit, or a name that the server itself gave.
	ref string
	// base is the branch to merge into.
	base string
	// isFollowed is set if the engine deploys what is merged into base.
	isFollowed bool
}

var (
	shortCommit  = regexp.MustCompile(`^[0-9a-f]{7,39}$`)
	commitID     = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)
	versionRange = regexp.MustCompile(`^[~^<>=*]|^v?\d+\.(?:\d+\.)?[x*]`)
)

// resolve reads a revision as the engines do.
func (r *remote) resolve(revision string) (start, error) {
	switch {
	case revision == "" && r.commits["refs/heads/master"] != "":
		revision = "master" // Flux's default
	case revision == "" || revision == "HEAD" || revision == "*":
		revision = r.defaultBranch
	}
	branch, tag := strings.TrimPrefix(revision, "refs/heads/"), "refs/tags/"+strings.TrimPrefix(revision, "refs/tags/")
	switch {
	case r.commits["refs/heads/"+branch] != "":
		return start{"refs/heads/" + branch, branch, true}, nil
	case r.commits[tag] != "":
		return start{tag, r.defaultBranch, false}, nil
	case commitID.MatchString(revision) || shortCommit.MatchString(revision):
		return start{revision, r.defaultBranch, false}, nil
	case versionRange.MatchString(revision) && r.defaultBranch != "":
		return start{"refs/heads/" + r.defaultBranch, r.defaultBranch, false}, nil
	default:
		return start{}, fmt.Errorf("%s has no branch or tag %q", r.url, revision)
	}
}
