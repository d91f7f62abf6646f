// Package evidence turns a stored object, and its owner's status, into events for the windows that
// changed it. A request's oldObject and a live get are the same evidence, so both come through here.
package evidence

import (
	"context"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/declared"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/object/ignore"
)

// Reader reads evidence about one object. It takes the owner's status when it is made, which must be
// before the object is read: a Synced says nothing about a value that was set after it.
type Reader struct {
	cluster ownership.Cluster
	view    breakglass.View
	hasher  *handedit.Hasher
	// status is the owner's, for any object.
	status breakglass.Reported
}

// NewReader starts on the object of a view.
func NewReader(cluster ownership.Cluster, view breakglass.View, hasher *handedit.Hasher) Reader {
	cluster = cluster.Cached() // Evidence does not depend on whether the object is an orphan.
	reader := Reader{cluster: cluster, view: view, hasher: hasher}
	if owner := view.LatestOwner(); owner != nil {
		reader.status.Owner, reader.status.Sight = cluster.StatusOf(*owner, view.Object)
		reader.status.IsUnseen = reader.status.Owner == nil
	}
	return reader
}

func (r Reader) reported(object v1alpha1.ObjectRef) breakglass.Reported {
	r.status.Object = object
	return r.status
}

// Stored is the evidence of a whole stored object.
func (r Reader) Stored(ctx context.Context, subject gitops.Subject) []breakglass.Event {
	subject.Old = subject.Old.Detached() // The events may be stored after the request has ended.
	observed := breakglass.Observed{
		Object: subject.Ref, Stored: subject.Old, At: r.view.Now, Traces: noTraces{},
		ResourceVersion: subject.Old.Get("metadata", "resourceVersion").Text(),
	}
	reported := r.reported(subject.Ref)
	if management, _ := r.cluster.Resolve(ctx, subject); management != nil {
		git := declared.Read(r.cluster, subject, management, nil)
		observed.Traces = git
		reported.WouldCorrect = func(change *v1alpha1.Change) bool {
			return r.wouldCorrect(ctx, subject, management, git, change)
		}
	}
	return append(r.replacements(subject), observed, reported)
}

// StoredField is the evidence of a Scale, which shows one field of its parent.
func (r Reader) StoredField(subject gitops.Subject, field fields.Path, resourceVersion string) []breakglass.Event {
	return []breakglass.Event{breakglass.Observed{
		Object: subject.Ref, Stored: subject.Old.Detached(), At: r.view.Now, Traces: noTraces{}, ResourceVersion: resourceVersion, Only: field,
	}}
}

// Missing is the evidence of a get that found nothing.
func (r Reader) Missing() []breakglass.Event {
	return []breakglass.Event{breakglass.Missing{Object: r.view.Object, At: r.view.Now}, r.reported(r.view.Object)}
}

// Unreadable is what is left to go by if the guard may not get the object.
func (r Reader) Unreadable(startedAt time.Time) []breakglass.Event {
	return []breakglass.Event{breakglass.Unreadable{Object: r.view.Object, StartedAt: startedAt}, r.reported(r.view.Object)}
}

// wouldCorrect reports whether a change is live, in a field that the engine compares and does not ignore.
func (r Reader) wouldCorrect(ctx context.Context, subject gitops.Subject, management *ownership.Management, git *declared.Fields, change *v1alpha1.Change) bool {
	view, stored := r.view, subject.Old.Unstructured()
	view.Object = subject.Ref
	for _, edit := range handedit.Net(stored, view.Pending(), r.hasher) {
		if !slices.ContainsFunc(edit.Changes, func(other *v1alpha1.Change) bool { return breakglass.SameChange(change, other) }) {
			continue
		}
		edit.Path.Set(stored, edit.Before, edit.Position)
		undone, err := fields.ObjectFrom(stored)
		if err != nil || !git.Compares(edit) || slices.ContainsFunc(management.Ignore, func(rule ignore.Rule) bool { return len(rule.Managers) > 0 }) {
			return false
		}
		ignored := ignore.Match(ctx, management.Ignore, ignore.Write{Old: undone, New: subject.Old, Changes: fields.Diff(undone, subject.Old)})
		return len(ignored.Faults) == 0 && !slices.ContainsFunc(ignored.Origins, func(origin string) bool { return origin != "" })
	}
	return false
}

// noTraces are those of an object whose managedFields are unknown, or that no engine manages any more.
type noTraces struct{}

func (noTraces) InManifest(handedit.Edit) bool               { return false }
func (noTraces) LastWriter(fields.Path) (engine, other bool) { return false, false }
func (noTraces) EngineWroteAt() time.Time                    { return time.Time{} }
