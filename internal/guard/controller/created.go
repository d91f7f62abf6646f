package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/store"
)

// searchPeriod keeps a record right within 30 seconds. Each search lists the metadata of every kind in the window's namespaces.
const searchPeriod = 25 * time.Second

// Created tells a record which objects people created by hand in its namespaces. No webhook sees a create,
// so it looks for them while the window is open, and once more when it has ended.
type Created struct {
	Client    client.Client
	Discovery discovery.ServerResourcesInterface
	Store     *store.Store
	Metrics   *metrics.Metrics

	// searchedAt has the time of the last search for each open window.
	searchedAt sync.Map
}

// SetupWithManager relies on Expiry, whose write to a record that has run out brings on the last search.
func (c *Created) SetupWithManager(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("created").WithOptions(optionsFor[reconcile.Request](1)).For(&v1alpha1.BreakGlass{}).Complete(c)
}

// Reconcile implements reconcile.Reconciler.
func (c *Created) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	record, now := c.Store.Get(request.NamespacedName), time.Now()
	// Older records, such as those of a release that did not search, are left as they are.
	if record == nil || record.Spec.Relayed != nil || record.Status.CreatedComplete || now.Sub(record.EndsAt()) > breakglass.LossShownFor {
		c.searchedAt.Delete(request)
		return reconcile.Result{}, nil
	}
	last, _ := c.searchedAt.LoadOrStore(request, record.Opening().At.Time)
	if at, _ := last.(time.Time); record.OpenAt(now) && now.Sub(at) < searchPeriod {
		return reconcile.Result{RequeueAfter: searchPeriod - now.Sub(at)}, nil
	}
	c.searchedAt.Store(request, now)
	if err := c.search(ctx, record, now); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
		c.Metrics.Error(metrics.StageWindow, fmt.Errorf("looking for what was created under window %s: %w", request, err))
	}
	return reconcile.Result{RequeueAfter: searchPeriod}, nil
}

func (c *Created) search(ctx context.Context, record *v1alpha1.BreakGlass, now time.Time) error {
	// While the window is open, a later search finds what this one misses.
	finder := &handmade.Finder{Cluster: c.Client, Discovery: c.Discovery, ForGuard: true, MayLag: record.OpenAt(now)}
	created, err := finder.Created(ctx, c.Store.Whole(record))
	if err != nil || record.OpenAt(now) && !slices.ContainsFunc(created, func(object v1alpha1.CreatedObject) bool { return !record.ListsAsCreated(object.Object) }) {
		return err
	}
	_, err = c.Store.Write(ctx, record, c.Store.Active(), breakglass.Found{Objects: created, At: metav1.NewTime(now), Partial: len(finder.Failed) > 0})
	return err
}
