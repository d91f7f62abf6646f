// Package history gathers what the guard decided, from its records or from the API server's audit log.
//
// The JSON form of these types is the output of "audit -o json". Fields may be added, but never
// renamed or removed.
package history

import (
	"cmp"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Kind marks the JSON form, beside the API version of the records.
const Kind = "AuditReport"

// VerdictFailedOpen is a write that was stored although a webhook could not be asked. Only the API
// server knows of these.
const VerdictFailedOpen v1alpha1.Verdict = "failed-open"

// StateEnded is a window that is over, seen in an audit log or in an export from before its end, which cannot say how its changes ended.
const StateEnded v1alpha1.WindowState = "Ended"

// History is everything that matches a Filter, oldest first.
type History struct {
	APIVersion  string    `json:"apiVersion"`
	Kind        string    `json:"kind"`
	GeneratedAt time.Time `json:"generatedAt"`
	Source      Source    `json:"source"`
	Filter      Filter    `json:"filter"`
	// Coverage has one item for each cluster. It is empty for audit logs, which do not show it.
	Coverage []Coverage `json:"coverage"`
	Entries  []Entry    `json:"entries"`
	Windows  []Window   `json:"windows"`
	// Restored are the records that the guard did not make. No count includes them.
	Restored []Restored `json:"restored,omitempty"`
	// Drift is what was outside Git when the report was made, if that was asked for. An export's is not merged, since it is out of date.
	Drift []Drift `json:"drift,omitempty"`
	// GroupBy and Groups are set by Summarize.
	GroupBy []Dimension `json:"groupBy,omitzero"`
	Groups  []Group     `json:"groups,omitzero"`
}

// Source says what was read.
type Source struct {
	Cluster   *ClusterSource `json:"cluster,omitempty"`
	AuditLogs []LogSource    `json:"auditLogs,omitempty"`
	// Clusters takes the place of Cluster when contexts are named.
	Clusters []ClusterSource `json:"clusters,omitempty"`
	Exports  []ExportSource  `json:"exports,omitempty"`
}

// Entry is a decision outside any window, with its repeats within one clock hour.
type Entry struct {
	v1alpha1.Decision
	Occurrences
	// Impersonator is who really made the request, if User was assumed. Only an audit log shows that.
	Impersonator string `json:"impersonator,omitempty"`
	// Record is the AuditEntry, as NAMESPACE/NAME. An audit log has none.
	Record  string `json:"record,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	// Changes say what became of an emergency write, or of one that the mode let through.
	Changes []Change `json:"changes,omitempty"`
}

// Occurrences counts requests, and says when they came.
type Occurrences struct {
	Count     int64     `json:"count"`
	FirstSeen time.Time `json:"firstSeen"`
	LastSeen  time.Time `json:"lastSeen"`
}

func once(at time.Time) Occurrences { return Occurrences{Count: 1, FirstSeen: at, LastSeen: at} }

func (o *Occurrences) add(more Occurrences) {
	if o.Count == 0 || more.FirstSeen.Before(o.FirstSeen) {
		o.FirstSeen = more.FirstSeen
	}
	if more.LastSeen.After(o.LastSeen) {
		o.LastSeen = more.LastSeen
	}
	o.Count += more.Count
}

// Window is one use of break-glass.
type Window struct {
	// Record is the BreakGlass, as NAMESPACE/NAME.
	Record string               `json:"record"`
	State  v1alpha1.WindowState `json:"state"`
	Scope  v1alpha1.Scope       `json:"scope,omitempty"`
	Target v1alpha1.ObjectRef   `json:"target"`
	Owner  *v1alpha1.OwnerRef   `json:"owner,omitempty"`

	OpenedBy string    `json:"openedBy"`
	OpenedAt time.Time `json:"openedAt"`
	Reason   string    `json:"reason"`
	// Impersonator is who acted as OpenedBy.
	Impersonator string `json:"impersonator,omitempty"`
	// Inferred is set when an audit log does not show the opening by itself. The first write under
	// the window then stands in for it.
	Inferred   bool        `json:"inferred,omitempty"`
	Extensions []Extension `json:"extensions,omitempty"`
	// EndsAt is when the window was closed, or else when it expires.
	EndsAt time.Time `json:"endsAt"`
	// Closed is set when the window ended before it expired.
	Closed   bool   `json:"closed,omitempty"`
	ClosedBy string `json:"closedBy,omitempty"`
	// ClosingImpersonator is who acted as ClosedBy.
	ClosingImpersonator string `json:"closingImpersonator,omitempty"`

	Changes []Change `json:"changes"`
	// Incomplete says which changes could not be read, if any.
	Incomplete string `json:"incomplete,omitempty"`
	// Pause is set if the window paused its app, and Created has what people created by hand meanwhile. An audit log shows neither.
	Pause   *v1alpha1.Pause          `json:"pause,omitempty"`
	Created []v1alpha1.CreatedObject `json:"created,omitempty"`
	// Rollbacks are oldest first, each with its plan and its outcome.
	Rollbacks []v1alpha1.RollbackReport `json:"rollbacks,omitempty"`

	Cluster string `json:"cluster,omitempty"`
	// Ticket is the first that was given, at the opening or with an extension.
	Ticket  string   `json:"ticket,omitempty"`
	Reviews []Review `json:"reviews,omitempty"`
}

// Review is a sign-off of a window.
type Review struct {
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Comment string    `json:"comment"`
	Ticket  string    `json:"ticket,omitempty"`
	// Impersonator is who acted as By.
	Impersonator string `json:"impersonator,omitempty"`
}

// Extension moved the end of a window.
type Extension struct {
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
	Ticket string    `json:"ticket,omitempty"`
	// Impersonator is who acted as By.
	Impersonator string `json:"impersonator,omitempty"`
}

// Change is one field changed, or one object deleted, under a window.
type Change struct {
	By     string             `json:"by"`
	At     time.Time          `json:"at"`
	Object v1alpha1.ObjectRef `json:"object"`
	Owner  *v1alpha1.OwnerRef `json:"owner,omitempty"`
	// Impersonator is who acted as By.
	Impersonator string `json:"impersonator,omitempty"`
	// ViaUI is set if the change was made through Argo CD's UI. By is then who allowed that.
	ViaUI bool `json:"viaUI,omitempty"`
	// Operation is CREATE, UPDATE or DELETE.
	Operation string `json:"operation"`
	v1alpha1.Field
	// MoreFields counts the changes of the same write that an audit log leaves out.
	MoreFields int              `json:"moreFields,omitempty"`
	Outcome    v1alpha1.Outcome `json:"outcome,omitempty"`
	Cause      v1alpha1.Cause   `json:"cause,omitempty"`
	// Commit is the revision that brought an InGit or an Overridden.
	Commit string `json:"commit,omitempty"`
	// Unconfirmed is set if there is no evidence for the outcome.
	Unconfirmed bool      `json:"unconfirmed,omitempty"`
	SettledAt   time.Time `json:"settledAt,omitzero"`
}

const (
	operationCreate = "CREATE"
	operationUpdate = "UPDATE"
	operationDelete = "DELETE"
)

func newHistory(filter Filter, now time.Time) *History {
	return &History{
		APIVersion:  v1alpha1.GroupVersion.String(),
		Kind:        Kind,
		GeneratedAt: now.UTC().Truncate(time.Second),
		Filter:      filter,
		Coverage:    []Coverage{},
		Entries:     []Entry{},
		Windows:     []Window{},
	}
}

// addWindow keeps a window whole if any part of it matches.
func (h *History) addWindow(window Window) {
	if slices.ContainsFunc(window.rows(), h.Filter.matches) {
		h.Windows = append(h.Windows, window)
	}
}

// KeepUnreviewed leaves only the windows that nobody has signed off. It must follow any merge, since an
// older export has a window as it was before its review.
func (h *History) KeepUnreviewed() {
	h.Filter.Unreviewed, h.Entries, h.Restored = true, []Entry{}, nil
	h.Windows = slices.DeleteFunc(h.Windows, func(window Window) bool { return len(window.Reviews) > 0 })
}

// finish is the last step of every way to make a History.
func (h *History) finish() {
	h.conceal()
	slices.SortStableFunc(h.Restored, func(a, b Restored) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Record(), b.Record()))
	})
	slices.SortStableFunc(h.Entries, func(a, b Entry) int {
		return cmp.Or(a.LastSeen.Compare(b.LastSeen), a.FirstSeen.Compare(b.FirstSeen))
	})
	slices.SortFunc(h.Windows, func(a, b Window) int {
		return cmp.Or(a.OpenedAt.Compare(b.OpenedAt), cmp.Compare(a.Record, b.Record))
	})
}
