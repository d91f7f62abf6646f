package writeback

import (
	"context"
	"maps"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/slice"
)

// createdItems are the objects that were created by hand during the chosen windows, and are not meant to stay so. Where
// the command line names only a part of a window, they are just those that this part refers to.
func createdItems(ctx context.Context, t *targets.Target, choices []targets.Choice, changed []Item) ([]Item, error) {
	finder, err := t.Finder()
	if err != nil {
		return nil, err
	}
	var items []Item
	for _, c := range choices {
		created, err := finder.During(ctx, c.Window)
		if err != nil {
			return nil, err
		}
		created = slice.Without(created, func(object handmade.Object) bool { return c.Window.Recreates(object.Ref) })
		// Those that are added only if something refers to them come last.
		isUnsigned := func(object handmade.Object) bool { return object.Unsigned }
		for _, object := range slices.Concat(slice.Without(created, isUnsigned), created) {
			origin := referrerOf(object.Ref, slices.Concat(changed, items))
			isListed := slices.ContainsFunc(items, func(item Item) bool { return item.Object == object.Ref })
			if isListed || object.Reason != "" || origin == nil && (!c.IsTarget || object.Unsigned) {
				continue
			}
			live, err := byref.Get(ctx, t.Client, object.Ref)
			if err == nil && origin == nil {
				origin, err = originFor(ctx, t, c, object.Ref, changed)
			}
			items = append(items, creationItem(object.Ref, live, origin, err))
		}
	}
	if len(finder.Failed) > 0 {
		t.Warn("Could not look for new objects among %s.", strings.Join(finder.Failed, ", "))
	}
	return items, nil
}

// referrerOf is the origin of a change that refers to an object.
func referrerOf(object v1alpha1.ObjectRef, items []Item) *protocol.Origin {
	for _, item := range items {
		if item.request != nil && slices.ContainsFunc(gitedit.NewReferences(*item.request), object.SameName) {
			return &protocol.Origin{Owner: item.request.Owner, Sources: item.request.Sources}
		}
	}
	return nil
}

// originFor is the window's app or, for a window on a namespace, the only app that was changed or is there.
func originFor(ctx context.Context, t *targets.Target, c targets.Choice, object v1alpha1.ObjectRef, changed []Item) (*protocol.Origin, error) {
	origins := map[v1alpha1.OwnerRef]*protocol.Origin{}
	for _, item := range changed {
		if item.request != nil {
			origins[item.request.Owner] = &protocol.Origin{Owner: item.request.Owner, Sources: item.request.Sources}
		}
	}
	app := t.NamedApp()
	switch owner := c.Window.Spec.Owner; {
	case c.Window.Spec.Scope == v1alpha1.ScopeNamespace || owner == nil:
		if len(origins) == 1 {
			return slices.Collect(maps.Values(origins))[0], nil
		}
	case origins[*owner] != nil:
		return origins[*owner], nil
	default:
		app.Name = owner.Name
	}
	return originIn(ctx, t.Session, object.Namespace, app)
}
