package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/internal/text/credential"
)

// pageSize is kubectl's own.
const pageSize = 500

// ClusterSource describes the records that were read.
type ClusterSource struct {
	Server string `json:"server"`
	// Context is the kubeconfig's. It names a cluster that has no clusterName.
	Context string `json:"context,omitempty"`
	// OnlyNamespace is set when the reader may list records in that namespace alone. Those kept
	// elsewhere are then missing, such as a window on an Application.
	OnlyNamespace string `json:"onlyNamespace,omitempty"`
}

// FromCluster reads the guard's records. It needs no running guard.
func FromCluster(ctx context.Context, cluster client.Client, source ClusterSource, filter Filter, now time.Time) (*History, error) {
	// A record about one namespace may be kept in another: a window beside its Application, and the
	// records of a deleted namespace beside the guard.
	history, all, err := readRecords(ctx, cluster, "", filter, now)
	if apierrors.IsForbidden(err) && filter.Namespace != "" {
		source.OnlyNamespace = filter.Namespace
		history, all, err = readRecords(ctx, cluster, filter.Namespace, filter, now)
	}
	switch {
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return nil, errors.New("this cluster has no gitonly records: the CRDs of " + v1alpha1.Group + " are not installed\n" +
			"Check the context, or read the API server's own log with --from-audit-log FILE")
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w\nThe ClusterRole gitonly-auditor lets you read the records", err)
	case err != nil:
		return nil, fmt.Errorf("reading the records: %w", err)
	}
	coverage, err := readCoverage(ctx, records.Genuine(cluster), source, filter.Namespace, all, history.GeneratedAt)
	if err != nil {
		return nil, err
	}
	history.Source.Cluster, history.Coverage = &source, []Coverage{coverage.within(filter)}
	history.setCluster(coverage.Cluster)
	return history, nil
}

// Unreachable stands for the History of a cluster whose records could not be read.
func Unreachable(source ClusterSource, cause error, filter Filter, now time.Time) *History {
	history := newHistory(filter, now)
	why, _, _ := strings.Cut(credential.Redact(cause.Error()), "\n")
	coverage := newCoverage(source, history.GeneratedAt)
	coverage.Unknown, coverage.Gaps = "its records could not be read", []Gap{{From: filter.Since, To: coverage.Until, Cause: GapUnreachable, Detail: why}}
	history.Source.Cluster, history.Coverage = &source, []Coverage{coverage}
	return history
}

func (h *History) setCluster(name string) {
	for i := range h.Entries {
		h.Entries[i].Cluster = name
	}
	for i := range h.Windows {
		h.Windows[i].Cluster = name
	}
	for i := range h.Restored {
		h.Restored[i] = h.Restored[i].inCluster(name)
	}
}

// overview is what all of the guard's records show, whether or not they match the filter.
type overview struct {
	oldest      time.Time
	modeChanges []modeChange
}

func readRecords(ctx context.Context, cluster client.Client, namespace string, filter Filter, now time.Time) (history *History, all overview, err error) {
	history = newHistory(filter, now)
	err = eachPage(ctx, cluster, namespace, func(page *v1alpha1.AuditEntryList) {
		for i := range page.Items {
			if v1alpha1.IsRestored(&page.Items[i]) {
				history.addRestored(restoredEntry(&page.Items[i]))
				continue
			}
			entry := entryOf(&page.Items[i])
			all.oldest, all.modeChanges = earliest(all.oldest, entry.FirstSeen), append(all.modeChanges, modeChangesIn(&entry)...)
			if filter.matches(entry.row()) {
				history.Entries = append(history.Entries, entry)
			}
		}
	})
	if err != nil {
		return nil, all, err
	}
	var unread error
	err = eachPage(ctx, cluster, namespace, func(page *v1alpha1.BreakGlassList) {
		for i := range page.Items {
			record := &page.Items[i]
			if v1alpha1.IsRestored(record) {
				unread = cmp.Or(unread, parts.Complete(ctx, cluster, record))
				history.addRestored(restoredWindow(record))
				continue
			}
			unread = cmp.Or(unread, parts.Complete(ctx, records.Genuine(cluster), record))
			window := windowOf(record, now)
			all.oldest = earliest(all.oldest, window.OpenedAt)
			history.addWindow(window)
		}
	})
	history.finish()
	return history, all, cmp.Or(err, unread)
}

func eachPage[L any, P interface {
	*L
	client.ObjectList
}](ctx context.Context, cluster client.Reader, namespace string, visit func(P)) error {
	for next := ""; ; {
		page := P(new(L))
		if err := cluster.List(ctx, page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return err
		}
		visit(page)
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

func entryOf(record *v1alpha1.AuditEntry) Entry {
	entry := Entry{
		Decision: record.Spec,
		Record:   client.ObjectKeyFromObject(record).String(),
		Occurrences: Occurrences{
			Count:     record.Status.Count,
			FirstSeen: record.Status.FirstSeen.UTC(),
			LastSeen:  record.Status.LastSeen.UTC(),
		},
	}
	for i := range record.Changes {
		entry.Changes = append(entry.Changes, changeOf(&record.Changes[i], false))
	}
	return entry
}

func windowOf(record *v1alpha1.BreakGlass, now time.Time) Window {
	opening := record.Opening()
	window := Window{
		Record:     client.ObjectKeyFromObject(record).String(),
		State:      record.StateAt(now),
		Scope:      record.Spec.Scope,
		Target:     record.Spec.Target,
		Owner:      record.Spec.Owner,
		OpenedBy:   opening.By,
		OpenedAt:   opening.At.UTC(),
		Reason:     opening.Reason,
		Ticket:     record.Ticket(),
		EndsAt:     record.EndsAt().UTC(),
		Closed:     record.Status.ClosedAt != nil,
		ClosedBy:   record.Status.ClosedBy,
		Pause:      record.Spec.Pause,
		Created:    record.Status.Created,
		Rollbacks:  record.Rollbacks(),
		Incomplete: parts.Missing(record),
		Changes:    make([]Change, len(record.Status.Changes)),
	}
	for i, grant := range record.Spec.Grants {
		if i > 0 {
			window.Extensions = append(window.Extensions,
				Extension{By: grant.By, At: grant.At.UTC(), Until: grant.Until.UTC(), Reason: grant.Reason, Ticket: grant.Ticket})
		}
	}
	for _, review := range record.Status.Reviews {
		signed := Review{By: review.By, Comment: review.Comment, Ticket: review.Ticket}
		if review.At != nil {
			signed.At = review.At.UTC()
		}
		window.Reviews = append(window.Reviews, signed)
	}
	for i := range record.Status.Changes {
		window.Changes[i] = changeOf(&record.Status.Changes[i], record.OpenAt(now))
	}
	return window
}

func changeOf(recorded *v1alpha1.Change, open bool) Change {
	change := Change{
		By:          recorded.By,
		ViaUI:       recorded.ViaUI,
		At:          recorded.At.UTC(),
		Object:      recorded.Object,
		Owner:       recorded.Owner,
		Operation:   operationUpdate,
		Field:       v1alpha1.Field{Path: recorded.Path, Class: recorded.Class, From: shown(recorded.Before), To: shown(recorded.After)},
		Outcome:     recorded.Outcome,
		Cause:       recorded.Cause,
		Commit:      recorded.Commit,
		Unconfirmed: !recorded.Confirmed() || recorded.Evidence.AwaitingSync,
	}
	if recorded.IsDeletion() {
		change.Operation = operationDelete
	}
	// With no guard running, nothing has brought the record up to date.
	if change.Outcome == v1alpha1.OutcomeHeld && !open {
		change.Outcome, change.Cause = v1alpha1.OutcomeUnsettled, ""
	}
	if recorded.SettledAt != nil {
		change.SettledAt = recorded.SettledAt.UTC()
	}
	return change
}

var hashedValue = regexp.MustCompile(`"gitonly-hash:[^"]*"`)

// shown drops the hashes that stand for secret values, which tell a reader nothing.
func shown(value string) string { return hashedValue.ReplaceAllString(value, credential.Hidden) }
