package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// StateUnknown is that of a window that was restored without its status.
const StateUnknown v1alpha1.WindowState = "Unknown"

// Restored is a record that someone other than the guard created, as a restore from a backup does. It is no evidence.
type Restored struct {
	// CreatedBy is absent if no guard answered then.
	CreatedBy string    `json:"createdBy,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	// Incomplete is set if the record came without its status: an entry's count, or a window's changes, end and sign-offs.
	Incomplete bool `json:"incomplete,omitempty"`
	// One of these is what the record says.
	Entry  *Entry  `json:"entry,omitempty"`
	Window *Window `json:"window,omitempty"`
}

func restoredOf(record metav1.Object) Restored {
	return Restored{CreatedBy: v1alpha1.RestoredBy(record), CreatedAt: record.GetCreationTimestamp().UTC()}
}

func restoredEntry(record *v1alpha1.AuditEntry) Restored {
	restored := restoredOf(record)
	restored.Entry, restored.Incomplete = new(entryOf(record)), record.Status.Count == 0
	return restored
}

// restoredWindow shows the state that the record has. No guard follows it, so the clock says nothing of it.
func restoredWindow(record *v1alpha1.BreakGlass) Restored {
	restored := restoredOf(record)
	restored.Window, restored.Incomplete = new(windowOf(record, record.Opening().At.Time)), record.Status.State == ""
	restored.Window.State = cmp.Or(record.Status.State, StateUnknown)
	return restored
}

// Record is its name, as NAMESPACE/NAME.
func (r Restored) Record() string {
	if r.Entry != nil {
		return r.Entry.Record
	}
	return r.Window.Record
}

// Rows are what the record says.
func (r Restored) Rows() []Row {
	if r.Entry != nil {
		return []Row{r.Entry.row()}
	}
	return r.Window.rows()
}

// addRestored goes by the namespace that keeps the record. Whoever may create one there can name any object in it.
func (h *History) addRestored(restored Restored) {
	filter := h.Filter
	filter.Namespace = ""
	isMatch := func(row Row) bool {
		if row.LastSeen.IsZero() {
			row.Occurrences = once(restored.CreatedAt)
		}
		return filter.matches(row)
	}
	if namespace, _, _ := strings.Cut(restored.Record(), "/"); cmp.Or(h.Filter.Namespace, namespace) == namespace && slices.ContainsFunc(restored.Rows(), isMatch) {
		h.Restored = append(h.Restored, restored)
	}
}

// inCluster returns a copy.
func (r Restored) inCluster(name string) Restored {
	if r.Entry != nil {
		r.Entry = new(*r.Entry)
		r.Entry.Cluster = name
	} else {
		r.Window = new(*r.Window)
		r.Window.Cluster = name
	}
	return r
}
