package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/timetext"
)

func newCloseCommand(s *session.Session) *cobra.Command {
	var (
		p           = newPrinter(s)
		yes, dryRun bool
	)
	cmd := p.command(&cobra.Command{
		Use:   "close [" + targets.Usage + "]",
		Short: "End a window now, after showing what will revert",
		Long: `End a window now, after showing what will revert. On a terminal it asks first, if anything is not in Git.

Closing changes no field itself: Git's values return with the next sync. To undo changes now, use "revert".
A paused app syncs again at once.`,
		Example: `  kubectl gitonly close -n shop
  kubectl gitonly close deployment/checkout -n shop --dry-run
  kubectl gitonly close --all -n shop`,
	}, func(ctx context.Context) error {
		plan, err := incident.PlanClose(ctx, p.Target, session.Switch("--dry-run", dryRun)...)
		if err != nil {
			return err
		}
		printClosePlan(p, plan)
		if !dryRun && plan.IsAtStake() && !yes && p.CanAsk && !p.agrees(closeQuestion(len(plan.Items))) {
			p.say("Nothing was closed.")
			return exitCode(1)
		}
		var about []*windows.Window
		for i := range plan.Items {
			item := &plan.Items[i]
			if about = append(about, item.Window.Record); dryRun {
				continue
			}
			if err := plan.Close(ctx, s, item); err != nil {
				return err
			}
			printClosed(p, item.Window.Record)
		}
		if p.All {
			return p.emit(plan, about...)
		}
		return p.emit(plan.Items[0], about...)
	})
	addWindowFlags(cmd, p.Target)
	addAllFlag(cmd, p.Target)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Only show what would revert")
	return cmd
}

func closeQuestion(count int) string {
	if count > 1 {
		return fmt.Sprintf("Close these %d windows?", count)
	}
	return "Close the window?"
}

func printClosePlan(p *printer, plan *incident.ClosePlan) {
	for _, item := range plan.Items {
		window := item.Window.Record
		if len(plan.Items) > 1 {
			p.say("The window on %s, by %s:", windows.SubjectOf(window), window.Opening().By)
		}
		listEffects(p, item, incident.Reverts, "These changes are not in Git. Once the window is closed, the next sync WILL UNDO them:")
		listEffects(p, item, incident.Unknown, "The guard cannot tell from here whether Git has these changes. Once the window is closed, the next sync undoes those that it lacks:")
		listEffects(p, item, incident.Stays, "Git does not set these fields, or cannot undo them, so a sync may leave them. They count as unsettled until they are in Git or undone:")
		listEffects(p, item, incident.StaysHeld, "Another open window goes on holding these:")
		if window.Rollback() != nil {
			p.say("Closing ends the rollback of %s. Unless Git has been mended, the bad release WILL RETURN.", window.Spec.Owner)
		}
		switch {
		case breakglass.IsUnseen(window):
			p.say("If they are not in Git yet:  %s", p.Exactly(plan.Records, window, "patch"))
		case item.LeavesChanges():
			p.say("To keep them:      %s", p.Exactly(plan.Records, window, "patch"))
			p.say("To undo them now:  %s", p.Exactly(plan.Records, window, "revert"))
		case window.Rollback() == nil:
			p.say("Closing reverts nothing.")
		}
	}
	listCreated(p, "", createdHeading, plan.Created)
}

func listEffects(p *printer, item incident.Closing, effect incident.Effect, heading string) {
	lines := listing{printer: p}
	for i, field := range slice.Where(item.Effects, func(field incident.FieldEffect) bool { return field.Effect == effect }) {
		if i == 0 {
			p.say("%s", heading)
		}
		switch {
		case field.Holder != nil:
			lines.add(field.Object, "%s  (window on %s, until %s)", field.Summary, windows.SubjectOf(field.Holder), timetext.Clock(field.Holder.EndsAt(), p.Now()))
		case field.Irreversible:
			lines.add(field.Object, "%s  (it cannot be undone, so it stays held until Git has it)", field.Summary)
		default:
			lines.add(field.Object, "%s", field.Summary)
		}
	}
}

func printClosed(p *printer, window *windows.Window) {
	p.say("The window on %s is closed.", windows.SubjectOf(window))
	switch {
	case window.Spec.Pause == nil:
	case window.Status.ResumedAt != nil:
		p.say("This window no longer pauses %s.", window.Spec.Owner)
	case window.Relay() != nil:
		p.say("%s", notResumedOnHub(p, window))
	default:
		p.say("The guard has NOT resumed %s yet. It goes on trying, and its log says why. It needs the chart's value rbac.pause.", window.Spec.Owner)
	}
}
