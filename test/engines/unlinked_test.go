package engines

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// unlinkedSpoke is one whose hub has no link.
var unlinkedSpoke = shared(func(t cluster.T) *spoke {
	hub := newWorld(t)
	hub.guard = hub.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})
	return newSpoke(t, hub, "apart")
})

var (
	unlinkedArgoCD = shared(func(t cluster.T) *argoCD { return startArgoCD(t, unlinkedSpoke(t).hub) })
	unlinkedFlux   = shared(func(t cluster.T) *flux { return startFlux(t, unlinkedSpoke(t).hub) })
)

func TestASpokeWithNoLinkIsTruthfulAndReachesItsOwnerWithTheUsersOwnRights(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	t.Parallel()
	s, name := unlinkedSpoke(t), uniqueName("shop")
	app := unlinkedArgoCD(t).deploy(t, name, runbookShop(t), argocd.ClientSide, autoPrune, s.argoCDDestination())
	hosted := app.shop()
	hosted.world = s.world
	c := &child{&emergency{hosted, s.User(t, "oncall@example.com").Grant(t, name, "edit", cluster.Responder).In(t, name)}, app, "application/" + name, standin.ArgoCDNamespace}

	wantDenied(t, c.Admin.Kubectl(t, "delete", "namespace", name))
	c.run(t, c.command("break-glass"))
	c.run(t, "kubectl scale deploy/checkout --replicas=10")
	c.Heal(t)
	c.wantLive(t, "deployment/checkout", "{.spec.replicas}", "10")

	t.Log("With no way to the hub, each verb names the flag.")
	for _, command := range []string{"kubectl gitonly patch --push", c.command("pause"), c.command("rollback", "--yes")} {
		c.fails(t, command, "--owner-context")
	}
	c.run(t, "kubectl gitonly explain deploy/checkout", "--owner-context")

	c.oncall = c.oncall.WithContext(t, "hub", s.hub.responder(t, cluster.Everywhere))
	c.run(t, "kubectl gitonly explain deploy/checkout --owner-context hub", c.repo.URL)
	c.repo.Git(t, "config", "http.receivepack", "true")
	c.run(t, "kubectl gitonly patch --push --owner-context hub")
	c.repo.Git(t, "merge", "--ff-only", c.repo.Git(t, "branch", "--list", "--format=%(refname:short)", "gitonly/*"))
	c.Notice(t)
	c.run(t, "kubectl gitonly status --owner-context hub", "in sync at")
	if said := c.run(t, "kubectl gitonly close --yes"); strings.Contains(said, "WILL UNDO") || strings.Contains(said, "gitonly revert") {
		t.Errorf("close takes a merged fix to be lost:\n%s", said)
	}
	c.Sync(t)
	c.wantLive(t, "deployment/checkout", "{.spec.replicas}", "10")

	c.releaseBadly(t)
	c.run(t, c.command("rollback", "--yes", "--owner-context=hub"))
	app.Refresh(t)
	app.AwaitPeriodicLook(t)
	c.wantGoodRelease(t)
	c.run(t, "kubectl gitonly close --yes --context hub -n argocd --app "+name, "no longer pauses")
	c.waitForBadRelease(t)
}

func TestAFluxHubWithNoLinkIsPausedAndToldOfAFixWithTheUsersOwnRights(t *testing.T) {
	onlyInFullSuite(t)
	needFlux(t)
	t.Parallel()
	f, name := unlinkedFlux(t), uniqueName("shop")
	s := newSpoke(t, f.world, name)
	s.guard.Upgrade(t, cluster.Values{"identities": cluster.Values{"engines": []string{"flux-on-the-hub"}}})
	s.CreateNamespace(t, name)
	app := f.deployKustomization(t, name, runbookShop(t), s.fluxDestination())
	hosted := app.shop()
	hosted.world = s.world
	oncall := s.User(t, "oncall@example.com").Grant(t, name, "edit", cluster.Responder).In(t, name).WithContext(t, "hub", s.hub.responder(t, cluster.Everywhere))
	c := &child{&emergency{hosted, oncall}, app, "kustomization/" + name, standin.FluxNamespace}

	c.run(t, c.command("break-glass"))
	c.run(t, "kubectl scale deploy/checkout --replicas=10")
	c.Heal(t)
	c.wantLive(t, "deployment/checkout", "{.spec.replicas}", "10")
	c.repo.Git(t, "config", "http.receivepack", "true")
	c.run(t, "kubectl gitonly patch --push --owner-context hub")
	c.repo.Git(t, "merge", "--ff-only", c.repo.Git(t, "branch", "--list", "--format=%(refname:short)", "gitonly/*"))
	c.Notice(t)
	c.run(t, "kubectl gitonly close --yes")

	c.fails(t, c.command("pause"), "--owner-context")
	c.run(t, c.command("pause", "--owner-context=hub"))
	isSuspended := func() string {
		return s.hub.Admin.Kubectl(t, "get", "-n", standin.FluxNamespace, c.ownerRef, "-o", "jsonpath=suspend={.spec.suspend}.").Must(t).Stdout
	}
	cluster.Must(t, lacks(isSuspended(), "suspend=true"))
	c.run(t, "kubectl gitonly close --yes --context hub -n "+standin.FluxNamespace+" --app "+name, "no longer pauses")
	cluster.Eventually(t, func() error { return lacks(isSuspended(), "suspend=.") })
	c.Heal(t)
	c.wantLive(t, "deployment/checkout", "{.spec.replicas}", "10")
}

// unnamedSpoke has no account or value that shows this hub. name is that of the hub's Secret for it.
func (f *flux) unnamedSpoke(t *testing.T, name string) *world {
	t.Helper()
	s := newWorld(t)
	s.git, s.guard = f.git, s.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})
	cluster.Must(t, f.Client.Create(t.Context(), s.adminForFlux(t, "flux-on-the-hub", name)))
	return s
}

func (w *world) rehearseDeletion(t *testing.T, namespace string) cluster.Result {
	t.Helper()
	return w.Admin.Kubectl(t, "delete", "--dry-run=server", "namespace", namespace)
}

// wantNoSignOfHub does not wait for a sign to pass, since even a brief one is a wrong denial.
func (w *world) wantNoSignOfHub(t *testing.T, namespace string) {
	t.Helper()
	cluster.Eventually(t, func() error { return lacks(w.rehearseDeletion(t, namespace).String(), "deleted") })
	if warning := w.rehearseDeletion(t, namespace).Stderr; warning != "" {
		t.Fatalf("a cluster with no hub has a sign of one: %s", warning)
	}
}

func (w *world) waitForSignOfHub(t *testing.T, namespace, sign string) {
	t.Helper()
	cluster.Eventually(t, func() error { return lacks(w.rehearseDeletion(t, namespace).Stderr, sign) })
}

func TestAFluxHubThatNobodyHasNamedKeepsItsSecretsBesideALocalFlux(t *testing.T) {
	onlyInFullSuite(t)
	needFlux(t)
	t.Parallel()
	hub, name := unlinkedFlux(t), uniqueName("shop")
	s := hub.unnamedSpoke(t, name)
	startFlux(t, s).deployKustomization(t, uniqueName("local"), runbookShop(t))
	s.CreateNamespace(t, name)
	s.wantNoSignOfHub(t, name)

	hub.deployKustomization(t, name, runbookShop(t).Only(t, "Secret/checkout"), (&spoke{s, name}).fluxDestination())
	s.waitForSignOfHub(t, name, "flux-on-the-hub has sent a write")
	wantDenied(t, s.Admin.Kubectl(t, "delete", "--wait=false", "namespace", name), "Flux Kustomization flux-system/"+name)
	cluster.Must(t, lacks(s.Admin.Kubectl(t, "gitonly", "doctor").Stdout, "It seems to write as flux-on-the-hub", "engines:"))
}

func TestAFluxHubThatWasThereBeforeTheGuardShowsByItsDryRuns(t *testing.T) {
	onlyInFullSuite(t)
	needFlux(t)
	t.Parallel()
	hub, s, name := unlinkedFlux(t), newWorld(t), uniqueName("shop")
	s.git = hub.git
	cluster.Must(t, hub.Client.Create(t.Context(), s.adminForFlux(t, "flux-on-the-hub", name)))
	startFlux(t, s).deployKustomization(t, uniqueName("local"), runbookShop(t))
	s.CreateNamespace(t, name)
	app := hub.deployKustomization(t, name, runbookShop(t).Only(t, "Secret/checkout"), (&spoke{s, name}).fluxDestination())

	s.guard = s.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})
	app.Heal(t)
	s.waitForSignOfHub(t, name, "flux-on-the-hub has sent a write")
	wantDenied(t, s.Admin.Kubectl(t, "delete", "--wait=false", "namespace", name), "Flux Kustomization flux-system/"+name)
}

func TestAFluxHubThatHasOnlyInstalledAChartKeepsItsSecrets(t *testing.T) {
	onlyInFullSuite(t)
	needFlux(t)
	t.Parallel()
	hub, name := unlinkedFlux(t), uniqueName("shop")
	s := hub.unnamedSpoke(t, name)
	startFlux(t, s).deployHelmRelease(t, uniqueName("local"), runbookShop(t))
	s.CreateNamespace(t, name)
	s.wantNoSignOfHub(t, name)

	hub.deployHelmRelease(t, name, runbookShop(t).Only(t, "Secret/checkout"), (&spoke{s, name}).fluxDestination(), "spec: {driftDetection: null}")
	s.waitForSignOfHub(t, name, "flux-on-the-hub has sent a write")
	wantDenied(t, s.Admin.Kubectl(t, "delete", "--wait=false", "namespace", name), "Flux HelmRelease")
	cluster.Must(t, lacks(s.Admin.Kubectl(t, "gitonly", "doctor").Stdout, "It seems to write as flux-on-the-hub", "engines:"))
}

// unnamedSpoke has an Argo CD of its own, and no account or value that shows this hub.
func (a *argoCD) unnamedSpoke(t *testing.T) *spoke {
	t.Helper()
	s := &spoke{newWorld(t), uniqueName("quiet")}
	s.git, s.guard = a.git, s.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})
	cluster.Must(t, a.Client.Create(t.Context(), s.User(t, "argocd-on-the-hub", "system:masters").ClusterSecret(t, s.name)))
	startArgoCD(t, s.world).deploy(t, uniqueName("local"), runbookShop(t), argocd.ClientSide)
	return s
}

// syncsOnceWith makes no Namespace. A self-heal can follow the first sync before Argo CD has seen its objects, and would then create them again.
func syncsOnceWith(option string) string {
	return "spec: {syncPolicy: {automated: {selfHeal: false}, syncOptions: [" + option + "]}}"
}

func TestAnArgoCDHubThatHasCreatedOneHiddenObjectKeepsIt(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	t.Parallel()
	for option, object := range map[string]string{"Validate=true": "Queue/orders", "ServerSideApply=true": "Secret/checkout", "Replace=true": "Secret/checkout"} {
		t.Run(option, func(t *testing.T) {
			hub, name := unlinkedArgoCD(t), uniqueName("keys")
			s := hub.unnamedSpoke(t)
			hidden := s.prepareByHand(t, name).Only(t, object)
			s.User(t, "tenant@example.com").Grant(t, name, "edit")
			s.wantNoSignOfHub(t, name)

			hub.deploy(t, name, hidden, argocd.ClientSide, s.argoCDDestination(), syncsOnceWith(option))
			s.waitForSignOfHub(t, name, "argocd-on-the-hub has sent a write")
			wantDenied(t, s.Admin.Kubectl(t, "delete", "--wait=false", "namespace", name), "Argo CD Application "+name)
		})
	}
}

func TestAnArgoCDHubShowsByAReplacementAlthoughThatNamesNoFieldManager(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	t.Parallel()
	hub, keys, web := unlinkedArgoCD(t), uniqueName("keys"), uniqueName("web")
	s := hub.unnamedSpoke(t)
	s.CreateNamespace(t, keys)
	s.CreateNamespace(t, web)
	settings := runbookShop(t).Only(t, "ConfigMap/checkout")
	app := hub.deploy(t, web, settings, argocd.ClientSide, s.argoCDDestination(), syncsOnceWith("Replace=true"))
	s.wantNoSignOfHub(t, keys)

	app.Repo.Write(t, manifestsFile, settings.Patch(t, "ConfigMap/checkout", "data: {added: later}").YAML(t))
	app.Repo.Commit(t)
	app.Refresh(t)
	s.waitForSignOfHub(t, keys, "argocd-on-the-hub has sent a write")
}

func TestWhatArgoCDLeavesUnmarkedIsGuardedOnASpokeWithNoLink(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	t.Parallel()
	forEachWay(t, []way{argoCDClientSide, argoCDServerSide}, func(t *testing.T, w way) {
		s, name := unlinkedSpoke(t), uniqueName("shop")
		crd := "CustomResourceDefinition/queues." + name + ".example.com"
		manifests := standin.Shop(t, name).Only(t, crd, "Queue/orders", "Secret/checkout").Patch(t, crd, "spec: {names: {shortNames: [q"+name[5:]+"]}}")
		app := unlinkedArgoCD(t).deploy(t, name, manifests, argocd.Mode(w), autoPrune, s.argoCDDestination())
		ref := "crd/queues." + name + ".example.com"
		edit := func() cluster.Result {
			return s.Admin.Kubectl(t, "patch", ref, "--type=merge", "-p", `{"spec":{"names":{"shortNames":["fix`+name[5:]+`"]}}}`)
		}

		t.Log("The guard may list neither the Secret nor the Queue.")
		wantDenied(t, s.Admin.Kubectl(t, "delete", "--wait=false", "namespace", name), "Argo CD has made it")
		wantDenied(t, s.Admin.Kubectl(t, "delete", "--wait=false", ref))
		wantDenied(t, edit(), "on a hub with no link")

		s.Admin.Kubectl(t, "gitonly", "break-glass", ref, "--reason", "INC-9").Must(t)
		edit().Must(t)
		app.Heal(t)
		if live := s.Admin.Kubectl(t, "get", ref, "-o", "jsonpath={.spec.names.shortNames}").Must(t).Stdout; !strings.Contains(live, "fix") {
			t.Errorf("self-heal has undone the fix: %s", live)
		}
		wantSaid(t, s.Admin.Kubectl(t, "gitonly", "close", "--yes", ref).Must(t), []string{"cannot tell from here"})
	})
}

func TestANamespaceWithOnlyAHubsHiddenKindIsKeptWhoeverMadeIt(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	needFlux(t)
	t.Parallel()
	s := unlinkedSpoke(t)
	argoCD, flux := unlinkedArgoCD(t), unlinkedFlux(t)
	for _, deploy := range []func(string, standin.Manifests){
		func(name string, hidden standin.Manifests) {
			argoCD.deploy(t, name, hidden, argocd.ClientSide, s.argoCDDestination())
		},
		func(name string, hidden standin.Manifests) {
			flux.deployKustomization(t, name, hidden, s.fluxDestination())
		},
	} {
		for _, object := range []string{"Queue/orders", "Secret/checkout"} {
			name := uniqueName("hidden")
			deploy(name, s.prepareByHand(t, name).Only(t, object))
			wantDenied(t, s.Admin.Kubectl(t, "delete", "--wait=false", "namespace", name), "may not list every kind")
			wantSaid(t, s.Admin.Kubectl(t, "gitonly", "explain", "namespace/"+name).Must(t), []string{"holds objects managed by", name})
		}
	}
}

// prepareByHand makes a shop's Namespace and CRD, and returns all its manifests.
func (w *world) prepareByHand(t *testing.T, name string) standin.Manifests {
	t.Helper()
	shop := standin.Shop(t, name)
	crd := shop.Only(t, "CustomResourceDefinition/queues."+name+".example.com")
	w.Admin.Apply(t, crd.YAML(t))
	standin.WaitUntilServed(t, w.Client, crd[0])
	w.CreateNamespace(t, name)
	return shop
}

func TestAnArgoCDThatHasAddedItsOwnClusterKeepsItsHiddenKindsAndIsNoHub(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	t.Parallel()
	a, apart := unlinkedArgoCD(t), unlinkedSpoke(t)
	itself := &spoke{a.world, "itself"}
	cluster.Must(t, a.Client.Create(t.Context(), a.ArgoCDManager(t).ClusterSecret(t, itself.name)))
	deletion := func(object string) cluster.Result { return a.Admin.Kubectl(t, "delete", "--wait=false", object) }
	own, web, theirs := uniqueName("own"), uniqueName("web"), uniqueName("theirs")

	t.Log("Nothing shows yet where an app with only hidden kinds deploys.")
	a.deploy(t, own, a.prepareByHand(t, own).Only(t, "Queue/orders", "Secret/checkout"), argocd.ClientSide, itself.argoCDDestination())
	wantDenied(t, deletion("namespace/"+own), own, "its destination may be this cluster")

	t.Log("Another app of that destination does.")
	a.deploy(t, web, standin.Shop(t, web).Only(t, "Deployment/checkout"), argocd.ClientSide, itself.argoCDDestination())
	wantDenied(t, deletion("namespace/"+own), "holds objects managed by Argo CD Application argocd/"+own)
	wantDenied(t, deletion("crd/queues."+own+".example.com"), "holds objects managed by Argo CD Application argocd/"+own)

	t.Log("A namespace that only has the name of one on a spoke may go.")
	a.deploy(t, theirs, standin.Shop(t, theirs).Only(t, "Deployment/checkout"), argocd.ClientSide, apart.argoCDDestination())
	a.CreateNamespace(t, theirs)
	deletion("namespace/" + theirs).Must(t)
}
