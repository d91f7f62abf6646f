package controller

import (
	"fmt"
	"slices"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

func TestTenantsCannotKeepAHubOffTheRoster(t *testing.T) {
	var (
		namespaces []string
		forged     []v1alpha1.HubWriter
	)
	for i := range mostWriters {
		namespaces = append(namespaces, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: team-%d}}", i))
		for account := range mostWritersInOne + 1 {
			forged = append(forged, v1alpha1.HubWriter{User: fmt.Sprint("account-", account), Namespace: fmt.Sprint("team-", i)})
		}
	}
	cluster := ownershiptest.New(t, namespaces...).Cluster
	if ofOneTeam := nextWriters(cluster, nil, forged[:mostWritersInOne+1]); len(ofOneTeam) != mostWritersInOne {
		t.Errorf("one namespace has %d writers", len(ofOneTeam))
	}
	full, hub := nextWriters(cluster, nil, forged), v1alpha1.HubWriter{User: "hub"}
	if len(full) != mostWriters {
		t.Errorf("the Roster has %d writers", len(full))
	}
	if next := nextWriters(cluster, full, []v1alpha1.HubWriter{hub, hub}); !slices.Equal(next, append(full, hub)) {
		t.Errorf("the last of %d is %v", len(next), next[len(next)-1])
	}
}
