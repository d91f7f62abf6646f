package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/timetext"
)

func newStatusCommand(s *session.Session) *cobra.Command {
	p := newPrinter(s)
	cmd := p.command(&cobra.Command{
		Use:   "status [" + targets.Usage + "]",
		Short: "Show open windows, what they hold, and what past ones left unsettled or lost",
		Long: `Show open windows, what they hold, and what past ones left unsettled or lost.

A change is unsettled when its window has ended, but it is neither in Git nor undone. It is unconfirmed
while the guard has no evidence for its outcome. A fix that was lost, overridden or undone is shown for a day.
For windows that are over and done with, see "kubectl gitonly audit".`,
		Example: `  kubectl gitonly status -n shop
  kubectl gitonly status -A -o json`,
	}, func(ctx context.Context) error {
		list, err := incident.Status(ctx, p.Target)
		if err != nil {
			return err
		}
		if list.NoGuard != "" {
			p.note("Warning: no guard answers (%s). The records may be out of date, so each fix is shown as it is on its object. "+
				"An admin can find the cause with kubectl gitonly doctor.", list.NoGuard)
		}
		if p.output.format == "" {
			printStatus(p, list)
		}
		return p.emit(list, recordsOf(list.Items)...)
	})
	addOwnerContextFlag(cmd, p)
	addWindowFlags(cmd, p.Target)
	cmd.Flags().BoolVarP(&p.AllNamespaces, "all-namespaces", "A", false, "Cover every namespace, and cluster-scoped objects")
	return cmd
}

func printStatus(p *printer, list *incident.WindowList) {
	for _, record := range list.Accidents {
		p.say("Window %s on %s: %s", record.Name, windows.SubjectOf(record), windows.StateOf(record, list.Records.Now))
	}
	if len(list.Lost) > 0 {
		p.say("These fixes ended in the last day without reaching Git:")
	}
	for remaining := list.Lost; len(remaining) > 0; {
		object := remaining[0].Object
		isOfObject := func(loss incident.Loss) bool { return loss.Object.SameName(object) }
		printLosses(p, object, slice.Where(remaining, isOfObject))
		remaining = slice.Without(remaining, isOfObject)
	}
	for i, item := range list.Items {
		if i+len(list.Lost)+len(list.Accidents) > 0 {
			p.say("")
		}
		printWindow(p, list.Records, item)
		adviseOnWindow(p, list, item)
	}
	listCreated(p, "", "Created by hand during windows that ended in the last day, and still there:", list.Leftovers)
	switch {
	case len(list.Items) > 0:
	case p.AllNamespaces:
		p.note("No window is open, and nothing is unsettled.")
	default:
		p.note("No window is open %s, and nothing is unsettled. %s", p.Where(), p.Elsewhere(list.Records))
	}
}

func printLosses(p *printer, object v1alpha1.ObjectRef, losses []incident.Loss) {
	p.say("  %s", object)
	for _, loss := range losses {
		p.say("    %-10s  %s  (%s)", outcomeWord(loss.Change), loss.Summary, loss.Details())
		p.say("                At %s, %s.", timetext.Clock(loss.Recorded.SettledAt.Time, p.Now()), breakglass.Why(loss.Recorded.Change))
	}
	latest := losses[len(losses)-1].Recorded
	command := func(verb string) string {
		return p.Gitonly(object.Namespace, verb, object.TypeAndName(), "--reason", windows.LatestGrant(latest.Window).Reason)
	}
	switch {
	case slices.ContainsFunc(losses, func(loss incident.Loss) bool { return loss.Recorded.Unrestorable() == nil }):
		p.say("    To put it back:  %s", command("reapply"))
	case !latest.IsDeletion():
		p.say("    The value is kept out of the record. To set it again, first run:  %s", command("break-glass"))
	}
}

func printWindow(p *printer, records *windows.Records, item results.Window) {
	window := item.Record
	p.say("Window %s on %s: %s", window.Name, windows.SubjectOf(window), windows.StateOf(window, records.Now))
	action := "Opened"
	for _, grant := range window.Spec.Grants {
		p.say("  %s by %s at %s: %s", action, grant.By, timetext.Clock(grant.At.Time, records.Now), grant.Reason)
		action = "Extended"
	}
	if item.UIAllowedBy != "" && window.OpenAt(records.Now) {
		p.say("  Argo CD's UI may use it, under the name %s.", item.UIAllowedBy)
	}
	describePause(p, records, item)
	lines := listing{printer: p}
	for _, change := range slice.Without(item.Changes, func(change results.Change) bool { return change.PartOfPause }) {
		lines.add(change.Object, "%-10s  %s  (%s)", outcomeWord(change), change.Summary, change.Details())
	}
	listCreated(p, "  ", createdHeading, item.Created)
}

func adviseOnWindow(p *printer, list *incident.WindowList, item results.Window) {
	records, window := list.Records, item.Record
	for _, owner := range incident.AwaitingSync(window) {
		p.say("  %s is Synced at a newer commit, but that does not show whether Git has the unconfirmed changes.", owner)
		if patch := list.Syncs[owner]; patch != "" {
			p.say("  If you have pushed them, a sync will settle it:  %s", p.Kubectl(owner.Namespace, "patch", engines.ObjectOf(owner).TypeAndName(), "--type", "merge", "-p", patch))
		} else {
			p.say("  If you have pushed them, a sync will settle it. %s", engines.RecomparerOf(owner).SyncAdvice(owner))
		}
	}
	switch outstanding := windows.Outstanding(window); {
	case breakglass.IsUnseen(window):
		adviseOnUnseen(p, list, window)
	case len(outstanding) > 0:
		adviseOnOutstanding(p, records, window, outstanding)
	case item.Pause != nil && window.OpenAt(records.Now):
		p.say("  To resume now:  %s", p.Exactly(records, window, "close"))
	case item.Pause != nil:
	case len(item.Created) > 0:
		p.say("  To keep them:            %s", p.Exactly(records, window, "patch"))
	case len(item.Changes) == 0:
		p.say("  Nothing has been changed yet.")
	case !slices.ContainsFunc(list.Lost, func(loss incident.Loss) bool { return loss.Recorded.Window.UID == window.UID }):
		p.say("  Nothing is left to do. Close it:  %s", p.Exactly(records, window, "close"))
	}
}

var outcomeWords = map[v1alpha1.Outcome]string{
	v1alpha1.OutcomeHeld:       "held",
	v1alpha1.OutcomeInGit:      "in Git",
	v1alpha1.OutcomeOverridden: "overridden",
	v1alpha1.OutcomeReverted:   "reverted",
	v1alpha1.OutcomeUnsettled:  "UNSETTLED",
}

func adviseOnOutstanding(p *printer, records *windows.Records, window *windows.Window, outstanding []*v1alpha1.Change) {
	if slices.ContainsFunc(outstanding, func(change *v1alpha1.Change) bool { return !change.Evidence.AwaitingSync }) {
		p.say("  Bring it to Git:  %s", p.Exactly(records, window, "patch"))
	} else {
		p.say("  If you have not:  %s", p.Exactly(records, window, "patch"))
	}
	if slices.ContainsFunc(outstanding, func(change *v1alpha1.Change) bool { return !change.Irreversible }) {
		p.say("  Or undo it:       %s", p.Exactly(records, window, "revert"))
	}
}

func outcomeWord(change results.Change) string {
	switch {
	case !change.NoGuard:
		return outcomeWords[change.Outcome]
	case change.Live == nil:
		return "unchecked"
	case *change.Live:
		return "live"
	default:
		return "GONE"
	}
}
