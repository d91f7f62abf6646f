package controller

import (
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/guard/metrics"
)

// discardedOf applies limits to records, which are given oldest first, an hour apart. It returns the names of those that go.
func discardedOf(t *testing.T, limits config.Audit, records ...client.Object) []string {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	var windows []*v1alpha1.BreakGlass
	names := map[int64]string{}
	for i, record := range records {
		made := metav1.NewTime(time.Now().Add(time.Duration(i-len(records)) * time.Hour))
		record.SetCreationTimestamp(made)
		record.SetResourceVersion("1")
		names[made.Unix()] = record.GetName()
		if window, isWindow := record.(*v1alpha1.BreakGlass); isWindow {
			windows = append(windows, window)
		}
	}
	var (
		mutex     sync.Mutex
		discarded []string
	)
	retention := &Retention{
		Client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(records...).Build(), Home: "home",
		Metrics: metrics.New(prometheus.NewRegistry(), slog.New(slog.DiscardHandler)), Windows: func() []*v1alpha1.BreakGlass { return windows },
		Discarded: func(discard v1alpha1.Discard) {
			mutex.Lock()
			defer mutex.Unlock()
			discarded = append(discarded, names[discard.Through.Unix()])
		},
	}
	if err := retention.applyLimits(t.Context(), limits); err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(slices.Values(discarded))
}

func capsOf(count int) config.Audit {
	limits := config.Default().Audit
	limits.MaxEntries, limits.MaxWindows = count, count
	return limits
}

func endedWindow(name string, changes ...v1alpha1.Change) *v1alpha1.BreakGlass {
	return &v1alpha1.BreakGlass{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Status: v1alpha1.BreakGlassStatus{Changes: changes}}
}

func entryOf(namespace, name string, verdict v1alpha1.Verdict) *v1alpha1.AuditEntry {
	return &v1alpha1.AuditEntry{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.LabelVerdict: string(verdict)}}}
}

func TestNeitherAgeNorCountDiscardsAWindowThatIsNeeded(t *testing.T) {
	for name, limits := range map[string]config.Audit{"count": capsOf(1), "age": {MaxEntries: 100, MaxWindows: 100}} {
		open, pausing := endedWindow("open"), endedWindow("pausing")
		open.Spec.ExpiresAt, pausing.Spec.Pause = metav1.NewTime(time.Now().Add(time.Hour)), &v1alpha1.Pause{}
		got := discardedOf(t, limits, open, pausing,
			endedWindow("unsettled", v1alpha1.Change{Outcome: v1alpha1.OutcomeUnsettled}),
			endedWindow("volume", v1alpha1.Change{Outcome: v1alpha1.OutcomeUnsettled, Irreversible: true}),
			endedWindow("volume-maybe-in-git", v1alpha1.Change{Outcome: v1alpha1.OutcomeInGit, Irreversible: true, Unconfirmed: true, Evidence: v1alpha1.Evidence{Attempt: &v1alpha1.Attempt{}}}),
			endedWindow("settled", v1alpha1.Change{Outcome: v1alpha1.OutcomeInGit, Irreversible: true}))
		if !slices.Equal(got, []string{"settled"}) {
			t.Errorf("by %s, %v are discarded", name, got)
		}
	}
}

func TestAReviewedWindowGoesBeforeAnOlderOneThatAwaitsItsReview(t *testing.T) {
	reviewed := endedWindow("reviewed")
	reviewed.Status.Reviews = []v1alpha1.Review{{Comment: "fine"}}
	if got := discardedOf(t, capsOf(1), endedWindow("unreviewed"), reviewed); !slices.Equal(got, []string{"reviewed"}) {
		t.Errorf("discarded %v", got)
	}
}

func TestUnsettledDriftFromWarnModePushesOutNoEmergencyWrite(t *testing.T) {
	drift := entryOf("shop", "drift", v1alpha1.VerdictWouldDeny)
	drift.Labels[v1alpha1.LabelState] = string(v1alpha1.StateUnsettled)
	got := discardedOf(t, capsOf(3), entryOf("shop", "a", v1alpha1.VerdictEmergency), entryOf("shop", "b", v1alpha1.VerdictSettingsChanged),
		entryOf("shop", "c", v1alpha1.VerdictRecordDeleted), drift, entryOf("shop", "denied", v1alpha1.VerdictDenied))
	if !slices.Equal(got, []string{"denied", "drift"}) {
		t.Errorf("discarded %v", got)
	}
}

func TestAFloodCostsItsOwnNamespaceWhereverItsEntriesAreKept(t *testing.T) {
	// A quota sends a tenant's entries to the guard's namespace. A tenant's own label fools nobody.
	for keptIn, origin := range map[string]string{"home": "flood", "flood": "shop"} {
		records := []client.Object{entryOf("home", "cluster-wide", v1alpha1.VerdictDenied), entryOf("shop", "shop", v1alpha1.VerdictDenied)}
		for i := range 4 {
			entry := entryOf(keptIn, strconv.Itoa(i), v1alpha1.VerdictDenied)
			entry.Labels[v1alpha1.LabelOrigin] = origin
			records = append(records, entry)
		}
		if got := discardedOf(t, capsOf(4), records...); !slices.Equal(got, []string{"0", "1"}) {
			t.Errorf("of a flood in %s, %v are discarded", keptIn, got)
		}
	}
}
