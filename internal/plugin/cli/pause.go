package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/text/timetext"
)

func newPauseCommand(s *session.Session) *cobra.Command {
	var (
		p       = newPrinter(s)
		request incident.Request
		yes     bool
	)
	cmd := p.command(&cobra.Command{
		Use:   "pause --app NAME --reason TEXT",
		Short: "Stop Argo CD or Flux from syncing an app, for a limited time",
		Long: `Stop Argo CD or Flux from syncing an app, so that deletions and any other change hold, and no commit rolls out.

A pause is a window on the app: see "status", "extend" and "close". When it ends, the engine syncs again by itself.
It first names what will have to wait. On a terminal it asks, if that includes other apps.
Under Flux it sets spec.suspend, for which you need the right to patch the Kustomization or HelmRelease.`,
		Example: `  kubectl gitonly pause --app shop -n shop --for 30m --reason 'INC-42: the report job floods the database'
  kubectl delete cronjob/report -n shop`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context) error {
		isForSpoke := p.OwnerContext != ""
		adviseOnSpoke, err := onHub(ctx, p, request.Reason)
		if err != nil {
			return err
		}
		plan, err := incident.PlanPause(ctx, p.Target, request)
		if err != nil {
			return err
		}
		describeOutlook(p, plan.WindowPlan)
		if len(plan.Outlook.Stalled) > 0 && !yes && p.CanAsk && !p.agrees("Pause?") {
			p.say("Nothing was changed.")
			return exitCode(1)
		}
		result, err := plan.Start(ctx)
		if err != nil {
			return err
		}
		printPaused(p, result.Record, isForSpoke)
		adviseOnSpoke()
		return p.emit(result, result.Record)
	})
	addOwnerContextFlag(cmd, p)
	addAppFlag(cmd, p.Target)
	addOpeningFlags(cmd, s, &request)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask, even if other apps will stall")
	return cmd
}

// printPaused offers no patch of a hub's window that is for a spoke, since the fix is recorded there.
func printPaused(p *printer, window *windows.Window, isForSpoke bool) {
	p.say("%s is paused until %s. Nothing is synced, and what you change or delete by hand stays so.", window.Spec.Owner, windows.TimeLeft(window, p.Now()))
	noteHubsLimit(p, window)
	p.say("Then the pause ends by itself. Before that:")
	if !isForSpoke {
		p.say("  bring the fix to Git:  %s", p.About(window, "patch"))
	}
	p.say("  get more time:         %s", p.About(window, "extend", "--for", "30m"))
	p.say("  or resume now:         %s", p.About(window, "close"))
}

// describeOutlook names what will wait for a pause or a rollback, and what that will wait for.
func describeOutlook(p *printer, plan *protocol.WindowPlan) {
	outlook := plan.Outlook
	if len(outlook.Stalled) > 0 {
		p.say("These depend on %s, so they WILL STALL, and get no new commit while it is paused:", plan.Owner)
		for _, other := range outlook.Stalled {
			p.say("  %s", other)
		}
		if outlook.MoreStalled > 0 {
			p.say("  and %d more", outlook.MoreStalled)
		}
	}
	for _, notice := range outlook.Notices {
		p.say("%s", notice)
	}
}

// describePause is the part of status that is about a pause.
func describePause(p *printer, records *windows.Records, item results.Window) {
	window, pause, reason := item.Record, item.Pause, windows.LatestGrant(item.Record).Reason
	switch {
	case pause == nil:
		return
	case !window.OpenAt(records.Now) && window.Status.ResumedAt == nil && window.Relay() != nil:
		p.say("  %s", notResumedOnHub(p, window))
		return
	case !window.OpenAt(records.Now) && window.Status.ResumedAt == nil:
		p.say("  The pause has ended, but the guard has not resumed %s yet. If that lasts, look at the guard's log.", window.Spec.Owner)
		return
	case !window.OpenAt(records.Now):
		p.say("  The pause ended at %s.", timetext.Clock(window.Status.ResumedAt.Time, records.Now))
		return
	case pause.InEffect:
		p.say("  Paused: %s is not synced.", window.Spec.Owner)
		if message := window.RelayMessage(); message != "" {
			p.say("  The hub %s reports: %s.", window.Relay().Hub, message)
		}
		noteHubsLimit(p, window)
	case window.Status.Relay != nil:
		p.say("  NOT paused: on the hub %s, the pause is %s.", window.Relay().Hub, strings.TrimSuffix(string(window.RelayPhase())+": "+window.Status.Relay.Message, ": "))
		if window.RelayPhase() == v1alpha1.RelayInterrupted {
			p.say("  To pause it again:  %s", p.AboutApp(window, "rollback", "--reason", reason))
		} else if window.RelayPhase().IsOver() {
			p.say("  To ask again:  %s", p.AboutApp(window, "pause", "--reason", reason))
		}
	default:
		p.say("  NOT paused: %s is not suspended. To pause it:  %s", window.Spec.Owner, p.AboutApp(window, "pause", "--reason", reason))
	}
	if pause.Rollback == nil {
		return
	}
	for _, source := range pause.Rollback.Sources {
		p.say("  Rollback of %s (%s)", stepBack(source), strings.TrimSuffix(string(pause.Rollback.Phase)+": "+pause.Rollback.Message, ": "))
	}
	describePlan(p, pause.Rollback.Plan, "    ")
	switch pause.Rollback.Phase {
	case v1alpha1.RollbackRehearsed, v1alpha1.RollbackRefused, v1alpha1.RollbackFailed, v1alpha1.RollbackUndone:
		p.say("  To try it again:  %s", p.AboutApp(window, "rollback", "--reason", reason))
	default:
		adviseOnLasting(p, pause.Rollback.Sources, pause.Rollback.Plan, "  ")
	}
}
