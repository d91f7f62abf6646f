package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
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

func TestAWriterOfDryRunsLapsesUnlessItGoesOn(t *testing.T) {
	until := func(left time.Duration) []v1alpha1.HubWriter {
		return []v1alpha1.HubWriter{{User: "far", Until: new(metav1.NewTime(time.Now().Add(left)))}}
	}
	lasting, early, soonAfter, late := []v1alpha1.HubWriter{{User: "far"}}, until(time.Hour), until(2*time.Hour), until(2*renewWritersAfter)
	for name, test := range map[string]struct{ before, added, want []v1alpha1.HubWriter }{
		"it lapses":                        {until(-time.Second), nil, nil},
		"each reconcile costs no write":    {early, soonAfter, early},
		"a later one renews it":            {early, late, late},
		"a real write makes it last":       {early, lasting, lasting},
		"a dry run does not make it lapse": {lasting, late, lasting},
	} {
		if got := nextWriters(ownershiptest.New(t).Cluster, test.before, test.added); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAHubsSignOutlastsTheAdoptionOfOneApp(t *testing.T) {
	var seen []v1alpha1.HubWriter
	for i := range 3 * mostOwnersOfOne {
		seen = append(seen, v1alpha1.HubWriter{User: "far", Owner: v1alpha1.OwnerRef{Engine: "Flux", Kind: "Kustomization", Name: fmt.Sprint("app-", i/2)}})
	}
	if kept := nextWriters(ownershiptest.New(t).Cluster, nil, seen); len(kept) != mostOwnersOfOne || kept[0].Owner == kept[1].Owner {
		t.Errorf("got %v", kept)
	}
}

func TestEachReleaseOfAHubIsKeptAndAFullNamespaceCostsNoFurtherCheck(t *testing.T) {
	release := func(name string) v1alpha1.HubWriter {
		return v1alpha1.HubWriter{User: "far", Namespace: "shop", Object: v1alpha1.ObjectRef{Kind: "Secret", Namespace: "shop", Name: name}}
	}
	if one := []v1alpha1.HubWriter{release("a")}; !covers(one, release("a")) || covers(one, release("b")) || !covers(append(one, release("b")), release("c")) {
		t.Error("only the second release is news")
	}
}

func TestACreateThatMayBeALinkedHubsCountsOnlyInItsNamespace(t *testing.T) {
	roster := &Roster{IsAllowed: func(context.Context, actor.User, authorizationv1.ResourceAttributes) (bool, error) { return true, nil }}
	in := func(namespace string) *sighting {
		return &sighting{HubWriter: v1alpha1.HubWriter{User: "hub", Namespace: namespace, MayBeLinked: true}}
	}
	added, err := roster.newWriters(t.Context(), ownershiptest.New(t).Cluster, []*sighting{in("a"), in(""), in("")})
	if err != nil || len(added) != 2 || !added[0].CountsIn("a") || added[0].CountsIn("b") || added[1].CountsIn("b") {
		t.Errorf("got %v, and %v", added, err)
	}
}

func TestAWriterWithAHugeNameIsLeftOut(t *testing.T) {
	roster := &Roster{IsAllowed: func(context.Context, actor.User, authorizationv1.ResourceAttributes) (bool, error) { return false, nil }}
	named := func(namespace, name string) *sighting {
		return &sighting{HubWriter: v1alpha1.HubWriter{User: "tenant", Namespace: namespace, Object: v1alpha1.ObjectRef{Kind: "Role", Name: name}}}
	}
	added, err := roster.newWriters(t.Context(), ownershiptest.New(t).Cluster, []*sighting{named("a", strings.Repeat("x", 500_000)), named("b", "reader")})
	if err != nil || len(added) != 1 || added[0].Namespace != "b" {
		t.Errorf("got %d writers, and %v", len(added), err)
	}
}
