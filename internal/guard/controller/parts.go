package controller

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/store"
)

// waitForHead allows for records that are moved out of a deleted namespace, where a part may arrive first.
const waitForHead = time.Hour

// Parts does for each BreakGlassPart what Expiry does for its head. It also deletes a part whose head is gone, and tells
// of one that is missing. An owner reference could not do the deleting: a head that is moved has a new UID.
type Parts struct {
	Store   *store.Store
	Metrics *metrics.Metrics

	// orphaned has the parts whose head was seen deleted. They need not wait for one.
	orphaned sync.Map
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// SetupWithManager wakes a part when its summary changes, and every outstanding part when a window opens or ends.
func (p *Parts) SetupWithManager(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("parts").WithOptions(optionsFor[reconcile.Request](2)).
		For(&v1alpha1.BreakGlassPart{}).
		Watches(&v1alpha1.BreakGlass{}, handler.EnqueueRequestsFromMapFunc(p.outstanding), builder.WithPredicates(opensOrEnds())).
		Watches(&v1alpha1.BreakGlass{}, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, due queue) { addAll(due, partsWithNews(nil, e.Object)) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, due queue) {
				addAll(due, partsWithNews(e.ObjectOld, e.ObjectNew))
			},
			DeleteFunc: p.orphan,
		}).
		Complete(p)
}

func (p *Parts) outstanding(context.Context, client.Object) []reconcile.Request {
	var requests []reconcile.Request
	for _, head := range p.Store.Active() {
		for _, summary := range head.Status.Parts {
			if summary.Outstanding > 0 {
				requests = append(requests, reconcile.Request{NamespacedName: head.PartKey(summary)})
			}
		}
	}
	return requests
}

// partsWithNews are those whose summary is new or has changed from one version of a head, which may be nil, to the next.
func partsWithNews(before, after client.Object) []client.ObjectKey {
	var earlier []v1alpha1.PartSummary
	if head, isHead := before.(*v1alpha1.BreakGlass); isHead {
		earlier = head.Status.Parts
	}
	var keys []client.ObjectKey
	if head, isHead := after.(*v1alpha1.BreakGlass); isHead {
		for i, summary := range head.Status.Parts {
			if i >= len(earlier) || !reflect.DeepEqual(summary, earlier[i]) {
				keys = append(keys, head.PartKey(summary))
			}
		}
	}
	return keys
}

func addAll(due queue, keys []client.ObjectKey) {
	for _, key := range keys {
		due.Add(reconcile.Request{NamespacedName: key})
	}
}

func (p *Parts) orphan(_ context.Context, e event.DeleteEvent, due queue) {
	for _, part := range p.Store.PartsNamedAfter(client.ObjectKeyFromObject(e.Object)) {
		key := client.ObjectKeyFromObject(part)
		p.orphaned.Store(key, part.UID)
		due.Add(reconcile.Request{NamespacedName: key})
	}
}

// Reconcile implements reconcile.Reconciler.
func (p *Parts) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	orphan, _ := p.orphaned.Load(key)
	var err error
	switch part, head := p.Store.Part(key), p.Store.Get(v1alpha1.WindowOfPart(key)); {
	case part == nil:
		if p.orphaned.Delete(key); head != nil {
			err = p.Store.ReportIfMissing(ctx, key)
		}
	case head != nil:
		err = p.Store.FollowClockInPart(ctx, head, part)
	case orphan != part.UID && time.Since(part.CreationTimestamp.Time) < waitForHead:
		return reconcile.Result{RequeueAfter: time.Until(part.CreationTimestamp.Add(waitForHead + time.Second))}, nil
	default:
		err = p.Store.DiscardIfOrphaned(ctx, part)
	}
	if err != nil && ctx.Err() == nil {
		p.Metrics.Error(metrics.StageWindow, fmt.Errorf("checking BreakGlassPart %s: %w", key, err))
		return reconcile.Result{RequeueAfter: retryDelay}, nil
	}
	return reconcile.Result{}, nil
}
