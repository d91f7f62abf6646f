package windows

import (
	"context"
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/session"
)

// ReadOnHub finds the owner that a mark names, in the cluster of --owner-context. It adds that to known, with as much of its
// source and its engine's settings as the user may read there.
func ReadOnHub(ctx context.Context, s *session.Session, known ownership.Cluster, marked v1alpha1.OwnerRef) (*gitops.Owner, error) {
	hub, err := s.Hub()
	if err != nil {
		return nil, err
	}
	found, restricted, err := FindOwners(ctx, hub.Client, annotation.AppOf(marked), hub.Namespace)
	if err != nil {
		return nil, fmt.Errorf("looking for %s in the context %s: %w", marked, s.OwnerContext, err)
	}
	kind := engines.KindOf(marked)
	for _, ref := range found {
		object, err := byref.Read(ctx, hub.Client, ref)
		if err != nil {
			return nil, err
		}
		// The mark of an app in its engine's own namespace has no namespace, and that of any other has one.
		if kind.DestinationOf(object) == (gitops.Destination{}) || gitops.MarkedAs(kind, object) != marked {
			continue
		}
		if namespaces := kind.Engine.Namespaces(known.Config); marked.Namespace == "" && !slices.Contains(*namespaces, ref.Namespace) {
			*namespaces = append(slices.Clip(*namespaces), ref.Namespace)
		}
		_ = hub.Source.Load(ctx, known.Catalog, kind.Engine.OtherKinds()) // Few may list them all.
		known.Catalog.Add(ownership.EngineKinds(), object)
		if pinner, pins := kind.Pauser.(gitops.Pinner); pins {
			stored, _ := (&session.LiveCluster{Session: hub}).Get(ctx, pinner.SourceRef(object))
			if source, err := fields.ObjectFrom(stored); err == nil {
				known.Catalog.Add(ownership.EngineKinds(), source)
			}
		}
		return catalog.Get[*gitops.Owner](known.Catalog, catalog.KeyOf(ref)), nil
	}
	if restricted {
		return nil, fmt.Errorf("the context %s has no %s for another cluster, among those that you may read there", s.OwnerContext, marked)
	}
	return nil, fmt.Errorf("the context %s has no %s for another cluster", s.OwnerContext, marked)
}
