package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
)

const (
	// watchFor is how long one request to watch an owner lasts. It is renewed at half that.
	watchFor = 10 * time.Minute
	// mostInStatus is the CRD's limit on a Mirror's requests and merges.
	mostInStatus = 20
)

// askHub changes a Mirror's status, which the link reads. It does nothing to one that is gone.
func askHub(ctx context.Context, cluster client.Client, name string, change func(*v1alpha1.MirrorStatus)) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var mirror v1alpha1.Mirror
		if err := cluster.Get(ctx, client.ObjectKey{Name: name}, &mirror); err != nil {
			return err
		}
		before := mirror.Status.DeepCopy()
		if change(&mirror.Status); equality.Semantic.DeepEqual(before, &mirror.Status) {
			return nil
		}
		return cluster.Status().Update(ctx, &mirror)
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing to the hub through the Mirror %s: %w", name, err)
	}
	return nil
}

// askHubIfNews makes no API call if the cache shows the change made.
func askHubIfNews(ctx context.Context, cluster client.Client, owner *gitops.Owner, change func(*v1alpha1.MirrorStatus)) error {
	next := owner.Mirrored.Status.DeepCopy()
	if change(next); equality.Semantic.DeepEqual(next, &owner.Mirrored.Status) {
		return nil
	}
	return askHub(ctx, cluster, owner.Mirrored.Name, change)
}

// Watch tells the hubs which owners have fixes that await an outcome, and which commits have just brought one into Git.
func (r *Relay) Watch(ctx context.Context) (faults error) {
	cluster, now := r.Cluster(), time.Now()
	if len(cluster.Hubs()) == 0 {
		return nil
	}
	watched, merged := map[v1alpha1.OwnerRef]bool{}, map[v1alpha1.OwnerRef][]v1alpha1.Merge{}
	for _, head := range r.Store.Active() {
		if head.Spec.Owner != nil && head.OpenAt(now) {
			watched[*head.Spec.Owner] = true
		}
		for _, change := range r.Store.Whole(head).Status.Changes {
			if change.Owner != nil && !change.Outcome.Settled() {
				watched[*change.Owner] = true
			}
		}
	}
	for _, head := range r.Store.Heads() {
		for _, merge := range head.Status.Merges {
			if now.Sub(merge.At.Time) < watchFor {
				watched[merge.Owner], merged[merge.Owner] = true, append(merged[merge.Owner], merge)
			}
		}
	}
	for ref := range watched {
		for _, owner := range cluster.Owners.Mirrors(ref) {
			faults = errors.Join(faults, askHubIfNews(ctx, r.Client, owner, func(status *v1alpha1.MirrorStatus) { watch(status, merged[ref], now) }))
		}
	}
	return faults
}

func watch(status *v1alpha1.MirrorStatus, merges []v1alpha1.Merge, now time.Time) {
	if status.WatchedUntil == nil || status.WatchedUntil.Sub(now) < watchFor/2 {
		status.WatchedUntil = new(metav1.NewTime(now.Add(watchFor)))
	}
	for _, merge := range merges {
		if !slices.ContainsFunc(status.Merges, func(known v1alpha1.Merge) bool { return known.Commit == merge.Commit }) {
			status.Merges = append(status.Merges, merge)
		}
	}
	slices.SortStableFunc(status.Merges, func(a, b v1alpha1.Merge) int { return a.At.Compare(b.At.Time) })
	status.Merges = status.Merges[max(len(status.Merges)-mostInStatus, 0):]
}
