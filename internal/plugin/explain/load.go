package explain

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
)

// load fills the catalog as the guard does. Of a kind that the user may not list everywhere, it reads what concerns
// the object. It returns the resources that are left unknown, and whether every list was allowed.
func load(ctx context.Context, api client.Client, source *catalog.Source, known ownership.Cluster, subject gitops.Subject) (unknown []string, seesAll bool, err error) {
	var forbidden []catalog.Kind
	seesAll = true
	for _, kind := range ownership.Kinds() {
		if err := source.Load(ctx, known.Catalog, []catalog.Kind{kind}); apierrors.IsForbidden(err) {
			seesAll = false
			// Few may list the mirrors, and the guard can be asked instead.
			if kind.Group != v1alpha1.Group {
				forbidden = append(forbidden, kind)
			}
		} else if err != nil {
			return nil, false, err
		}
	}
	for _, kind := range forbidden {
		if Served(api, kind) && !loadNearby(ctx, api, known, kind, subject) {
			unknown = append(unknown, kind.Resource)
		}
	}
	return unknown, seesAll, nil
}

// Served asks discovery, because RBAC refuses a list before the API server can say that there is no such kind.
func Served(api client.Client, kind catalog.Kind) bool {
	_, err := api.RESTMapper().RESTMapping(schema.GroupKind{Group: kind.Group, Kind: kind.Kind})
	return !meta.IsNoMatchError(err)
}

// loadNearby reports whether it found all that matters of the kind.
func loadNearby(ctx context.Context, api client.Client, known ownership.Cluster, kind catalog.Kind, subject gitops.Subject) bool {
	version := schema.GroupVersionKind{Group: kind.Group, Version: kind.Versions[0], Kind: kind.Kind}
	add := func(item *unstructured.Unstructured) {
		if object, err := fields.ObjectFrom(item.Object); err == nil {
			known.Catalog.Add([]catalog.Kind{kind}, object)
		}
	}
	get := func(key catalog.Key) bool {
		item := &unstructured.Unstructured{}
		item.SetGroupVersionKind(version)
		found := key == kind.Key(key.Namespace, key.Name) && api.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Name}, item) == nil
		if found {
			add(item)
		}
		return found
	}

	home := subject.Ref.HomeNamespace()
	switch kind.Kind {
	case "Namespace":
		return home == "" || get(kind.Key("", home))
	case "HorizontalPodAutoscaler":
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(version)
		err := api.List(ctx, &list, client.InNamespace(home))
		for i := range list.Items {
			add(&list.Items[i])
		}
		return home == "" || err == nil
	}
	for _, adapter := range engines.All {
		for _, claim := range adapter.Claims(known.View, subject) {
			if slices.ContainsFunc(claim.Candidates, func(owner v1alpha1.OwnerRef) bool { return get(engines.KeyOf(owner)) }) {
				return true
			}
		}
	}
	return false
}
