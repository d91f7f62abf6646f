package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

func TestTenantsCannotKeepAHubOffTheRoster(t *testing.T) {
	var forged []v1alpha1.HubWriter
	for i := range mostWriters {
		for account := range mostWritersInOne + 1 {
			forged = append(forged, v1alpha1.HubWriter{User: fmt.Sprint("account-", account), Namespace: fmt.Sprint("team-", i)})
		}
	}
	cluster := ownershiptest.New(t).Cluster
	if ofOneTeam := nextWriters(cluster, nil, forged[:mostWritersInOne+1], nil); len(ofOneTeam) != mostWritersInOne {
		t.Errorf("one namespace has %d writers", len(ofOneTeam))
	}
	full, hub := nextWriters(cluster, nil, forged, nil), v1alpha1.HubWriter{User: "hub"}
	if len(full) != mostWriters {
		t.Errorf("the Roster has %d writers", len(full))
	}
	if next := nextWriters(cluster, full, []v1alpha1.HubWriter{hub, hub}, nil); !slices.Equal(next, append(full, hub)) {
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
		if got := nextWriters(ownershiptest.New(t).Cluster, test.before, test.added, nil); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAHubsSignOutlastsTheAdoptionOfOneApp(t *testing.T) {
	var seen []v1alpha1.HubWriter
	for i := range 3 * mostOwnersOfOne {
		seen = append(seen, v1alpha1.HubWriter{User: "far", Owner: v1alpha1.OwnerRef{Engine: "Flux", Kind: "Kustomization", Name: fmt.Sprint("app-", i/2)}})
	}
	if kept := nextWriters(ownershiptest.New(t).Cluster, nil, seen, nil); len(kept) != mostOwnersOfOne || kept[0].Owner == kept[1].Owner {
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

func TestAWriterEndsWithItsNamespaceAndNotWhileTheCatalogLags(t *testing.T) {
	cluster := ownershiptest.New(t, "{apiVersion: v1, kind: Namespace, metadata: {name: old}}").Cluster
	roster := &Roster{Live: fake.NewClientBuilder().WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "new"}}).Build()}
	writers := []v1alpha1.HubWriter{{User: "a", Namespace: "old"}, {User: "b", Namespace: "new"}, {User: "c"}, {User: "d", Namespace: "ended"}}
	ended := roster.endedNamespaces(t.Context(), cluster, writers)
	kept, added := nextWriters(cluster, writers, nil, ended), nextWriters(cluster, nil, writers, ended)
	if want := writers[:3]; !slices.Equal(kept, want) || !slices.Equal(added, want) {
		t.Errorf("kept %v, and added %v", kept, added)
	}
}

func TestALinkedHubsCreateDoesNotDisplaceAnotherHubs(t *testing.T) {
	var writers HubWriters
	writers.Saw(v1alpha1.HubWriter{User: "unlinked", Namespace: "shop"}, actor.User{})
	writers.Saw(v1alpha1.HubWriter{User: "linked", Namespace: "shop", MayBeLinked: true}, actor.User{})
	seen, drop := writers.pending()
	drop()
	if left, _ := writers.pending(); len(seen) != 2 || len(left) != 0 {
		t.Errorf("%d were waiting, and %d are left", len(seen), len(left))
	}
}
