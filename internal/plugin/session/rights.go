package session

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

// Right is some verbs on an object or, if that has no name, on all of its kind in its namespace.
type Right struct {
	Verbs  []string
	Object v1alpha1.ObjectRef
}

// ToEdit is what it takes to read and patch an object.
func ToEdit(object v1alpha1.ObjectRef) Right { return Right{[]string{"get", "patch"}, object} }

// OnWindows is a right that the role gitonly-responder gives.
func OnWindows(verb, namespace string) Right {
	return Right{[]string{verb}, v1alpha1.ObjectRef{Group: v1alpha1.Group, Kind: "BreakGlass", Resource: v1alpha1.ResourceBreakGlasses, Namespace: namespace}}
}

// Need returns an error that names every right that the user lacks, each with the commands that would grant it.
func (s *Session) Need(ctx context.Context, rights ...Right) error {
	var lines []string
	for _, wanted := range rights {
		missing, err := s.lacking(ctx, wanted)
		if err != nil {
			return err
		}
		if len(missing.Verbs) == 0 {
			continue
		}
		if line := missing.describe(cmp.Or(s.UserName(ctx), "YOU")); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New("nothing was changed, because you lack a right.\n" + strings.Join(lines, "\n"))
}

// May reports false if the cluster does not say.
func (s *Session) May(ctx context.Context, wanted Right) bool {
	missing, err := s.lacking(ctx, wanted)
	return err == nil && len(missing.Verbs) == 0
}

// lacking is the part of a right that the user does not have.
func (s *Session) lacking(ctx context.Context, wanted Right) (Right, error) {
	object := wanted.Object
	if object.Resource == "" {
		mapping, err := s.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: object.Group, Kind: object.Kind})
		if err != nil {
			return Right{}, err
		}
		object.Resource = mapping.Resource.Resource
	}
	missing := Right{Object: object}
	for _, verb := range wanted.Verbs {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: object.Group, Resource: object.Resource, Namespace: object.HomeNamespace(), Name: object.Name,
		}}}
		if err := s.Client.Create(ctx, review); err != nil {
			return Right{}, fmt.Errorf("checking your rights: %w", err)
		}
		if !review.Status.Allowed {
			missing.Verbs = append(missing.Verbs, verb)
		}
	}
	return missing, nil
}

func (r Right) describe(user string) string {
	object, namespace := r.Object, r.Object.HomeNamespace()
	resource := schema.GroupResource{Group: object.Group, Resource: object.Resource}.String()
	subject, grant := object.String(), plain.ResponderBinding(user, namespace)
	if object.Name == "" {
		subject = resource + " in namespace " + namespace
	}
	if object.Group != v1alpha1.Group {
		grant = plain.RoleAndBinding(user, namespace, r.Verbs, resource, object.Name)
	}
	return fmt.Sprintf("You may not %s %s. An admin can run:\n  %s", strings.Join(r.Verbs, " or "), subject, grant)
}

// WithResponderBinding adds to a refusal how to become a responder, if that is what the user lacks.
func (s *Session) WithResponderBinding(ctx context.Context, refusal error, namespace string) error {
	if missing, err := s.lacking(ctx, OnWindows(v1alpha1.VerbUse, namespace)); err != nil || len(missing.Verbs) == 0 {
		return refusal
	}
	return fmt.Errorf("%w\n%s", refusal, s.HowToBecomeResponder(ctx, namespace))
}

// HowToBecomeResponder is two lines of advice.
func (s *Session) HowToBecomeResponder(ctx context.Context, namespace string) string {
	return "If that is the wrong namespace, use -n. Otherwise an admin can run:\n  " + plain.ResponderBinding(cmp.Or(s.UserName(ctx), "YOU"), namespace)
}
