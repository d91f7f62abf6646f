package admission

// The mutating stage changes a person's write in two ways: it puts back the marks that a whole file
// would drop in passing, and it stamps or restores a window's annotations and the object's trace.

import (
	"context"
	"slices"

	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/review"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/classify"
	"gitonly.dev/gitonly/internal/engine"
	"gitonly.dev/gitonly/internal/fields"
	"gitonly.dev/gitonly/internal/ownership"
	"gitonly.dev/gitonly/internal/policy"
	"gitonly.dev/gitonly/internal/trace"
	"gitonly.dev/gitonly/internal/window"
)

func (w write) canBeAmended() bool {
	return w.stage == Mutate && !w.isDeletion() && w.request.Subresource != "scale"
}

// withMarksRestored returns what is left of the write to judge.
func (l *lookups) withMarksRestored(w write) (_ write, err error) {
	marks := l.marksLostInPassing(w)
	if len(marks) == 0 {
		return w, nil
	}
	object := w.New.Unstructured()
	for _, change := range marks {
		change.Path.Set(object, change.Old.Decode(), change.Position)
	}
	if w.New, err = fields.ObjectFrom(object); err != nil {
		return w, err
	}
	// Both sides are written alike again, so that what is unchanged has the same bytes.
	if w.Old, err = fields.ObjectFrom(w.Old.Unstructured()); err != nil {
		return w, err
	}
	w.changes = w.diff()
	w.changes = l.ownChanges(w)
	return w, nil
}

func (l *lookups) marksLostInPassing(w write) []fields.Change {
	isManaged := w.management != nil && w.management.Standing == ownership.Managed
	if !w.canBeAmended() || !isManaged || w.actor.Kind != actor.Person {
		return nil
	}
	var lost []fields.Change
	for _, change := range w.changes {
		key, _ := change.Path.MetadataKey()
		dropped := change.New == nil && classify.MarkAt(l.Cluster.Resolver, w.Subject, change.Path) == engine.Tracking
		if w.style() != breakglass.Targeted && (dropped || key == fields.LastApplied) || key == fields.LastApplied && editedInPassing(w, change) {
			lost = append(lost, change)
		}
	}
	return lost
}

// editedInPassing is true of a last-applied that is rewritten along with the fields that it repeats, as by a search and
// replace in an editor. One that is rewritten alone, or removed, was meant.
func editedInPassing(w write, lastApplied fields.Change) bool {
	return lastApplied.Old != nil && lastApplied.New != nil && !classify.OnlyBookkeeping(slices.DeleteFunc(slices.Clone(w.changes), func(change fields.Change) bool {
		return slices.Equal(change.Path, lastApplied.Path)
	}))
}

// amend adds to a response the object to store, if that is not the one that was sent.
func (l *lookups) amend(ctx context.Context, j judged, sent write, windows window.View, response review.Response) (_ review.Response, err error) {
	if j.New != sent.New {
		response.Amended = j.New
	}
	if j.request.Subresource == "scale" {
		response.Amended, err = l.markedScale(j)
	}
	if timeRefused := j.use.asksForTime() && slices.ContainsFunc(j.decision.Objections, policy.Ground.IsAboutWindow); !j.canBeAmended() || timeRefused {
		return response, err
	}
	traced := l.traceAfterEdit(ctx, j, windows)
	if j.use.Result == breakglass.AnnotationsOf(j.New) && traced == trace.Of(j.New) {
		return response, nil
	}
	object := j.New.Unstructured()
	j.use.Result.WriteTo(object)
	traced.WriteTo(object)
	if j.use.Notice != "" {
		response.Warnings = slices.Insert(response.Warnings, 0, j.use.Notice)
	}
	response.Amended, err = fields.ObjectFrom(object)
	return response, err
}
