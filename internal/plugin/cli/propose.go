package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/writeback"
)

func newProposeCommand(s *session.Session) *cobra.Command {
	p, asked := newPrinter(s), writeback.Proposal{}
	cmd := p.command(&cobra.Command{
		Use:   "propose (TYPE/NAME | -f FILE) [--push | --write DIR] [--reason WHY]",
		Short: "Turn a kubectl edit into a pull request, and change nothing in the cluster",
		Long: `Turn a kubectl edit into a pull request, and change nothing in the cluster.

With TYPE/NAME, the object opens in your editor. With -f, it is the output of any kubectl command with
--dry-run=server -o yaml. What differs from the live object goes to Git as it does with patch. It
needs no window, and only the right to read the object.`,
		Example: `  kubectl set image deployment/checkout -n shop app=checkout:2.8.1 --dry-run=server -o yaml |
    kubectl gitonly propose -f - --push --reason 'Fix the totals'
  kubectl gitonly propose deployment/checkout -n shop --push --reason 'Raise the memory limit'`,
		ValidArgsFunction: completeArgument(completer{p.Target}.anyObjects),
		PreRunE: func(cmd *cobra.Command, args []string) error {
			switch asked.Reason = strings.TrimSpace(asked.Reason); {
			case (asked.File == "") == (len(args) == 0):
				return errors.New("name one object to edit, as TYPE/NAME, or give the output of kubectl ... --dry-run=server -o yaml with -f -")
			case (asked.Commit || asked.Push) && asked.Reason == "":
				return errors.New("say why with --reason, for the commit message")
			default:
				return checkGitFlags(cmd, &asked.Options)
			}
		},
	}, func(ctx context.Context) error {
		result, err := writeback.Propose(ctx, p.Target, asked)
		if printWriteBack(p, asked.Options, result); err != nil {
			return err
		}
		if len(result.Items) == 0 {
			p.note("Nothing to propose: this is what the cluster has already.")
		}
		return p.emit(result)
	})
	addOwnerContextFlag(cmd, p)
	addGitFlags(cmd, &asked.Options)
	cmd.Flags().StringVarP(&asked.File, "filename", "f", "", "The objects as they should be, or - for standard input")
	cmd.Flags().StringVar(&asked.Reason, "reason", "", "Why, for the commit message")
	cmd.Flags().StringVar(&asked.App, "app", "", "The app that a new object belongs to, where its namespace has several")
	return cmd
}
