package cluster

import (
	"cmp"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ClusterRoles for [User.Grant].
const (
	// Editor may edit anything. Its verbs are spelled out, because * would include breaking glass.
	Editor = "test-editor"
	// Responder, Auditor and Reviewer come with the chart.
	Responder = "gitonly-responder"
	Auditor   = "gitonly-auditor"
	Reviewer  = "gitonly-reviewer"
)

// Everywhere, as a namespace, grants a role in the whole cluster.
const Everywhere = ""

// Grant binds ClusterRoles to the user in a namespace, or [Everywhere], and waits until they count.
func (u *User) Grant(t T, namespace string, clusterRoles ...string) *User {
	t.Helper()
	c := u.cluster
	c.ensure(t, &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: Editor},
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{"*"},
			Resources: []string{"*"},
			Verbs:     []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "bind", "escalate"},
		}},
	})
	for _, name := range clusterRoles {
		role := &rbacv1.ClusterRole{}
		Must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: name}, role))

		metadata := metav1.ObjectMeta{Namespace: namespace, Name: name + ":" + strings.ReplaceAll(u.Name, "/", "-")}
		subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: u.Name}}
		ref := rbacv1.RoleRef{Kind: "ClusterRole", Name: name}
		if namespace == Everywhere {
			c.ensure(t, &rbacv1.ClusterRoleBinding{ObjectMeta: metadata, Subjects: subjects, RoleRef: ref})
		} else {
			c.ensure(t, &rbacv1.RoleBinding{ObjectMeta: metadata, Subjects: subjects, RoleRef: ref})
		}
		if len(role.Rules) > 0 && len(role.Rules[0].Resources) > 0 {
			u.waitUntilAllowed(t, namespace, role.Rules[0])
		}
	}
	return u
}

// waitUntilAllowed waits for the API server's authorizer, which reads bindings from a cache.
func (u *User) waitUntilAllowed(t T, namespace string, rule rbacv1.PolicyRule) {
	t.Helper()
	attributes := &authorizationv1.ResourceAttributes{
		Namespace: namespace,
		Verb:      rule.Verbs[0],
		Group:     rule.APIGroups[0],
		Resource:  rule.Resources[0],
		Name:      cmp.Or(rule.ResourceNames...),
	}
	Eventually(t, func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: u.Name, ResourceAttributes: attributes}}
		if err := u.cluster.Client.Create(t.Context(), review); err != nil {
			return err
		}
		if !review.Status.Allowed {
			return fmt.Errorf("%s may not %s %s", u.Name, attributes.Verb, attributes.Resource)
		}
		return nil
	})
}
