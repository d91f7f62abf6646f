package notify

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/guard/audit"
	"gitonly.dev/gitonly/internal/records"
)

// Options are what a Notifier works with.
type Options struct {
	// Cached reads from a cache that has CachedEntries, and Live from none.
	Cached client.Reader
	Live   client.Client
	// Windows are all cached records, and Settings are the current ones.
	Windows  func() []*v1alpha1.BreakGlass
	Settings func() *config.Config
	// Namespace and Name are those of the chart's objects.
	Namespace, Name string
	Registry        prometheus.Registerer
	// OnError also takes nil.
	OnError func(error)
}

// Notifier keeps a sender running for each receiver in the settings.
type Notifier struct {
	Options

	identity                   string
	delivered, failed, dropped *prometheus.CounterVec
	waiting                    *prometheus.GaugeVec
}

// CachedEntries narrows a cache to stubs of the entries that are told of one by one.
func CachedEntries() cache.ByObject {
	var verdicts []string
	for verdict := range entryTypes {
		verdicts = append(verdicts, string(verdict))
	}
	told, _ := labels.NewRequirement(v1alpha1.LabelVerdict, selection.In, verdicts) // They are valid label values.
	return cache.ByObject{Label: labels.NewSelector().Add(*told), Transform: audit.Stub}
}

// New registers the metrics. The series with no receiver stays at 0, so that they exist with none configured.
func New(options Options) *Notifier {
	factory, byReceiver := promauto.With(options.Registry), []string{"receiver"}
	counter := func(name, help string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, byReceiver)
	}
	n := &Notifier{
		Options: options, identity: rand.Text(),
		delivered: counter("gitonly_notifications_delivered_total", "Notifications that a receiver accepted."),
		failed:    counter("gitonly_notifications_failed_total", "Attempts to deliver a notification that failed."),
		dropped:   counter("gitonly_notifications_dropped_total", "Notifications that will never be delivered."),
		waiting:   factory.NewGaugeVec(prometheus.GaugeOpts{Name: "gitonly_notifications_waiting", Help: "Notifications that are due."}, byReceiver),
	}
	n.startAtZero("")
	return n
}

func (n *Notifier) startAtZero(receiver string) {
	n.delivered.WithLabelValues(receiver)
	n.failed.WithLabelValues(receiver)
	n.dropped.WithLabelValues(receiver)
	n.waiting.WithLabelValues(receiver)
}

// Start implements manager.Runnable.
func (n *Notifier) Start(ctx context.Context) error {
	type running struct {
		receiver config.Receiver
		stop     func(cause error)
	}
	senders := map[string]running{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		receivers := n.Settings().Notifications
		for name, sender := range senders {
			switch i := slices.IndexFunc(receivers, func(receiver config.Receiver) bool { return receiver.Name == name }); {
			case i < 0:
				sender.stop(errRemoved)
				n.waiting.DeleteLabelValues(name)
			case receivers[i] != sender.receiver:
				sender.stop(nil)
			default:
				continue
			}
			delete(senders, name)
		}
		for _, receiver := range receivers {
			if _, started := senders[receiver.Name]; !started {
				senders[receiver.Name] = running{receiver, n.startCourier(ctx, receiver)}
			}
		}
	}, lookEvery)
	for _, sender := range senders {
		sender.stop(nil)
	}
	return nil
}

func (n *Notifier) startCourier(ctx context.Context, receiver config.Receiver) (stop func(cause error)) {
	n.startAtZero(receiver.Name)
	ctx, cancel := context.WithCancelCause(ctx)
	var group wait.Group
	group.StartWithContext(ctx, (&sender{Notifier: n, receiver: receiver}).run)
	return func(cause error) {
		cancel(cause)
		group.Wait()
	}
}

// messagesSince derives messages from the caches. Some may be older than floor.
func (n *Notifier) messagesSince(ctx context.Context, floor, now time.Time) ([]message, error) {
	var messages []message
	add := func(namespace string, more ...message) {
		for _, m := range more {
			m.namespace = namespace
			messages = append(messages, m)
		}
	}
	for _, record := range n.Windows() {
		if !lastNews(record).Before(floor) && !breakglass.MayBeRefused(record, now) {
			add(v1alpha1.Origin(record, n.Namespace), aboutWindow(record, now)...)
		}
	}
	var entries v1alpha1.AuditEntryList
	if err := n.Cached.List(ctx, &entries, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("reading the entries: %w", err)
	}
	for i := range entries.Items {
		if entry := &entries.Items[i]; !entry.Status.LastSeen.Time.Before(floor) {
			add(entry.Spec.Object.HomeNamespace(), aboutEntry(entry))
		}
	}
	record, err := n.coverage(ctx)
	for _, gap := range record.Status.Gaps {
		if gap.To == nil || !gap.To.Time.Before(floor) {
			messages = append(messages, aboutGap(gap)...)
		}
	}
	return messages, err
}

// coverage is empty until the guard has first been in force.
func (n *Notifier) coverage(ctx context.Context) (*v1alpha1.Coverage, error) {
	record := &v1alpha1.Coverage{}
	if err := n.Cached.Get(ctx, records.CoverageKey, record); client.IgnoreNotFound(err) != nil {
		return record, fmt.Errorf("reading the Coverage: %w", err)
	}
	return record, nil
}

// completed gives a message its content, and an id that no other cluster's has.
func (n *Notifier) completed(ctx context.Context, m message) (message, error) {
	if m.entry.Name != "" {
		var entry v1alpha1.AuditEntry
		if err := n.Live.Get(ctx, m.entry, &entry); err != nil {
			return m, fmt.Errorf("reading AuditEntry %s: %w", m.entry, err)
		}
		m.Data = describeEntry(&entry)
	}
	record, err := n.coverage(ctx)
	m.ID, m.Cluster = "msg_"+shortHash(string(record.UID)+m.key), n.Settings().ClusterName
	return m, err
}
