package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/signoff"
	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/credential"
)

func newSignOffCommand(s *session.Session) *cobra.Command {
	p, review := newPrinter(s), v1alpha1.Review{}
	cmd := p.command(&cobra.Command{
		Use:   "sign-off --window NAME --comment TEXT",
		Short: "Record that you have reviewed a window that has ended",
		Long: `Record that you have reviewed a window that has ended.

It needs the role gitonly-reviewer. The guard stamps who you are and when, and refuses anyone who opened
or extended the window, or wrote under it. A sign-off cannot be changed or taken back.`,
		Example: `  kubectl gitonly audit -n shop --unreviewed
  kubectl gitonly sign-off -n shop --window deployment-checkout-1a2b3c4d --comment 'Matches the incident log' --ticket CHG-88`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(*cobra.Command, []string) error {
			if p.WindowName = strings.TrimSpace(p.WindowName); p.WindowName == "" {
				return errors.New("say which window, with --window NAME. To list them: " + p.Gitonly("", "audit", "-A", "--unreviewed"))
			}
			// Concealed here too, so that a pasted credential stays out of the API server's audit log.
			review.Comment, review.Ticket = credential.Redact(strings.TrimSpace(review.Comment)), annotation.CleanTicket(review.Ticket)
			return errors.Join(signoff.CheckComment(review.Comment), annotation.CheckTicket(review.Ticket))
		},
	}, func(ctx context.Context) error {
		result, err := incident.SignOff(ctx, p.Target, review)
		if err != nil {
			return err
		}
		window := result.Window.Record
		p.say("%s has signed off the window that %s opened on %s.", result.By, window.Opening().By, windows.SubjectOf(window))
		if outstanding := window.Outstanding(); outstanding > 0 {
			p.say("%d of its changes are still neither in Git nor undone: see %s", outstanding, p.Gitonly(window.Namespace, "status"))
		}
		return p.emit(result, window)
	})
	cmd.Flags().StringVar(&p.WindowName, "window", "", "The window, as NAME or NAMESPACE/NAME. Required")
	cmd.Flags().StringVar(&review.Comment, "comment", "", "What you checked, for the record. Required")
	cmd.Flags().StringVar(&review.Ticket, "ticket", "", "The review's ticket, as an id or a URL")
	completeFlag(cmd, "window", completer{p.Target}.unreviewedNames)
	completeFlag(cmd, "comment", oneOf())
	completeFlag(cmd, "ticket", oneOf())
	return cmd
}
