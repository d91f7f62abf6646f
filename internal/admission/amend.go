package admission

import (
	"context"
	"slices"

	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/trace"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

func (w write) canBeAmended() bool {
	return w.stage == Mutate && !w.isDeletion() && w.request.Subresource != "scale"
}

// withMarksRestored returns what is left of the write to judge.
func (e *evaluation) withMarksRestored(w write) (_ write, err error) {
	marks := e.marksLostInPassing(w)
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
	w.changes = e.ownChanges(w)
	return w, nil
}

func (e *evaluation) marksLostInPassing(w write) []fields.Change {
	isManaged := w.management != nil && w.management.Relation == ownership.Managed
	if !w.canBeAmended() || !isManaged || w.actor.Kind != actor.Person {
		return nil
	}
	var lost []fields.Change
	for _, change := range w.changes {
		key, _ := change.Path.MetadataKey()
		dropped := change.New == nil && classify.MarkAt(e.Cluster, w.Subject, change.Path) == gitops.Tracking
		// Argo CD's UI leaves last-applied out of the Secrets that it rewrites.
		inPassing := key == fields.LastApplied && (editedInPassing(w, change) || dropped && w.actor.UI && w.Ref.IsSecret())
		if w.style() != annotation.Targeted && (dropped || key == fields.LastApplied) || inPassing {
			lost = append(lost, change)
		}
	}
	return lost
}

// editedInPassing is true of a last-applied that is rewritten along with the fields that it repeats, as by a search and
// replace in an editor. One that is rewritten alone, or removed, was meant.
func editedInPassing(w write, lastApplied fields.Change) bool {
	return lastApplied.Old != nil && lastApplied.New != nil && !classify.OnlyBookkeeping(slice.Without(w.changes, func(change fields.Change) bool {
		return slices.Equal(change.Path, lastApplied.Path)
	}))
}

// amend adds to a response the object to store, if that is not the one that was sent.
func (e *evaluation) amend(ctx context.Context, j judged, sent write, windows breakglass.View, response wire.Response) (_ wire.Response, err error) {
	if j.New != sent.New {
		response.Amended = j.New
	}
	if j.request.Subresource == "scale" {
		response.Amended, err = e.markedScale(j)
	}
	if timeRefused := j.use.asksForTime() && slices.ContainsFunc(j.decision.Objections, policy.Rule.IsAboutWindow); !j.canBeAmended() || timeRefused {
		return response, err
	}
	traced := e.traceAfterEdit(ctx, j, windows)
	if j.use.Result == annotation.Of(j.New) && traced == trace.Of(j.New) {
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
