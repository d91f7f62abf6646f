package discard

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// dropper is the field manager that gives fields back to their defaults.
const dropper = protocol.FieldManager + "-discard"

type entry = metav1.ManagedFieldsEntry

// release takes fields out of the entries of people's tools, so that they no longer count as written by hand. It also removes
// the fields in toDefault.
//
// A patch that removes a field with a default is credited with that default, which to the guard and to drift is a new hand
// edit. A field that a server-side apply lets go of gets its default with no manager. So these are handed to a manager that then applies nothing.
func release(ctx context.Context, s *session.Session, object v1alpha1.ObjectRef, paths, toDefault []fields.Path) error {
	var before []entry
	err := rewritePeoplesEntries(ctx, s, object, func(entries []entry) []entry {
		before = entries
		return handOver(entries, schema.GroupVersion{Group: object.Group, Version: object.Version}.String(), paths, toDefault)
	})
	if err != nil || len(toDefault) == 0 {
		return err
	}
	nothing := byref.Stub(object)
	nothing.SetUID(object.UID) // An apply would create an object that has gone.
	if err := s.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(nothing), client.FieldOwner(dropper)); err != nil {
		// The fields stay, so managedFields must go on saying who wrote them.
		return errors.Join(err, rewritePeoplesEntries(context.WithoutCancel(ctx), s, object, func([]entry) []entry { return before }))
	}
	return nil
}

// rewritePeoplesEntries replaces the entries of people's tools, and leaves all others as they are.
func rewritePeoplesEntries(ctx context.Context, s *session.Session, object v1alpha1.ObjectRef, rewrite func([]entry) []entry) error {
	isPersons := func(e entry) bool { return drift.IsPersonsTool(e.Manager) && e.FieldsV1 != nil }
	return retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
		live, err := byref.Get(ctx, s.Client, object)
		if err != nil {
			return err
		}
		old := slice.Where(live.GetManagedFields(), isPersons)
		rewritten := rewrite(old)
		all := append(slice.Without(live.GetManagedFields(), isPersons), rewritten...)
		// To the API server, an empty list asks for no change.
		if reflect.DeepEqual(old, rewritten) || len(all) == 0 {
			return nil
		}
		next := live.DeepCopy()
		next.SetManagedFields(all)
		return s.Client.Patch(ctx, next, patchFrom(live))
	})
}

// handOver takes paths out of some entries, and gives those in toDefault to dropper.
func handOver(entries []entry, apiVersion string, paths, toDefault []fields.Path) (left []entry) {
	handed := entry{Manager: dropper, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion, FieldsType: "FieldsV1"}
	dropped := map[string]any{}
	for _, e := range entries {
		var owned map[string]any
		_ = json.Unmarshal(e.FieldsV1.GetRawBytes(), &owned) // The API server has read it.
		for _, path := range paths {
			subtree := cut(owned, path.Steps())
			if subtree == nil {
				continue
			}
			e.FieldsV1 = metav1.NewFieldsV1(plain.JSON(owned))
			if slices.ContainsFunc(toDefault, func(other fields.Path) bool { return slices.Equal(other, path) }) {
				// The time shows the guard whether the engine has applied since.
				if graft(dropped, path.Steps(), subtree); handed.Time == nil || handed.Time.Before(e.Time) {
					handed.Time = e.Time
				}
			}
		}
		if e.Manager == dropper {
			e.Manager = protocol.FieldManager // An earlier run was killed halfway, and these fields are not this run's to drop.
		}
		if len(owned) > 0 {
			left = append(left, e)
		}
	}
	if handed.FieldsV1 = metav1.NewFieldsV1(plain.JSON(dropped)); len(dropped) > 0 {
		left = append(left, handed)
	}
	return left
}

// cut removes a subtree from a set of fields, along with each parent that it leaves empty, and returns it.
func cut(set map[string]any, steps []string) map[string]any {
	child, isThere := set[steps[0]].(map[string]any)
	if !isThere {
		return nil
	}
	subtree := child
	if len(steps) > 1 {
		subtree = cut(child, steps[1:])
	}
	if _, hasItself := child["."]; len(steps) == 1 || subtree != nil && (len(child) == 0 || len(child) == 1 && hasItself) {
		delete(set, steps[0])
	}
	return subtree
}

// graft adds a subtree to a set of fields. Two tools may each have had a part of it.
func graft(set map[string]any, steps []string, subtree map[string]any) {
	for _, step := range steps {
		child, isThere := set[step].(map[string]any)
		if !isThere {
			child = map[string]any{}
			set[step] = child
		}
		set = child
	}
	for step, child := range subtree {
		members, _ := child.(map[string]any)
		graft(set, []string{step}, members)
	}
}
