// Package audit leaves the trace of each decision that matters: a log line, audit annotations, an
// Event and a durable record. Nothing in it makes a request wait for the API server.
package audit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/guard/fair"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/object/fields"
)

// queueLimit counts distinct decisions. A full queue drops a tenth of them at once, since choosing them takes a sort.
const queueLimit = 5000

// Trail records decisions.
type Trail struct {
	Client  client.Client
	Events  Events
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Home is the guard's namespace, for records that have no other.
	Home string
	// Discarded is told of the decisions that are dropped. It must not wait.
	Discarded func(v1alpha1.Discard)

	retries retries

	mutex sync.Mutex
	// queue holds what has not been written yet, by the name of its AuditEntry.
	queue map[string]*v1alpha1.AuditEntry
	// wake ends the pause between two flushes.
	wake      chan struct{}
	hurriedAt time.Time
}

// Record returns the audit annotations for the response. newValues is a digest of what the write
// sets, in full: a decision's own values are shortened or hidden. drift are the changes that its entry is to follow.
func (t *Trail) Record(ctx context.Context, requestUID string, decision *v1alpha1.Decision, newValues uint64, drift []v1alpha1.Change, now time.Time) map[string]string {
	encoded, _ := json.Marshal(decision) // It has nothing that can fail to encode.
	if t.Log.Enabled(ctx, slog.LevelInfo) {
		line := slog.NewRecord(now, slog.LevelInfo, "decision", 0) // The logger's own methods would walk the stack.
		line.AddAttrs(slog.String("uid", requestUID), slog.Any("decision", json.RawMessage(encoded)))
		_ = t.Log.Handler().Handle(ctx, line)
	}
	annotations := annotationsOf(decision, encoded)

	switch decision.Verdict {
	case v1alpha1.VerdictWindowOpened, v1alpha1.VerdictWindowExtended, v1alpha1.VerdictWindowClosed, v1alpha1.VerdictBreakGlass, v1alpha1.VerdictSignedOff:
		t.Events.sendDecision(decision) // Its BreakGlass is the record.
		return annotations
	case v1alpha1.VerdictAllowed:
		// A controller writes the same field again and again, with new values each time.
		for i := range decision.Fields {
			decision.Fields[i].From, decision.Fields[i].To = "", ""
		}
		encoded, _ = json.Marshal(decision)
	default:
	}
	if t.retries.isRetry(decision, newValues, now) {
		return annotations
	}
	seen := metav1.NewTime(now)
	t.enqueue(entryName(decision.Verdict, encoded, now), decision, v1alpha1.Occurrences{Count: 1, FirstSeen: seen, LastSeen: seen}, drift)
	// The next verdict on the object may rest on either.
	if len(drift) > 0 || decision.Verdict == v1alpha1.VerdictAllowed && fields.IsHandTool(cmp.Or(decision.FieldManager, "kubectl")) {
		t.hurry(now)
	}
	return annotations
}

// Annotations put a decision into the API server's audit log, and nowhere else.
func Annotations(decision *v1alpha1.Decision) map[string]string {
	encoded, _ := json.Marshal(decision) // It has nothing that can fail to encode.
	return annotationsOf(decision, encoded)
}

func annotationsOf(decision *v1alpha1.Decision, encoded []byte) map[string]string {
	return map[string]string{v1alpha1.AuditAnnotationVerdict: string(decision.Verdict), v1alpha1.AuditAnnotationDecision: string(encoded)}
}

// entryName is the same on every replica for repeats within one hour, which is what folds them.
func entryName(verdict v1alpha1.Verdict, identity []byte, at time.Time) string {
	sum := sha256.Sum256(identity)
	return string(verdict) + "-" + Hour(at) + "-" + hex.EncodeToString(sum[:8])
}

// Hour is the value of LabelHour for a time.
func Hour(at time.Time) string { return at.UTC().Format("20060102-15") }

func (t *Trail) enqueue(name string, decision *v1alpha1.Decision, seen v1alpha1.Occurrences, drift []v1alpha1.Change) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if queued := t.queue[name]; queued != nil {
		add(&queued.Status, seen)
		addChanges(queued, drift)
		return
	}
	if t.queue == nil {
		t.queue = map[string]*v1alpha1.AuditEntry{}
	}
	t.queue[name] = newEntry(name, decision, seen)
	addChanges(t.queue[name], drift)
	if len(t.queue) <= queueLimit {
		return
	}
	for _, entry := range fair.Surplus(slices.Collect(maps.Values(t.queue)), queueLimit, queueLimit-queueLimit/10, describeQueued) {
		delete(t.queue, entry.Name)
		t.countDropped(entry, metrics.DroppedQueueFull)
	}
}

func describeQueued(entry *v1alpha1.AuditEntry) fair.Item {
	item := fair.Item{Namespace: entry.Spec.Object.HomeNamespace(), Name: entry.Name, Made: entry.Status.FirstSeen.Time}
	if IsRare(entry.Spec.Verdict) {
		item.Worth = 1
	}
	return item
}

func newEntry(name string, decision *v1alpha1.Decision, seen v1alpha1.Occurrences) *v1alpha1.AuditEntry {
	return &v1alpha1.AuditEntry{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: decision.Object.Namespace, Name: name,
			Labels: map[string]string{v1alpha1.LabelVerdict: string(decision.Verdict), v1alpha1.LabelHour: Hour(seen.FirstSeen.Time)},
		},
		Spec: *decision, Status: seen,
	}
}

// IsRare is true of the verdicts that an auditor would least like to lose.
func IsRare(verdict v1alpha1.Verdict) bool {
	return verdict == v1alpha1.VerdictEmergency || verdict == v1alpha1.VerdictModeChanged ||
		verdict == v1alpha1.VerdictSettingsChanged || verdict == v1alpha1.VerdictRecordDeleted
}

func add(total *v1alpha1.Occurrences, more v1alpha1.Occurrences) {
	total.Count += more.Count
	if more.FirstSeen.Before(&total.FirstSeen) {
		total.FirstSeen = more.FirstSeen
	}
	if total.LastSeen.Before(&more.LastSeen) {
		total.LastSeen = more.LastSeen
	}
}
