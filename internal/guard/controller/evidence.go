package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/evidence"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/store"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// Evidence gets each object that a window has changed or is kept on, and tells the records what is stored.
// It polls, because the guard has the right to get those kinds but not to watch them. Its requests are
// references to objects, with no UID.
type Evidence struct {
	Store   *store.Store
	Hasher  *handedit.Hasher
	Metrics *metrics.Metrics
	// Cluster is the guard's current view. Ready tells whether that has been filled.
	Cluster func() ownership.Cluster
	Ready   func() error

	startedAt time.Time
	// polled has the objects that will be reconciled again without being asked.
	polled sync.Map
}

// SetupWithManager looks at an object whenever a record that watches it has news of a write.
func (e *Evidence) SetupWithManager(mgr manager.Manager) error {
	e.startedAt = time.Now()
	return builder.TypedControllerManagedBy[v1alpha1.ObjectRef](mgr).Named("evidence").WithOptions(optionsFor[v1alpha1.ObjectRef](4)).
		Watches(&v1alpha1.BreakGlass{}, handler.TypedFuncs[client.Object, v1alpha1.ObjectRef]{
			CreateFunc: func(_ context.Context, created event.CreateEvent, due objectQueue) {
				e.headWritten(due, nil, created.Object)
			},
			UpdateFunc: func(_ context.Context, update event.UpdateEvent, due objectQueue) {
				e.headWritten(due, update.ObjectOld, update.ObjectNew)
			},
		}).
		Watches(&v1alpha1.BreakGlassPart{}, handler.TypedFuncs[client.Object, v1alpha1.ObjectRef]{
			CreateFunc: func(_ context.Context, created event.CreateEvent, due objectQueue) {
				// If the head came first, a look in between found nothing to watch, and may just be ending the polling.
				e.addWatched(due, e.Store.WithPart(client.ObjectKeyFromObject(created.Object)), true)
			},
			UpdateFunc: func(_ context.Context, update event.UpdateEvent, due objectQueue) {
				e.addWatched(due, e.Store.WithPart(client.ObjectKeyFromObject(update.ObjectNew)), false)
			},
		}).
		Complete(e)
}

type objectQueue = workqueue.TypedRateLimitingInterface[v1alpha1.ObjectRef]

func (e *Evidence) headWritten(due objectQueue, before, after client.Object) {
	head, _ := after.(*v1alpha1.BreakGlass)
	e.addWatched(due, head, false)
	for _, part := range partsWithNews(before, after) {
		e.addWatched(due, e.Store.WithPart(part), false)
	}
}

// addWatched leaves out the objects that are polled and quiet, unless all is set. So one write under a wide window costs one get.
func (e *Evidence) addWatched(due objectQueue, record *v1alpha1.BreakGlass, all bool) {
	if record == nil {
		return
	}
	now := time.Now()
	for _, ref := range breakglass.Watched(record, now) {
		ref.UID = ""
		view := breakglass.View{Object: ref, Now: now, Records: []*v1alpha1.BreakGlass{record}}
		if _, polled := e.polled.Load(ref); all || !polled || view.AwaitsWrite() {
			due.Add(ref)
		}
	}
}

// Reconcile implements reconcile.TypedReconciler.
func (e *Evidence) Reconcile(ctx context.Context, object v1alpha1.ObjectRef) (reconcile.Result, error) {
	view := e.Store.Cached(object, time.Now())
	if len(view.Watching()) == 0 {
		e.polled.Delete(object)
		return reconcile.Result{}, nil
	}
	if e.Ready() != nil {
		return reconcile.Result{RequeueAfter: time.Second / 10}, nil //nolint:nilerr // Readiness is reported elsewhere.
	}
	var unseenUntil time.Time
	if _, polled := e.polled.Load(object); !polled {
		unseenUntil = e.startedAt
	}
	events, readable, err := look(ctx, e.Cluster(), &view, e.Hasher, unseenUntil)
	if err == nil {
		err = e.Store.Learn(ctx, view, events...)
	}
	if err != nil {
		if ctx.Err() == nil {
			e.Metrics.Error(metrics.StageWindow, fmt.Errorf("checking %s: %w", object, err))
		}
		return reconcile.Result{RequeueAfter: retryDelay}, nil
	}
	delay := view.NextLook(readable)
	if delay == 0 {
		e.polled.Delete(object)
	} else {
		e.polled.Store(object, true)
	}
	return reconcile.Result{RequeueAfter: delay}, nil
}

// look reads the view's object, and adds to the view what that shows. Writes before unseenUntil, if that is set, may have passed no guard.
func look(ctx context.Context, cluster ownership.Cluster, view *breakglass.View, hasher *handedit.Hasher, unseenUntil time.Time) (events []breakglass.Event, readable bool, err error) {
	view.Owner = view.LatestOwner()
	ref, reader := view.Object, evidence.NewReader(cluster, *view, hasher)
	if ref.IsSecret() {
		return reader.Unreadable(unseenUntil), false, nil
	}

	resource := schema.GroupVersionResource{Group: ref.Group, Version: ref.Version, Resource: ref.Resource}
	stored, err := cluster.Reader.Read(ctx, resource, ref.Namespace, ref.Name)
	switch {
	case err == nil:
		ref.UID, view.Annotations = types.UID(stored.Get("metadata", "uid").Text()), annotation.Of(stored)
		return reader.Stored(ctx, gitops.Subject{Ref: ref, Old: stored}), true, nil
	case apierrors.IsNotFound(err) && (namesObject(err, ref.Name) || isUndefined(ctx, cluster.Reader, resource)):
		return reader.Missing(), true, nil
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		return reader.Unreadable(unseenUntil), false, nil
	default:
		return nil, false, err
	}
}

// namesObject tells a missing object from an API version that is no longer served.
func namesObject(notFound error, name string) bool {
	status, _ := errors.AsType[*apierrors.StatusError](notFound)
	return status != nil && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name && !apierrors.IsUnexpectedServerError(notFound)
}

// isUndefined reports whether a resource's CustomResourceDefinition is gone, and all its objects with it.
func isUndefined(ctx context.Context, reader ownership.Reader, resource schema.GroupVersionResource) bool {
	definitions := schema.GroupVersionResource{Group: catalog.CRDs.Group, Version: "v1", Resource: catalog.CRDs.Resource}
	_, err := reader.Read(ctx, definitions, "", resource.GroupResource().String())
	return apierrors.IsNotFound(err) && !scheme.Scheme.IsGroupRegistered(resource.Group)
}
