package incident

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/hold"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/slice"
)

// ClosePlan is the windows that are to be closed, and what that will do. It is also the result of --all.
type ClosePlan struct {
	metav1.TypeMeta `json:",inline"`

	Items []Closing `json:"items"`

	Records *windows.Records `json:"-"`
	// Created has the objects of all the windows, once each.
	Created []v1alpha1.CreatedObject `json:"-"`
}

// Closing is one window of a ClosePlan.
type Closing struct {
	metav1.TypeMeta `json:",inline"`

	Closed  bool           `json:"closed"`
	Window  results.Window `json:"window"`
	Effects []FieldEffect  `json:"effects"`

	carrier *unstructured.Unstructured
}

// FieldEffect is what closing does to one field. HeldBy is the other window, as NAMESPACE/NAME.
type FieldEffect struct {
	results.Field `json:",inline"`

	Effect Effect `json:"effect"`
	HeldBy string `json:"heldBy,omitempty"`
	// Irreversible is set on a field that stays because the API server lets nobody undo it.
	Irreversible bool `json:"irreversible,omitempty"`

	Holder *windows.Window `json:"-"`
}

// Effect says whether a change outlasts its window.
type Effect string

// The effects.
const (
	Reverts   Effect = "Reverts"
	Stays     Effect = "Stays"
	StaysHeld Effect = "StaysHeld"
	// Unknown is for a change that reverts unless Git has it, which the guard cannot see.
	Unknown Effect = "Unknown"
)

// PlanClose changes nothing. flags are repeated in any advice.
func PlanClose(ctx context.Context, t *targets.Target, flags ...string) (*ClosePlan, error) {
	records, closing, err := t.OpenWindows(ctx, flags...)
	if err != nil {
		return nil, err
	}
	objects, err := carriers(ctx, t, closing...)
	if err != nil {
		return nil, err
	}
	plan := &ClosePlan{TypeMeta: results.Kind("CloseList"), Records: records, Created: createdUnder(ctx, t.Session, closing...)}
	for i, window := range closing {
		item := Closing{TypeMeta: results.Kind("Close"), Window: results.NewWindow(records, window), carrier: objects[i]}
		item.Effects, item.Window.Created = effects(ctx, t.Client, records, window, closing), createdUnder(ctx, t.Session, window)
		plan.Items = append(plan.Items, item)
	}
	return plan, nil
}

// LeavesChanges reports whether closing lets go of a change that is not in Git.
func (c Closing) LeavesChanges() bool {
	return slices.ContainsFunc(c.Effects, func(field FieldEffect) bool { return field.Effect != StaysHeld })
}

// IsAtStake reports whether the user should be asked.
func (p *ClosePlan) IsAtStake() bool {
	return slices.ContainsFunc(p.Items, func(item Closing) bool { return item.LeavesChanges() || item.Window.Record.Rollback() != nil })
}

// resumePatience is far longer than a guard that works takes to end a pause.
const resumePatience = 20 * time.Second

// Close closes one of the plan's windows, and waits until the guard has ended its pause.
func (p *ClosePlan) Close(ctx context.Context, s *session.Session, item *Closing) error {
	window, created := item.Window.Record, item.Window.Created
	if err := closeWindow(ctx, s, window, item.carrier); err != nil {
		return err
	}
	if window.Spec.Pause != nil {
		// A failure shows in the record that was read last.
		_ = wait.PollUntilContextTimeout(ctx, time.Second/5, resumePatience, true, func(ctx context.Context) (bool, error) {
			err := windows.Reread(ctx, s.Client, window)
			return window.Status.ResumedAt != nil, err
		})
	}
	windows.ReleaseTraces(ctx, s.Client, window)
	p.Records.Now = s.Now()
	item.Closed, item.Window = true, results.NewWindow(p.Records, window)
	item.Window.Created = created
	return nil
}

// closeWindow takes the annotation off the object that has it, and believes only the record, which it reads again.
func closeWindow(ctx context.Context, s *session.Session, window *windows.Window, object *unstructured.Unstructured) error {
	if err := annotate(ctx, s, object, map[string]any{v1alpha1.AnnotationBreakGlass: nil}); err != nil {
		return err
	}
	if err := windows.Reread(ctx, s.Client, window); err != nil {
		return fmt.Errorf("the annotation is removed, but the record cannot be read to confirm the close: %w", err)
	}
	if now := s.Now(); window.OpenAt(now) {
		return errors.New("the window is still " + windows.StateOf(window, now) + ": no guard recorded the close. Try again in a minute")
	}
	discard(ctx, s, object)
	return nil
}

// effects covers all that the window holds, which includes changes that earlier windows left behind.
// The windows that are closed along with it hold nothing.
func effects(ctx context.Context, cluster client.Client, records *windows.Records, window *windows.Window, closing []*windows.Window) []FieldEffect {
	staying := *records
	staying.Windows = slice.Without(records.Windows, func(other *windows.Window) bool { return slices.Contains(closing, other) })
	var held []*v1alpha1.Change
	for _, other := range records.Windows {
		held = append(held, slices.DeleteFunc(windows.Outstanding(other), func(change *v1alpha1.Change) bool {
			return other != window && !window.Covers(change.Object, change.Owner)
		})...)
	}
	effects := []FieldEffect{}
	for _, object := range records.Objects(ctx, cluster, held) {
		if object.Deletion != nil && window.Spec.Pause != nil {
			effects = append(effects, FieldEffect{Field: results.OfDeletion(object.Ref), Effect: Reverts})
		}
		edits := object.EditsSinceGit()
		for _, edit := range edits {
			result := FieldEffect{Field: results.OfEdit(object.Ref, edit), Effect: Stays}
			switch holder := staying.Holder(object.Latest(), nil); {
			case holder != nil:
				result.Effect, result.Holder, result.HeldBy = StaysHeld, holder, holder.Namespace+"/"+holder.Name
			case edit.Irreversible():
				result.Irreversible = true
			case edit.Changes[len(edit.Changes)-1].Evidence.Unseen:
				result.Effect = Unknown
			case isDeclared(edit) || slices.ContainsFunc(edits, func(other handedit.Edit) bool { return isDeclared(other) && hold.Linked(edit, other) }):
				result.Effect = Reverts
			}
			effects = append(effects, result)
		}
	}
	return effects
}

func isDeclared(edit handedit.Edit) bool { return edit.Changes[0].Class == v1alpha1.ClassDeclared }
