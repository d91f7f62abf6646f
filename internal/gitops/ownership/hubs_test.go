package ownership_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

var fluxShop = v1alpha1.OwnerRef{Engine: "Flux", Kind: "Kustomization", Namespace: "flux-system", Name: "shop"}

// hub was last heard some time ago.
func hub(id, name string, ago time.Duration) string {
	return fmt.Sprintf(`{apiVersion: gitonly.dev/v1alpha1, kind: Hub, metadata: {name: %s, managedFields: [{manager: gitonly-link, time: %[3]q}]},
  spec: {name: %[2]s, engine: Flux, identity: flux, heartbeat: %[3]q, since: %[3]q}}`, id, name, time.Now().Add(-ago).UTC().Format(time.RFC3339))
}

// mirror is that of fluxShop, and is named after its hub.
func mirror(hub, more string) string {
	return fmt.Sprintf(`{apiVersion: gitonly.dev/v1alpha1, kind: Mirror, metadata: {name: of-%[1]s},
  spec: {hub: %[1]s, identity: flux, owner: {engine: Flux, kind: Kustomization, namespace: flux-system, name: shop}, object: "{}", %s}}`, hub, more)
}

func TestOnlyAMirrorThatIsGoneProvesAnOrphan(t *testing.T) {
	linked := []string{hub("a", "central", 0), ownershiptest.Roster("Kustomization/flux-system/shop@a")}
	marked := object("ConfigMap", "namespace: shop, name: a, labels: {"+ownershiptest.KustomizationLabels+"}")
	expectDeletions(t, map[string]deletion{
		"gone":     {linked, marked, "orphan by shop"},
		"unrouted": {append(linked[:2:2], mirror("a", "unrouted: true")), marked, "managed by shop"},
		"an unmarked CRD, beside an unrouted one": {
			append(linked[:2:2], mirror("a", "unrouted: true")), object("CustomResourceDefinition", "name: a.example.com, managedFields: [{manager: helm-controller}]"), "managed by ",
		},
	})
}

func TestAMirrorThatLacksAnObjectProvesNoOrphanBesideAnUnlinkedHub(t *testing.T) {
	ready := `object: '{"metadata": {"generation": 1}, "status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}], "inventory": {"entries": []}}}'`
	marked := ownershiptest.Subject(t, object("ConfigMap", "namespace: shop, name: a, labels: {"+ownershiptest.KustomizationLabels+"}"))
	for want, engines := range map[string][]string{"orphan by shop": nil, "managed by shop": {"second-hub"}} {
		cluster := ownershiptest.New(t, hub("a", "central", 0), strings.Replace(mirror("a", ""), `object: "{}"`, ready, 1))
		cluster.Config.Identities.Engines = engines
		if management, _ := cluster.Resolve(t.Context(), marked); describe(management) != want {
			t.Errorf("with the engines %q: got %s", engines, describe(management))
		}
	}
}

func TestNamesakesAreAmbiguous(t *testing.T) {
	linked := []string{hub("a", "central", 0), mirror("a", "")}
	for want, others := range map[string][]string{
		"<nil>":             {hub("b", "old", time.Hour), mirror("b", "")},
		"several hubs":      {hub("b", "other", 0), mirror("b", "")},
		"both this cluster": {ownershiptest.FluxOwner("Kustomization")},
	} {
		if got := fmt.Sprint(ownershiptest.New(t, append(others, linked...)...).WhyAmbiguous(fluxShop)); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPauseFollowsItsHubToANewMirror(t *testing.T) {
	record := &v1alpha1.BreakGlass{Spec: v1alpha1.BreakGlassSpec{Owner: &fluxShop, Pause: &v1alpha1.Pause{Relay: &v1alpha1.Relay{Hub: "central", Mirror: "of-b"}}}}
	for name, test := range map[string]struct {
		cluster []string
		want    string
	}{
		"its own is current":  {[]string{hub("a", "central", 0), mirror("a", ""), hub("b", "central", 0), mirror("b", "")}, "of-b"},
		"its own is silent":   {[]string{hub("a", "central", 0), mirror("a", ""), hub("b", "central", time.Hour), mirror("b", "")}, "of-a"},
		"its own is gone":     {[]string{hub("a", "central", 0), mirror("a", "")}, "of-a"},
		"its own is unrouted": {[]string{hub("b", "central", 0), mirror("b", "unrouted: true")}, "of-b"},
		"never another hub's": {[]string{hub("a", "other", 0), mirror("a", ""), hub("b", "central", time.Hour), mirror("b", "")}, "of-b"},
	} {
		if got := ownershiptest.New(t, test.cluster...).MirrorOf(record).Mirrored.Name; got != test.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
