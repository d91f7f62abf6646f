package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Options say where changes are to go.
type Options struct {
	// Dir is the user's checkout, if they gave one.
	Dir string
	// URL is the repository to use where no source names one.
	URL          string
	Commit, Push bool
	Progress     func(step string)
}

// Workspace gives gitedit its checkouts. For a push, they are temporary ones, so the user's files and branch stay as they are.
type Workspace struct {
	Options
	// remotes are the names of the remotes of Dir, by identify of their URLs.
	remotes map[string]string
	// matches is set if Dir is known to be the repository of a source. isOnlyOne is set if the sources name no other.
	matches, isOnlyOne bool
	// only is that one, by identify.
	only string

	// Folder is the one of Dir that the user named, if that was not its top.
	Folder string
	// served are the sources that Dir was taken for.
	served []v1alpha1.Source
	// branch is the one that Dir is on, and defaultBranch its origin's. Either may be unknown.
	branch, defaultBranch string
	listed                map[string]*remote
	clones                []*clone
}

// Open checks all that can be checked before the sources are known. The caller must Close the workspace.
func Open(ctx context.Context, options Options) (*Workspace, error) {
	w := &Workspace{Options: options, remotes: map[string]string{}, listed: map[string]*remote{}}
	needsGit := w.Commit || w.Push
	if _, err := exec.LookPath("git"); err != nil && needsGit {
		return nil, ErrMissing
	}
	if w.Dir == "" {
		return w, nil
	}
	if _, err := os.Stat(w.Dir); err != nil {
		return nil, fmt.Errorf("cannot open the checkout %s: %w", w.Dir, err)
	}
	up, err := run(ctx, w.Dir, "rev-parse", "--show-cdup")
	switch {
	case needsGit && err != nil:
		return nil, fmt.Errorf("%s is not a Git checkout: %w", w.Dir, err)
	case needsGit:
		w.Folder, _ = run(ctx, w.Dir, "rev-parse", "--show-prefix") // It is a checkout.
		w.Dir = filepath.Join(w.Dir, up)
		if err := checkClean(ctx, w.Dir); err != nil {
			return nil, err
		}
	case err != nil || up != "":
		return w, nil //nolint:nilerr // Files can be edited in any folder.
	}
	w.branch, _ = run(ctx, w.Dir, "symbolic-ref", "--quiet", "--short", "HEAD")
	w.defaultBranch, _ = run(ctx, w.Dir, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
	w.defaultBranch = strings.TrimPrefix(w.defaultBranch, "refs/remotes/origin/")
	return w, w.readRemotes(ctx)
}

func checkClean(ctx context.Context, dir string) error {
	status, err := run(ctx, dir, "status", "--porcelain", "--untracked-files=normal")
	if err != nil || status == "" {
		return err
	}
	return fmt.Errorf("%s has uncommitted changes, so no file was changed. Commit or stash them, or use --push with no checkout:\n%s", dir, plain.Shorten(status, 500))
}

func (w *Workspace) readRemotes(ctx context.Context) error {
	names, err := run(ctx, w.Dir, "remote")
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(names) {
		written, _ := run(ctx, w.Dir, "config", "--get", "remote."+name+".url") // A remote may have none.
		rewritten, _ := run(ctx, w.Dir, "ls-remote", "--get-url", "--", name)
		for _, url := range []string{written, rewritten} {
			if url != "" && (w.remotes[identify(url)] == "" || name == "origin") {
				w.remotes[identify(url)] = name
			}
		}
	}
	return nil
}

// Expect compares the user's checkout with the repositories that the changes may belong in.
// Before a commit or a push, the wrong one is an error. Otherwise the warning says so.
func (w *Workspace) Expect(ctx context.Context, sources []v1alpha1.Source) (warning string, err error) {
	var urls []string
	for _, source := range sources {
		if source.URL != "" && !slices.ContainsFunc(urls, func(url string) bool { return identify(url) == identify(source.URL) }) {
			urls = append(urls, source.URL)
		}
	}
	if len(urls) == 1 {
		w.only = identify(urls[0])
	}
	if w.isOnlyOne = len(urls) < 2; w.Dir == "" || len(urls) == 0 {
		return "", nil
	}
	hadRemotes := len(w.remotes) > 0
	for _, url := range urls {
		if _, err := parse(url); err == nil && hadRemotes && w.remotes[identify(url)] == "" {
			// The user's url.insteadOf may lead from the engine's URL to theirs.
			if rewritten, err := run(ctx, w.Dir, "ls-remote", "--get-url", "--", url); err == nil && w.remotes[identify(rewritten)] != "" {
				w.remotes[identify(url)] = w.remotes[identify(rewritten)]
			}
		}
		w.matches = w.matches || w.remotes[identify(url)] != ""
	}
	for _, url := range urls {
		if !w.matches && (w.Commit || w.Push) && w.sharesCommit(ctx, url) {
			w.matches, w.remotes[identify(url)] = true, url
		}
	}
	switch mismatch := fmt.Sprintf("no remote of %s is %s", w.Dir, strings.Join(urls, " or ")); {
	case w.matches:
		return "", nil
	case w.Commit || w.Push:
		return "", fmt.Errorf("this is not the app's repository, so no file was changed: %s.\nIf it is a fork or a mirror of that, say so: git -C %s remote add deployed %s",
			mismatch, plain.ShellWord(w.Dir), plain.ShellWord(urls[0]))
	case hadRemotes:
		return "This may not be the app's repository: " + mismatch + ".", nil
	default:
		return "", nil
	}
}

// sharesCommit reports whether the user's checkout has the latest commit of a repository.
func (w *Workspace) sharesCommit(ctx context.Context, url string) bool {
	if _, err := parse(url); err != nil {
		return false
	}
	listed, _, err := command{dir: w.Dir, env: []string{"GIT_TERMINAL_PROMPT=0"}}.run(ctx, "ls-remote", "--", url, "HEAD")
	commit, _, _ := strings.Cut(listed, "\t")
	if err != nil || !commitID.MatchString(commit) {
		return false
	}
	_, err = run(ctx, w.Dir, "merge-base", "--is-ancestor", commit, "HEAD")
	return err == nil
}

// Checkout implements gitedit.Repositories.
func (w *Workspace) Checkout(ctx context.Context, source v1alpha1.Source) (string, error) {
	dir, err := w.checkout(ctx, source)
	if err == nil && dir == w.Dir && (source.URL != "" || source.Revision != "") {
		w.served = append(w.served, source)
	}
	return dir, err
}

func (w *Workspace) checkout(ctx context.Context, source v1alpha1.Source) (string, error) {
	switch {
	case w.Push || w.Dir == "":
		return w.Copy(ctx, source)
	case source.URL == "" || w.remotes[identify(source.URL)] != "":
		return w.Dir, nil
	case w.matches:
	case w.isOnlyOne && (w.only == "" || identify(source.URL) == w.only):
		return w.Dir, nil
	default:
		// Nothing says which of several repositories this is, but the folders that it has.
		if folder := filepath.FromSlash(strings.TrimLeft(source.Path+source.Chart, "/")); folder == "" {
			return w.Dir, nil
		} else if _, err := os.Stat(filepath.Join(w.Dir, folder)); err == nil && filepath.IsLocal(folder) {
			return w.Dir, nil
		}
	}
	return "", fmt.Errorf("it is in %s, %w than %s; give a checkout of that, or use --push", source.URL, gitedit.ErrElsewhere, w.Dir)
}

// Copy implements gitedit.Repositories.
func (w *Workspace) Copy(ctx context.Context, source v1alpha1.Source) (string, error) {
	if source.URL == "" {
		source.URL, source.Revision = w.URL, "HEAD"
	}
	if source.URL == "" && w.Dir != "" {
		source.URL, _ = run(ctx, w.Dir, "config", "--get", "remote.origin.url") // It is checked below.
	}
	if source.URL == "" {
		return "", errors.New("nothing names its repository; give a checkout with --write DIR, or a URL with --repo")
	}
	c := &clone{revision: source.Revision}
	name := w.remotes[identify(source.URL)]
	if name != "" && w.Push {
		c.parent = w.Dir
	} else if _, err := parse(source.URL); err != nil {
		return "", err
	} else {
		name = source.URL
	}

	var err error
	url := credential.Redact(source.URL)
	if c.remote = w.listed[identify(url)]; c.remote == nil {
		w.Progress("Fetching " + url)
		if c.remote, err = listRemote(ctx, c.parent, name, url); err != nil {
			return "", err
		}
		w.listed[identify(url)] = c.remote
	}
	if c.start, err = c.remote.resolve(source.Revision); err != nil {
		return "", err
	}
	if i := slices.IndexFunc(w.clones, func(other *clone) bool { return other.remote == c.remote && other.ref == c.ref }); i >= 0 {
		return w.clones[i].dir, nil
	}
	if err := c.fetch(ctx); err != nil {
		c.remove(ctx)
		return "", fmt.Errorf("cannot fetch %s: %w", url, err)
	}
	w.clones = append(w.clones, c)
	return c.dir, nil
}

// Close removes the temporary checkouts.
func (w *Workspace) Close(ctx context.Context) {
	for _, c := range w.clones {
		c.remove(ctx)
	}
}

// Describe replaces the names of temporary folders in a message with what they are checkouts of.
func (w *Workspace) Describe(message string) string {
	for _, c := range w.clones {
		message = strings.ReplaceAll(message, c.dir, c.remote.url)
	}
	return message
}
