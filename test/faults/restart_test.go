package faults

import (
	"slices"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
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
