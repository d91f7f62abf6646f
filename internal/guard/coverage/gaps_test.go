package coverage

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/records"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func second(n int) time.Time { return start.Add(time.Duration(n) * time.Second) }

// history plays replicas against one record. Times are in seconds.
type history struct {
	status   v1alpha1.CoverageStatus
	replicas [2]observer
}

func newHistory() *history {
	return &history{status: v1alpha1.CoverageStatus{Since: metav1.NewTime(start), LastSeen: metav1.NewTime(start)}}
}

// probes makes some replicas look every two seconds.
func (h *history) probes(from, to int, reached bool, misconfiguration string, replicas ...int) *history {
	for at := from; at <= to; at += 2 {
		for _, i := range replicas {
			h.replicas[i].probed(reached, misconfiguration, second(at), second(at))
			if seen, written, isWatching := h.replicas[i].report(second(at)); isWatching && seen.apply(&h.status, 0) {
				written()
			}
		}
	}
	return h
}

func (h *history) runs(from, to int, replicas ...int) *history {
	return h.probes(from, to, true, "", replicas...)
}

func (h *history) firstDies() *history {
	h.replicas[0] = observer{}
	return h
}

func (h *history) webhooksAt21(cause v1alpha1.GapCause) *history {
	h.replicas[0].sawWebhooks("gitonly", fault{cause: cause}, second(21))
	return h
}

// inSeconds reads like "guard-down 15-105, webhooks-missing 105-".
func inSeconds(gaps []v1alpha1.Gap) string {
	var parts []string
	for _, gap := range gaps {
		part := fmt.Sprintf("%s %.0f-", gap.Cause, gap.From.Sub(start).Seconds())
		if gap.To != nil {
			part += fmt.Sprintf("%.0f", gap.To.Sub(start).Seconds())
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func TestWhatMakesAGap(t *testing.T) {
	const missing, altered = v1alpha1.GapWebhooksMissing, v1alpha1.GapWebhooksAltered
	up := func() *history { return newHistory().runs(0, 20, 0) }
	for name, c := range map[string]struct {
		played *history
		want   string
	}{
		"two steady replicas":              {newHistory().runs(0, 60, 0, 1), ""},
		"a rolling upgrade":                {up().runs(22, 24, 1, 0).firstDies().runs(26, 60, 1), ""},
		"a replica that begins late":       {up().probes(22, 24, false, "", 1).runs(22, 24, 0).runs(26, 60, 1, 0), ""},
		"a restart of four seconds":        {up().firstDies().runs(24, 60, 0), "guard-down 20-24"},
		"a long time with no replica":      {up().firstDies().runs(900, 900, 1), "guard-down 20-900"},
		"a Service that leads nowhere":     {up().runs(20, 20, 1).probes(22, 30, false, "", 0, 1).runs(32, 40, 0, 1), "guard-unreachable 20-32"},
		"calls that never reach the guard": {up().firstDies().probes(100, 130, false, "", 0), "guard-down 20-100, guard-unreachable 100-"},
		"altered between two looks":        {up().webhooksAt21(altered).webhooksAt21("").runs(22, 30, 0), "webhooks-altered 21-22"},
		"webhooks that are still missing":  {up().webhooksAt21(missing).probes(22, 60, false, "", 0), "webhooks-missing 21-"},
		"a setting that exempts everyone":  {up().probes(22, 30, true, "identities", 0).runs(32, 40, 0), "misconfigured 22-32"},
		"webhooks gone, then the guard": {
			up().webhooksAt21(missing).probes(22, 30, false, "", 0).firstDies().runs(900, 910, 0), "webhooks-missing 21-900, guard-down 30-900",
		},
	} {
		if got := inSeconds(c.played.status.Gaps); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAReaderSeesAGapThatNoReplicaIsThereToRecord(t *testing.T) {
	status := &newHistory().runs(0, 16, 0).status
	if during, after := inSeconds(records.GapsAt(status, second(36))), inSeconds(records.GapsAt(status, second(37))); during != "" || after != "guard-down 16-" {
		t.Errorf("after the longest silence the gaps are %q, and a second later %q", during, after)
	}
}

func TestAFullRecordJoinsGapsAndLosesNone(t *testing.T) {
	h := newHistory()
	for i := range mostGaps + 2 {
		h.firstDies().runs(100*i+90, 100*i+90, 0).runs(100*i+100, 100*i+100, 0)
	}
	if gaps := h.status.Gaps; len(gaps) != mostGaps || inSeconds(gaps[:2]) != "guard-down 0-290, guard-down 300-390" {
		t.Errorf("there are %d gaps, starting with %s", len(gaps), inSeconds(gaps[:2]))
	}
}

func TestDiscardsAddUpByKindAndReason(t *testing.T) {
	discard := func(reason v1alpha1.DiscardReason, count int64, through int) v1alpha1.Discard {
		return v1alpha1.Discard{Kind: "AuditEntry", Reason: reason, Count: count, Through: metav1.NewTime(second(through))}
	}
	var got []v1alpha1.Discard
	for _, more := range []v1alpha1.Discard{discard("age", 1, 20), discard("count", 5, 30), discard("age", 2, 10)} {
		got = addDiscard(got, more)
	}
	if len(got) != 2 || got[0] != discard("age", 3, 20) || got[1] != discard("count", 5, 30) {
		t.Errorf("got %v", got)
	}
}

func TestALinksSilenceIsAGapEvenBetweenTwoLooks(t *testing.T) {
	for want, looks := range map[string][][2]int{
		"":               {{0, 1}, {0, 19}, {20, 21}},
		"link-down 0-22": {{0, 1}, {0, 20}, {21, 22}, {21, 24}},
		"link-down 5-42": {{0, 1}, {5, 6}, {5, 26}, {5, 28}, {41, 42}, {41, 44}},
		"link-down 0-":   {{0, 30}},
	} {
		var replica observer
		for _, heardAndNow := range looks {
			replica.sawLinks([]*ownership.Hub{{ID: "central", HeardAt: second(heardAndNow[0])}}, second(heardAndNow[1]))
		}
		if seen, _, _ := replica.report(second(60)); inSeconds(seen.gaps) != want {
			t.Errorf("got %q, want %q", inSeconds(seen.gaps), want)
		}
	}
}
