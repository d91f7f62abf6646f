package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/plugin/writeback"
	"gitonly.dev/gitonly/internal/plugin/writeback/git"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

func newPatchCommand(s *session.Session) *cobra.Command {
	var (
		p       = newPrinter(s)
		options writeback.Options
		without []string
	)
	cmd := p.command(&cobra.Command{
		Use:   "patch [" + targets.Usage + "] [--push | --write DIR [--commit]]",
		Short: "Bring a fix to Git: show the change, make it in a checkout, or push it on a new branch",
		Long: `Show the change that brings a fix to Git, with the repository and path that it belongs in.

With --write, edit the plain manifests, the Kustomize overlay, the Helm values or the app's own manifest in a
checkout. An edit is written only if the app, rendered as its engine does, has the fix and nothing else, and
no other app changes. Objects that were created or deleted during the window are added or removed.
If any field cannot be written, none is, and you are told why.

With --push, do the same in a temporary clone, push a new branch, and print the link that opens a pull request.`,
		Example: `  kubectl gitonly patch -n shop
  kubectl gitonly patch -n shop --push
  kubectl gitonly patch -n shop --write ~/src/shop-config --commit`,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && (options.Commit || options.Push) && options.Dir == "" && isFolder(args[len(args)-1]) {
				return fmt.Errorf("name the checkout with --write, as in --write %s --commit", plain.ShellWord(args[len(args)-1]))
			}
			return checkGitFlags(cmd, &options)
		},
	}, func(ctx context.Context) error {
		result, err := writeback.Patch(ctx, p.Target, options, without)
		if printWriteBack(p, options, result); err != nil {
			return err
		}
		const then = "Once it is synced, status shows the changes as in Git, and you can close the window."
		switch {
		case len(result.Items) == 0:
			p.note("Nothing to bring to Git %s: no change is held or unsettled. %s", p.Where(), p.Elsewhere(result.Records))
		case len(result.Files) == 0:
		case options.Push:
			p.say("Merge it. " + then)
		case options.Commit:
			p.say("Review and push. " + then)
		default:
			p.say("Review, commit and push. " + then)
		}
		return p.emit(result, result.Windows...)
	})
	addWindowFlags(cmd, p.Target)
	addOwnerContextFlag(cmd, p)
	addAllFlag(cmd, p.Target)
	addGitFlags(cmd, &options)
	cmd.Flags().StringSliceVar(&without, "without", nil, "Leave out these objects, as `KIND/NAME`, or these fields, as KIND/NAME:FIELD")
	return cmd
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir() && (filepath.IsAbs(name) || strings.HasPrefix(name, "."))
}

// printWriteBack takes a result that may be nil.
func printWriteBack(p *printer, options writeback.Options, result *writeback.Result) {
	switch {
	case result == nil:
	case options.Writes():
		printDelivery(p, result.Delivery, options.Push)
	case p.output.format == "":
		showPatches(p, result.Items)
	}
}

// showPatches prints valid YAML: all that is not a patch or a new manifest is a comment.
func showPatches(p *printer, items []writeback.Item) {
	for i, item := range items {
		if i > 0 {
			p.say("---")
		}
		if item.Owner != nil && !item.Created {
			p.say("# %s, managed by %s", item.Object, item.Owner)
		} else {
			p.say("# %s", item.Object)
		}
		for _, source := range item.Sources {
			p.say("# Belongs in %s", source)
		}
		for _, change := range item.Changes {
			p.say("#   %s", change.Summary)
		}
		switch {
		case item.Patch != nil:
			fmt.Fprintf(p.Out, "%s", yamledit.Marshal(item.Patch))
		case item.Manifest != nil:
			fmt.Fprintf(p.Out, "%s", yamledit.Marshal(item.Manifest))
		default:
			p.say("# No patch: %s.", item.Reason)
		}
	}
	if slices.ContainsFunc(items, func(item writeback.Item) bool { return item.Patch != nil || item.Manifest != nil }) {
		p.note("To make this change in your checkout, add --write DIR. For a pull request, add --push. Both find the values of a Helm chart.")
	}
}

func printDelivery(p *printer, done writeback.Delivery, isPushed bool) {
	for _, value := range done.Values {
		p.say("Changed the value %s in %s", value.Key, value.In)
	}
	for _, file := range done.Files {
		action, name := "Edited", file.Path
		if file.Created {
			action = "Created"
		} else if file.Deleted {
			action = "Removed"
		}
		if !isPushed {
			name = filepath.Join(done.Dir, name)
		}
		p.say("%s %s", action, name)
	}
	for _, note := range done.Notes {
		p.note("%s", note)
	}
	printCommits(p, done.Commits, done.Dir)
	if done.WasThere && isPushed {
		p.say("Git has these changes already, so there is nothing to push.")
	} else if done.WasThere {
		p.say("%s has these changes already. Commit and push them, if you have not.", done.Dir)
	}
}

func printCommits(p *printer, commits []git.Commit, dir string) {
	for _, commit := range commits {
		switch {
		case commit.Branch == "":
			p.say("Committed %.12s in %s", commit.Commit, dir)
			continue
		case commit.Existed:
			p.say("%s has this change already, on the branch %s", commit.URL, commit.Branch)
		default:
			p.say("Pushed %.12s to the new branch %s of %s", commit.Commit, commit.Branch, commit.URL)
		}
		if commit.PullRequest != "" {
			p.say("Open a pull request: %s", commit.PullRequest)
		} else {
			p.say("Open a pull request from %s into %s.", commit.Branch, commit.Base)
		}
		if commit.PinnedTo != "" {
			p.note("The app deploys the revision %s, so a merge alone will not deploy this.", commit.PinnedTo)
		}
	}
}
