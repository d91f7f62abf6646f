package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/git"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// gitFlags say how far patch and propose take a change.
type gitFlags struct {
	dir, repo                 string
	commit, push              bool
	sideEffects, postRenderer bool
}

func (g *gitFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&g.dir, "write", "", "Edit the checkout whose top folder is `DIR`")
	flags.BoolVar(&g.commit, "commit", false, "Commit in the checkout that --write names, or else in this one")
	flags.BoolVar(&g.push, "push", false, "Commit on a new branch, push that, and print the link that opens a pull request. It needs no checkout")
	flags.StringVar(&g.repo, "repo", "", "With --push, the `URL` of the repository that has the Application or HelmRelease, where the cluster does not say")
	flags.BoolVar(&g.sideEffects, "allow-side-effects", false, "Accept a Helm value that changes more than the fix, where no other gives it")
	flags.BoolVar(&g.postRenderer, "post-renderer", false, "Add a postRenderers patch to the HelmRelease for what no Helm value gives")
	cobra.CheckErr(cmd.MarkFlagDirname("write"))
}

func (g *gitFlags) check(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("write") && g.dir == "":
		return errors.New("--write needs the top folder of a checkout, such as --write . for this one")
	case g.repo != "" && (!g.push || g.dir != ""):
		return errors.New("--repo goes with --push, in place of a checkout")
	case g.commit && !g.push && g.dir == "":
		g.dir = "."
	}
	return nil
}

// writes is false if the change is only to be shown.
func (g *gitFlags) writes() bool { return g.dir != "" || g.push }

// words repeats the flags, for a command to paste.
func (g *gitFlags) words() []string {
	var words []string
	for _, flag := range [][2]string{{"--write", g.dir}, {"--repo", g.repo}} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	for i, isSet := range []bool{g.commit, g.push, g.sideEffects, g.postRenderer} {
		if isSet {
			words = append(words, []string{"--commit", "--push", "--allow-side-effects", "--post-renderer"}[i])
		}
	}
	return words
}

// gitResult is what was done in Git.
type gitResult struct {
	Files   []gitedit.File  `json:"files"`
	Values  []gitedit.Value `json:"values"`
	Commits []git.Commit    `json:"commits"`
	// Notes are what a reviewer must know.
	Notes []string `json:"notes"`
}

func newGitResult() gitResult {
	return gitResult{[]gitedit.File{}, []gitedit.Value{}, []git.Commit{}, []string{}}
}

// delivery takes changes to Git.
type delivery struct {
	*responder
	gitFlags
	progress  *progress
	workspace *git.Workspace
}

// startDelivery checks the checkout. The caller must close the delivery.
func (r *responder) startDelivery(ctx context.Context, flags gitFlags) (d *delivery, err error) {
	d = &delivery{responder: r, gitFlags: flags, progress: newProgress(r.ErrOut)}
	d.workspace, err = git.Open(ctx, git.Options{Dir: flags.dir, URL: flags.repo, Commit: flags.commit, Push: flags.push, Progress: d.progress.step})
	if err == nil {
		d.dir = d.workspace.Dir
	}
	return d, err
}

func (d *delivery) close(ctx context.Context) {
	d.progress.clear()
	d.workspace.Close(ctx)
}

// deliver edits the files, and commits and pushes them if asked to. It changes all or nothing.
func (d *delivery) deliver(ctx context.Context, items []objectPatchResult, why cause) (gitResult, error) {
	result := newGitResult()
	var requests []gitedit.Request
	var sources []v1alpha1.Source
	for _, item := range items {
		if item.request == nil {
			result.Notes = append(result.Notes, fmt.Sprintf("Left out %s: %s.", item.Object, item.Reason))
			continue
		}
		requests, sources = append(requests, *item.request), append(sources, gitedit.GitSources(item.request.Sources)...)
	}
	if warning, err := d.workspace.Expect(ctx, sources); err != nil {
		return result, err
	} else if warning != "" {
		d.note("%s", warning)
	}
	draft, err := gitedit.Prepare(ctx, gitedit.Options{
		Repositories: d.workspace, Cluster: &clusterView{responder: d.responder}, Progress: d.progress.step,
		AllowSideEffects: d.sideEffects, PostRenderer: d.postRenderer,
	}, requests)
	if d.progress.clear(); err != nil {
		return result, err
	}
	defer draft.Close()
	for _, left := range draft.LeftOut {
		result.Notes = append(result.Notes, d.oneLine(fmt.Sprintf("Left out %s: %v.", left.Object, left.Reason)))
	}
	for _, note := range draft.Notes {
		result.Notes = append(result.Notes, d.oneLine(note))
	}

	files, err := draft.Save()
	if err != nil {
		return result, err
	}
	result.Files, result.Values = append(result.Files, files...), append(result.Values, draft.Values...)
	if len(files) > 0 && (d.commit || d.push) {
		commits, err := d.workspace.Record(ctx, files, why.change(d.whoAmI(ctx), writtenOf(items, draft.LeftOut), result))
		d.progress.clear()
		if result.Commits = append(result.Commits, commits...); err != nil {
			d.tellCommits(commits)
			return result, errors.Join(err, draft.Restore(), errors.New("No file of yours was changed.")) //nolint:staticcheck // It is a line of its own.
		}
	}
	d.tell(result)
	switch {
	case len(files) > 0 || len(requests) == 0:
	case len(requests) == len(draft.LeftOut):
		return result, errors.New("nothing could be written")
	case d.push:
		d.say("Git has these changes already, so there is nothing to push.")
	default:
		d.say("%s has these changes already. Commit and push them, if you have not.", d.dir)
	}
	return result, nil
}

func (d *delivery) oneLine(text string) string {
	return plain.Line(strings.ReplaceAll(d.workspace.Describe(text), "\n", "; "))
}

func (d *delivery) tell(result gitResult) {
	for _, value := range result.Values {
		d.say("Changed the value %s in %s", value.Key, value.In)
	}
	for _, file := range result.Files {
		action, name := "Edited", file.Path
		if file.Created {
			action = "Created"
		} else if file.Deleted {
			action = "Removed"
		}
		if !d.push {
			name = filepath.Join(d.dir, name)
		}
		d.say("%s %s", action, name)
	}
	for _, note := range result.Notes {
		d.note("%s", note)
	}
	d.tellCommits(result.Commits)
}

func (d *delivery) tellCommits(commits []git.Commit) {
	for _, commit := range commits {
		switch {
		case commit.Branch == "":
			d.say("Committed %.12s in %s", commit.Commit, d.dir)
			continue
		case commit.Existed:
			d.say("%s has this change already, on the branch %s", commit.URL, commit.Branch)
		default:
			d.say("Pushed %.12s to the new branch %s of %s", commit.Commit, commit.Branch, commit.URL)
		}
		if commit.PullRequest != "" {
			d.say("Open a pull request: %s", commit.PullRequest)
		} else {
			d.say("Open a pull request from %s into %s.", commit.Branch, commit.Base)
		}
		if commit.PinnedTo != "" {
			d.note("The app deploys the revision %s, so a merge alone will not deploy this.", commit.PinnedTo)
		}
	}
}

// refusalLines says why each object was refused, and which flag would accept it.
func (d *delivery) refusalLines(refusals gitedit.RefusedError) []string {
	lines := []string{"no file was changed."}
	for _, refusal := range refusals {
		lines = append(lines, "  "+d.oneLine(fmt.Sprintf("%s: %v", refusal.Object, refusal.Reason)))
	}
	for _, refusal := range refusals {
		if gitedit.HasSideEffects(refusal.Reason) {
			lines = append(lines, "To accept that too, add --allow-side-effects.")
			break
		}
	}
	for _, refusal := range refusals {
		if offer, ok := errors.AsType[*gitedit.PostRendererError](refusal.Reason); ok {
			lines = append(lines, "This patch in the HelmRelease gives it. To write it, add --post-renderer.")
			for line := range strings.Lines(string(yamledit.Marshal(map[string]any{"postRenderers": []any{offer.Entry}}))) {
				lines = append(lines, "  "+strings.TrimSuffix(line, "\n"))
			}
			break
		}
	}
	return lines
}
