package audit

import (
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/guard/metrics"
)

func TestAFloodThatFillsTheQueueDropsOnlyItsOwnDenials(t *testing.T) {
	log, dropped := slog.New(slog.DiscardHandler), map[string]int{}
	trail := &Trail{
		Log: log, Metrics: metrics.New(prometheus.NewRegistry(), log),
		Discarded: func(discard v1alpha1.Discard) { dropped[discard.Namespace] += int(discard.Count) },
	}
	record := func(verdict v1alpha1.Verdict, namespace string, number int) {
		decision := &v1alpha1.Decision{Verdict: verdict, Object: v1alpha1.ObjectRef{Namespace: namespace, Name: strconv.Itoa(number)}}
		trail.Record(t.Context(), "", decision, 0, nil, time.Now())
	}
	record(v1alpha1.VerdictDenied, "shop", 1)
	record(v1alpha1.VerdictEmergency, "flood", 1)
	for i := range 2 * queueLimit {
		record(v1alpha1.VerdictDenied, "flood", i)
	}
	record(v1alpha1.VerdictDenied, "shop", 2)

	kept := map[string]int{}
	for _, entry := range trail.queue {
		kept[entry.Namespace+" "+string(entry.Spec.Verdict)]++
	}
	if len(trail.queue) > queueLimit || kept["shop denied"] != 2 || kept["flood emergency"] != 1 || kept["flood denied"]+dropped["flood"] != 2*queueLimit {
		t.Errorf("kept are %v, and dropped %v", kept, dropped)
	}
}
