package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
)

type revertOptions struct {
	responder
	dryRun, deleteCreated bool
}

type revertResult struct {
	metav1.TypeMeta `json:",inline"`

	DryRun    bool              `json:"dryRun,omitempty"`
	Undone    []fieldResult     `json:"undone"`
	NotUndone []notUndoneResult `json:"notUndone"`
	// Deleted and Kept are the objects that were created by hand during the window.
	Deleted []createdObject `json:"deleted,omitempty"`
	Kept    []createdObject `json:"kept,omitempty"`
}

type notUndoneResult struct {
	fieldResult `json:",inline"`

	Reason string `json:"reason"`
}

func newRevertCommand(p *plugin) *cobra.Command {
	o := &revertOptions{responder: responder{plugin: p}}
	cmd := o.command(&cobra.Command{
		Use:   "revert [" + targetUsage + "]",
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
	}, o.run)
	o.addWindowFlags(cmd)
	o.addAllFlag(cmd)
	cmd.Flags().BoolVar(&o.deleteCreated, "delete-created", false, "Also delete, without asking, what anyone created by hand during the window")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Only ask the API server what it would undo")
	return cmd
}

func (o *revertOptions) run(ctx context.Context) error {
	records, choices, err := o.choices(ctx)
	if err != nil {
		return err
	}
	result := revertResult{TypeMeta: resultKind("Revert"), DryRun: o.dryRun, Undone: []fieldResult{}, NotUndone: []notUndoneResult{}}
	cluster, flags := o.cluster, []string(nil)
	if o.dryRun {
		cluster, flags = client.NewDryRunClient(cluster), []string{"--dry-run"}
	}
	changed := withChanges(slices.Clone(choices))
	if len(changed) > 1 && !o.target.all {
		return o.whichOne("several windows have changes, and you did not say --all", records, changed, flags)
	}
	created, err := o.created(ctx, records, choices, changed)
	if err != nil {
		return err
	}
	if len(changed)+len(created) == 0 {
		o.say("Nothing to undo %s: no change is held or unsettled. %s", o.where(), o.elsewhere(records))
		return o.output.print(o.Out, result)
	}
	var (
		changes []*v1alpha1.Change
		about   []*windows.Window
	)
	for _, c := range changed {
		changes, about = append(changes, c.changes...), append(about, c.window)
	}
	objects := records.Objects(ctx, o.cluster, changes)
	doomed := o.chooseDeletions(created)
	if err := o.need(ctx, rightsToRevert(objects, doomed)...); err != nil {
		return err
	}

	for _, object := range objects {
		if object.Deletion != nil {
			result.NotUndone = append(result.NotUndone, notUndoneResult{deletionResult(object.Ref), "a deletion cannot be undone; the next sync creates the object again, if Git has it"})
		}
		for _, undone := range object.Undo(ctx, cluster) {
			if field := editResult(object.Ref, undone.Edit); undone.Err == nil {
				result.Undone = append(result.Undone, field)
			} else {
				result.NotUndone = append(result.NotUndone, notUndoneResult{field, whyNotUndone(undone.Err)})
			}
		}
	}
	// These go last, since a changed field may have referred to one.
	for _, object := range created {
		if !lists(doomed, object) {
			result.Kept = append(result.Kept, object)
		} else if err := cluster.Delete(ctx, windows.Stub(object.Object), client.Preconditions{UID: &object.Object.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
			result.NotUndone = append(result.NotUndone, notUndoneResult{fieldResult{Object: object.Object, summary: "created"}, whyNotUndone(err)})
		} else {
			result.Deleted = append(result.Deleted, object)
		}
	}
	o.describe(records, about, result)
	if err := o.output.print(o.Out, result, about...); err != nil || len(result.NotUndone) == 0 {
		return err
	}
	return exitCode(1)
}

// created is what was created during the windows that are reverted. Where no window has changes, that is the newest with any such object.
func (o *revertOptions) created(ctx context.Context, records *windows.Records, choices, changed []choice) ([]createdObject, error) {
	if len(changed) > 0 && !o.target.all {
		return o.createdUnder(ctx, namedWindows(changed)...), nil
	}
	settled, err := o.settledWindows(ctx, records)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(settled, namedWindows(choices))
	if o.target.all {
		return o.createdUnder(ctx, all...), nil
	}
	for _, window := range slices.Backward(all) {
		if created := o.createdUnder(ctx, window); len(created) > 0 {
			return created, nil
		}
	}
	return nil, nil
}

// chooseDeletions never picks an object that a controller may have made, nor any unless the user says so.
func (o *revertOptions) chooseDeletions(created []createdObject) []createdObject {
	byHand := slice.Without(created, func(object createdObject) bool { return object.Unconfirmed })
	if o.deleteCreated || len(byHand) == 0 {
		return byHand
	}
	if o.dryRun || !o.CanAsk {
		return nil
	}
	o.note("%s", createdHeading)
	for _, object := range byHand {
		o.note("  %s", object.Object)
	}
	if !o.agrees("Delete them too?") {
		return nil
	}
	return byHand
}

func rightsToRevert(changed []*windows.Changed, doomed []createdObject) []right {
	var rights []right
	for _, object := range changed {
		if len(object.OwnEdits()) > 0 {
			rights = append(rights, toEdit(object.Ref))
		}
	}
	for _, object := range doomed {
		rights = append(rights, right{[]string{"delete"}, object.Object})
	}
	return rights
}

func withChanges(choices []choice) []choice {
	return slices.DeleteFunc(choices, func(c choice) bool { return len(c.changes) == 0 })
}

func whyNotUndone(err error) string {
	firstLine, _, _ := strings.Cut(credential.Redact(refusalText(err)), "\n")
	switch {
	case errors.Is(err, windows.ErrConcealed):
		return firstLine + "; Git's value returns with the first sync after the window"
	case errors.Is(err, windows.ErrSuperseded):
		return firstLine + "; revert that one first"
	case isGuardDown(err):
		return "no guard answered; try again when it is back"
	case guardDenial.MatchString(err.Error()):
		return "the guard refuses; open a window and try again: " + firstLine
	case apierrors.IsInvalid(err):
		return "the API server refuses to change it back: " + firstLine
	default:
		return firstLine
	}
}

func (o *revertOptions) describe(records *windows.Records, reverted []*windows.Window, result revertResult) {
	if len(reverted) > 0 && len(result.Undone)+len(result.NotUndone) == 0 {
		o.say("Nothing to undo: the changes are gone already.")
	}
	tense := "are"
	if o.dryRun {
		tense = "would be"
	}
	o.listOutcomes("These changes "+tense+" undone:", result.Undone, "These could NOT be undone:", result.NotUndone)
	if len(result.Deleted) > 0 {
		o.say("These objects, which were created by hand, %s deleted:", tense)
	}
	for _, object := range result.Deleted {
		o.say("  %s", object.Object)
	}
	o.listCreated("", createdHeading, result.Kept)
	for _, window := range reverted {
		if window.OpenAt(records.Now) {
			o.say("The window is still %s. Close it:  %s", standing(window, records.Now), o.exactly(records, window, "close"))
		}
	}
}
