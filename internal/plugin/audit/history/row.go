package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/rollback"
)

// Unattributed stands for the person behind a UI write, when the UI did not say who it was.
const Unattributed = "unattributed"

// The verdicts of the rows for what else happened in a window.
const (
	// VerdictRollback is also that of a row for each line of the rollback's plan. Those count for nothing.
	VerdictRollback v1alpha1.Verdict = "rollback"
	VerdictPaused   v1alpha1.Verdict = "paused"
	// VerdictCreated is an object that was made by hand. Who made it is not known.
	VerdictCreated v1alpha1.Verdict = "created"
)

// Row is one line of the timeline: an entry, or one thing that happened in a window.
type Row struct {
	v1alpha1.Decision
	Occurrences
	// Impersonator is who acted as User.
	Impersonator string
	Cluster      string
	// Status is a window's state on its opening, and a change's outcome on a change. An entry lists its changes' outcomes.
	Status string
	// Cause, Commit and Unconfirmed go with a change's outcome.
	Cause       v1alpha1.Cause
	Commit      string
	Unconfirmed bool
	// LastsUntil is the end of the window that the row opened or extended.
	LastsUntil time.Time
	// Rollback has the revisions of a rollback, or one line of its plan.
	Rollback string
}

// Rows merges entries and windows into one timeline.
func (h *History) Rows() []Row {
	rows := make([]Row, 0, len(h.Entries))
	for i := range h.Entries {
		rows = append(rows, h.Entries[i].row())
	}
	for i := range h.Windows {
		for _, row := range h.Windows[i].rows() {
			if h.Filter.matches(row) {
				rows = append(rows, row)
			}
		}
	}
	// Records keep some times in seconds only, so finer ones must not reorder a window.
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.LastSeen.Unix(), b.LastSeen.Unix()) })
	return rows
}

// Who is the person responsible, as far as that is known.
func (r Row) Who() string {
	if r.ViaUI {
		return cmp.Or(r.InitiatedBy, Unattributed)
	}
	return r.User
}

// App is the owner as NAMESPACE/NAME, or empty.
func (r Row) App() string {
	switch {
	case r.Owner == nil:
		return ""
	case r.Owner.Namespace == "":
		return r.Owner.Name
	default:
		return r.Owner.Namespace + "/" + r.Owner.Name
	}
}

// Grounds says what a change's outcome rests on, like "Outage" or "Committed, unconfirmed". It may be empty.
func (r Row) Grounds() string {
	var parts []string
	if r.Cause != "" && r.Cause != v1alpha1.CauseWindowOpen {
		parts = append(parts, string(r.Cause))
	}
	if r.Unconfirmed {
		parts = append(parts, "unconfirmed")
	}
	return strings.Join(parts, ", ")
}

// IsDeletion reports whether the whole object was to be deleted.
func (r Row) IsDeletion() bool { return r.Operation == operationDelete }

// KindOf is an object's kind or, where only the API server's log names the object, its resource.
func KindOf(object v1alpha1.ObjectRef) string { return cmp.Or(object.Kind, object.Resource) }

func (e *Entry) row() Row {
	distinct := func(of func(Change) string) string {
		var values []string
		for _, change := range e.Changes {
			if value := of(change); value != "" && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		return strings.Join(values, " | ")
	}
	return Row{
		Decision: e.Decision, Occurrences: e.Occurrences, Impersonator: e.Impersonator, Cluster: e.Cluster,
		Status:      distinct(func(c Change) string { return string(c.Outcome) }),
		Cause:       v1alpha1.Cause(distinct(func(c Change) string { return string(c.Cause) })),
		Commit:      distinct(func(c Change) string { return c.Commit }),
		Unconfirmed: slices.ContainsFunc(e.Changes, func(c Change) bool { return c.Unconfirmed }),
	}
}

func (w *Window) rows() []Row {
	step := func(verdict v1alpha1.Verdict, by, impersonator, reason string, at time.Time) Row {
		return Row{Occurrences: once(at), Impersonator: impersonator, Decision: v1alpha1.Decision{
			Verdict: verdict, User: by, Reason: reason, Object: w.Target, Owner: w.Owner, Window: w.Record,
		}}
	}

	opening := step(v1alpha1.VerdictWindowOpened, w.OpenedBy, w.Impersonator, w.Reason, w.OpenedAt)
	opening.Status, opening.LastsUntil = string(w.State), w.EndsAt
	rows := []Row{opening}
	for _, extension := range w.Extensions {
		row := step(v1alpha1.VerdictWindowExtended, extension.By, extension.Impersonator, extension.Reason, extension.At)
		row.LastsUntil, row.Ticket = extension.Until, extension.Ticket
		rows = append(rows, row)
	}
	if w.Pause != nil {
		by, at := w.pausedBy()
		row := step(VerdictPaused, by, "", w.reasonAt(at), at)
		row.Object, row.LastsUntil = w.Pause.Object, w.EndsAt
		rows = append(rows, row)
	}
	for _, created := range w.Created {
		row := step(VerdictCreated, created.By, "", w.reasonAt(created.At.Time), created.At.UTC())
		row.Object, row.Unconfirmed = created.Object, created.Unconfirmed
		rows = append(rows, row)
	}
	for i := range w.Changes {
		row := w.Changes[i].Row()
		row.Reason, row.Window = w.reasonAt(row.LastSeen), w.Record
		rows = append(rows, row)
	}
	for _, report := range w.Rollbacks {
		row := step(VerdictRollback, report.By, "", w.reasonAt(report.At.Time), report.At.UTC())
		row.Status, row.Rollback = string(report.Phase), rollback.Revisions(report.Sources)
		rows = append(rows, row)
		for _, line := range rollback.Lines(report.Plan) {
			row.Count, row.Rollback = 0, line
			rows = append(rows, row)
		}
	}
	if w.Closed {
		rows = append(rows, step(v1alpha1.VerdictWindowClosed, w.ClosedBy, w.ClosingImpersonator, w.reasonAt(w.EndsAt), w.EndsAt))
	}
	for _, review := range w.Reviews {
		row := step(v1alpha1.VerdictSignedOff, review.By, review.Impersonator, review.Comment, review.At)
		row.Ticket = review.Ticket
		rows = append(rows, row)
	}
	for i := range rows {
		rows[i].Cluster, rows[i].Ticket = w.Cluster, cmp.Or(rows[i].Ticket, w.Ticket)
	}
	return rows
}

// pausedBy names nobody if the record does not say which of several grants asked for the pause.
func (w *Window) pausedBy() (by string, at time.Time) {
	switch {
	case w.Pause.By != "" && w.Pause.At != nil:
		return w.Pause.By, w.Pause.At.UTC()
	case len(w.Extensions) == 0:
		return w.OpenedBy, w.OpenedAt
	default:
		return "", w.OpenedAt
	}
}

func (w *Window) reasonAt(at time.Time) string {
	reason := w.Reason
	for _, extension := range w.Extensions {
		if !extension.At.After(at) {
			reason = extension.Reason
		}
	}
	return reason
}

// Row is the change as a line of the timeline.
func (c *Change) Row() Row {
	row := Row{Occurrences: once(c.At), Impersonator: c.Impersonator, Status: string(c.Outcome), Decision: v1alpha1.Decision{
		Verdict: v1alpha1.VerdictBreakGlass, User: c.By, Operation: c.Operation,
		Object: c.Object, Owner: c.Owner, MoreFields: c.MoreFields,
	}}
	row.Cause, row.Commit, row.Unconfirmed = c.Cause, c.Commit, c.Unconfirmed
	if c.ViaUI {
		row.ViaUI, row.InitiatedBy = true, c.By
	}
	if c.Path != "" {
		row.Fields = []v1alpha1.Field{c.Field}
	}
	return row
}
