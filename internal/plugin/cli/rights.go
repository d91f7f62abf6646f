package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/plain"
)

// right is some verbs on an object or, if that has no name, on all of its kind in its namespace.
type right struct {
	verbs  []string
	object v1alpha1.ObjectRef
}

func toEdit(object v1alpha1.ObjectRef) right { return right{[]string{"get", "patch"}, object} }

// onWindows is a right that the role gitonly-responder gives.
func onWindows(verb, namespace string) right {
	return right{[]string{verb}, v1alpha1.ObjectRef{Group: v1alpha1.Group, Kind: "BreakGlass", Resource: v1alpha1.ResourceBreakGlasses, Namespace: namespace}}
}

// need returns an error that names every right that the user lacks, each with the commands that would grant it.
func (r *responder) need(ctx context.Context, rights ...right) error {
	var lines []string
	for _, wanted := range rights {
		missing, err := r.lacking(ctx, wanted)
		if err != nil {
			return err
		}
		if len(missing.verbs) == 0 {
			continue
		}
		if line := missing.describe(cmp.Or(r.whoAmI(ctx), "YOU")); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New("nothing was changed, because you lack a right.\n" + strings.Join(lines, "\n"))
}

// lacking is the part of a right that the user does not have.
func (r *responder) lacking(ctx context.Context, wanted right) (right, error) {
	object := wanted.object
	if object.Resource == "" {
		mapping, err := r.cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: object.Group, Kind: object.Kind})
		if err != nil {
			return right{}, err
		}
		object.Resource = mapping.Resource.Resource
	}
	missing := right{object: object}
	for _, verb := range wanted.verbs {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: object.Group, Resource: object.Resource, Namespace: object.HomeNamespace(), Name: object.Name,
		}}}
		if err := r.cluster.Create(ctx, review); err != nil {
			return right{}, fmt.Errorf("checking your rights: %w", err)
		}
		if !review.Status.Allowed {
			missing.verbs = append(missing.verbs, verb)
		}
	}
	return missing, nil
}

func (r right) describe(user string) string {
	object, namespace := r.object, r.object.HomeNamespace()
	resource := schema.GroupResource{Group: object.Group, Resource: object.Resource}.String()
	subject, grant := object.String(), plain.ResponderBinding(user, namespace)
	if object.Name == "" {
		subject = resource + " in namespace " + namespace
	}
	if object.Group != v1alpha1.Group {
		grant = plain.RoleAndBinding(user, namespace, r.verbs, resource, object.Name)
	}
	return fmt.Sprintf("You may not %s %s. An admin can run:\n  %s", strings.Join(r.verbs, " or "), subject, grant)
}

// withResponderBinding adds to a refusal how to become a responder, if that is what the user lacks.
func (r *responder) withResponderBinding(ctx context.Context, refusal error, namespace string) error {
	if missing, err := r.lacking(ctx, onWindows(v1alpha1.VerbUse, namespace)); err != nil || len(missing.verbs) == 0 {
		return refusal
	}
	return fmt.Errorf("%w\nIf that is the wrong namespace, use -n. Otherwise an admin can run:\n  %s", refusal, plain.ResponderBinding(cmp.Or(r.whoAmI(ctx), "YOU"), namespace))
}
