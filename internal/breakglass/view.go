package breakglass

import (
	"iter"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/slice"
)

// View is the windows that concern one object, at one moment. Its records must not be changed.
type View struct {
	Object  v1alpha1.ObjectRef
	Now     time.Time
	Records []*v1alpha1.BreakGlass
	// Owner and Annotations are the object's, where they are known. They tell a live read which records to look for.
	Owner       *v1alpha1.OwnerRef
	Annotations annotation.Values
	// ExpectsWindow tells a live read that a window on another object may have opened over this one a moment ago.
	ExpectsWindow bool
	// Live is set if the windows that concern the object were read from the API server, and not from a cache.
	Live bool
	// Archived, if set, returns the finished changes to the object that have been left out of Records.
	Archived func() []*v1alpha1.Change
	// All, if set, returns every record, whichever object it concerns.
	All func() []*v1alpha1.BreakGlass
}

// Targeting is the open window whose annotation is on the object, or nil.
func (v View) Targeting() *v1alpha1.BreakGlass {
	return v.nearest(func(record *v1alpha1.BreakGlass) bool { return record.Spec.Target.UID == v.Object.UID })
}

// Holding reports whether any open window covers the object.
func (v View) Holding(owner *v1alpha1.OwnerRef) bool { return v.Usable(owner, nil) != nil }

// wasHolding is Holding for a moment in the past.
func (v View) wasHolding(owner *v1alpha1.OwnerRef) bool {
	return slices.ContainsFunc(v.Records, func(record *v1alpha1.BreakGlass) bool {
		return record.Covers(v.Object, owner) && v.Now.Before(record.EndsAt())
	})
}

// Usable is the window under which the object may be written, or nil. One on the object itself needs
// its annotation too, unless that is nil because the object could not be read.
func (v View) Usable(owner *v1alpha1.OwnerRef, annotations *annotation.Values) *v1alpha1.BreakGlass {
	return v.nearest(func(record *v1alpha1.BreakGlass) bool {
		if record.Spec.Target.UID == v.Object.UID && annotations != nil {
			return annotations.Match(record) && annotations.Unexpired(v.Now)
		}
		return record.Covers(v.Object, owner)
	})
}

// AllowingUI is the view of the windows that writes through an engine's UI may use.
func (v View) AllowingUI() View {
	v.Records = slice.Without(v.Records, func(record *v1alpha1.BreakGlass) bool {
		return record.Spec.UIAllowedBy == "" || record.OnConfigMap() && record.Spec.Target.Namespace != v.Object.Namespace
	})
	return v
}

// nearest prefers the window whose record a responder in the object's namespace is sure to be able to read.
func (v View) nearest(fits func(*v1alpha1.BreakGlass) bool) (found *v1alpha1.BreakGlass) {
	distance := func(record *v1alpha1.BreakGlass) int {
		if record.Spec.Target.UID == v.Object.UID {
			return 0
		}
		if record.Namespace == v.Object.HomeNamespace() {
			return 1
		}
		return 2
	}
	for _, record := range v.Records {
		if record.OpenAt(v.Now) && fits(record) && (found == nil || distance(record) < distance(found)) {
			found = record
		}
	}
	return found
}

// Changes are all that were recorded on the object.
func (v View) Changes() []*v1alpha1.Change {
	var changes []*v1alpha1.Change
	for _, change := range v.all() {
		if change.Object.UID == v.Object.UID {
			changes = append(changes, change)
		}
	}
	if v.Archived != nil {
		changes = append(changes, v.Archived()...)
	}
	return changes
}

// LatestOwner is the owner in the newest change to an object of this name, or nil.
func (v View) LatestOwner() *v1alpha1.OwnerRef {
	var latest *v1alpha1.Change
	for _, change := range v.all() {
		if latest == nil || change.At.After(latest.At.Time) {
			latest = change
		}
	}
	if latest == nil {
		return nil
	}
	return latest.Owner
}

// Pending are the changes to the object whose outcome evidence can still change.
func (v View) Pending() []*v1alpha1.Change {
	var pending []*v1alpha1.Change
	for record, change := range v.all() {
		if change.Object.UID == v.Object.UID && IsPending(record, change, v.Now) {
			pending = append(pending, change)
		}
	}
	return pending
}

// Holdable are the changes that an engine's write may have to keep. A fix that Git has only in a commit
// that did not apply is among them, since that commit may be reverted.
func (v View) Holdable() []*v1alpha1.Change {
	return slices.DeleteFunc(v.Pending(), func(change *v1alpha1.Change) bool {
		return change.Outcome.Settled() && change.Outcome != v1alpha1.OutcomeInGit
	})
}

// Watching are the records that need to know what becomes of the object, or of an earlier one of its name.
func (v View) Watching() []*v1alpha1.BreakGlass {
	var watching []*v1alpha1.BreakGlass
	for _, record := range v.Records {
		if slices.ContainsFunc(Watched(record, v.Now), func(object v1alpha1.ObjectRef) bool { return object.SameName(v.Object) }) {
			watching = append(watching, record)
		}
	}
	return watching
}

// Watched are the objects whose state can still change a record, in the order of its changes, with repeats.
func Watched(record *v1alpha1.BreakGlass, now time.Time) []v1alpha1.ObjectRef {
	var objects []v1alpha1.ObjectRef
	for i := range record.Status.Changes {
		change := &record.Status.Changes[i]
		if repeats := len(objects) > 0 && objects[len(objects)-1] == change.Object; !repeats && (IsPending(record, change, now) || AwaitsCommit(change, now)) {
			objects = append(objects, change.Object)
		}
	}
	if record.OpenAt(now) {
		objects = append(objects, record.Spec.Target)
	}
	return objects
}

// After is the view once events have been applied to the records that watch the object. Nothing is stored.
func (v View) After(hasher *handedit.Hasher, events ...Event) View {
	next := v
	next.Records = slices.Clone(v.Records)
	for _, record := range v.Watching() {
		if applied, err := Apply(record, Context{Now: v.Now, Records: v.Records, Hasher: hasher}, events...); err == nil {
			next.Records[slices.Index(v.Records, record)] = applied
		}
	}
	return next
}

func (v View) all() iter.Seq2[*v1alpha1.BreakGlass, *v1alpha1.Change] {
	return func(yield func(*v1alpha1.BreakGlass, *v1alpha1.Change) bool) {
		for _, record := range v.Records {
			for i := range record.Status.Changes {
				change := &record.Status.Changes[i]
				if change.Object.SameName(v.Object) && !yield(record, change) {
					return
				}
			}
		}
	}
}

// Has reports whether the view has a version of a record.
func (v View) Has(record *v1alpha1.BreakGlass) bool {
	return slices.ContainsFunc(v.Records, func(other *v1alpha1.BreakGlass) bool { return Same(other, record) })
}
