package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/guard/store"
	"gitonly.dev/gitonly/internal/object/fields"
)

// A sync that fails again is retried ever more slowly. That happens if the guard runs, but the API server cannot reach it.
const (
	firstRetry   = 5 * time.Second
	slowestRetry = 5 * time.Minute
)

// Waker makes an engine go on where the guard has stopped it, or has shown it a held fix in place of Git's value.
// It is not safe for concurrent use.
type Waker struct {
	client  client.Client
	store   *store.Store
	cluster func() ownership.Cluster

	// reachableAt is when the API server has surely begun to call this replica.
	reachableAt time.Time
	retries     *flowcontrol.Backoff
	// recompared has, for each owner, the latest outdatedAt that it has been woken for.
	recompared map[v1alpha1.OwnerRef]time.Time
}

// NewWaker takes a client with no cache, and the guard's current view.
func NewWaker(live client.Client, windows *store.Store, cluster func() ownership.Cluster) *Waker {
	const untilReachable = 10 * time.Second
	return &Waker{
		client: live, store: windows, cluster: cluster,
		reachableAt: time.Now().Add(untilReachable), retries: flowcontrol.NewBackOff(firstRetry, slowestRetry),
	}
}

// WakeOwners makes no API call unless an owner needs waking.
func (w *Waker) WakeOwners(ctx context.Context) error {
	return errors.Join(w.retryStopped(ctx), w.recompareReleased(ctx))
}

func (w *Waker) retryStopped(ctx context.Context) (faults error) {
	w.retries.GC()
	for _, owner := range w.cluster().Owners.Stopped() {
		retrier, retries := owner.Kind.Engine.(gitops.Retrier)
		key, now := owner.Ref.String(), time.Now()
		if !retries || w.retries.IsInBackOffSinceUpdate(key, now) || owner.Stop == gitops.ByHold && w.holdsFixOf(owner.Ref) {
			continue
		}
		w.retries.Next(key, now)
		faults = errors.Join(faults, w.edit(ctx, owner,
			func(stored *fields.Object, next map[string]any) { retrier.Retry(stored, next, now) },
			func(status *v1alpha1.MirrorStatus) { status.RetryAt = new(metav1.NewMicroTime(now)) }))
	}
	return faults
}

func (w *Waker) holdsFixOf(owner v1alpha1.OwnerRef) bool {
	return slices.ContainsFunc(w.changes(), func(change *v1alpha1.Change) bool {
		return change.Outcome == v1alpha1.OutcomeHeld && change.Owner != nil && *change.Owner == owner
	})
}

func (w *Waker) recompareReleased(ctx context.Context) (faults error) {
	released := map[v1alpha1.OwnerRef]time.Time{}
	for _, change := range w.changes() {
		if at := w.outdatedAt(change); !at.IsZero() && at.After(released[*change.Owner]) {
			released[*change.Owner] = at
		}
	}
	for ref, at := range released {
		owner := w.cluster().Owners.Get(ref)
		if owner == nil {
			delete(released, ref) // The catalog may not be filled yet.
		} else if recomparer := engines.RecomparerOf(ref); recomparer != nil && at.After(w.recompared[ref]) {
			asked := true
			err := w.edit(ctx, owner,
				func(_ *fields.Object, next map[string]any) { asked = recomparer.Recompare(next) },
				func(status *v1alpha1.MirrorStatus) { status.RecompareAt = new(metav1.NewMicroTime(at)) })
			if err != nil || !asked {
				faults = errors.Join(faults, err)
				delete(released, ref)
			}
		}
	}
	w.recompared = released
	return faults
}

// outdatedAt is since when an engine may remember a dry run of a change that tells wrongly how it stands, or zero. That is so once
// its hold has ended. It is also so after an outage, in which the dry run that shows the fix in Git may have passed unseen.
func (w *Waker) outdatedAt(change *v1alpha1.Change) time.Time {
	var at time.Time
	if change.Owner == nil || !change.Evidence.HeldInDryRun {
		return at
	}
	switch {
	case breakglass.AwaitsComparison(change):
		at = change.Evidence.ReleasedAt.Time
	case change.Cause == v1alpha1.CauseOutage && change.SettledAt != nil:
		at = change.SettledAt.Time
	}
	if !change.Outcome.Settled() && change.At.Time.Before(w.reachableAt) && at.Before(w.reachableAt) && time.Now().After(w.reachableAt) {
		return w.reachableAt
	}
	return at
}

// changes are those of the windows that are open or unsettled.
func (w *Waker) changes() (changes []*v1alpha1.Change) {
	for _, head := range w.store.Active() {
		record := w.store.Whole(head)
		for i := range record.Status.Changes {
			changes = append(changes, &record.Status.Changes[i])
		}
	}
	return changes
}

// edit takes Forbidden for an answer: an admin has turned the chart's value rbac.pause off.
func (w *Waker) edit(ctx context.Context, owner *gitops.Owner, change amendment, ofMirror func(*v1alpha1.MirrorStatus)) error {
	if ownership.IsMirrored(owner) {
		return askHub(ctx, w.client, owner.Mirrored.Name, ofMirror)
	}
	ref, _, err := w.cluster().ReadByKey(ctx, engines.KeyOf(owner.Ref))
	if err == nil {
		err = edit(ctx, w.client, ref, change)
	}
	if unlessForbidden(client.IgnoreNotFound(err)) == nil {
		return nil
	}
	return fmt.Errorf("waking %s: %w", owner.Ref, err)
}
