package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
)

type statusOptions struct{ responder }

type statusResult struct {
	metav1.TypeMeta `json:",inline"`

	// NoGuard says how it is known that no guard answers. The records may then be out of date.
	NoGuard string         `json:"noGuard,omitempty"`
	Items   []windowResult `json:"items"`
	// Lost are the fixes that ended in the last day without reaching Git.
	Lost []lossResult `json:"lost"`
	// Leftovers were created by hand during windows that ended in the last day, and that are settled otherwise.
	Leftovers []createdObject `json:"leftovers,omitempty"`
}

func newWindowList() statusResult {
	return statusResult{TypeMeta: resultKind("WindowList"), Items: []windowResult{}, Lost: []lossResult{}}
}

func newStatusCommand(p *plugin) *cobra.Command {
	o := &statusOptions{responder: responder{plugin: p}}
	cmd := o.command(&cobra.Command{
		Use:   "status [" + targetUsage + "]",
		Short: "Show open windows, what they hold, and what past ones left unsettled or lost",
		Long: `Show open windows, what they hold, and what past ones left unsettled or lost.

A change is unsettled when its window has ended, but it is neither in Git nor undone. It is unconfirmed
while the guard has no evidence for its outcome. A fix that was lost, overridden or undone is shown for a day.
For windows that are over and done with, see "kubectl gitonly audit".`,
		Example: `  kubectl gitonly status -n shop
  kubectl gitonly status -A -o json`,
	}, o.run)
	o.addWindowFlags(cmd)
	cmd.Flags().BoolVarP(&o.target.allNamespaces, "all-namespaces", "A", false, "Cover every namespace, and cluster-scoped objects")
	return cmd
}

func (o *statusOptions) run(ctx context.Context) error {
	if o.target.allNamespaces && (o.target.count() > 0 || o.target.window != "") {
		return errors.New("-A shows every window, so leave it out to name one")
	}
	current, err := o.readState(ctx)
	if err != nil {
		return err
	}
	records := current.records
	isOpen := func(window *windows.Window) bool { return window.OpenAt(records.Now) }
	open := slice.Where(current.windows, func(window *windows.Window) bool { return isOpen(window) })
	shown := slices.Concat(open, slices.DeleteFunc(current.windows, isOpen))

	result := newWindowList()
	if result.NoGuard = o.whyNoGuard(ctx, shown, records.Now); result.NoGuard != "" {
		o.note("Warning: no guard answers (%s). The records may be out of date, so each fix is shown as it is on its object. "+
			"An admin can find the cause with kubectl gitonly doctor.", result.NoGuard)
	}
	for _, window := range shown {
		item := newWindowResult(records, window)
		if result.NoGuard != "" {
			o.markLive(ctx, records, window, &item)
		}
		item.Created = o.createdUnder(ctx, window)
		result.Items = append(result.Items, item)
	}
	if result.Leftovers, err = o.leftovers(ctx, records, result.Items); err != nil {
		return err
	}
	for _, loss := range current.losses {
		result.Lost = append(result.Lost, lossResult{newChangeResult(records, loss.Change), loss.Window.Namespace + "/" + loss.Window.Name})
	}
	if o.output.format != "" {
		return o.output.print(o.Out, result, shown...)
	}

	o.describeLosses(current)
	for i, window := range shown {
		if i+len(current.losses)+len(current.accidents) > 0 {
			o.say("")
		}
		o.describe(ctx, current, window, result.Items[i])
	}
	o.listCreated("", "Created by hand during windows that ended in the last day, and still there:", result.Leftovers)
	switch {
	case len(shown) > 0:
	case o.target.allNamespaces:
		o.note("No window is open, and nothing is unsettled.")
	default:
		o.note("No window is open %s, and nothing is unsettled. %s", o.where(), o.elsewhere(records))
	}
	return nil
}

// leftovers leaves out what is listed under a window that is shown. For the whole cluster, it would have too many namespaces to search.
func (o *statusOptions) leftovers(ctx context.Context, records *windows.Records, shown []windowResult) ([]createdObject, error) {
	if o.target.allNamespaces {
		return nil, nil
	}
	settled, err := o.settledWindows(ctx, records)
	return slices.DeleteFunc(o.createdUnder(ctx, settled...), func(object createdObject) bool {
		return slices.ContainsFunc(shown, func(window windowResult) bool { return lists(window.Created, object) })
	}), err
}

var outcomeWords = map[v1alpha1.Outcome]string{
	v1alpha1.OutcomeHeld:       "held",
	v1alpha1.OutcomeInGit:      "in Git",
	v1alpha1.OutcomeOverridden: "overridden",
	v1alpha1.OutcomeReverted:   "reverted",
	v1alpha1.OutcomeUnsettled:  "UNSETTLED",
}

func (c changeResult) word() string {
	switch {
	case !c.noGuard:
		return outcomeWords[c.Outcome]
	case c.Live == nil:
		return "unchecked"
	case *c.Live:
		return "live"
	default:
		return "GONE"
	}
}

func (o *statusOptions) describe(ctx context.Context, current state, window *windows.Window, result windowResult) {
	records := current.records
	o.say("Window %s on %s: %s", window.Name, subjectOf(window), standing(window, records.Now))
	action := "Opened"
	for _, grant := range window.Spec.Grants {
		o.say("  %s by %s at %s: %s", action, grant.By, clockTime(grant.At.Time, records.Now), grant.Reason)
		action = "Extended"
	}
	if result.UIAllowedBy != "" && window.OpenAt(records.Now) {
		o.say("  Argo CD's UI may use it, under the name %s.", result.UIAllowedBy)
	}
	o.describePause(records, window)
	lines := listing{responder: &o.responder}
	for _, change := range slice.Without(result.Changes, func(change changeResult) bool { return change.PartOfPause }) {
		lines.add(change.Object, "%-10s  %s  (%s)", change.word(), change.summary, change.details())
	}
	o.listCreated("  ", createdHeading, result.Created)

	outstanding := windows.Outstanding(window)
	var synced []v1alpha1.OwnerRef
	for _, change := range outstanding {
		if change.Evidence.AwaitingSync && change.Owner != nil && !slices.Contains(synced, *change.Owner) {
			synced = append(synced, *change.Owner)
			o.adviseSync(ctx, *change.Owner)
		}
	}
	switch {
	case len(outstanding) > 0:
		o.adviseOnOutstanding(records, window, outstanding)
	case result.Pause != nil && window.OpenAt(records.Now):
		o.say("  To resume now:  %s", o.exactly(records, window, "close"))
	case result.Pause != nil:
	case len(result.Created) > 0:
		o.say("  To keep them:            %s", o.exactly(records, window, "patch"))
	case len(result.Changes) == 0:
		o.say("  Nothing has been changed yet.")
	case !slices.ContainsFunc(current.losses, func(loss windows.Loss) bool { return loss.Window.UID == window.UID }):
		o.say("  Nothing is left to do. Close it:  %s", o.exactly(records, window, "close"))
	}
}

func (o *statusOptions) adviseOnOutstanding(records *windows.Records, window *windows.Window, outstanding []*v1alpha1.Change) {
	if slices.ContainsFunc(outstanding, func(change *v1alpha1.Change) bool { return !change.Evidence.AwaitingSync }) {
		o.say("  Bring it to Git:  %s", o.exactly(records, window, "patch"))
	} else {
		o.say("  If you have not:  %s", o.exactly(records, window, "patch"))
	}
	if slices.ContainsFunc(outstanding, func(change *v1alpha1.Change) bool { return !change.Irreversible }) {
		o.say("  Or undo it:       %s", o.exactly(records, window, "revert"))
	}
}
