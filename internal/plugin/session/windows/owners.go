package windows

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/slice"
)

// FindOwners looks for an app of any kind. Someone who may not search the cluster may still read
// it in nearby, their own namespace, or in an engine's usual one. Restricted tells if RBAC hid any place.
func FindOwners(ctx context.Context, cluster client.Client, app annotation.App, nearby string) (found []v1alpha1.ObjectRef, restricted bool, err error) {
	for _, kind := range engines.OwnerKinds {
		mapping, err := cluster.RESTMapper().RESTMapping(kind.GroupKind())
		if meta.IsNoMatchError(err) || app.Kind != "" && !strings.EqualFold(app.Kind, kind.Kind) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		list := func(namespace string) error {
			var owners unstructured.UnstructuredList
			owners.SetGroupVersionKind(mapping.GroupVersionKind)
			options := []client.ListOption{client.InNamespace(namespace)}
			if app.Name != "" {
				// RBAC lets this through for someone who may list only the one name.
				options = append(options, client.MatchingFields{"metadata.name": app.Name})
			}
			err := cluster.List(ctx, &owners, options...)
			for i := range owners.Items {
				found = append(found, byref.RefTo(&owners.Items[i]))
			}
			if apierrors.IsForbidden(err) && namespace != "" && app.Name != "" {
				ref := v1alpha1.ObjectRef{Group: kind.Group, Version: mapping.GroupVersionKind.Version, Kind: kind.Kind, Namespace: namespace, Name: app.Name}
				if owner, err := byref.Get(ctx, cluster, ref); err == nil {
					found = append(found, byref.RefTo(owner))
				}
			}
			return err
		}
		if err := list(app.Namespace); err == nil {
			continue
		} else if !apierrors.IsForbidden(err) {
			return nil, false, err
		}
		restricted = true
		if app.Namespace != "" {
			continue
		}
		for _, namespace := range slice.SortedSet(append([]string{nearby}, engines.UsualNamespaces()...)) {
			if err := list(namespace); err != nil && !apierrors.IsForbidden(err) {
				return nil, false, err
			}
		}
	}
	return found, restricted, nil
}
