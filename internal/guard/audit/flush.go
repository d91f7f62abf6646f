package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/guard/metrics"
)

const (
	// flushEvery bounds the API writes for any number of repeats of one decision.
	flushEvery   = time.Second
	writeTimeout = 10 * time.Second
	// drainTimeout fits in the pod's grace period, after the server has stopped.
	drainTimeout = 20 * time.Second
	// One writer keeps a flood of denials from becoming a flood of API calls. Only the drain hurries.
	steadyWriters, drainWriters = 1, 16
)

// Run writes the queue out until the context ends, and then drains it. Stop it after the webhook server.
func (t *Trail) Run(ctx context.Context) {
	wake := make(chan struct{}, 1)
	t.mutex.Lock()
	t.wake = wake
	t.mutex.Unlock()
	for ctx.Err() == nil {
		t.retries.forgetOld(time.Now())
		t.flush(ctx, steadyWriters)
		select {
		case <-ctx.Done():
		case <-wake:
		case <-time.After(flushEvery):
		}
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	_ = wait.PollUntilContextCancel(ctx, flushEvery, true, func(ctx context.Context) (bool, error) {
		t.flush(ctx, drainWriters)
		return len(t.queued()) == 0, nil
	})
	for _, name := range t.queued() {
		if entry := t.take(name); entry != nil {
			t.drop(entry, metrics.DroppedShutdown, context.Cause(ctx))
		}
	}
}

func (t *Trail) queued() []string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Collect(maps.Keys(t.queue))
}

// take returns nil for an entry that a full queue has dropped meanwhile.
func (t *Trail) take(name string) *v1alpha1.AuditEntry {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	entry := t.queue[name]
	delete(t.queue, name)
	return entry
}

// flush stops at the first failure that is worth trying again.
func (t *Trail) flush(ctx context.Context, writers int) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for _, name := range t.queued() {
		group.Go(func() error {
			if ctx.Err() != nil {
				return nil //nolint:nilerr // The entry stays in the queue.
			}
			if entry := t.take(name); entry != nil {
				return t.flushOne(ctx, entry)
			}
			return nil
		})
	}
	t.Metrics.Error(metrics.StageAudit, group.Wait())
}

func (t *Trail) flushOne(ctx context.Context, entry *v1alpha1.AuditEntry) error {
	switch err := t.write(ctx, entry); {
	case err == nil:
		t.Metrics.RecordsWritten.Inc()
		t.Events.sendDecision(&entry.Spec)
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		t.drop(entry, metrics.DroppedRefused, err)
	default:
		t.enqueue(entry.Name, &entry.Spec, entry.Status, entry.Changes)
		return fmt.Errorf("writing AuditEntry %s, to be tried again: %w", entry.Name, err)
	}
	return nil
}

func (t *Trail) drop(entry *v1alpha1.AuditEntry, reason string, cause error) {
	t.countDropped(entry, reason)
	t.Metrics.Error(metrics.StageAudit, fmt.Errorf("dropped AuditEntry %s (%s): %w", entry.Name, reason, cause))
}

func (t *Trail) countDropped(entry *v1alpha1.AuditEntry, reason string) {
	seen := entry.Status
	t.Metrics.RecordsDropped.WithLabelValues(reason).Add(float64(seen.Count))
	t.Discarded(v1alpha1.Discard{
		Kind: "AuditEntry", Reason: v1alpha1.DiscardDropped, Namespace: entry.Spec.Object.HomeNamespace(), Count: seen.Count, Through: seen.LastSeen,
	})
}

func (t *Trail) write(ctx context.Context, entry *v1alpha1.AuditEntry) error {
	// A write that is cut off may have been stored, and trying it again would count it twice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	created := entry.DeepCopy()
	if err := CreateSomewhere(ctx, t.Client, created, t.Home); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var stored v1alpha1.AuditEntry
		if err := t.Client.Get(ctx, client.ObjectKeyFromObject(created), &stored); err != nil {
			return err
		}
		add(&stored.Status, entry.Status)
		addChanges(&stored, entry.Changes)
		return t.Client.Update(ctx, &stored)
	})
}

// CreateSomewhere creates a record in its own namespace or, if it has none that will take it, in home.
func CreateSomewhere(ctx context.Context, writer client.Writer, record client.Object, home string) error {
	if record.GetNamespace() != "" {
		err := writer.Create(ctx, record)
		if !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) && !isQuota(err) {
			return err
		}
	}
	rehome(record, home)
	return writer.Create(ctx, record)
}

// rehome puts a record into the guard's namespace. It goes on counting against the share of the one that it came from.
func rehome(record client.Object, home string) {
	if origin := record.GetNamespace(); origin != "" {
		record.SetLabels(labels.Merge(record.GetLabels(), labels.Set{v1alpha1.LabelOrigin: origin}))
	}
	record.SetNamespace(home)
}

// isQuota keeps a tenant's ResourceQuota from switching the audit trail off.
func isQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "quota")
}
