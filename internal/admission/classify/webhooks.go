package classify

import (
	"slices"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/slice"
)

// OwnChanges leaves out of an update what other mutating webhooks changed.
//
// The API server brings managedFields up to date before it calls any webhook. A field that the client changed is then
// the writer's and nobody else's, while one that a webhook changed still has its old managers and no new one. Where
// managedFields cannot show the difference, the change counts as the writer's.
//
// manager is the field manager in the request's options, which may be empty. The write must not be through a subresource.
func OwnChanges(known ownership.Cluster, write gitops.Write, manager string, changes []fields.Change) []fields.Change {
	if write.New.Value == nil || len(write.Old.Managers()) == 0 || len(write.New.Managers()) == 0 {
		return changes
	}
	named := slice.Where(write.New.Managers(), func(entry fields.Manager) bool { return entry.Name == manager })
	if !slices.ContainsFunc(changes, func(change fields.Change) bool {
		return !credited(named, write, change.Path) && !change.Path.IsBookkeeping()
	}) {
		return changes // This is the usual case, and it is cheap to tell.
	}
	writers := writerEntries(write, manager)
	if len(writers) == 0 && manager == "" {
		return changes
	}
	byWebhook := func(change fields.Change) bool {
		if credited(writers, write, change.Path) || change.Path.IsBookkeeping() || IsWindowAnnotation(change.Path) {
			return false
		}
		// The API server itself rewrites last-applied without crediting anyone.
		return MarkAt(known, write.Subject, change.Path) == gitops.NoMark && managersUnchanged(write, change)
	}
	if !slices.ContainsFunc(changes, byWebhook) || slices.ContainsFunc(writers, func(writer fields.Manager) bool { return namesAbsentField(writer, write.New) }) {
		return changes
	}
	return slice.Without(changes, byWebhook)
}

// writerEntries are the entries of the named manager, and any other that this write has touched.
func writerEntries(write gitops.Write, manager string) []fields.Manager {
	var writers []fields.Manager
	for _, next := range write.New.Managers() {
		old := sameEntryIn(write.Old.Managers(), next)
		if next.Name == manager || next.Time != old.Time || hasMoreThan(next, old) {
			writers = append(writers, next)
		}
	}
	return writers
}

func credited(writers []fields.Manager, write gitops.Write, path fields.Path) bool {
	return slices.ContainsFunc(writers, func(writer fields.Manager) bool {
		// A server-side apply is credited with stringData, which the API server then moves into data.
		return writer.Owns(path) || write.Ref.IsSecret() && path.Under("data") && writer.Owns(fields.Of("stringData"))
	})
}

// namesAbsentField reports whether an entry and the object disagree on a field's name, so that the entry cannot be relied on.
func namesAbsentField(manager fields.Manager, object *fields.Object) bool {
	for path := range manager.Without(fields.Manager{}) {
		// The guard removes a window's annotations after the API server has credited them.
		if object.At(path) == nil && !path.Under("stringData") && !IsWindowAnnotation(path) {
			return true
		}
	}
	return false
}

// managersUnchanged reports whether a change, had the client made it, would have cost a manager the field, and did not.
func managersUnchanged(write gitops.Write, change fields.Change) bool {
	if change.Old == nil || onlyAppends(change) {
		return true
	}
	// Reordering a list, or removing an item of a set, leaves it with its managers.
	if change.Old.IsList() && change.New.IsList() {
		return false
	}
	managed := false
	for _, old := range write.Old.Managers() {
		if old.Owns(change.Path) {
			if managed = true; !sameEntryIn(write.New.Managers(), old).Names(change.Path) {
				return false
			}
		}
	}
	return managed || change.New != nil
}

func onlyAppends(change fields.Change) bool {
	if !change.Old.IsList() || !change.New.IsList() {
		return false
	}
	old, next := slices.Collect(change.Old.Items()), slices.Collect(change.New.Items())
	return len(next) > len(old) && slices.EqualFunc(old, next[:len(old)], jsonview.Equal)
}

// sameEntryIn finds a manager's entry in another version of the object. It has no fields if there is none.
func sameEntryIn(entries []fields.Manager, manager fields.Manager) fields.Manager {
	if i := slices.IndexFunc(entries, manager.SameEntry); i >= 0 {
		return entries[i]
	}
	return fields.Manager{}
}

func hasMoreThan(manager, other fields.Manager) bool {
	for range manager.Without(other) {
		return true
	}
	return false
}
