package faults

import (
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/reviews"
)

func TestNobodyGetsPastTheGuardWhenAReplicaIsKilled(t *testing.T) {
	w := newWorld(t, cluster.Options{}, nil)
	w.underLoad(t, func(l *load) {
		// The API server keeps its connections, so only killing each in turn is sure to hit the one in use.
		for _, replica := range w.guard.Replicas() {
			replica.Kill()
			l.waitForNormalService()
			replica.Start(t)
		}
	})
}

func TestAnAdminRestartsBothReplicasInTurn(t *testing.T) {
	w := newWorld(t, cluster.Options{}, nil)
	w.underLoad(t, func(*load) {
		for _, replica := range w.guard.Replicas() {
			replica.Restart(t)
		}
	})
}

func TestNobodyGetsPastTheGuardWhenTheAPIServerRestarts(t *testing.T) {
	w := newWorld(t, cluster.Options{}, nil)
	w.underLoad(t, func(l *load) {
		l.apiServerDown.Store(true)
		w.RestartAPIServer(t)
		l.waitForNormalService()
		l.apiServerDown.Store(false)
	})
	for _, replica := range w.guard.Replicas() {
		cluster.Must(t, replica.Probe(t.Context()))
	}
}

func TestAnAdminUpgradesTheChartUnderLoad(t *testing.T) {
	w := newWorld(t, cluster.Options{}, nil)
	before := w.guard.Replicas()
	defer w.watchHandshakes(t)()
	w.underLoad(t, func(*load) {
		// This changes the pods, the config and a webhook configuration.
		w.guard.Upgrade(t, cluster.Values{
			"podAnnotations": cluster.Values{"release": "next"},
			"breakGlass":     cluster.Values{"maxDuration": "3h"},
			"webhook":        cluster.Values{"timeoutSeconds": 8},
		})
	})
	if slices.ContainsFunc(before, (*cluster.Replica).Ready) {
		t.Error("the upgrade did not replace the pods")
	}
}

func TestAPersonWhoseWriteIsInFlightWhenAReplicaStopsGetsAnAnswer(t *testing.T) {
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1, "shutdownDelay": "2s"})
	replica := w.guard.Replicas()[0]
	cluster.Eventually(t, func() error { return w.openAndFix(t.Context(), configMap(w.flux, held), "hotfix") })
	review := reviews.OfPatch(t, w.Cluster, w.flux.Live(t, "ConfigMap/"+held), `{"data": {"value": "by hand"}}`)
	webhook := reviews.AtReplica(t, w.Cluster, replica)

	// Under a window the guard asks the API server about the person, so a frozen one keeps the review in flight.
	cluster.Must(t, w.APIServer().Signal(syscall.SIGSTOP))
	answered := make(chan error, 1)
	go func() { answered <- webhook.Denies(t.Context(), review, denial) }()
	stopAndMeanwhile(t, replica, func() { cluster.Must(t, w.APIServer().Signal(syscall.SIGCONT)) })
	cluster.Must(t, <-answered)
}

// stopAndMeanwhile calls do when the replica no longer listens, and has yet to finish its work.
func stopAndMeanwhile(t *testing.T, replica *cluster.Replica, do func()) {
	t.Helper()
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(func() { replica.Stop(t) })
	cluster.Eventually(t, func() error {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", replica.Endpoint("webhook"))
		if err == nil {
			connection.Close()
		}
		return refusal(err, "refused")
	})
	do()
}
