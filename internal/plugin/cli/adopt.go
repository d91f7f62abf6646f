package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/writeback"
)

func newAdoptCommand(s *session.Session) *cobra.Command {
	p, asked := newPrinter(s), writeback.Adoption{}
	p.TakesSeveral = true
	cmd := p.command(&cobra.Command{
		Use:   "adopt TYPE/NAME... [--push | --write DIR [--commit]] [--reason WHY]",
		Short: "Bring what drift has found to Git, and change nothing in the cluster",
		Long: `Bring what drift has found to Git, and change nothing in the cluster.

Fields that were set by hand are edited into the app's manifests, overlay or Helm values, and an object that was
made by hand gets a file of its own. Each edit is proved as it is for patch. It needs only the right to read.`,
		Example: `  # Show the change
  kubectl gitonly adopt deployment/checkout -n shop

  kubectl gitonly adopt deployment/checkout cronjob/cleanup -n shop --push --reason 'In use since 2024'`,
		ValidArgsFunction: completeArgument(completer{p.Target}.anyObjects),
		Args:              namesFindings,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if asked.Reason = strings.TrimSpace(asked.Reason); (asked.Commit || asked.Push) && asked.Reason == "" {
				return errors.New("say why with --reason, for the commit message")
			}
			return checkGitFlags(cmd, &asked.Options)
		},
	}, func(ctx context.Context) error {
		adopted, err := writeback.Adopt(ctx, p.Target, asked)
		if printWriteBack(p, asked.Options, adopted.Result); err != nil {
			return err
		}
		if asked.Writes() {
			p.say("drift lists it until it is merged and synced.")
			printSyncs(p, "After the merge, sync %s, which starts no sync for what the cluster has already", adopted.Syncs)
		}
		return p.emit(adopted)
	})
	addGitFlags(cmd, &asked.Options)
	addWithoutFlag(cmd, &asked.Without)
	addOwnerContextFlag(cmd, p)
	cmd.Flags().StringVar(&asked.Reason, "reason", "", "Why, for the commit message")
	cmd.Flags().StringVar(&asked.App, "app", "", "The app that a hand-made object belongs to, where several deploy beside it")
	return cmd
}

func namesFindings(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name one or more objects that drift lists, as TYPE/NAME")
	}
	return nil
}

// addWithoutFlag is no CSV flag, since a field's path can have quotes in it. The verbs split a value at its commas.
func addWithoutFlag(cmd *cobra.Command, without *[]string) {
	cmd.Flags().StringArrayVar(without, "without", nil, "Leave out these objects, as `KIND/NAME`, or these fields, as KIND/NAME:FIELD")
}
