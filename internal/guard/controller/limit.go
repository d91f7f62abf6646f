package controller

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// limitPatience outlasts the half minute that an API server takes to notice a policy's new CRD.
const limitPatience = time.Minute

// refusal says why a rollback must not start.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func limitFor(window client.ObjectKey) *v1alpha1.RollbackLimit {
	sum := sha256.Sum256([]byte(window.Name))
	return &v1alpha1.RollbackLimit{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%x", window.Namespace, sum[:8])}}
}

// limit reports whether the API server enforces all that a record's rollback needs.
func (r *Rollback) limit(ctx context.Context, record *v1alpha1.BreakGlass) (inForce bool, err error) {
	limit := limitFor(client.ObjectKeyFromObject(record))
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(limit), limit); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	spec, err := r.limitSpec(ctx, record, limit.Spec)
	isNeeded := !spec.DeleteData && len(spec.Data) > 0 || (spec.Pin != nil || record.Relay() != nil && record.Relay().Pins) && len(spec.Apps) > 0
	switch isNew := limit.UID == ""; {
	case err != nil || isNew && !isNeeded:
		return err == nil, err
	case isNew:
		limit.Spec = spec
		if err = client.IgnoreAlreadyExists(r.Client.Create(ctx, limit)); apierrors.IsNotFound(err) {
			return false, refuse("the CRD rollbacklimits.%s is missing, so nothing would keep data safe. Apply gitonly's chart again", v1alpha1.Group)
		}
	case !equality.Semantic.DeepEqual(limit.Spec, spec):
		limit.Spec = spec
		err = r.Client.Update(ctx, limit)
	}
	if err != nil {
		return false, err
	}
	switch err := r.Client.Delete(ctx, limit, client.DryRunAll); {
	case err != nil && strings.Contains(err.Error(), rollback.LimitInForce):
		return true, nil
	case err == nil && limit.UID != "" && time.Since(limit.CreationTimestamp.Time) > limitPatience && time.Since(record.Rollback().At.Time) > limitPatience:
		return false, refuse("the API server does not enforce the chart's admission policy for rollbacks, so nothing would keep data safe. Apply gitonly's chart again")
	default:
		return false, err
	}
}

// limitSpec adds to the limit of an earlier rollback in the same window, whose apps had more then than they have now.
func (r *Rollback) limitSpec(ctx context.Context, record *v1alpha1.BreakGlass, earlier v1alpha1.RollbackLimitSpec) (v1alpha1.RollbackLimitSpec, error) {
	asked := record.Rollback()
	spec := v1alpha1.RollbackLimitSpec{
		WindowNamespace: record.Namespace, Window: record.Name, Pin: record.Spec.Pause.Pin(),
		Everywhere: asked.Everywhere, DeleteData: asked.DeleteData, Data: slices.Clone(earlier.Data),
	}
	if record.Relay() != nil {
		spec.Hubs = slice.SortedSet(slices.Concat(earlier.Hubs, r.Cluster().HubIdentities()))
	}
	for _, app := range append([]v1alpha1.OwnerRef{*record.Spec.Owner}, asked.SharedWith...) {
		ref, owner, err := r.findOwner(ctx, record, app)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return spec, err
		}
		contents := engines.KindOf(app).Contents(owner)
		if !contents.Local {
			// A spoke puts its own rollback under a limit before it asks.
			if spec.Pin != nil && record.Spec.Relayed == nil && mayLoseData(asked, contents) {
				return spec, refuse("%s deploys to another cluster, where gitonly cannot keep Flux from deleting data. To accept that, add --delete-data", app)
			}
			continue
		}
		limited := v1alpha1.LimitedApp{Object: ref, Namespaces: slices.Concat(contents.Namespaces, asked.Namespaces), Prunes: contents.Prunes, Listed: contents.Listed}
		if at := slices.IndexFunc(earlier.Apps, func(other v1alpha1.LimitedApp) bool { return other.Object == ref }); at >= 0 {
			limited.Namespaces = append(limited.Namespaces, earlier.Apps[at].Namespaces...)
		}
		limited.Namespaces = slice.SortedSet(limited.Namespaces)
		spec.Apps = append(spec.Apps, limited)
		for _, object := range contents.Objects {
			if rollback.MayHoldData(object) {
				spec.Data = append(spec.Data, rollback.ID(object))
			}
		}
	}
	spec.Data = slice.SortedSet(spec.Data)
	return spec, nil
}

// findOwner reads one of the owners that a record rolls back.
func (r *Rollback) findOwner(ctx context.Context, record *v1alpha1.BreakGlass, app v1alpha1.OwnerRef) (v1alpha1.ObjectRef, *fields.Object, error) {
	ref := engines.ObjectOf(app)
	if record.Relay() == nil {
		return r.find(ctx, ref)
	}
	cluster := r.Cluster()
	owner := cluster.MirrorOf(record)
	if owner != nil {
		owner = cluster.OnHubOf(owner).Owners.Get(app)
	}
	if owner == nil {
		return ref, nil, refuse("the hub no longer mirrors %s", app)
	}
	reflection, err := cluster.Reflection(ctx, owner)
	return ref, reflection, err
}

// mayLoseData goes by the plan that was shown, for an app that no limit can bind.
func mayLoseData(asked *v1alpha1.Rollback, contents gitops.Contents) bool {
	if asked.DeleteData || !contents.Prunes {
		return false
	}
	if !rollback.IsWhole(asked.Plan) {
		return !contents.Listed || slices.ContainsFunc(contents.Objects, rollback.MayHoldData)
	}
	return slices.ContainsFunc(contents.Objects, func(object v1alpha1.ObjectRef) bool {
		return rollback.MayHoldData(object) && rollback.Find(asked.Plan, object) != nil
	})
}

// lift deletes the limit of a window that has ended, or whose record is gone. It reports false while the limit is still needed.
func (r *Rollback) lift(ctx context.Context, window client.ObjectKey, record *v1alpha1.BreakGlass) (isLifted bool, err error) {
	limit := limitFor(window)
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(limit), limit); err != nil {
		return true, client.IgnoreNotFound(err)
	}
	if record != nil && record.Status.ResumedAt == nil || len(limit.Spec.Hubs) > 0 && mayBePinnedOnHub(r.Cluster(), window) {
		return false, nil
	}
	pin, pinner := limit.Spec.Pin, engines.Pinner()
	if pin == nil {
		return true, errors.Join(client.IgnoreNotFound(r.Client.Delete(ctx, limit)), r.retryOnHub(ctx, record))
	}
	pinned, err := read(ctx, r.Client, pin.Object)
	if err != nil || pinned != nil && (!pinner.HasCaughtUp(pinned) || record == nil && pinned.At(fields.Of(pin.Path...)).Raw() == pin.Value) {
		return false, err
	}
	if err := client.IgnoreNotFound(r.Client.Delete(ctx, limit)); err != nil {
		return false, err
	}
	// Git's newest commit may have come a moment before the limit went, and been refused.
	for _, app := range limit.Spec.Apps {
		err := edit(ctx, r.Client, app.Object, func(owner *fields.Object, next map[string]any) { pinner.RetryUnlessReady(owner, next, time.Now()) })
		if err != nil && !apierrors.IsForbidden(err) {
			return true, err
		}
	}
	return true, nil
}

// mayBePinnedOnHub is true until the link says that Git rules again. The clock does not show that, since Git may be down.
func mayBePinnedOnHub(cluster ownership.Cluster, window client.ObjectKey) bool {
	return slices.ContainsFunc(catalog.All[*gitops.Owner](cluster.Catalog), func(owner *gitops.Owner) bool {
		if !ownership.IsMirrored(owner) || !slices.ContainsFunc(owner.Mirrored.Status.Requests, func(request v1alpha1.RelayRequest) bool {
			return request.Window == window.String() && isUnderWay(answerTo(owner, request.ID))
		}) {
			return false
		}
		// A hub that was rebuilt has the last word on its earlier self.
		_, pins := owner.Kind.Pauser.(gitops.Pinner)
		hub := cluster.HubOf(owner)
		return pins && (cluster.IsCurrent(hub) || !hub.HeardAt.IsZero() && currentHubOf(cluster, owner.Ref) == nil)
	})
}

// BindHubs adds a hub's new identity to the limits that are in force. It makes no API call unless there is one.
func (r *Relay) BindHubs(ctx context.Context) error {
	identities := r.Cluster().HubIdentities()
	if slices.Equal(identities, r.bound) {
		return nil
	}
	var limits v1alpha1.RollbackLimitList
	faults := client.IgnoreNotFound(r.Client.List(ctx, &limits))
	for i := range limits.Items {
		limit := &limits.Items[i]
		if all := slice.SortedSet(slices.Concat(limit.Spec.Hubs, identities)); len(limit.Spec.Hubs) > 0 && len(all) > len(limit.Spec.Hubs) {
			limit.Spec.Hubs = all
			faults = errors.Join(faults, client.IgnoreNotFound(r.Client.Update(ctx, limit)))
		}
	}
	if faults == nil {
		r.bound = identities
	}
	if apierrors.IsConflict(faults) {
		return nil // Another replica was first.
	}
	return faults
}

// retryOnHub is for a record, which may be nil, whose limit may have refused Git's newest commit a moment before it went.
func (r *Rollback) retryOnHub(ctx context.Context, record *v1alpha1.BreakGlass) error {
	if record == nil || record.Relay() == nil || !record.Relay().Pins {
		return nil
	}
	mirror := r.Cluster().MirrorOf(record)
	if mirror == nil {
		return nil
	}
	return askHub(ctx, r.Client, mirror.Mirrored.Name, func(status *v1alpha1.MirrorStatus) { status.RetryAt = new(metav1.NowMicro()) })
}

// findLimits queues the windows whose limits exist when the guard starts. Their records may have been deleted meanwhile.
func (r *Rollback) findLimits(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go func() {
		var limits v1alpha1.RollbackLimitList
		for client.IgnoreNotFound(r.Client.List(ctx, &limits)) != nil && ctx.Err() == nil {
			time.Sleep(retryDelay)
		}
		for _, limit := range limits.Items {
			queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: limit.Spec.WindowNamespace, Name: limit.Spec.Window}})
		}
	}()
	return nil
}
