package incident

import (
	"context"
	"path"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/incident/preview"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/slice"
)

// KeptObject is data that an owner must be told not to prune.
type KeptObject struct {
	Object v1alpha1.ObjectRef
	Owner  v1alpha1.OwnerRef
	// isDropped is set if the earlier revision is known to lack the object.
	isDropped bool
}

// dataToKeep is all of an app's data, unless the steps are known.
func dataToKeep(app preview.App, steps []v1alpha1.RollbackStep, areKnown bool) (kept []KeptObject) {
	for _, step := range steps {
		if step.Action == v1alpha1.ActionKeep && step.Data {
			kept = append(kept, KeptObject{step.Object, app.Owner, true})
		}
	}
	for _, object := range app.Contents.Objects {
		if !areKnown && rollback.MayHoldData(object) {
			kept = append(kept, KeptObject{object, app.Owner, false})
		}
	}
	return kept
}

// dataMarkedBy stands in for an inventory that is on a hub. It has what the user may list in the target's namespace.
func (r *RollbackPlan) dataMarkedBy(ctx context.Context, owner v1alpha1.OwnerRef) (objects []v1alpha1.ObjectRef) {
	known := ownership.New(catalog.New(), config.Default(), nil)
	for _, ref := range slice.Where(r.Source.NamespacedKinds(), rollback.MayHoldData) {
		ref.Namespace = r.Namespace
		// The rollback's limit keeps what this misses.
		_ = r.Source.Visit(ctx, ref, func(object *fields.Object) bool {
			ref.Name = object.Get("metadata", "name").Text()
			if management, _ := known.Resolve(ctx, gitops.Subject{Ref: ref, Old: object}); management != nil && management.Owner == owner && !management.Hook {
				objects = append(objects, ref)
			}
			return true
		})
	}
	return objects
}

// rightsToMark are those without which the rollback would fail halfway.
func rightsToMark(toMark []KeptObject) (rights []session.Right) {
	for _, kept := range toMark {
		if kept.isDropped && engines.Pinner().StopsAtRefusal(kept.Owner) {
			rights = append(rights, session.ToEdit(kept.Object))
		}
	}
	return rights
}

// mark tells the engine not to prune the data. The rollback's limit keeps an object that could not be marked
// from being deleted, but the engine then reports a failure.
func (r *RollbackPlan) mark(ctx context.Context) {
	for _, kept := range r.toMark {
		stored, err := (&session.LiveCluster{Session: r.Session}).Get(ctx, kept.Object)
		if err != nil {
			continue
		}
		live, err := fields.ObjectFrom(stored)
		key, value := engines.Pinner().KeepMark(kept.Owner)
		if err != nil || live.Annotation(key) != "" || !rollback.HoldsData(kept.Object, live) {
			continue
		}
		if kept.Object.Version = path.Base(live.Get("apiVersion").Text()); r.setMark(ctx, kept, value) == nil {
			r.Marked = append(r.Marked, kept)
		}
	}
}

// unmark is for an owner that is suspended, and has dropped from its inventory what it was to prune. Others may still be at work.
func (r *RollbackPlan) unmark(ctx context.Context, owner v1alpha1.OwnerRef) {
	r.Marked = slices.DeleteFunc(r.Marked, func(kept KeptObject) bool { return kept.Owner == owner && r.setMark(ctx, kept, nil) == nil })
}

func (r *RollbackPlan) setMark(ctx context.Context, kept KeptObject, value any) error {
	key, _ := engines.Pinner().KeepMark(kept.Owner)
	patch := session.MergePatch(session.Annotating(map[string]any{key: value}))
	return r.Client.Patch(ctx, byref.Stub(kept.Object), patch, client.FieldOwner(gitops.KeepMarkManager))
}
