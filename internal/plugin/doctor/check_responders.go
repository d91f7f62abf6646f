package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops"
)

// grant is a binding that lets its subjects break glass.
type grant struct {
	binding  v1alpha1.ObjectRef
	role     rbacv1.RoleRef
	subjects []rbacv1.Subject
	// deliberate is set if the role names the verb, and does not just have *.
	deliberate bool
}

func (g *gatherer) listGrants(ctx context.Context) {
	type roleKey struct{ namespace, name string }
	deliberate, scalesOrDeletes := map[roleKey]bool{}, map[roleKey]bool{}
	role := func(role metav1.Object, rules []rbacv1.PolicyRule) {
		key := roleKey{role.GetNamespace(), role.GetName()}
		scalesOrDeletes[key] = slices.ContainsFunc(rules, allowsScaleOrDelete)
		for _, rule := range rules {
			if allowsBreakGlass(rule) {
				deliberate[key] = deliberate[key] || slices.Contains(rule.Verbs, v1alpha1.VerbUse)
			}
		}
	}
	binding := func(kind string, binding metav1.Object, role rbacv1.RoleRef, subjects []rbacv1.Subject) {
		key := roleKey{name: role.Name}
		if role.Kind == "Role" {
			key.namespace = binding.GetNamespace()
		}
		for _, subject := range subjects {
			if scalesOrDeletes[key] {
				g.mayScaleOrDelete = append(g.mayScaleOrDelete, asIdentity(subject, binding.GetNamespace()))
			}
		}
		if named, allows := deliberate[key]; allows && len(subjects) > 0 {
			ref := v1alpha1.ObjectRef{Group: rbacv1.GroupName, Version: "v1", Kind: kind, Namespace: binding.GetNamespace(), Name: binding.GetName()}
			g.grants = append(g.grants, grant{ref, role, subjects, named})
		}
	}
	failed := func(resource string, err error) { g.failed(err, resource+"."+rbacv1.GroupName, partRBAC) }
	failed("clusterroles", each(ctx, g.api, &rbacv1.ClusterRoleList{}, func(r *rbacv1.ClusterRole) { role(r, r.Rules) }))
	failed("roles", each(ctx, g.api, &rbacv1.RoleList{}, func(r *rbacv1.Role) { role(r, r.Rules) }))
	failed("clusterrolebindings", each(ctx, g.api, &rbacv1.ClusterRoleBindingList{}, func(b *rbacv1.ClusterRoleBinding) {
		binding("ClusterRoleBinding", b, b.RoleRef, b.Subjects)
	}))
	failed("rolebindings", each(ctx, g.api, &rbacv1.RoleBindingList{}, func(b *rbacv1.RoleBinding) { binding("RoleBinding", b, b.RoleRef, b.Subjects) }))
}

// allowsBreakGlass leaves out a rule with resourceNames, since the guard asks for no name.
func allowsBreakGlass(rule rbacv1.PolicyRule) bool {
	has := func(list []string, entry string) bool {
		return slices.Contains(list, entry) || slices.Contains(list, "*")
	}
	return has(rule.Verbs, v1alpha1.VerbUse) && has(rule.APIGroups, v1alpha1.Group) && has(rule.Resources, v1alpha1.ResourceBreakGlasses) && len(rule.ResourceNames) == 0
}

func (g grant) where() string {
	if g.binding.Namespace == "" {
		return "everywhere"
	}
	return "in namespace " + g.binding.Namespace
}

func (g grant) edit(advice string) Fix {
	return Fix{Advice: advice, Command: kubectl(g.binding.Namespace, "edit", g.binding.TypeAndName())}
}

// responders leaves out engines and Kubernetes' own accounts, which need no window, and an engine's UI, which cannot use one.
func responders(_ context.Context, s *Snapshot) []Finding {
	fix := Fix{Advice: "Take anyone who should not break glass out of the binding. A role with the verb * includes it."}
	var findings []Finding
	for _, g := range s.grants {
		var names []string
		for _, subject := range g.subjects {
			name := subject.Name
			if subject.Kind == rbacv1.ServiceAccountKind {
				name = gitops.Account(cmp.Or(subject.Namespace, g.binding.Namespace), name)
			}
			if subject.Kind == rbacv1.GroupKind {
				names = append(names, "group "+name)
			} else if who := s.directory.Identify(userNamed(name), "", ""); who.Kind == actor.Person && !who.UI {
				names = append(names, name)
			}
		}
		for _, name := range names {
			findings = append(findings, Finding{Object: &g.binding, Fix: fix,
				Message: fmt.Sprintf("%s may break glass %s, as %s (%s).", name, g.where(), g.role.Name, g.binding)})
		}
	}
	if group := s.guard.Config.Identities.EmergencyGroup; group != "" && s.guard.Configured {
		findings = append(findings, Finding{
			Message: fmt.Sprintf("group %s needs no window, and passes even while the guard is down.", group),
			Fix:     Fix{Advice: "Review its members where your users sign in. The value identities.emergencyGroup names it."},
		})
	}
	return findings
}

func noResponders(_ context.Context, s *Snapshot) []Finding {
	if slices.ContainsFunc(s.grants, func(g grant) bool { return g.deliberate }) {
		return nil
	}
	return []Finding{{Message: "Nobody has been made a responder, so only admins can break glass.", Fix: Fix{
		Advice:  "Bind the role to those on call, everywhere or, with a RoleBinding, in their namespaces.",
		Command: kubectl("", "create", "clusterrolebinding", "gitonly-responders", "--clusterrole=gitonly-responder", "--group=YOUR_ON_CALL_GROUP"),
	}}}
}

func everyoneResponds(_ context.Context, s *Snapshot) []Finding {
	everyone := []string{"system:authenticated", "system:unauthenticated", "system:serviceaccounts"}
	var findings []Finding
	for _, g := range s.grants {
		for _, subject := range g.subjects {
			if subject.Kind == rbacv1.GroupKind && slices.Contains(everyone, subject.Name) {
				findings = append(findings, about(g.binding, g.edit("Bind the group that is on call instead."), "lets all of %s break glass %s.", subject.Name, g.where()))
			}
		}
	}
	return findings
}
