package controller

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields"
)

// planFrom decides what becomes of each difference that a rehearsal has found.
func (r *Rollback) planFrom(ctx context.Context, asked *v1alpha1.Rollback, contents gitops.Contents, differences []rollback.Difference) *v1alpha1.RollbackPlan {
	rules := rollback.Rules{Prunes: contents.Prunes, DeleteData: asked.DeleteData, CanSkip: true}
	var steps []v1alpha1.RollbackStep
	for _, d := range differences {
		var live *fields.Object
		if contents.Local && d.Action != v1alpha1.ActionCreate && (len(d.After) > 0 || rollback.MayHoldData(d.Object)) {
			_, live, _ = r.find(ctx, d.Object) // What cannot be read counts as holding data, and has no known images.
		}
		if d.HoldsData = rollback.HoldsData(d.Object, live); len(d.After) > 0 {
			d.Before = rollback.Images(live, "containers") // Argo CD reports no others.
		}
		shown := rollback.Find(asked.Plan, d.Object)
		if shown != nil && len(shown.To) > 0 {
			d.Before, d.After = shown.From, shown.To
		}
		// The responder has agreed to the list that was shown, and to no other deletion.
		if d.Action == v1alpha1.ActionDelete && rollback.IsWhole(asked.Plan) && (shown == nil || shown.Action != v1alpha1.ActionDelete) {
			d.NeverPruned = true
		}
		steps = append(steps, rules.Step(d))
	}
	return rollback.NewPlan(steps)
}

// checkPlan refuses a plan that does more than the responder may, or nothing of use.
func checkPlan(plan *v1alpha1.RollbackPlan, asked *v1alpha1.Rollback, contents gitops.Contents) error {
	for _, namespace := range plan.Namespaces {
		switch {
		case asked.Everywhere || slices.Contains(asked.Namespaces, namespace) || slices.Contains(contents.Namespaces, namespace):
		case namespace == "":
			return refusal{rollback.Outside(plan, namespace)}
		default:
			return refuse("%w, and the request did not name that namespace in %s", rollback.Outside(plan, namespace), v1alpha1.AnnotationBreakGlassPlan)
		}
	}
	if err := rollback.CheckData(plan, asked.DeleteData); err != nil {
		return refusal{err}
	}
	if len(plan.Steps) > 0 && len(plan.Namespaces) == 0 {
		return refuse("the revisions differ only in objects that it keeps, such as %s", plan.Steps[0].Object)
	}
	return nil
}

func (r *Rollback) mapping(object v1alpha1.ObjectRef) (*meta.RESTMapping, error) {
	return r.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: object.Group, Kind: object.Kind})
}

// isNamespaced is false of a kind that this cluster does not know, so that a doubt needs the wider right.
func (r *Rollback) isNamespaced(object v1alpha1.ObjectRef) bool {
	mapping, err := r.mapping(object)
	return err == nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace
}

// find reads an object by its name, and completes the reference.
func (r *Rollback) find(ctx context.Context, object v1alpha1.ObjectRef) (v1alpha1.ObjectRef, *fields.Object, error) {
	mapping, err := r.mapping(object)
	if err != nil {
		return object, nil, fmt.Errorf("reading %s: %w", object, err)
	}
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: object.Name}, stored); err != nil {
		return object, nil, err
	}
	object.Version, object.UID = mapping.GroupVersionKind.Version, stored.GetUID()
	content, err := fields.ObjectFrom(stored.Object)
	return object, content, err
}
