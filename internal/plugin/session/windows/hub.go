package windows

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/slice"
)

// ReadOnHub finds the owner that an object's mark names, in the cluster of --owner-context. It adds that to known, with as much of its
// source and its engine's settings as the user may read there. A Namespace stands for the objects in it.
func ReadOnHub(ctx context.Context, s *session.Session, known ownership.Cluster, marked v1alpha1.OwnerRef, object v1alpha1.ObjectRef) (*gitops.Owner, error) {
	hub, err := s.Hub()
	if err != nil {
		return nil, err
	}
	namesakes, err := namesakesOnHub(ctx, s, hub, marked)
	if err != nil {
		return nil, err
	}
	chosen, err := chooseAmong(namesakes, s, object)
	if err != nil {
		return nil, err
	}
	kind, home := chosen.Kind, chosen.Ref.Namespace
	if namespaces := kind.Engine.Namespaces(known.Config); marked.Namespace == "" && !slices.Contains(*namespaces, home) {
		*namespaces = append(slices.Clip(*namespaces), home)
	}
	_ = hub.Source.Load(ctx, known.Catalog, kind.Engine.OtherKinds()) // Few may list them all.
	known.Catalog.Add(ownership.EngineKinds(), chosen.object)
	if pinner, pins := kind.Pauser.(gitops.Pinner); pins {
		stored, _ := (&session.LiveCluster{Session: hub}).Get(ctx, pinner.SourceRef(chosen.object))
		if source, err := fields.ObjectFrom(stored); err == nil {
			known.Catalog.Add(ownership.EngineKinds(), source)
		}
	}
	return chosen.Owner, nil
}

// namesake is an owner on a hub that leaves a certain mark in some other cluster.
type namesake struct {
	*gitops.Owner

	object *fields.Object
}

func (n namesake) destination() gitops.Destination { return n.Kind.DestinationOf(n.object) }

func (n namesake) String() string { return fmt.Sprintf("%s, for %s", n.Ref, n.destination()) }

// namesakesOnHub finds at least one.
func namesakesOnHub(ctx context.Context, s, hub *session.Session, marked v1alpha1.OwnerRef) (namesakes []namesake, err error) {
	found, restricted, err := FindOwners(ctx, hub.Client, annotation.AppOf(marked), cmp.Or(s.OwnerNamespace, hub.Namespace))
	if err != nil {
		return nil, fmt.Errorf("looking for %s in the context %s: %w", marked, s.OwnerContext, err)
	}
	kind := engines.KindOf(marked)
	for _, ref := range slice.Where(found, func(ref v1alpha1.ObjectRef) bool { return s.OwnerNamespace == "" || ref.Namespace == s.OwnerNamespace }) {
		object, err := byref.Read(ctx, hub.Client, ref)
		if err != nil {
			return nil, err
		}
		// The mark of an app in its engine's own namespace has no namespace, and that of any other has one.
		if kind.DestinationOf(object) != (gitops.Destination{}) && gitops.MarkedAs(kind, object) == marked {
			namesakes = append(namesakes, namesake{kind.Read(object), object})
		}
	}
	switch {
	case len(namesakes) > 0:
		return namesakes, nil
	case s.OwnerNamespace != "":
		return nil, fmt.Errorf("the context %s has no %s for another cluster in namespace %s, or you may not read it", s.OwnerContext, marked, s.OwnerNamespace)
	case restricted:
		return nil, fmt.Errorf("the context %s has no %s for another cluster, among those that you may read there", s.OwnerContext, marked)
	default:
		return nil, fmt.Errorf("the context %s has no %s for another cluster", s.OwnerContext, marked)
	}
}

// chooseAmong refuses rather than guess, since a mark names no installation, and the wrong one's app runs in another cluster.
func chooseAmong(all []namesake, s *session.Session, object v1alpha1.ObjectRef) (namesake, error) {
	home := object.HomeNamespace()
	left := slice.Where(all, func(n namesake) bool {
		// After an apply that failed halfway, a list of what was applied lacks the newest objects.
		mayLackIt := len(n.Reach()) == 0 || n.ListsOnlyApplied && !n.Complete
		return mayLackIt || home == "" || n.Lists(object) != gitops.Unlisted || slices.Contains(n.Reach(), home)
	})
	if len(left) == 0 {
		return namesake{}, fmt.Errorf("the context %s has %s, but that has nothing in namespace %s. Is this the right hub?", s.OwnerContext, all[0], home)
	}
	if byURL := slice.Where(left, func(n namesake) bool {
		return !n.destination().IsName && n.destination().Cluster == strings.TrimRight(s.Config.Host, "/")
	}); len(byURL) > 0 {
		left = byURL
	}
	if len(left) == 1 {
		return left[0], nil
	}
	var choices strings.Builder
	for _, n := range left {
		fmt.Fprintf(&choices, "\n  %s:\n    %s", n, s.AgainWith(session.FlagOwnerNamespace, n.Ref.Namespace))
	}
	return namesake{}, fmt.Errorf("the context %s has several apps that leave the same mark. Choose this cluster's:%s", s.OwnerContext, &choices)
}
