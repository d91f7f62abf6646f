package coverage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Key is that of a cluster's Coverage.
var Key = client.ObjectKey{Name: v1alpha1.CoverageName}

// Keeper reports that this replica is in force, and notes the gaps.
type Keeper struct {
	// Cached reads from the replica's cache, and Live does not.
	Cached client.Reader
	Live   client.Client
	// Name is that of the chart's objects.
	Name string

	mutex sync.Mutex
	// discards have not been written yet.
	discards []v1alpha1.Discard
}

// Discarded counts records that are gone. It does not wait.
func (k *Keeper) Discarded(discard v1alpha1.Discard) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.discards = addDiscard(k.discards, discard)
}

// Report is for a ready replica to call every second. It calls the API server only if it has news, or a heartbeat is due.
func (k *Keeper) Report(ctx context.Context, clusterName string) error {
	record := &v1alpha1.Coverage{}
	err := k.Cached.Get(ctx, Key, record)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the Coverage: %w", err)
	}
	exists := err == nil
	seen, err := k.look(ctx, record.Status.Webhooks)
	if err != nil {
		return fmt.Errorf("reading the webhook configurations: %w", err)
	}
	if !exists {
		return k.begin(ctx, seen, clusterName)
	}

	k.mutex.Lock()
	discards := k.discards
	k.discards = nil
	k.mutex.Unlock()
	status := &record.Status
	if seen.webhooks == status.Webhooks && len(discards) == 0 && seen.now.Sub(status.LastSeen.Time) < heartbeat {
		return nil
	}
	seen.apply(status)
	for _, discard := range discards {
		status.Discards = addDiscard(status.Discards, discard)
	}
	if err = Update(ctx, k.Live, record); err != nil {
		for _, discard := range discards {
			k.Discarded(discard)
		}
	}
	if apierrors.IsConflict(err) {
		return nil // Another replica was first.
	}
	return err
}

// begin waits for the webhooks, which an installer makes last: until then, the guard has never been in force.
func (k *Keeper) begin(ctx context.Context, seen report, clusterName string) error {
	if seen.webhooks == "" {
		return nil
	}
	now := metav1.NewTime(seen.now)
	err := k.Live.Create(ctx, &v1alpha1.Coverage{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.CoverageName},
		Status:     v1alpha1.CoverageStatus{ClusterName: clusterName, Since: now, LastSeen: now, Webhooks: seen.webhooks},
	})
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating the Coverage: %w", err)
	}
	return nil
}

// Update writes the Coverage, if nobody has since it was read.
func Update(ctx context.Context, writer client.Writer, record *v1alpha1.Coverage) error {
	record.ManagedFields = []metav1.ManagedFieldsEntry{{}} // They would double the record for nothing.
	if err := writer.Update(ctx, record); err != nil {
		return fmt.Errorf("writing the Coverage: %w", err)
	}
	return nil
}

// look believes the cache only if it agrees with the record. Two caches that lag differently would open and close gaps in turn.
func (k *Keeper) look(ctx context.Context, recorded string) (report, error) {
	webhooks, err := k.webhooks(ctx, k.Cached)
	if err == nil && webhooks != recorded {
		webhooks, err = k.webhooks(ctx, k.Live)
	}
	return report{now: time.Now(), webhooks: webhooks}, err
}

func (k *Keeper) webhooks(ctx context.Context, reader client.Reader) (string, error) {
	var (
		mutating   admissionv1.MutatingWebhookConfiguration
		validating admissionv1.ValidatingWebhookConfiguration
	)
	err := errors.Join(
		client.IgnoreNotFound(reader.Get(ctx, client.ObjectKey{Name: "zz-" + k.Name}, &mutating)),
		client.IgnoreNotFound(reader.Get(ctx, client.ObjectKey{Name: k.Name}, &validating)),
	)
	mutates := slices.ContainsFunc(mutating.Webhooks, func(webhook admissionv1.MutatingWebhook) bool {
		return webhook.Name == v1alpha1.MutatingWebhook && len(webhook.Rules) > 0
	})
	validates := slices.ContainsFunc(validating.Webhooks, func(webhook admissionv1.ValidatingWebhook) bool {
		return webhook.Name == v1alpha1.ValidatingWebhook && len(webhook.Rules) > 0
	})
	if !mutates || !validates {
		return "", err
	}
	return string(mutating.UID + "," + validating.UID), err
}
