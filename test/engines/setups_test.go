package engines

import (
	"fmt"
	"slices"
	"testing"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
)

// Each of these set-ups changes how the engine writes, or as whom.
var setUps = []struct {
	name   string
	deploy func(t *testing.T, name string) *shop
}{
	{"argocd-client-side-apply-with-server-side-diff", func(t *testing.T, name string) *shop {
		return sharedArgoCD(t).deploy(t, name, smallShop(t), argocd.ClientSide,
			"metadata: {annotations: {argocd.argoproj.io/compare-options: ServerSideDiff=true}}").shop()
	}},
	{"argocd-replace", func(t *testing.T, name string) *shop {
		return sharedArgoCD(t).deploy(t, name, smallShop(t), argocd.ClientSide, "spec: {syncPolicy: {syncOptions: [CreateNamespace=true, Replace=true]}}").shop()
	}},
	{"argocd-several-sources", func(t *testing.T, name string) *shop {
		a := sharedArgoCD(t)
		extras := a.commitManifests(t, name+"-extras", nil)
		return a.deploy(t, name, smallShop(t), argocd.ClientSide, fmt.Sprintf(
			"spec: {source: null, sources: [{repoURL: %q, path: prod, targetRevision: main}, {repoURL: %q, path: prod, targetRevision: main}]}",
			extras.URL, a.git.URL+"/"+name)).shop()
	}},
	{"flux-force", func(t *testing.T, name string) *shop {
		return sharedFlux(t).deployKustomization(t, name, smallShop(t), "spec: {force: true}").shop()
	}},
	{"flux-tenant", func(t *testing.T, name string) *shop {
		f := sharedFlux(t)
		f.CreateNamespace(t, name)
		f.ServiceAccount(t, "flux-system", name).Grant(t, name, cluster.Editor)
		return f.deployKustomization(t, name, smallShop(t), "spec: {serviceAccountName: "+name+"}").shop()
	}},
	{"helmrelease-without-drift-detection", func(t *testing.T, name string) *shop {
		return sharedFlux(t).deployHelmRelease(t, name, smallShop(t), "spec: {driftDetection: null}").shop()
	}},
	{"helmrelease-client-side", func(t *testing.T, name string) *shop {
		return sharedFlux(t).deployHelmRelease(t, name, smallShop(t), "spec: {driftDetection: null, install: {serverSideApply: false}}").shop()
	}},
}

func TestARespondersFixOutlivesAnUnrelatedCommitInOtherSetUps(t *testing.T) {
	onlyInFullSuite(t)
	for _, setUp := range setUps {
		t.Run(setUp.name, func(t *testing.T) {
			t.Parallel()
			s := setUp.deploy(t, uniqueName("shop"))
			s.wantFixToOutliveACommit(t, s.owner, s.repo.URL)
		})
	}
}

// wantFixToOutliveACommit first checks that a hand edit is denied, in words that include all of denialParts.
func (s *shop) wantFixToOutliveACommit(t *testing.T, denialParts ...string) {
	t.Helper()
	responder := s.responder(t, s.name).In(t, s.name)
	wantDenied(t, responder.Kubectl(t, "set", "env", "deploy/checkout", "BANNER=hotfix"), denialParts...)
	wantDenied(t, responder.Kubectl(t, "scale", "deploy/checkout", "--replicas=10"), denialParts...)

	responder.Kubectl(t, "gitonly", "break-glass", "deploy/checkout", "--reason", "outage in "+s.name).Must(t)
	responder.Kubectl(t, "scale", "deploy/checkout", "--replicas=10").Must(t)
	responder.Kubectl(t, "set", "env", "deploy/checkout", "BANNER=hotfix", "DEBUG=1").Must(t)
	states := s.watchCheckout(t)
	s.Heal(t)
	s.commitPatch(t, "Deployment/checkout", newImage)
	s.Notice(t)
	s.waitForCheckout(t, fixedAndNew)
	if got, want := states(), []string{fixed, fixedAndNew}; !slices.Equal(got, want) {
		t.Errorf("since the fix, checkout has been %q, want %q", got, want)
	}
	responder.Kubectl(t, "gitonly", "close").Must(t)
}

// argo-cd 5882
func TestAFixIsHeldOnAnObjectThatArgoCDDeletesAndCreatesAtEachSync(t *testing.T) {
	t.Parallel()
	manifests := quietShop(t, "Deployment/checkout").Patch(t, "Deployment/checkout", `metadata: {annotations: {argocd.argoproj.io/sync-options: "Force=true, Replace=true"}}`)
	e := argoCDClientSide.deploy(t, manifests).breakGlass(t, "deploy/checkout")
	fixed := e.live(t, "deploy/checkout", "{.metadata.uid}") + " 10"
	cluster.Must(t, lacks(e.kubectl(t, "scale", "deploy/checkout", "--replicas=10").Stderr, "syncs of this object fail"))
	e.NoticeRefusal(t)

	t.Log("A commit reaches the other objects.")
	e.commitPatch(t, "ConfigMap/checkout", "data: {unrelated: new}")
	e.NoticeRefusal(t)
	e.wantLive(t, "configmap/checkout", "{.data.unrelated}", "new")
	e.wantLive(t, "deploy/checkout", "{.metadata.uid} {.spec.replicas}", fixed)
	e.waitForFates(t, "replicas", held)

	e.kubectl(t, "gitonly", "close", "--yes")
	e.waitForLive(t, "deploy/checkout", "{.spec.replicas}", "3")
	e.waitForFates(t, "replicas", afterClose)
}
