package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/credential"
)

func newReapplyCommand(s *session.Session) *cobra.Command {
	p, request := newPrinter(s), incident.Request{}
	cmd := p.command(&cobra.Command{
		Use:   "reapply TYPE/NAME --reason TEXT",
		Short: "Put back an object's fixes that were lost, overridden or undone",
		Long: `Put back an object's fixes that were lost, overridden or undone in the last day, as "status" lists them.

It opens a window on the object unless one covers it. What cannot be put back, such as a Secret's value,
is listed with the reason, the rest is put back all the same, and the exit code is 1.`,
		Example:           `  kubectl gitonly reapply deployment/checkout -n shop --reason 'INC-42: checkout is down again'`,
		ValidArgsFunction: completeArgument(completer{p.Target}.anyObjects),
	}, func(ctx context.Context) error {
		result, err := incident.Reapply(ctx, p.Target, request)
		if err != nil {
			return err
		}
		printIfUnmanaged(p, result.Opened)
		listOutcomes(p, "These fixes are back:", result.Reapplied, "These could NOT be put back:", result.NotReapplied)
		var about []*windows.Window
		if holder, ref := result.Opened.Window, result.Opened.Object; holder != nil {
			about = append(about, holder)
			p.say("The window on %s is %s. Bring the fix to Git before then:  %s", windows.SubjectOf(holder), windows.StateOf(holder, p.Now()), p.About(holder, "patch"))
		} else if len(result.Reapplied) == 0 {
			p.say("To make the fix yourself, first open a window:  %s", p.Gitonly(ref.Namespace, "break-glass", ref.TypeAndName(), "--reason", credential.Redact(request.Reason)))
		}
		return cmp.Or(p.emit(result, about...), exitCodeFor(result.NotReapplied))
	})
	addOpeningFlags(cmd, s, &request)
	return cmd
}
