package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

type createdObject = v1alpha1.CreatedObject

// createdUnder lists, once each, the objects that were created by hand during some windows, and that no engine has taken over.
// It looks with the user's rights, which find Secrets too, and adds from the records what the user may not read.
func (r *responder) createdUnder(ctx context.Context, under ...*windows.Window) []createdObject {
	var all []createdObject
	for _, window := range under {
		found, err := r.searchCreated(ctx, window)
		if err != nil {
			r.note("Could not look for objects that were created during the window: %v", err)
		}
		for _, recorded := range window.Status.Created {
			if !lists(found, recorded) {
				if _, unreadable := windows.Get(ctx, r.cluster, recorded.Object); apierrors.IsForbidden(unreadable) {
					found = append(found, recorded)
				}
			}
		}
		all = append(all, slices.DeleteFunc(found, func(object createdObject) bool { return lists(all, object) })...)
	}
	return all
}

func lists(objects []createdObject, object createdObject) bool {
	return slices.ContainsFunc(objects, func(other createdObject) bool { return other.Object.UID == object.Object.UID })
}

func (r *responder) searchCreated(ctx context.Context, window *windows.Window) (_ []createdObject, err error) {
	if r.handmade == nil {
		var finder *handmade.Finder
		if finder, err = r.finder(); err != nil {
			return nil, err
		}
		r.handmade = finder
	}
	failures := len(r.handmade.Failed)
	found, err := r.handmade.Created(ctx, window)
	if failed := r.handmade.Failed[failures:]; len(failed) > 0 {
		r.note("Could not look for new objects among %s.", strings.Join(failed, ", "))
	}
	return found, err
}

// settledWindows ended in the last day with nothing unsettled, and fit the command line. They are oldest first.
func (r *responder) settledWindows(ctx context.Context, records *windows.Records) ([]*windows.Window, error) {
	settled, err := records.ReadSettled(ctx, r.cluster, r.ns)
	if err != nil {
		return nil, err
	}
	choices, err := r.choicesAmong(ctx, settled)
	return namedWindows(choices), err
}

// listCreated says which objects were created, under a heading, and how to delete them.
func (r *responder) listCreated(indent, heading string, created []createdObject) {
	if len(created) == 0 {
		return
	}
	r.say("%s%s", indent, heading)
	byNamespace := map[string][]string{}
	for _, object := range created {
		if object.Unconfirmed {
			r.say("%s  %s  (unconfirmed: nothing on it shows whether a person or a controller made it)", indent, object.Object)
			continue
		}
		r.say("%s  %s", indent, object.Object)
		byNamespace[object.Object.Namespace] = append(byNamespace[object.Object.Namespace], windows.TypeAndName(object.Object))
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		r.say("%sIf they are not needed:  %s", indent, r.kubectl(namespace, append([]string{"delete"}, byNamespace[namespace]...)...))
	}
}

const createdHeading = "Created by hand while the window was open, by you or anyone else. No sync removes these:"
