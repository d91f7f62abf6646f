package explain

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
)

// Surroundings reads the objects that a verdict on a subject rests on, as far as the user may: its owner, its
// Namespace, its autoscaler, its CRD, and the windows that concern it.
func Surroundings(ctx context.Context, api client.Client, source *catalog.Source, subject gitops.Subject) (ownership.Cluster, []map[string]any, error) {
	known := ownership.New(catalog.New(), FindGuard(ctx, api).Config, source)
	if _, err := load(ctx, api, source, known, subject); err != nil {
		return known, nil, err
	}
	ref, objects := subject.Ref, []map[string]any{}
	add := func(key catalog.Key) {
		mapping, err := api.RESTMapper().RESTMapping(schema.GroupKind{Group: key.Group, Kind: key.Kind})
		if err != nil || key.Name == "" {
			return
		}
		if object, err := source.Read(ctx, mapping.Resource, key.Namespace, key.Name); err == nil {
			objects = append(objects, object.Unstructured())
		}
	}

	management, _ := known.ResolveDeletion(ctx, subject)
	var owner *v1alpha1.OwnerRef
	if management != nil {
		owner = &management.Owner
		key, _ := management.Engine.OwnerKey(*owner)
		add(key)
	}
	add(catalog.Key{Kind: "Namespace", Name: ref.HomeNamespace()})
	add(catalog.Key{Group: "autoscaling", Kind: "HorizontalPodAutoscaler", Namespace: ref.Namespace, Name: known.Autoscaler(ctx, ref).Name})
	add(catalog.CRDs.Key("", ref.Resource+"."+ref.Group))
	if records, err := ReadRecords(ctx, api, ref.HomeNamespace()); err == nil {
		for _, window := range windowsOver(records, subject, owner) {
			add(catalog.Key{Group: v1alpha1.Group, Kind: "BreakGlass", Namespace: window.Namespace, Name: window.Name})
		}
	}
	return known, objects, nil
}

// RefOf names an object that Surroundings returned.
func RefOf(object map[string]any) v1alpha1.ObjectRef {
	read := unstructured.Unstructured{Object: object}
	return v1alpha1.ObjectRef{Group: read.GroupVersionKind().Group, Kind: read.GetKind(), Namespace: read.GetNamespace(), Name: read.GetName()}
}
