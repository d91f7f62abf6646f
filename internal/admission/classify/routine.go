package classify

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// OnlyBookkeeping reports whether a diff has nothing else in it, besides a window's annotations.
func OnlyBookkeeping(changes []fields.Change) bool {
	for _, change := range changes {
		if !change.Path.IsBookkeeping() && !IsWindowAnnotation(change.Path) {
			return false
		}
	}
	return true
}

func (c *classifier) isRoutine(change fields.Change, isDeclared bool) bool {
	switch {
	case c.isRoutineForAnyone(change):
		return true
	case len(change.Path) == 0:
		return false
	case !isDeclared && (c.isReplicas(change) || isScheduling(c.Ref, change.Path)):
		return true
	default:
		return c.restoresGit(change, isDeclared) || c.takesOutHandEdit(change)
	}
}

// isRoutineForAnyone is true of changes that are routine whatever Git declares.
func (c *classifier) isRoutineForAnyone(change fields.Change) bool {
	if len(change.Path) == 0 {
		return c.Old.Terminating() || isFinishedJob(c.Ref, c.Old)
	}
	return isRestartStamp(change.Path) || isRefreshRequest(change.Path) || change.Path.Is("metadata", "finalizers") && c.Old.Terminating()
}

// restoresGit is true of a change that puts a field back as Git has it, which may be not at all.
func (c *classifier) restoresGit(change fields.Change, isDeclared bool) bool {
	return !isDeclared && change.New == nil && (c.git.SameVersion() || c.isNote(change.Path)) || c.git.Sets(change.Path, change.New) || c.undoes(change) ||
		isDeclared && c.undoesController(change)
}

// undoesController is true of a change back to the value that a controller overwrote. It reads the guard's records.
func (c *classifier) undoesController(change fields.Change) bool {
	return c.ByPerson && c.Taken != nil && change.New != nil && c.git.HidesValue(change.Path) && c.git.Had(change.Path, change.New, c.Taken())
}

func isScheduling(object v1alpha1.ObjectRef, path fields.Path) bool {
	return object.Group == "" && object.Kind == "Node" && (path.Is("spec", "unschedulable") || path.Under("spec", "taints"))
}

func isFinishedJob(ref v1alpha1.ObjectRef, object *fields.Object) bool {
	if ref.Group != "batch" || ref.Kind != "Job" {
		return false
	}
	for condition := range object.Get("status", "conditions").Items() {
		if kind := condition.Get("type").Text(); (kind == "Complete" || kind == "Failed") && condition.Get("status").Text() == "True" {
			return true
		}
	}
	return false
}
