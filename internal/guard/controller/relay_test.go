package controller

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

func hubHeard(id, name string, ago time.Duration) string {
	return fmt.Sprintf(`{apiVersion: gitonly.dev/v1alpha1, kind: Hub, metadata: {name: %s, managedFields: [{manager: gitonly-link, time: %[3]q}]},
  spec: {name: %[2]s, engine: Flux, identity: flux, heartbeat: %[3]q, since: %[3]q}}`, id, name, time.Now().Add(-ago).UTC().Format(time.RFC3339))
}

// mirrorOn has the request of the window shop/incident with an answer in that phase, or no request if that is empty.
func mirrorOn(hub string, phase v1alpha1.RelayPhase) string {
	answers, requests := "", ""
	if phase != "" {
		answers, requests = fmt.Sprintf("{id: one, phase: %s}", phase), "{id: one, window: shop/incident}"
	}
	return fmt.Sprintf(`{apiVersion: gitonly.dev/v1alpha1, kind: Mirror, metadata: {name: of-%[1]s}, status: {requests: [%[3]s]},
  spec: {hub: %[1]s, identity: flux, owner: {engine: Flux, kind: Kustomization, namespace: flux-system, name: shop}, object: "{}", answers: [%[2]s]}}`, hub, answers, requests)
}

func TestWhatASpokeBelievesOfAPauseWhenItsHubChanges(t *testing.T) {
	record := &v1alpha1.BreakGlass{Spec: v1alpha1.BreakGlassSpec{
		Owner: &v1alpha1.OwnerRef{Engine: "Flux", Kind: "Kustomization", Namespace: "flux-system", Name: "shop"},
		Pause: &v1alpha1.Pause{Relay: &v1alpha1.Relay{Hub: "central", Mirror: "of-a", ID: "one", Pins: true}},
	}}
	inEffect, silent := mirrorOn("a", v1alpha1.RelayInEffect), hubHeard("a", "central", time.Hour)
	for name, test := range map[string]struct {
		cluster     []string
		mayBePinned bool
		whyLost     string
	}{
		"all is well":             {[]string{hubHeard("a", "central", 0), inEffect}, true, ""},
		"it has ended the pause":  {[]string{hubHeard("a", "central", 0), mirrorOn("a", v1alpha1.RelayEnded)}, false, ""},
		"it is silent":            {[]string{silent, inEffect}, true, ""},
		"it is renamed":           {[]string{hubHeard("a", "other", 0), inEffect}, true, ""},
		"and then silent":         {[]string{hubHeard("a", "other", time.Hour), inEffect}, true, ""},
		"it is unlinked":          {[]string{inEffect}, false, "no longer linked"},
		"it is rebuilt":           {[]string{silent, inEffect, hubHeard("b", "central", 0), mirrorOn("b", v1alpha1.RelayInEffect)}, true, ""},
		"and has ended the pause": {[]string{silent, inEffect, hubHeard("b", "central", 0), mirrorOn("b", "")}, false, ""},
		"another hub has the app": {[]string{silent, inEffect, hubHeard("b", "other", 0), mirrorOn("b", "")}, false, "the hub other has the app now"},
	} {
		cluster := ownershiptest.New(t, test.cluster...).Cluster
		relay := &Relay{Rollback: &Rollback{Cluster: func() ownership.Cluster { return cluster }}}
		if got := mayBePinnedOnHub(cluster, client.ObjectKey{Namespace: "shop", Name: "incident"}); got != test.mayBePinned {
			t.Errorf("%s: may be pinned: %t", name, got)
		}
		if got := relay.whyHubIsLost(record, cluster.MirrorOf(record)); !strings.Contains(got, test.whyLost) || test.whyLost == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, test.whyLost)
		}
	}
}
