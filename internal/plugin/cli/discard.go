package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/plugin/discard"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/text/plain"
)

func newDiscardCommand(s *session.Session) *cobra.Command {
	var (
		p           = newPrinter(s)
		options     discard.Options
		yes, dryRun bool
	)
	p.TakesSeveral = true
	cmd := p.command(&cobra.Command{
		Use:   "discard TYPE/NAME... [--yes] [--delete-data]",
		Short: "Take what drift has found out of the cluster",
		Long: `Take what drift has found out of the cluster. It shows what will go, and asks.

Fields that were set by hand go back to what Git says, and objects that were made by hand are deleted. It needs
no window. Where the cluster does not show what Git says, it reads Git with your own credentials. What cannot
be discarded is listed with the reason, and the exit code is then 1.`,
		Example: `  kubectl gitonly discard deployment/checkout -n shop

  # All but one field, with no question
  kubectl gitonly discard deployment/checkout -n shop --without deployment/checkout:DEBUG --yes`,
		ValidArgsFunction: completeArgument(completer{p.Target}.anyObjects),
		Args:              namesFindings,
	}, func(ctx context.Context) error {
		plan, err := discard.NewPlan(ctx, p.Target, options)
		if err != nil {
			return err
		}
		printDiscardPlan(p, plan)
		switch {
		case yes || dryRun || plan.IsEmpty():
		case !p.CanAsk:
			return errors.New("nothing was changed. To go ahead, add --yes")
		case !p.agrees("Go ahead?"):
			return errors.New("nothing was changed")
		}
		result := plan.CarryOut(ctx, s, dryRun)
		printDiscarded(p, result)
		return cmp.Or(p.emit(result), exitCodeFor(result.NotDiscarded))
	})
	addWithoutFlag(cmd, &options.Without)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask")
	cmd.Flags().BoolVar(&options.DeleteData, "delete-data", false, "Accept that data may go: volumes, namespaces, CRDs, custom resources and the values of Secrets")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Only show what would go, and ask the API server whether it could")
	return cmd
}

func printDiscardPlan(p *printer, plan *discard.Plan) {
	if !plan.IsEmpty() {
		p.say("To be as Git says:")
	}
	lines := listing{printer: p}
	for _, restoration := range plan.Restorations {
		for _, step := range restoration.Steps {
			lines.add(restoration.Object, "%s", step.Summary)
		}
	}
	for _, deletion := range plan.Deletions {
		what := "deleted"
		if deletion.With != nil {
			what += " with " + deletion.With.String()
		}
		if deletion.Data {
			what += ", and any DATA in it"
		}
		p.say("  %s is %s", deletion.Object, what)
	}
	for _, owner := range plan.Reconciles {
		p.say("  %s is asked to reconcile, which upgrades the release to Git's chart and values", owner)
	}
	for _, note := range plan.Notes {
		p.say("%s", note)
	}
}

func printDiscarded(p *printer, result *discard.Result) {
	restored, deleted := plain.Count(len(result.Restored), "field"), plain.Count(len(result.Deleted), "object")
	switch {
	case result.DryRun:
		p.say("This was a dry run, so nothing was changed.")
	case len(result.Restored) > 0 && len(result.Deleted) > 0:
		p.say("Put back %s, and deleted %s.", restored, deleted)
	case len(result.Restored) > 0:
		p.say("Put back %s.", restored)
	case len(result.Deleted) > 0:
		p.say("Deleted %s.", deleted)
	case len(result.Reconciling) > 0:
		p.say("Asked for a reconcile. drift lists the revision until that is done.")
	case len(result.Kept) > 0:
		p.say("No value was changed, and drift no longer lists what stays.")
	}
	listOutcomes(p, "", nil, "These could NOT be discarded:", result.NotDiscarded)
}
