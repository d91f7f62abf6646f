package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
)

func newRevertCommand(s *session.Session) *cobra.Command {
	var (
		p                     = newPrinter(s)
		dryRun, deleteCreated bool
	)
	cmd := p.command(&cobra.Command{
		Use:   "revert [" + targets.Usage + "]",
		Short: "Undo a window's changes, additions included",
		Long: `Undo a window's changes, additions included. The window may be open or over.

Changes that are in Git by now are left alone. What cannot be undone is listed with the reason, the rest
is undone all the same, and the exit code is 1.

Objects that were created by hand during the window are listed. On a terminal, it asks whether to delete them.`,
		Example: `  kubectl gitonly revert -n shop

  # Only one object's changes, out of a wider window
  kubectl gitonly revert deployment/checkout -n shop

  # Every window's changes, and all that anyone created meanwhile
  kubectl gitonly revert --all --delete-created -n shop`,
	}, func(ctx context.Context) error {
		plan, err := incident.PlanRevert(ctx, p.Target, dryRun)
		if err != nil {
			return err
		}
		doomed := plan.Deletable()
		if len(doomed) > 0 && !deleteCreated && (dryRun || !p.CanAsk || !agreesToDelete(p, doomed)) {
			doomed = nil
		}
		result, err := plan.Revert(ctx, s, doomed)
		if err != nil {
			return err
		}
		printReverted(p, plan, result)
		return cmp.Or(p.emit(result, plan.Windows...), exitCodeFor(result.NotUndone))
	})
	addWindowFlags(cmd, p.Target)
	addAllFlag(cmd, p.Target)
	cmd.Flags().BoolVar(&deleteCreated, "delete-created", false, "Also delete, without asking, what anyone created by hand during the window")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Only ask the API server what it would undo")
	return cmd
}

func agreesToDelete(p *printer, created []v1alpha1.CreatedObject) bool {
	p.note("%s", createdHeading)
	for _, object := range created {
		p.note("  %s", object.Object)
	}
	return p.agrees("Delete them too?")
}

func printReverted(p *printer, plan *incident.RevertPlan, result *incident.Reverted) {
	if len(plan.Windows)+len(plan.Created) == 0 {
		p.say("Nothing to undo %s: no change is held or unsettled. %s", p.Where(), p.Elsewhere(plan.Records))
	} else if len(plan.Windows) > 0 && len(result.Undone)+len(result.NotUndone) == 0 {
		p.say("Nothing to undo: the changes are gone already.")
	}
	tense := "are"
	if result.DryRun {
		tense = "would be"
	}
	listOutcomes(p, "These changes "+tense+" undone:", result.Undone, "These could NOT be undone:", result.NotUndone)
	if len(result.Deleted) > 0 {
		p.say("These objects, which were created by hand, %s deleted:", tense)
	}
	for _, object := range result.Deleted {
		p.say("  %s", object.Object)
	}
	listCreated(p, "", createdHeading, result.Kept)
	for _, window := range plan.Windows {
		if window.OpenAt(plan.Records.Now) {
			p.say("The window is still %s. Close it:  %s", windows.StateOf(window, plan.Records.Now), p.Exactly(plan.Records, window, "close"))
		}
	}
}
