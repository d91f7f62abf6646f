package faults

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/reviews"
)

const floodSize = 10_000

func TestAScriptThatRepeatsADeniedEditCausesFewWritesAndIsCountedExactly(t *testing.T) {
	w := newWorld(t, cluster.Options{AuditLog: true}, nil)
	start, earlier := time.Now(), w.writesByGuard(t)
	w.flood(t, w.guard.Replicas(), floodSize, same)
	w.waitUntilDenialsAreRecorded(t)
	writes, seconds := w.writesByGuard(t)-earlier, int(time.Since(start).Seconds())+1

	// A flood that crosses the full hour has two entries.
	if entries, denials := w.recorded(t, v1alpha1.VerdictDenied); entries > 2 || denials != floodSize {
		t.Errorf("%d entries count %d denials, want one that counts %d", entries, denials, floodSize)
	}
	// Each second, a replica may try a create, update after a conflict or two, and send an Event.
	if limit := min(5*seconds*len(w.guard.Replicas()), floodSize/10); writes == 0 || writes > limit {
		t.Errorf("the guard made %d writes in %d s, want 1 to %d", writes, seconds, limit)
	}
	t.Logf("%d denials caused %d writes in %d s", floodSize, writes, seconds)
}

func TestAFloodOfDifferentDenialsStaysWithinTheCapAndPushesOutNoWindow(t *testing.T) {
	const maxEntries = 500
	w := newWorld(t, cluster.Options{}, cluster.Values{"audit": cluster.Values{"maxEntries": maxEntries}})
	open, settled := configMap(w.flux, held), configMap(w.flux, forResponder)
	cluster.Eventually(t, func() error { return w.openAndFix(t.Context(), open, "hotfix") })
	cluster.Must(t, errors.Join(w.openAndFix(t.Context(), settled, fromGit), w.closeWindow(t.Context(), settled)))

	// With one replica and no writes meanwhile, the queue overflows however fast the machine is.
	repair := w.breakRecordWrites(t, metav1.StatusReasonForbidden)
	w.guard.Pin(w.guard.Replicas()[0])
	w.flood(t, w.guard.Replicas()[:1], floodSize, different)
	cluster.Must(t, setValue(t.Context(), w.emergency, configMap(w.flux, forEmergency), "amid the flood"))
	repair()

	var dropped, discarded int
	count := func() int {
		dropped, discarded = w.counter(t, "gitonly_records_dropped_total"), w.counter(t, "gitonly_records_discarded_total", "kind", "AuditEntry", "reason", "count")
		return dropped + discarded
	}
	// Thousands of writes take long on a busy machine, so only a standstill fails.
	for gone := count(); gone < floodSize-maxEntries; gone = dropped + discarded {
		time.Sleep(time.Second)
		cluster.Eventually(t, func() error {
			if count() == gone {
				return fmt.Errorf("only %d are dropped and %d discarded", dropped, discarded)
			}
			return nil
		})
	}
	cluster.Eventually(t, func() error {
		count()
		var all v1alpha1.AuditEntryList
		cluster.Must(t, w.Client.List(t.Context(), &all))
		if kept, _ := w.recorded(t, v1alpha1.VerdictDenied); len(all.Items) > maxEntries || kept+dropped+discarded != floodSize {
			return fmt.Errorf("there are %d entries. Of %d denials, %d are kept, %d dropped and %d discarded", len(all.Items), floodSize, kept, dropped, discarded)
		}
		return nil
	})
	t.Logf("of %d denials, %d were dropped and %d discarded", floodSize, dropped, discarded)
	if dropped == 0 || discarded == 0 {
		t.Error("the flood did not overflow both the queue and the cap")
	}
	if windows := w.windows(t); len(windows) != 2 {
		t.Errorf("%d of 2 windows are left", len(windows))
	}
	if entries, _ := w.recorded(t, v1alpha1.VerdictEmergency); entries != 1 {
		t.Errorf("the write by the emergency group has %d records, want 1", entries)
	}
}

func TestAnAuditorLosesNoRecordWhenAReplicaStopsWithAQueue(t *testing.T) {
	const queued = 100
	w := newWorld(t, cluster.Options{}, nil)
	replica := w.guard.Replicas()[0]
	repair := w.breakRecordWrites(t, metav1.StatusReasonForbidden)
	w.flood(t, []*cluster.Replica{replica}, queued, different)

	stopAndMeanwhile(t, replica, repair)
	if entries, _ := w.recorded(t, v1alpha1.VerdictDenied); entries != queued {
		t.Errorf("%d of %d queued records were written", entries, queued)
	}
}

func same(int) string             { return "by hand" }
func different(number int) string { return fmt.Sprint("by hand ", number) }

// flood posts a person's edits to the replicas in turn. Each must be denied.
func (w *world) flood(t *testing.T, replicas []*cluster.Replica, edits int, value func(number int) string) {
	t.Helper()
	const placeholder = "VALUE"
	template := reviews.OfPatch(t, w.Cluster, w.argo.Live(t, "ConfigMap/"+forPerson), `{"data": {"value": "`+placeholder+`"}}`)
	var webhooks []*reviews.Webhook
	for _, replica := range replicas {
		webhooks = append(webhooks, reviews.AtReplica(t, w.Cluster, replica))
	}
	var posting errgroup.Group
	posting.SetLimit(8)
	for i := range edits {
		posting.Go(func() error {
			return webhooks[i%len(webhooks)].Denies(t.Context(), bytes.Replace(template, []byte(placeholder), []byte(value(i)), 1), denial)
		})
	}
	cluster.Must(t, posting.Wait())
}

// writesByGuard counts in the API server's audit log, which has every write, the refused ones too.
func (w *world) writesByGuard(t *testing.T) (writes int) {
	t.Helper()
	log, err := os.ReadFile(w.AuditLog)
	cluster.Must(t, err)
	for line := range strings.Lines(string(log)) {
		var event struct{ User struct{ Username string } }
		if json.Unmarshal([]byte(line), &event) == nil && event.User.Username == "system:serviceaccount:"+cluster.GuardNamespace+":"+cluster.GuardName {
			writes++
		}
	}
	return writes
}
