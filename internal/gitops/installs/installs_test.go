package installs_test

import (
	"context"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops/installs"
)

func TestATenantsAccountWithAnEnginesNameIsNoEngine(t *testing.T) {
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "some-role"}, Subjects: []rbacv1.Subject{
		{Kind: rbacv1.ServiceAccountKind, Namespace: "delivery", Name: "kustomize-controller"},
		{Kind: rbacv1.ServiceAccountKind, Namespace: "tenant", Name: "kustomize-controller"},
	}}
	cluster := fake.NewClientBuilder().WithObjects(binding).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			review := object.(*authorizationv1.SubjectAccessReview)
			// The tenant may update owners in its own namespace.
			review.Status.Allowed = review.Spec.User == "system:serviceaccount:delivery:kustomize-controller" || review.Spec.ResourceAttributes.Namespace == "tenant"
			return nil
		},
	}).Build()

	settings, err := (&installs.Finder{Client: cluster}).Complete(t.Context(), cluster, config.Default())
	if want := slices.Concat(config.Default().Flux.Namespaces, []string{"delivery"}); err != nil || !slices.Equal(settings.Flux.Namespaces, want) {
		t.Errorf("got %v and %v, want %v", settings.Flux.Namespaces, err, want)
	}
}
