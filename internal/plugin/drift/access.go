package drift

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/byref"
)

// A hub's way into a spoke is made by hand, and the hub could not put it back.

func (s *scan) isEngine(user actor.User) bool {
	return s.directory.Identify(user, "", "").Kind == actor.Engine
}

// noteToken keeps a Secret that has the token of an engine's account.
func (s *scan) noteToken(seen handmade.Seen) {
	if account := seen.Metadata.Annotation(corev1.ServiceAccountNameKey); account != "" && seen.Ref.IsSecret() {
		s.access[catalog.KeyOf(seen.Ref)] = s.isEngine(actor.User{Name: gitops.Account(seen.Ref.Namespace, account)})
	}
}

// findAccess keeps the hand-made bindings that name an engine, and their roles.
func (s *scan) findAccess(ctx context.Context) {
	for _, object := range s.unowned {
		ref := object.Ref
		if ref.Group != rbacv1.GroupName || ref.Kind != "RoleBinding" && ref.Kind != "ClusterRoleBinding" {
			continue
		}
		var binding rbacv1.RoleBinding
		if live, err := byref.Read(ctx, s.Client, ref); err != nil || live.Into(&binding) != nil {
			continue
		}
		role := catalog.Key{Group: rbacv1.GroupName, Kind: binding.RoleRef.Kind, Name: binding.RoleRef.Name}
		if role.Kind == "Role" {
			role.Namespace = ref.Namespace
		}
		for _, subject := range binding.Subjects {
			if s.isEngine(userOf(subject, ref.Namespace)) {
				s.access[catalog.KeyOf(ref)], s.access[role] = true, true
			}
		}
	}
}

func userOf(subject rbacv1.Subject, namespace string) actor.User {
	switch subject.Kind {
	case rbacv1.ServiceAccountKind:
		return actor.User{Name: gitops.Account(cmp.Or(subject.Namespace, namespace), subject.Name)}
	case rbacv1.GroupKind:
		return actor.User{Groups: []string{subject.Name}}
	default:
		return actor.User{Name: subject.Name}
	}
}
