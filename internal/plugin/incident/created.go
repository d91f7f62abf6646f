package incident

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
)

// createdUnder lists, once each, the objects that were created by hand during some windows, and that no engine has taken over.
// It looks with the user's rights, which find Secrets too, and adds from the records what the user may not read.
func createdUnder(ctx context.Context, s *session.Session, under ...*windows.Window) []v1alpha1.CreatedObject {
	var all []v1alpha1.CreatedObject
	for _, window := range under {
		found, err := searchCreated(ctx, s, window)
		if err != nil {
			s.Warn("Could not look for objects that were created during the window: %v", err)
		}
		found = slices.DeleteFunc(found, func(object v1alpha1.CreatedObject) bool { return window.Recreates(object.Object) })
		for i := range found {
			found[i].By = window.CreatorOf(found[i])
		}
		for _, recorded := range window.Status.Created {
			if recorded.Object.UID != "" && !lists(found, recorded) {
				if _, unreadable := byref.Get(ctx, s.Client, recorded.Object); apierrors.IsForbidden(unreadable) {
					found = append(found, recorded)
				}
			}
		}
		all = append(all, slices.DeleteFunc(found, func(object v1alpha1.CreatedObject) bool { return lists(all, object) })...)
	}
	return all
}

func lists(objects []v1alpha1.CreatedObject, object v1alpha1.CreatedObject) bool {
	return slices.ContainsFunc(objects, func(other v1alpha1.CreatedObject) bool { return other.Object.UID == object.Object.UID })
}

func searchCreated(ctx context.Context, s *session.Session, window *windows.Window) ([]v1alpha1.CreatedObject, error) {
	finder, err := s.Finder()
	if err != nil {
		return nil, err
	}
	failures := len(finder.Failed)
	found, err := finder.Created(ctx, window)
	if failed := finder.Failed[failures:]; len(failed) > 0 {
		s.Warn("Could not look for new objects among %s.", strings.Join(failed, ", "))
	}
	return found, err
}

// settledWindows ended in the last day with nothing unsettled, and fit the command line. They are oldest first.
func settledWindows(ctx context.Context, t *targets.Target, records *windows.Records) ([]*windows.Window, error) {
	settled, err := records.ReadSettled(ctx, t.Client, t.Namespace)
	if err != nil {
		return nil, err
	}
	choices, err := t.ChoicesAmong(ctx, settled)
	return targets.NamedWindows(choices), err
}
