package writeback

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/protocol"
)

// originOf asks the guard who manages an object, or else works it out from what the user may read.
// It returns nil for an object that no engine manages, and no sources if the user may not see them.
func originOf(ctx context.Context, s *session.Session, object v1alpha1.ObjectRef) (*protocol.Origin, error) {
	if heard, _ := s.AskForOrigin(ctx, byref.Stub(object)); heard.Origin != nil {
		return located(ctx, s, heard.Origin, object)
	}
	e, err := explain.Object(ctx, s, object)
	if err != nil || e.Relation != ownership.Managed {
		return nil, err
	}
	return &protocol.Origin{Owner: *e.Owner, Sources: e.Sources}, nil
}

// located completes an origin from the hub that the user has named. With none, an owner that is nowhere to be seen is an error.
func located(ctx context.Context, s *session.Session, origin *protocol.Origin, object v1alpha1.ObjectRef) (*protocol.Origin, error) {
	switch {
	case origin.Owner.Name == "": // No hub could be asked for it.
		return origin, nil
	case s.OwnerContext != "":
		known := ownership.New(catalog.New(), config.Default(), nil)
		owner, err := windows.ReadOnHub(ctx, s, known, origin.Owner, object)
		if err != nil {
			return nil, err
		}
		return &protocol.Origin{Owner: owner.Ref, Sources: known.ManagementBy(owner).Sources}, nil
	case origin.IsUnseen:
		return nil, s.NeedsHub(fmt.Errorf("%s %w, so nothing here says where it deploys from", origin.Owner, ownership.ErrUnlinked))
	default:
		return origin, nil
	}
}

// locate gives the changes of a spoke their owner's sources, which a record lacks if there was no link at the time.
func locate(ctx context.Context, s *session.Session, changes []*v1alpha1.Change, mustFind bool) error {
	found := map[v1alpha1.OwnerRef]*protocol.Origin{}
	for _, change := range changes {
		if change.Owner == nil || len(change.Sources) > 0 && s.OwnerContext == "" {
			continue
		}
		if marked := *change.Owner; found[marked] == nil {
			origin := &protocol.Origin{Owner: marked, IsUnseen: change.Evidence.Unseen}
			if heard, _ := s.AskForOrigin(ctx, byref.Stub(change.Object)); heard.Origin != nil && heard.Origin.Owner == marked {
				origin = heard.Origin
			}
			origin.IsUnseen = origin.IsUnseen && mustFind
			var err error
			if found[marked], err = located(ctx, s, origin, change.Object); err != nil {
				return err
			}
		}
		change.Owner, change.Sources = &found[*change.Owner].Owner, found[*change.Owner].Sources
	}
	return nil
}

// ownersCluster reads owners, and what they refer to, where they are. Charts are rendered for the cluster that they deploy to.
type ownersCluster struct {
	*session.LiveCluster

	destination *session.LiveCluster
}

func (c ownersCluster) Capabilities() (string, []string) { return c.destination.Capabilities() }

func clusterOfOwners(s *session.Session) (ownersCluster, error) {
	hub, err := s.Hub()
	return ownersCluster{&session.LiveCluster{Session: cmp.Or(hub, s)}, &session.LiveCluster{Session: s}}, err
}

// originIn finds the app that a new object in a namespace belongs to: the one that is named, or else the only one there.
func originIn(ctx context.Context, s *session.Session, namespace string, app annotation.App) (*protocol.Origin, error) {
	finder, err := s.Finder()
	if err != nil {
		return nil, err
	}
	objects, err := finder.In(ctx, namespace)
	if err != nil {
		return nil, err
	}
	var names []string
	var sample v1alpha1.ObjectRef
	for _, object := range objects {
		if object.Owner != nil && (app.Name == "" || app.Name == object.Owner.Name) && !slices.Contains(names, object.Owner.Name) {
			names, sample = append(names, object.Owner.Name), object.Ref
		}
	}
	switch {
	case len(names) > 1:
		return nil, fmt.Errorf("it could belong to any of the apps %q; name one with --app", names)
	case len(names) == 1:
		if origin, err := originOf(ctx, s, sample); origin != nil || err != nil {
			return origin, err
		}
	}
	return nil, fmt.Errorf("no app was found in namespace %s for it to belong to", namespace)
}
