package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/hold"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
)

type closeOptions struct {
	responder
	yes, dryRun bool
}

type closeResult struct {
	metav1.TypeMeta `json:",inline"`

	Closed  bool           `json:"closed"`
	Window  windowResult   `json:"window"`
	Effects []effectResult `json:"effects"`
}

// closeListResult is the result of --all.
type closeListResult struct {
	metav1.TypeMeta `json:",inline"`

	Items []closeResult `json:"items"`
}

// effectResult is what closing does to one field. HeldBy is the other window, as NAMESPACE/NAME.
type effectResult struct {
	fieldResult `json:",inline"`

	Effect effect `json:"effect"`
	HeldBy string `json:"heldBy,omitempty"`
	// Irreversible is set on a field that stays because the API server lets nobody undo it.
	Irreversible bool `json:"irreversible,omitempty"`
}

type effect string

const (
	effectReverts   effect = "Reverts"
	effectStays     effect = "Stays"
	effectStaysHeld effect = "StaysHeld"
)

func newCloseCommand(p *plugin) *cobra.Command {
	o := &closeOptions{responder: responder{plugin: p}}
	cmd := o.command(&cobra.Command{
		Use:   "close [" + targetUsage + "]",
		Short: "End a window now, after showing what will revert",
		Long: `End a window now, after showing what will revert. On a terminal it asks first, if anything is not in Git.

Closing changes no field itself: Git's values return with the next sync. To undo changes now, use "revert".
A paused app syncs again at once.`,
		Example: `  kubectl gitonly close -n shop
  kubectl gitonly close deployment/checkout -n shop --dry-run
  kubectl gitonly close --all -n shop`,
	}, o.run)
	o.addWindowFlags(cmd)
	o.addAllFlag(cmd)
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Do not ask")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Only show what would revert")
	return cmd
}

func (o *closeOptions) run(ctx context.Context) error {
	var flags []string
	if o.dryRun {
		flags = append(flags, "--dry-run")
	}
	records, closing, err := o.openWindows(ctx, flags...)
	if err != nil {
		return err
	}
	objects, err := o.carriers(ctx, closing...)
	if err != nil {
		return err
	}
	result, atStake := closeListResult{TypeMeta: resultKind("CloseList")}, false
	for _, window := range closing {
		if len(closing) > 1 {
			o.say("The window on %s, by %s:", subjectOf(window), window.Opening().By)
		}
		effects := o.effects(ctx, records, window, closing)
		atStake = o.preview(records, window, effects) || atStake
		result.Items = append(result.Items, closeResult{TypeMeta: resultKind("Close"), Effects: effects})
	}
	o.listCreated("", createdHeading, o.createdUnder(ctx, closing...))
	if !o.dryRun && atStake && !o.yes && o.CanAsk && !o.agrees(questionFor(closing)) {
		o.say("Nothing was closed.")
		return exitCode(1)
	}

	for i, window := range closing {
		item := &result.Items[i]
		if item.Closed = !o.dryRun; item.Closed {
			if err := o.closeWindow(ctx, window, objects[i]); err != nil {
				return err
			}
			o.say("The window on %s is closed.", subjectOf(window))
			o.awaitResuming(ctx, window)
			windows.ReleaseTraces(ctx, o.cluster, window)
		}
		records.Now = time.Now()
		item.Window = newWindowResult(records, window)
		item.Window.Created = o.createdUnder(ctx, window)
	}
	if o.target.all {
		return o.output.print(o.Out, result, closing...)
	}
	return o.output.print(o.Out, result.Items[0], closing...)
}

func questionFor(closing []*windows.Window) string {
	if len(closing) > 1 {
		return fmt.Sprintf("Close these %d windows?", len(closing))
	}
	return "Close the window?"
}

// closeWindow takes the annotation off the object that has it, and believes only the record, which it reads again.
func (r *responder) closeWindow(ctx context.Context, window *windows.Window, object *unstructured.Unstructured) error {
	if err := r.annotate(ctx, object, map[string]any{v1alpha1.AnnotationBreakGlass: nil}); err != nil {
		return err
	}
	if err := r.reread(ctx, window); err != nil {
		return fmt.Errorf("the annotation is removed, but the record cannot be read to confirm the close: %w", err)
	}
	if now := time.Now(); window.OpenAt(now) {
		return errors.New("the window is still " + standing(window, now) + ": no guard recorded the close. Try again in a minute")
	}
	r.discard(ctx, object)
	return nil
}

// resumePatience is far longer than a guard that works takes to end a pause.
const resumePatience = 20 * time.Second

func (o *closeOptions) awaitResuming(ctx context.Context, window *windows.Window) {
	if window.Spec.Pause == nil {
		return
	}
	err := wait.PollUntilContextTimeout(ctx, time.Second/5, resumePatience, true, func(ctx context.Context) (bool, error) {
		err := o.reread(ctx, window)
		return window.Status.ResumedAt != nil, err
	})
	if err == nil {
		o.say("This window no longer pauses %s.", window.Spec.Owner)
	} else {
		o.say("The guard has NOT resumed %s yet. It goes on trying, and its log says why. It needs the chart's value rbac.pause.", window.Spec.Owner)
	}
}

// effects covers all that the window holds, which includes changes that earlier windows left behind.
// The windows that are closed along with it hold nothing.
func (o *closeOptions) effects(ctx context.Context, records *windows.Records, window *windows.Window, closing []*windows.Window) []effectResult {
	staying := *records
	staying.Windows = slice.Without(records.Windows, func(other *windows.Window) bool { return slices.Contains(closing, other) })
	var held []*v1alpha1.Change
	for _, other := range records.Windows {
		held = append(held, slices.DeleteFunc(windows.Outstanding(other), func(change *v1alpha1.Change) bool {
			return other != window && !window.Covers(change.Object, change.Owner)
		})...)
	}
	effects := []effectResult{}
	for _, object := range records.Objects(ctx, o.cluster, held) {
		if object.Deletion != nil && window.Spec.Pause != nil {
			effects = append(effects, effectResult{fieldResult: deletionResult(object.Ref), Effect: effectReverts})
		}
		edits := object.EditsSinceGit()
		for _, edit := range edits {
			result := effectResult{fieldResult: editResult(object.Ref, edit), Effect: effectStays}
			if holder := staying.Holder(object.Latest(), nil); holder != nil {
				result.Effect, result.HeldBy = effectStaysHeld, holder.Namespace+"/"+holder.Name
				result.summary += fmt.Sprintf("  (window on %s, until %s)", subjectOf(holder), clockTime(holder.EndsAt(), records.Now))
			} else if edit.Irreversible() {
				result.Irreversible = true
				result.summary += "  (it cannot be undone, so it stays held until Git has it)"
			} else if isDeclared(edit) || slices.ContainsFunc(edits, func(other handedit.Edit) bool { return isDeclared(other) && hold.Linked(edit, other) }) {
				result.Effect = effectReverts
			}
			effects = append(effects, result)
		}
	}
	return effects
}

func isDeclared(edit handedit.Edit) bool { return edit.Changes[0].Class == v1alpha1.ClassDeclared }

// preview reports whether closing lets go of anything.
func (o *closeOptions) preview(records *windows.Records, window *windows.Window, effects []effectResult) bool {
	section := func(effect effect, heading string) bool {
		matching := slice.Where(effects, func(result effectResult) bool { return result.Effect == effect })
		if len(matching) > 0 {
			o.say("%s", heading)
		}
		lines := listing{responder: &o.responder}
		for _, result := range matching {
			lines.add(result.Object, "%s", result.summary)
		}
		return len(matching) > 0
	}
	reverts := section(effectReverts, "These changes are not in Git. Once the window is closed, the next sync WILL UNDO them:")
	stays := section(effectStays, "Git does not set these fields, or cannot undo them, so a sync may leave them. They count as unsettled until they are in Git or undone:")
	section(effectStaysHeld, "Another open window goes on holding these:")
	rollback := window.Rollback()
	if rollback != nil {
		o.say("Closing ends the rollback of %s. Unless Git has been mended, the bad release WILL RETURN.", window.Spec.Owner)
	}
	if !reverts && !stays {
		if rollback == nil {
			o.say("Closing reverts nothing.")
		}
		return rollback != nil
	}
	o.say("To keep them:      %s", o.exactly(records, window, "patch"))
	o.say("To undo them now:  %s", o.exactly(records, window, "revert"))
	return true
}
