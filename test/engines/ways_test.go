package engines

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/standin"
)

// way is an engine and its settings. Its value suits a subtest's name.
type way string

const (
	argoCDClientSide         = way(argocd.ClientSide)
	argoCDServerSide         = way(argocd.ServerSide)
	argoCDServerSideDiff     = way(argocd.ServerSideDiff)
	fluxPlain            way = "flux"
	fluxForce            way = "flux-force"
)

var (
	argoCDWays = []way{argoCDClientSide, argoCDServerSide, argoCDServerSideDiff}
	usualWays  = []way{argoCDClientSide, argoCDServerSide, argoCDServerSideDiff, fluxPlain}
	allWays    = []way{argoCDClientSide, argoCDServerSide, argoCDServerSideDiff, fluxPlain, fluxForce}
)

func (w way) isArgoCD() bool { return strings.HasPrefix(string(w), "argocd") }

// deploy puts manifests in a new namespace of the shared world.
func (w way) deploy(t *testing.T, manifests standin.Manifests) *shop {
	t.Helper()
	return w.deployAs(t, uniqueName("shop"), manifests)
}

func (w way) deployAs(t *testing.T, name string, manifests standin.Manifests, ownerPatches ...string) *shop {
	t.Helper()
	if w != argoCDClientSide {
		onlyInFullSuite(t)
	}
	laterWebhook(t)
	if w.isArgoCD() {
		const retryOnce = "spec: {syncPolicy: {retry: {limit: 1, backoff: {duration: 1s}}}}"
		return sharedArgoCD(t).deploy(t, name, manifests, argocd.Mode(w), append(ownerPatches, retryOnce)...).shop()
	}
	if w == fluxForce {
		ownerPatches = append(ownerPatches, "spec: {force: true}")
	}
	return sharedFlux(t).deployKustomization(t, name, manifests, ownerPatches...).shop()
}

// forEachWay runs a parallel subtest for each.
func forEachWay(t *testing.T, ways []way, test func(t *testing.T, w way)) {
	t.Helper()
	for _, w := range ways {
		t.Run(string(w), func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}
