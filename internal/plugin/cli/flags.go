package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/plugin/writeback"
)

func addAppFlag(cmd *cobra.Command, t *targets.Target) {
	cmd.Flags().StringVar(&t.App, "app", "", "An "+engines.KindNames()+", as NAME, NAMESPACE/NAME or KIND:NAMESPACE/NAME")
	completeFlag(cmd, "app", completer{t}.appNames)
}

func addTargetFlags(cmd *cobra.Command, t *targets.Target) {
	addAppFlag(cmd, t)
	cmd.Flags().BoolVar(&t.WholeNamespace, "whole-namespace", false, "Everything in the namespace")
}

// addWindowFlags is for the verbs that act on a window that exists.
func addWindowFlags(cmd *cobra.Command, t *targets.Target) {
	addTargetFlags(cmd, t)
	cmd.Flags().StringVar(&t.WindowName, "window", "", "The window's own name, as status shows it, where several fit")
	completeFlag(cmd, "window", completer{t}.windowNames)
	cmd.ValidArgsFunction = completeArgument(completer{t}.windowObjects)
}

func addAllFlag(cmd *cobra.Command, t *targets.Target) {
	cmd.Flags().BoolVar(&t.All, "all", false, "Every window in the namespace, or all that fit what is named")
}

func addOpeningFlags(cmd *cobra.Command, s *session.Session, request *incident.Request) {
	cmd.Flags().StringVar(&request.For, "for", "30m", "How long: 30m, 1h30m, '45 min', or a time with an offset")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "Why, for the record. Required")
	cmd.Flags().StringVar(&request.Ticket, "ticket", "", "The incident or change ticket, as an id or a URL, for the record")
	completeFlag(cmd, "for", oneOf("15m", "30m", "1h", "2h", "4h"))
	completeFlag(cmd, "reason", oneOf())
	checkLengthFirst(cmd, s, request)
}

// checkLengthFirst makes "--for 30 min" a bad duration, and not a stray argument.
func checkLengthFirst(cmd *cobra.Command, s *session.Session, request *incident.Request) {
	cmd.PreRunE = func(*cobra.Command, []string) error { _, err := request.Until(s.Now()); return err }
}

func addGitFlags(cmd *cobra.Command, g *writeback.Options) {
	flags := cmd.Flags()
	flags.StringVar(&g.Dir, "write", "", "Edit the checkout whose top folder is `DIR`")
	flags.BoolVar(&g.Commit, "commit", false, "Commit in the checkout that --write names, or else in this one")
	flags.BoolVar(&g.Push, "push", false, "Commit on a new branch, push that, and print the link that opens a pull request. It needs no checkout")
	flags.StringVar(&g.Repo, "repo", "", "With --push, the `URL` of the repository that has the Application or HelmRelease, where the cluster does not say")
	flags.StringVar(&g.Folder, "folder", "", "For an app whose source is an artifact, the `FOLDER` of the repository that it is built from")
	flags.BoolVar(&g.Shared, "shared", false, "Accept an edit that changes other apps too, where this app has no place of its own")
	flags.BoolVar(&g.SideEffects, "allow-side-effects", false, "Accept a Helm value that changes more than the fix, where no other gives it")
	flags.BoolVar(&g.PostRenderer, "post-renderer", false, "Add a postRenderers patch to the HelmRelease for what no Helm value gives")
	cobra.CheckErr(cmd.MarkFlagDirname("write"))
}

func checkGitFlags(cmd *cobra.Command, g *writeback.Options) error {
	switch {
	case cmd.Flags().Changed("write") && g.Dir == "":
		return errors.New("--write needs the top folder of a checkout, such as --write . for this one")
	case g.Repo != "" && (!g.Push || g.Dir != ""):
		return errors.New("--repo goes with --push, in place of a checkout")
	case g.Commit && !g.Push && g.Dir == "":
		g.Dir = "."
	}
	return nil
}
