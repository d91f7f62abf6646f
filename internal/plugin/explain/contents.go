package explain

import (
	"context"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// lookInside finds who manages what a Namespace or a CRD holds. A denial sends people here, so it must name what they could not see.
func (e *Explanation) lookInside(ctx context.Context, known ownership.Cluster, source *catalog.Source, subject gitops.Subject, seesAll bool) *ownership.Management {
	lists := &watchedLists{Source: source, container: subject.Ref}
	known.Reader = lists
	management, err := known.ResolveDeletion(ctx, subject)
	if _, isUnchecked := errors.AsType[*ownership.UncheckedError](err); isUnchecked {
		// Someone who may not see the owners or the hubs would be told that there are none.
		if e.Relation = ownership.Container; seesAll {
			e.note("%v", err)
		}
	}
	switch {
	case management != nil:
	case len(lists.failed) > 0:
		e.note("You could not list %s, so this does not show that it holds nothing from Git.", plain.Some(slice.SortedSet(lists.failed), 5))
	case e.Relation == ownership.Container:
		e.note("You could list all that it holds, and nothing has an engine's mark.")
	}
	return management
}

// watchedLists notes the resources of a container that could not be listed.
type watchedLists struct {
	*catalog.Source

	container v1alpha1.ObjectRef
	mutex     sync.Mutex
	failed    []string
}

func (w *watchedLists) Visit(ctx context.Context, kind v1alpha1.ObjectRef, visit func(*fields.Object) bool) error {
	err := w.Source.Visit(ctx, kind, visit)
	if resource := (schema.GroupResource{Group: kind.Group, Resource: kind.Resource}).String(); err != nil && (kind.Namespace == w.container.Name || resource == w.container.Name) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.failed = append(w.failed, resource)
	}
	// The user's look at the Secrets finds their marks, and does not end the guard's doubt.
	if err == nil && kind.IsSecret() {
		return apierrors.NewForbidden(schema.GroupResource{Resource: kind.Resource}, "", nil)
	}
	return err
}
