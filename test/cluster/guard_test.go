package cluster_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
)

// Other tests prove nothing about "the other replica" or "the guard is down" unless these levers work.
func TestATestAuthorControlsWhichReplicaAnswers(t *testing.T) {
	c := cluster.Start(t, cluster.Options{})
	guard := c.InstallGuard(t, cluster.GuardOptions{})
	write := func() error {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		return c.Client.Patch(t.Context(), namespace, client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll)
	}
	calls := func(replica *cluster.Replica) float64 {
		// Pin can cut off one of the guard's own probes, which then counts as a call to the webhook for records.
		const name = "gitonly_request_duration_seconds_count"
		metrics := replica.Metrics(t)
		return metrics.Sum(name, "webhook", "mutate") + metrics.Sum(name, "webhook", "validate")
	}

	replicas := guard.Replicas()
	for i := range 50 {
		pinned, other := replicas[i%2], replicas[1-i%2]
		guard.Pin(pinned)
		pinnedBefore, otherBefore := calls(pinned), calls(other)
		cluster.Must(t, write())
		if toPinned, toOther := calls(pinned)-pinnedBefore, calls(other)-otherBefore; toPinned != 2 || toOther != 0 {
			t.Fatalf("write %d made %v calls to the pinned replica and %v to the other, want 2 and 0", i, toPinned, toOther)
		}
	}
	guard.Pin(nil)

	guard.Kill()
	if write() == nil {
		t.Error("a person's write passed with every replica killed")
	}
	guard.Start(t)
	cluster.Must(t, write())

	guard.Upgrade(t, cluster.Values{"shutdownDelay": "1s"})
	if after := guard.Replicas(); len(after) != 2 || slices.Contains(after, replicas[0]) || replicas[0].Process().Running() {
		t.Error("an upgrade that changes the pods did not replace them")
	}
	c.RestartAPIServer(t)
	guard.WaitUntilReachable(t)

	guard.Uninstall(t)
	cluster.Eventually(t, write)
}
