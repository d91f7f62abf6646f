package explain

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/plugin/session"
)

// Surroundings reads the objects that a verdict on a subject rests on, as far as the user may: its owner, its
// Namespace, its autoscaler, its CRD, and the windows that concern it.
func Surroundings(ctx context.Context, s *session.Session, subject gitops.Subject) (ownership.Cluster, []map[string]any, error) {
	api, source := s.Client, s.Source
	known := ownership.New(catalog.New(), FindGuard(ctx, api).Config, source)
	if _, _, err := load(ctx, api, source, known, subject); err != nil {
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
		add(engines.KeyOf(*owner))
	}
	add(catalog.Key{Kind: "Namespace", Name: ref.HomeNamespace()})
	add(catalog.Key{Group: "autoscaling", Kind: "HorizontalPodAutoscaler", Namespace: ref.Namespace, Name: known.Autoscaler(ctx, ref).Name})
	add(catalog.CRDs.Key("", ref.Resource+"."+ref.Group))
	if records, err := ReadRecords(ctx, s, ref.HomeNamespace()); err == nil {
		for _, window := range windowsOver(records, subject, owner) {
			add(catalog.Key{Group: v1alpha1.Group, Kind: "BreakGlass", Namespace: window.Namespace, Name: window.Name})
		}
	}
	return known, objects, nil
}
