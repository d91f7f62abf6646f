package catalog

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Visit shows the metadata of a kind's objects in one namespace or, with none, in all, until visit returns false.
func (s *Source) Visit(ctx context.Context, kind v1alpha1.ObjectRef, visit func(*fields.Object) bool) error {
	resource := s.metadata.Resource(schema.GroupVersionResource{Group: kind.Group, Version: kind.Version, Resource: kind.Resource}).Namespace(kind.Namespace)
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := resource.List(ctx, options)
		if err != nil {
			return err
		}
		for i := range page.Items {
			if object, err := fields.ObjectFrom(&page.Items[i]); err != nil || !visit(object) {
				return err
			}
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return nil
		}
	}
}

// NamespacedKinds are those whose objects the deletion of a namespace deletes. A group that is down is left out.
func (s *Source) NamespacedKinds() (kinds []v1alpha1.ObjectRef) {
	lists, _ := discovery.ServerPreferredNamespacedResources(s.discovery)
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			if slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "delete") && !strings.Contains(resource.Name, "/") {
				kinds = append(kinds, v1alpha1.ObjectRef{Group: version.Group, Version: version.Version, Kind: resource.Kind, Resource: resource.Name})
			}
		}
	}
	return kinds
}
