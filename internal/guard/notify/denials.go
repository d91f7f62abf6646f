package notify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/guard/audit"
)

const (
	// batchEvery is the least time between two summaries of denials.
	batchEvery = time.Minute
	// countEvery is how often the denials are counted while a summary may be sent.
	countEvery = 15 * time.Second
	// longestBatch is how far back a summary reaches, after a receiver has been down.
	longestBatch = 24 * time.Hour
)

// denialTally is how far the summaries have got. Repeats are added to an entry until its hour ends, so it goes by counts.
type denialTally struct {
	// At is when the last summary was made.
	At time.Time `json:"at"`
	// ByHour counts the denials that have been told of.
	ByHour map[string]int64 `json:"byHour,omitempty"`
}

func (t denialTally) hours(now time.Time) []string {
	var hours []string
	start := slices.MaxFunc([]time.Time{t.At.Add(-batchEvery), now.Add(-longestBatch)}, time.Time.Compare)
	for hour := start.Truncate(time.Hour); !hour.After(now); hour = hour.Add(time.Hour) {
		hours = append(hours, audit.Hour(hour))
	}
	return hours
}

// listDenials reads live and by pages. A cache would keep every denial in memory.
func listDenials(ctx context.Context, reader client.Reader, hours []string) ([]v1alpha1.AuditEntry, error) {
	selector, err := labels.Parse(fmt.Sprintf("%s=%s,%s in (%s)", v1alpha1.LabelVerdict, v1alpha1.VerdictDenied, v1alpha1.LabelHour, strings.Join(hours, ",")))
	if err != nil {
		return nil, err
	}
	var entries []v1alpha1.AuditEntry
	for next := ""; ; {
		var page v1alpha1.AuditEntryList
		if err := reader.List(ctx, &page, client.MatchingLabelsSelector{Selector: selector}, client.Limit(500), client.Continue(next)); err != nil {
			return nil, fmt.Errorf("counting the denials: %w", err)
		}
		for i := range page.Items {
			entry := &page.Items[i]
			entries = append(entries, v1alpha1.AuditEntry{Spec: v1alpha1.Decision{User: entry.Spec.User, Object: entry.Spec.Object}, Status: entry.Status})
		}
		if next = page.Continue; next == "" {
			return entries, nil
		}
	}
}

// summarize returns the message about the denials that are not in the tally, if there are any, and the tally after it.
func (t denialTally) summarize(entries []v1alpha1.AuditEntry, now time.Time) (*message, denialTally) {
	next := denialTally{At: now, ByHour: map[string]int64{}}
	recent := map[string]int64{}
	for i := range entries {
		entry := &entries[i]
		hour := audit.Hour(entry.Status.LastSeen.Time)
		next.ByHour[hour] += entry.Status.Count
		// An entry is stored a moment after its denial.
		if entry.Status.LastSeen.After(t.At.Add(-5 * time.Second)) {
			recent[entry.Spec.User+" on "+entry.Spec.Object.String()] += entry.Status.Count
		}
	}
	var count int64
	for hour, total := range next.ByHour {
		count += max(total-t.ByHour[hour], 0)
	}
	if count == 0 {
		return nil, t
	}
	most := slices.SortedFunc(maps.Keys(recent), func(a, b string) int { return cmp.Or(cmp.Compare(recent[b], recent[a]), cmp.Compare(a, b)) })
	text := fmt.Sprintf("%d write(s) were denied", count)
	if len(most) > 0 {
		text += ", among them by " + strings.Join(most[:min(len(most), fieldsInText)], "; ")
	}
	summary := newMessage("writes.denied", now, data{Text: text + ". See kubectl gitonly audit -A --verdict denied --since 1h", Count: count}, next.ByHour)
	return &summary, next
}
