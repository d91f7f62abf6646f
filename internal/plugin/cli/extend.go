package cli

import (
	"context"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
)

func newExtendCommand(s *session.Session) *cobra.Command {
	p, more := newPrinter(s), incident.Request{}
	cmd := p.command(&cobra.Command{
		Use:   "extend [" + targets.Usage + "]",
		Short: "Keep a window open for longer",
		Long: `Keep a window open for longer. A duration is added to the time that is left.

A window's whole length is limited, by default to 4h.`,
		Example: `  # Thirty minutes more for the one open window in the namespace
  kubectl gitonly extend -n shop --for 30m`,
	}, func(ctx context.Context) error {
		all, err := incident.Extend(ctx, p.Target, more)
		for _, opened := range all {
			if printIfUnmanaged(p, opened); opened.Window != nil {
				p.say("The window on %s is now %s.", windows.SubjectOf(opened.Window), windows.StateOf(opened.Window, opened.Records.Now))
				noteHubsLimit(p, opened.Window)
			}
		}
		if err != nil {
			return err
		}
		return emitOpenings(p, all, p.All)
	})
	addWindowFlags(cmd, p.Target)
	addAllFlag(cmd, p.Target)
	cmd.Flags().StringVar(&more.For, "for", "30m", "How much longer: 30m, 1h30m, '45 min', or the new end as a time with an offset")
	cmd.Flags().StringVar(&more.Reason, "reason", "", "Why, for the record. By default, the reason so far")
	completeFlag(cmd, "for", oneOf("15m", "30m", "1h", "2h"))
	completeFlag(cmd, "reason", oneOf())
	checkLengthFirst(cmd, s, &more)
	return cmd
}
