package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/credential"
)

type reapplyOptions struct{ opener }

type reapplyResult struct {
	metav1.TypeMeta `json:",inline"`

	Reapplied    []fieldResult     `json:"reapplied"`
	NotReapplied []notUndoneResult `json:"notReapplied"`
	// Window holds the fixes. It is absent if there was nothing to hold.
	Window *windowResult `json:"window,omitempty"`
}

func newReapplyCommand(p *plugin) *cobra.Command {
	o := &reapplyOptions{opener{responder: responder{plugin: p}}}
	cmd := o.command(&cobra.Command{
		Use:   "reapply TYPE/NAME --reason TEXT",
		Short: "Put back an object's fixes that were lost, overridden or undone",
		Long: `Put back an object's fixes that were lost, overridden or undone in the last day, as "status" lists them.

It opens a window on the object unless one covers it. What cannot be put back, such as a Secret's value,
is listed with the reason, the rest is put back all the same, and the exit code is 1.`,
		Example:           `  kubectl gitonly reapply deployment/checkout -n shop --reason 'INC-42: checkout is down again'`,
		ValidArgsFunction: completeArgument(o.anyObjects),
	}, o.run)
	o.addOpeningFlags(cmd)
	return cmd
}

func (o *reapplyOptions) run(ctx context.Context) error {
	if len(o.target.args) == 0 {
		return fmt.Errorf("say which object's fixes to put back. To list them:\n  %s", o.gitonly(o.ns, "status"))
	}
	if strings.TrimSpace(o.reason) == "" {
		return errors.New("say why, for the record: add --reason 'INC-42: checkout is down again'")
	}
	ref, err := o.namedObject()
	if err != nil {
		return err
	}
	state, err := o.readState(ctx)
	if err != nil {
		return err
	}
	if len(state.losses) == 0 {
		return fmt.Errorf("no fix of %s was lost in the last day, so there is nothing to put back. %s", ref, o.elsewhere(state.records))
	}
	// The fields are named as in the API version that they were changed in.
	ref.Version = state.losses[len(state.losses)-1].Object.Version

	var (
		outcomes []windows.Reapplied
		holder   *windows.Window
	)
	if slices.ContainsFunc(state.losses, func(loss windows.Loss) bool { return loss.Unrestorable() == nil }) {
		if err := o.need(ctx, toEdit(ref)); err != nil {
			return err
		}
		if holder, err = o.ensureWindow(ctx, state.records, ref, state.losses[len(state.losses)-1].Owner); err != nil {
			return err
		}
		outcomes = windows.Reapply(ctx, o.cluster, ref, state.losses)
	} else {
		for _, loss := range state.losses {
			outcomes = append(outcomes, windows.Reapplied{Loss: loss, Err: loss.Unrestorable()})
		}
	}
	return o.report(state.records, ref, holder, outcomes)
}

// ensureWindow returns nil if the guard opened a window whose record the user may not read.
func (o *reapplyOptions) ensureWindow(ctx context.Context, records *windows.Records, ref v1alpha1.ObjectRef, owner *v1alpha1.OwnerRef) (*windows.Window, error) {
	object, err := windows.Get(ctx, o.cluster, ref)
	if err != nil {
		return nil, o.explain(err, ref)
	}
	holder := records.Holder(&v1alpha1.Change{Object: windows.RefTo(object), Owner: owner}, nil)
	if holder != nil && (holder.Spec.Target.UID != object.GetUID() || isAnnotatedFor(object, holder)) {
		return holder, nil
	}
	_, holder, err = o.open(ctx, place{ref: ref, object: object})
	return holder, err
}

func (o *reapplyOptions) report(records *windows.Records, ref v1alpha1.ObjectRef, holder *windows.Window, outcomes []windows.Reapplied) error {
	result := reapplyResult{TypeMeta: resultKind("Reapply"), Reapplied: []fieldResult{}, NotReapplied: []notUndoneResult{}}
	for _, outcome := range outcomes {
		if field := changedField(outcome.Change); outcome.Err == nil {
			result.Reapplied = append(result.Reapplied, field)
		} else {
			reason, _, _ := strings.Cut(credential.Redact(refusalText(o.explain(outcome.Err, ref))), "\n")
			result.NotReapplied = append(result.NotReapplied, notUndoneResult{field, reason})
		}
	}
	o.listOutcomes("These fixes are back:", result.Reapplied, "These could NOT be put back:", result.NotReapplied)

	var about []*windows.Window
	if holder != nil {
		records.Now = time.Now()
		result.Window, about = new(newWindowResult(records, holder)), []*windows.Window{holder}
		o.say("The window on %s is %s. Bring the fix to Git before then:  %s", subjectOf(holder), standing(holder, records.Now), o.about(holder, "patch"))
	} else if len(result.Reapplied) == 0 {
		o.say("To make the fix yourself, first open a window:  %s", o.gitonly(ref.Namespace, "break-glass", windows.TypeAndName(ref), "--reason", o.reason))
	}
	if err := o.output.print(o.Out, result, about...); err != nil || len(result.NotReapplied) == 0 {
		return err
	}
	return exitCode(1)
}
