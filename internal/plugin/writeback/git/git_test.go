package git

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
)

func TestThePullRequestLinkFitsTheHost(t *testing.T) {
	const offer = "remote: Create a pull request:\nremote:   https://git.example.com/a/b/compare/main...gitonly/x  \n"
	for url, want := range map[string]string{
		"https://github.com/a/b.git":                    "https://github.com/a/b/compare/prod...gitonly/x?expand=1",
		"git@github.com:a/b.git":                        "https://github.com/a/b/compare/prod...gitonly/x?expand=1",
		"ssh://git@gitlab.example.com:2222/a/b/c":       "https://gitlab.example.com/a/b/c/-/merge_requests/new?merge_request%5Bsource_branch%5D=gitonly%2Fx&merge_request%5Btarget_branch%5D=prod",
		"https://me:token@bitbucket.org/a/b/":           "https://bitbucket.org/a/b/pull-requests/new?dest=prod&source=gitonly%2Fx",
		"https://bitbucket.example.com/scm/ops/b.git":   "https://bitbucket.example.com/projects/OPS/repos/b/pull-requests?create&sourceBranch=refs%2Fheads%2Fgitonly%2Fx&targetBranch=refs%2Fheads%2Fprod",
		"http://gitea.example.com:3000/a/b.git":         "http://gitea.example.com:3000/a/b/compare/prod...gitonly/x",
		"git@ssh.dev.azure.com:v3/org/ops/b":            "https://dev.azure.com/org/ops/_git/b/pullrequestcreate?sourceRef=gitonly%2Fx&targetRef=prod",
		"https://org.visualstudio.com/ops/_git/b":       "https://dev.azure.com/org/ops/_git/b/pullrequestcreate?sourceRef=gitonly%2Fx&targetRef=prod",
		"http://gitea-http.gitea.svc:3000/a/b":          "https://git.example.com/a/b/compare/main...gitonly/x",
		"https://git.example.com/only/the/server/knows": "https://git.example.com/a/b/compare/main...gitonly/x",
	} {
		if got := pullRequestLink(url, "prod", "gitonly/x", offer); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", url, got, want)
		}
	}
	if got := pullRequestLink("https://git.example.com/a/b", "prod", "gitonly/x", ""); got != "" {
		t.Errorf("guessed %s", got)
	}
}

func TestOneRepositoryHasManyURLs(t *testing.T) {
	want := identify("https://github.com/shop/config")
	for url, isSame := range map[string]bool{
		"git@github.com:shop/config.git": true, "ssh://git@github.com:22/Shop/config/": true, "https://me@GitHub.com/shop/config.git": true,
		"https://github.com/shop/config-old": false, "https://gitlab.com/shop/config": false,
	} {
		if (identify(url) == want) != isSame {
			t.Errorf("%s is %s", url, identify(url))
		}
	}
}

func mustGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := run(t.Context(), dir, append([]string{"-c", "user.name=Developer", "-c", "user.email=dev@example.com"}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func mustWrite(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

// newRepository has the branches main and prod, and the tag v1. The user has no settings of their own.
func newRepository(t *testing.T) string {
	t.Helper()
	config := filepath.Join(t.TempDir(), "config")
	mustWrite(t, config, "[user]\nuseConfigOnly = true\n")
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir := t.TempDir()
	mustGit(t, dir, "init", "--initial-branch=main")
	for _, ref := range [][]string{{"tag", "v1"}, {"branch", "prod"}, {"status"}} {
		mustWrite(t, filepath.Join(dir, "values.yaml"), dir+strings.Join(ref, " "))
		mustGit(t, dir, "add", ".")
		mustGit(t, dir, "commit", "--message=Change")
		mustGit(t, dir, ref...)
	}
	return dir
}

func cloneOf(t *testing.T, url string) string {
	t.Helper()
	dir := t.TempDir()
	mustGit(t, dir, "clone", url, ".")
	return dir
}

// deliver does what the plugin does, with an edit of one file.
func deliver(t *testing.T, options Options, source v1alpha1.Source) ([]Commit, error) {
	t.Helper()
	options.Progress = func(string) {}
	w, err := Open(t.Context(), options)
	if err != nil {
		return nil, err
	}
	defer w.Close(t.Context())
	if _, err := w.Expect(t.Context(), []v1alpha1.Source{source}); err != nil {
		return nil, err
	}
	dir, err := w.Checkout(t.Context(), source)
	if err != nil {
		return nil, err
	}
	mustWrite(t, filepath.Join(dir, "values.yaml"), "fixed")
	return w.Record(t.Context(), []gitedit.File{{Dir: dir, Path: "values.yaml"}}, Change{Message: "--amend $(true)", Topic: "--Check out", Author: "oncall@example.com"})
}

func TestAPushMakesOneNewBranchFromWhatTheEngineDeploys(t *testing.T) {
	for revision, c := range map[string]struct{ parent, base, pinnedTo string }{
		"HEAD": {"main", "main", ""}, "prod": {"prod", "prod", ""}, "refs/heads/prod": {"prod", "prod", ""}, "v1": {"v1", "main", "v1"},
	} {
		t.Run(revision, func(t *testing.T) {
			url := newRepository(t)
			before := mustGit(t, url, "rev-parse", "main", "prod")
			for _, existed := range []bool{false, true} {
				commits, err := deliver(t, Options{Push: true}, v1alpha1.Source{URL: url, Revision: revision})
				if err != nil {
					t.Fatal(err)
				}
				got := commits[0]
				if !strings.HasPrefix(got.Branch, "gitonly/check-out-") || got.Base != c.base || got.PinnedTo != c.pinnedTo || got.Existed != existed {
					t.Errorf("got %+v", got)
				}
				want := got.Commit + " " + mustGit(t, url, "rev-parse", c.parent) + " oncall@example.com --amend $(true)"
				if pushed := mustGit(t, url, "log", "-1", "--format=%H %P %ae %s", got.Branch); pushed != want {
					t.Errorf("pushed %s, want %s", pushed, want)
				}
			}
			if mustGit(t, url, "rev-parse", "main", "prod") != before {
				t.Error("a branch of the engine's moved")
			}
		})
	}
}

func TestAPushFromACheckoutLeavesItAndItsOwnCommitsAlone(t *testing.T) {
	url := newRepository(t)
	dir := cloneOf(t, url)
	mustGit(t, dir, "commit", "--allow-empty", "--message=Private")
	state := func() string {
		return mustGit(t, dir, "status", "--branch", "--short") + mustGit(t, dir, "worktree", "list")
	}
	before := state()

	hook := filepath.Join(url, ".git/hooks/pre-receive")
	mustWrite(t, hook, "#!/bin/sh\necho 'pushes are frozen' >&2; exit 1\n")
	if _, err := deliver(t, Options{Dir: dir, Push: true}, v1alpha1.Source{URL: url, Revision: "main"}); err == nil || !strings.Contains(err.Error(), "pushes are frozen") {
		t.Errorf("got %v, want the server's reason", err)
	}
	mustWrite(t, hook, "#!/bin/sh\n")
	commits, err := deliver(t, Options{Dir: dir, Push: true}, v1alpha1.Source{URL: url, Revision: "main"})
	if err != nil {
		t.Fatal(err)
	}
	if pushed := mustGit(t, url, "log", "--format=%s", "main.."+commits[0].Branch); pushed != "--amend $(true)" || state() != before {
		t.Errorf("pushed %q, and left %s", pushed, state())
	}
}

func TestACommitNeedsACleanCheckoutOfTheRightRepository(t *testing.T) {
	url := newRepository(t)
	dirty, mirror := cloneOf(t, url), cloneOf(t, cloneOf(t, url))
	mustWrite(t, filepath.Join(dirty, "notes"), "")
	for dir, reason := range map[string]string{
		cloneOf(t, url): "", mirror: "", dirty: "uncommitted changes",
		cloneOf(t, newRepository(t)): "not the app's repository", t.TempDir(): "not a Git checkout",
	} {
		commits, err := deliver(t, Options{Dir: dir, Commit: true}, v1alpha1.Source{URL: url, Revision: "main"})
		switch {
		case reason != "" && (err == nil || !strings.Contains(err.Error(), reason)):
			t.Errorf("got %v, want %q", err, reason)
		case reason == "" && (err != nil || commits[0].Commit != mustGit(t, dir, "rev-parse", "HEAD") || mustGit(t, dir, "status", "--short") != ""):
			t.Errorf("got %v and %+v", err, commits)
		}
	}
}

func TestTextFromTheClusterIsNeverAnOptionOfGit(t *testing.T) {
	url := newRepository(t)
	for source, reason := range map[v1alpha1.Source]string{
		{URL: "--upload-pack=true"}:                 "not the URL of a Git repository",
		{URL: "ext::true"}:                          "not the URL of a Git repository",
		{URL: "ssh://-V/x"}:                         "not the URL of a Git repository",
		{URL: url, Revision: "--upload-pack=true"}:  "has no branch or tag",
		{URL: url, Revision: "main:refs/heads/new"}: "has no branch or tag",
	} {
		if _, err := deliver(t, Options{Push: true}, source); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want %q", source, err, reason)
		}
	}
}

func TestAMissingGitIsNamedOnlyWhereItIsNeeded(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := Open(t.Context(), Options{Push: true}); !errors.Is(err, ErrMissing) {
		t.Errorf("got %v", err)
	}
	if _, err := Open(t.Context(), Options{Dir: t.TempDir()}); err != nil {
		t.Errorf("got %v", err)
	}
}

func TestALinkLeadsToWhereTheUserReachesAHostInsideTheCluster(t *testing.T) {
	const deployed = "http://gitea-http.gitea.svc:3000/a/b"
	if got := pullRequestLink(deployed, "main", "x", "remote: "+deployed+"/compare/main...x\n"); got != "" {
		t.Errorf("nobody can open %s", got)
	}
	if got := pullRequestLink(siteOf(deployed, "https://gitea.example.com/a/b"), "main", "x", ""); got != "https://gitea.example.com/a/b/compare/main...x" {
		t.Errorf("got %s", got)
	}
}

func TestAnAppThatIsPinnedToAShortHashGetsABranchFromIt(t *testing.T) {
	url := newRepository(t)
	pinned := mustGit(t, url, "rev-parse", "--short=7", "v1")
	commits, err := deliver(t, Options{Push: true}, v1alpha1.Source{URL: url, Revision: pinned})
	if err != nil || commits[0].PinnedTo != pinned || !strings.HasPrefix(mustGit(t, url, "rev-parse", commits[0].Branch+"^"), pinned) {
		t.Errorf("got %+v, %v", commits, err)
	}
}

func TestACopyHasItsSubmodules(t *testing.T) {
	charts, url := newRepository(t), newRepository(t)
	mustGit(t, url, "config", "--global", "protocol.file.allow", "always")
	mustGit(t, url, "submodule", "add", charts, "charts")
	mustGit(t, url, "commit", "--message=Add the charts")
	w, _ := Open(t.Context(), Options{Progress: func(string) {}})
	defer w.Close(t.Context())
	dir, err := w.Copy(t.Context(), v1alpha1.Source{URL: url, Revision: "main"})
	if _, missing := os.Stat(filepath.Join(dir, "charts/values.yaml")); err != nil || missing != nil {
		t.Error(err, missing)
	}
}

func TestOnlyAppsOfTheSameRepositoryAndBranchGetAMerge(t *testing.T) {
	url := newRepository(t)
	for _, options := range []Options{{Push: true}, {Dir: cloneOf(t, url)}} {
		options.Progress = func(string) {}
		w, _ := Open(t.Context(), options)
		defer w.Close(t.Context())
		dir, err := w.Checkout(t.Context(), v1alpha1.Source{URL: url, Revision: "main"})
		if err != nil || w.WrongBranch() != "" {
			t.Fatal(err, w.WrongBranch())
		}
		for source, want := range map[v1alpha1.Source]bool{
			{URL: url, Revision: "HEAD"}: true, {URL: url + ".git", Revision: "refs/heads/main"}: true,
			{URL: url, Revision: "prod"}: false, {URL: url, Revision: "refs/tags/v1"}: false, {URL: url + "-other", Revision: "main"}: false,
		} {
			if w.Follows(dir, source) != want {
				t.Errorf("with the checkout %q, Follows(%s) is not %t", options.Dir, source, want)
			}
		}
	}

	w, _ := Open(t.Context(), Options{Dir: cloneOf(t, url)})
	if _, _ = w.Checkout(t.Context(), v1alpha1.Source{URL: url, Revision: "prod"}); !strings.HasSuffix(w.WrongBranch(), "is on the branch main, and the app deploys prod.") {
		t.Errorf("got %q", w.WrongBranch())
	}
}
