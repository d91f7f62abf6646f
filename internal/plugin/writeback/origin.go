package writeback

import (
	"context"
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/protocol"
)

// originOf asks the guard who manages an object, or else works it out from what the user may read.
// It returns nil for an object that no engine manages, and no sources if the user may not see them.
func originOf(ctx context.Context, s *session.Session, object v1alpha1.ObjectRef) (*protocol.Origin, error) {
	if heard, _ := s.AskForOrigin(ctx, byref.Stub(object)); heard.Origin != nil {
		return heard.Origin, nil
	}
	e, err := explain.Object(ctx, s, object)
	if err != nil || e.Relation != ownership.Managed {
		return nil, err
	}
	return &protocol.Origin{Owner: *e.Owner, Sources: e.Sources}, nil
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
