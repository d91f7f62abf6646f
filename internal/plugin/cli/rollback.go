package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

func newRollbackCommand(s *session.Session) *cobra.Command {
	var (
		p           = newPrinter(s)
		request     = incident.RollbackRequest{Timeout: 10 * time.Minute}
		yes, dryRun bool
	)
	cmd := p.command(&cobra.Command{
		Use:   "rollback --app NAME [--to REVISION] --reason TEXT",
		Short: "Pause an app, and bring it back to the revision before",
		Long: `Pause an app, and bring it back to the revision before.

It lists what it will change, create and delete, asks, waits until the engine is done, and prints the git revert
that makes it last. The rollback stays until its window ends or is closed. Then Git rules again.

It prunes only if the app does. Without --delete-data, it deletes no volume, Namespace, CRD or custom resource.

Under Argo CD it syncs to an entry of the app's history. Under Flux it pins the source, which also rolls back
whatever else uses that source, and you need the right to patch the source and its Kustomization or HelmRelease.`,
		Example: `  kubectl gitonly rollback --app shop -n shop --reason 'INC-42: 2.8.1 breaks checkout'
  kubectl gitonly rollback --app shop -n shop --to 4f2a9c1 --for 2h --reason 'INC-42' --yes`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context) error {
		adviseOnSpoke, err := onHub(ctx, p, request.Reason)
		if err != nil {
			return err
		}
		plan, err := incident.PlanRollback(ctx, p.Target, request)
		if err != nil {
			return err
		}
		if plan.Done != nil {
			plan.Done.DryRun = dryRun
			p.say("This window has rolled the app back already. To go further back, name the revision with --to.")
			return printRolledBack(p, plan.Done)
		}
		if printRollbackPlan(p, plan); dryRun {
			return p.emit(plan.AsDryRun())
		}
		if err := confirmRollback(ctx, p, plan, yes); err != nil {
			return err
		}
		result, err := plan.Run(ctx)
		if printMarks(p, plan.Marked); err != nil {
			return err
		}
		defer adviseOnSpoke()
		return printRolledBack(p, result)
	})
	addOwnerContextFlag(cmd, p)
	addAppFlag(cmd, p.Target)
	addOpeningFlags(cmd, s, &request.Request)
	cmd.Flags().StringVar(&request.To, "to", "", "A commit, a chart's version, a digest, or an ID of Argo CD's history. By default, the revision before")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask. This does not imply --delete-data")
	cmd.Flags().BoolVar(&request.DeleteData, "delete-data", false, "Let the engine delete volumes, Namespaces, CRDs and custom resources that only one of the two revisions has")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Only show what it would do")
	cmd.Flags().Var((*timetext.Flag)(&request.Timeout), "timeout", "How long to wait for the engine")
	completeFlag(cmd, "to", oneOf())
	return cmd
}

// confirmRollback asks twice if the engine must rehearse first.
func confirmRollback(ctx context.Context, p *printer, plan *incident.RollbackPlan, yes bool) error {
	question := "Roll back?"
	if plan.NeedsRehearsal() {
		question = "Pause and rehearse?"
	}
	switch {
	case !yes && !p.CanAsk:
		return errors.New("nothing was changed, because there is no terminal to ask on. To go ahead, add --yes")
	case !yes && !p.agrees(question):
		p.say("Nothing was changed.")
		return exitCode(1)
	case !plan.NeedsRehearsal():
		return nil
	}
	if err := plan.Rehearse(ctx); err != nil {
		return err
	}
	p.say("%s says that it will:", plan.FromGuard.Owner.Engine)
	describePlan(p, plan.Steps, "  ")
	if err := plan.Recheck(ctx); err != nil || yes || p.agrees("Roll back?") {
		return err
	}
	return plan.Abandon(ctx, errors.New("nothing was changed"))
}

func printRollbackPlan(p *printer, plan *incident.RollbackPlan) {
	planned := plan.FromGuard
	asked, pin := planned.Pause.Rollback, planned.Pause.Pin()
	if len(asked.SharedWith) > 0 {
		source := "its source"
		if pin != nil {
			source = pin.Object.String()
		}
		p.say("These share %s, so they WILL GO BACK TOO, and get no new commit meanwhile:", source)
		for _, other := range asked.SharedWith {
			p.say("  %s", other)
		}
		if planned.MoreSharing > 0 {
			p.say("  and %d more", planned.MoreSharing)
		}
	}
	p.say("%s will be rolled back:", planned.Owner)
	for _, source := range asked.Sources {
		p.say("  %s", stepBack(source))
	}
	describePlan(p, plan.Steps, "  ")
	if pin != nil {
		p.say("For that, %s of %s is set.", strings.Join(pin.Path, "."), pin.Object)
	}
	if planned.Caveat != "" {
		p.say("%s", planned.Caveat)
	}
	describeOutlook(p, planned)
	p.say("It then stays paused until %s.", timetext.Clock(plan.PausedUntil, p.Now()))
	if plan.NeedsRehearsal() {
		p.say("%s can list the rest in a rehearsal, for which the app is paused first.", planned.Owner.Engine)
	}
}

func printMarks(p *printer, marked []incident.KeptObject) {
	for _, kept := range marked {
		key, _ := engines.Pinner().KeepMark(kept.Owner)
		p.say("%s still has the annotation %s, which keeps %s from deleting it. To take that off when the rollback is over:", kept.Object, key, kept.Owner.Engine)
		p.say("  %s", p.Kubectl(kept.Object.Namespace, "annotate", kept.Object.TypeAndName(), key+"-"))
	}
}

func printRolledBack(p *printer, result *incident.RolledBack) error {
	window := result.Window.Record
	for _, line := range result.AlsoFound {
		p.say("%s also found: %s", result.Owner.Engine, line)
	}
	p.say("%s is rolled back, and paused until %s.", result.Owner, windows.TimeLeft(window, p.Now()))
	noteHubsLimit(p, window)
	p.say("Then Git rules again, so the bad release returns unless Git is mended first.")
	adviseOnLasting(p, result.Sources, result.Plan, "")
	p.say("When that is pushed:  %s", p.About(window, "close"))
	p.say("For more time:        %s", p.About(window, "extend", "--for", "30m"))
	return p.emit(result, window)
}

// stepBack reads like "https://git.example.com/shop: 4f2a9c1 -> 0b31d77".
func stepBack(source v1alpha1.RollbackSource) string {
	step := fmt.Sprintf("%s -> %s", gitops.ShortRevision(cmp.Or(source.From, "none")), gitops.ShortRevision(source.To))
	return strings.TrimPrefix(source.URL+": "+step, ": ")
}

// adviseOnLasting says what Git needs for a rollback to outlive its window.
func adviseOnLasting(p *printer, sources []v1alpha1.RollbackSource, plan *v1alpha1.RollbackPlan, indent string) {
	advised := false
	for _, source := range sources {
		switch {
		case source.From == source.To || source.From == "":
			continue
		case source.Git:
			p.say("%sTo make it last, run this in a checkout of %s. It reverts EVERY commit since %s, so leave out those of other apps:",
				indent, cmp.Or(source.URL, "the source"), gitops.ShortRevision(source.To))
			p.say("%s  git revert --no-edit --first-parent -m 1 %s", indent, plain.ShellWord(source.To+".."+source.From))
		default:
			p.say("%sTo make it last, have Git ask for %s in place of %s, from %s.", indent, source.To, source.From, cmp.Or(source.URL, "the source"))
		}
		advised = true
	}
	if !advised {
		p.say("%sThe bad release was a change to the app's own spec, such as its Helm values. To make the rollback last, git revert that where the app is declared.", indent)
	}
	for _, step := range cmp.Or(plan, &v1alpha1.RollbackPlan{}).Steps {
		if step.Action == v1alpha1.ActionKeep && step.Data {
			p.say("%sLeave %s in Git as it is now, or the engine may DELETE it with its data.", indent, step.Object)
		}
	}
}

func describePlan(p *printer, plan *v1alpha1.RollbackPlan, indent string) {
	for _, line := range rollback.Lines(plan) {
		p.say("%s%s", indent, line)
	}
}
