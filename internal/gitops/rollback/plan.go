// Package rollback decides what a rollback does to each object, and puts that into words. The plugin finds
// the differences in Git, and the guard in Argo CD's rehearsal. Both come here, so they decide alike.
package rollback

import (
	"cmp"
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/slice"
)

// Difference is an object that the earlier revision has otherwise than the cluster.
type Difference struct {
	Object v1alpha1.ObjectRef
	// Action is what a sync that prunes would do: Change, Create or Delete.
	Action v1alpha1.RollbackAction
	// Before and After are all of the object's images.
	Before, After []string
	HoldsData     bool
	// NeverPruned is set if the object itself tells the engine not to prune it.
	NeverPruned bool
	// LeftGit is set if only the earlier revision has the object, so that the engine drops it again when the window ends.
	LeftGit bool
}

// Rules are what an owner and a responder allow.
type Rules struct {
	Prunes, DeleteData bool
	// CanSkip is set if the engine can leave an object out of a sync.
	CanSkip bool
}

// Step decides what becomes of one difference.
func (t Rules) Step(d Difference) v1alpha1.RollbackStep {
	step := v1alpha1.RollbackStep{Action: d.Action, Object: d.Object}
	prunes := t.Prunes && !d.NeverPruned
	switch {
	case d.Action == v1alpha1.ActionDelete:
		if step.Data = d.HoldsData; !prunes || d.HoldsData && !t.DeleteData {
			step.Action = v1alpha1.ActionKeep
		}
		return step
	// A volume cannot go back to a smaller size, and an engine that is told to force a change deletes it.
	case d.Action == v1alpha1.ActionChange && isVolume(d.Object) && t.CanSkip && !t.DeleteData:
		step.Action, step.Data = v1alpha1.ActionKeep, true
		return step
	}
	step.Data = d.LeftGit && prunes && isStorage(d.Object)
	step.From, step.To = without(d.Before, d.After), without(d.After, d.Before)
	return step
}

func without(images, others []string) (rest []string) {
	for _, image := range images {
		if !slices.Contains(others, image) && !slices.Contains(rest, image) {
			rest = append(rest, image)
		}
	}
	return rest
}

// NewPlan puts steps in the order in which a responder needs them.
func NewPlan(steps []v1alpha1.RollbackStep) *v1alpha1.RollbackPlan {
	plan := &v1alpha1.RollbackPlan{}
	for _, step := range steps {
		if plan.Steps = append(plan.Steps, cleaned(step)); step.Action != v1alpha1.ActionKeep {
			plan.Namespaces = append(plan.Namespaces, step.Object.HomeNamespace())
		}
	}
	slices.SortStableFunc(plan.Steps, inOrder)
	plan.Namespaces = slice.SortedSet(plan.Namespaces)
	return plan
}

var actions = []v1alpha1.RollbackAction{v1alpha1.ActionChange, v1alpha1.ActionCreate, v1alpha1.ActionDelete, v1alpha1.ActionKeep}

func inOrder(a, b v1alpha1.RollbackStep) int {
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Object.String(), b.Object.String()))
}

func rank(step v1alpha1.RollbackStep) int {
	if step.Action == v1alpha1.ActionChange && len(step.From)+len(step.To) > 0 {
		return -1
	}
	return slices.Index(actions, step.Action)
}

// Find is a plan's step for an object, or nil. The plan may be nil.
func Find(plan *v1alpha1.RollbackPlan, object v1alpha1.ObjectRef) *v1alpha1.RollbackStep {
	if plan == nil {
		return nil
	}
	for i, step := range plan.Steps {
		if step.Object.Group == object.Group && ID(step.Object) == ID(object) {
			return &plan.Steps[i]
		}
	}
	return nil
}

// IsWhole reports whether a plan, which may be nil, names all that the rollback does.
func IsWhole(plan *v1alpha1.RollbackPlan) bool {
	return plan != nil && plan.Unknown == "" && plan.More == 0
}

// CheckData refuses a plan that would cost data when its window ends, unless the responder has accepted that.
func CheckData(plan *v1alpha1.RollbackPlan, deleteData bool) error {
	for _, step := range plan.Steps {
		if isDeletedAtTheEnd(step) && !deleteData {
			return fmt.Errorf("the earlier revision has %s and Git no longer does, so the engine would delete it, with its data, when the window ends. "+
				"Put it back in Git first, or accept that with --delete-data", step.Object)
		}
	}
	return nil
}

func isDeletedAtTheEnd(step v1alpha1.RollbackStep) bool {
	return step.Data && (step.Action == v1alpha1.ActionCreate || step.Action == v1alpha1.ActionChange)
}

// Outside says what a plan would write in a namespace that is closed to the responder.
func Outside(plan *v1alpha1.RollbackPlan, namespace string) error {
	what := "to objects"
	for _, step := range plan.Steps {
		if step.Action != v1alpha1.ActionKeep && step.Object.HomeNamespace() == namespace {
			what = step.Object.String()
			break
		}
	}
	if namespace == "" {
		return fmt.Errorf("the earlier revision would write %s outside any namespace, which needs a responder cluster-wide", what)
	}
	return fmt.Errorf("the earlier revision would write %s, which needs a responder in namespace %s", what, namespace)
}
