package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/guard/coverage"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/records"
)

// mostNamed keeps the refusal readable, and within the length that the API server allows.
const mostNamed = 3

// InUse notes in the Coverage which windows depend on the guard. The chart's admission policy reads the note,
// and refuses to remove gitonly while there is one.
type InUse struct {
	// Cached reads from the replica's cache, and Live does not.
	Cached  client.Reader
	Live    client.Writer
	Metrics *metrics.Metrics
	// Windows are all cached records. Their parts are not needed.
	Windows func() []*v1alpha1.BreakGlass
}

// SetupWithManager starts the one request, and repeats it at once when a record changes. It does not watch the
// Coverage, or two replicas whose caches differ would overwrite each other without a rest.
func (u *InUse) SetupWithManager(mgr manager.Manager) error {
	theRequest := func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} }
	return builder.ControllerManagedBy(mgr).Named("in-use").WithOptions(optionsFor[reconcile.Request](1)).WatchesRawSource(atStart).
		Watches(&v1alpha1.BreakGlass{}, handler.EnqueueRequestsFromMapFunc(theRequest)).Complete(u)
}

// Reconcile implements reconcile.Reconciler.
func (u *InUse) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var record v1alpha1.Coverage
	err := u.Cached.Get(ctx, records.CoverageKey, &record)
	if note := noteOfUse(u.Windows(), time.Now()); err == nil && note != record.Status.InUse {
		record.Status.InUse = note
		err = coverage.Update(ctx, u.Live, &record)
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: time.Second / 10}, nil
	}
	if ctx.Err() == nil {
		u.Metrics.Error(metrics.StageAudit, client.IgnoreNotFound(err))
	}
	// This also spaces the looks of a busy replica, whose every write to a record is an event.
	time.Sleep(time.Second / 20)
	return reconcile.Result{RequeueAfter: time.Second}, nil
}

// noteOfUse is empty if nothing depends on the guard.
func noteOfUse(records []*v1alpha1.BreakGlass, now time.Time) string {
	var sentences []string
	for _, record := range records {
		if dependence := breakglass.DependenceOn(record, now); dependence != "" {
			sentences = append(sentences, fmt.Sprintf("Window %s/%s %s.", record.Namespace, record.Name, dependence))
		}
	}
	if slices.Sort(sentences); len(sentences) > mostNamed {
		sentences = append(sentences[:mostNamed], "There are more, which `kubectl gitonly status -A` lists.")
	}
	return strings.Join(sentences, " ")
}
