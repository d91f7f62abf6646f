package engines

import (
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
)

// waitForDrift waits until the change outside any window that set a value has a fate.
func (s *shop) waitForDrift(t *testing.T, value string, want fate) {
	t.Helper()
	cluster.Eventually(t, func() error {
		var found v1alpha1.Change
		var entries v1alpha1.AuditEntryList
		cluster.Must(t, s.Client.List(t.Context(), &entries, client.InNamespace(s.name)))
		for _, entry := range entries.Items {
			for _, change := range entry.Changes {
				if change.After == value {
					found = change
				}
			}
		}
		if (fate{found.Outcome, found.Cause}) != want {
			return fmt.Errorf("the change to %s is %+v, want %v", value, found, want)
		}
		return nil
	})
}

func TestAnEmergencyWriteIsFollowedToItsEnd(t *testing.T) {
	onlyInFullSuite(t)
	forEachEngine(t, func(t *testing.T, s *shop) {
		emergency := s.User(t, s.name+"-last-resort@example.com", "gitonly:emergency").Grant(t, s.name, cluster.Editor).In(t, s.name)
		reverted := fate{v1alpha1.OutcomeReverted, v1alpha1.CauseNoWindow}

		t.Log("Nothing holds it, so the engine undoes it.")
		emergency.Kubectl(t, "scale", "deploy/checkout", "--replicas=7").Must(t)
		s.Heal(t)
		s.waitForLive(t, "deploy/checkout", "{.spec.replicas}", "3")
		s.waitForDrift(t, "7", reverted)

		t.Log("A scale that Git adopts takes no field from kubectl.")
		if _, isFlux := s.engine.(*fluxApp); isFlux { // Argo CD would undo it before the commit.
			emergency.Kubectl(t, "scale", "deploy/checkout", "--replicas=8").Must(t)
			s.waitForDrift(t, "8", fate{v1alpha1.OutcomeUnsettled, v1alpha1.CauseNoWindow})
			s.commitPatch(t, "Deployment/checkout", "spec: {replicas: 8}")
			s.Notice(t)
			s.waitForDrift(t, "8", inGit)
		}

		t.Log("An addition stays, and then reaches Git.")
		emergency.Kubectl(t, "set", "env", "deploy/checkout", "DEBUG=1").Must(t)
		const added = `{"name":"DEBUG","value":"1"}`
		s.waitForDrift(t, added, fate{v1alpha1.OutcomeUnsettled, v1alpha1.CauseNoWindow})
		s.commitPatch(t, "Deployment/checkout", `spec: {template: {spec: {containers: [{name: app, env: [{name: DEBUG, value: "1"}]}]}}}`)
		s.Notice(t)
		s.Sync(t)
		s.waitForDrift(t, added, inGit)
	})
}
