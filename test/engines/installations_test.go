package engines

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// These set-ups hold for a whole Argo CD, so each has one of its own.

func ownArgoCD(t *testing.T, values cluster.Values, settings string, env ...string) *argoCD {
	t.Helper()
	onlyInFullSuite(t)
	needArgoCD(t)
	w := newWorld(t)
	w.InstallGuard(t, cluster.GuardOptions{Values: values})
	a := startArgoCD(t, w, env...)
	a.Admin.In(t, "argocd").Kubectl(t, "patch", "configmap/argocd-cm", "--patch", "data: {"+settings+"}").Must(t)
	return a
}

func TestLabelTrackingAndEnginesInOtherNamespacesNeedNoValues(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	needFlux(t)
	w := newWorld(t)
	w.InstallGuard(t, cluster.GuardOptions{})
	w.installProvidedCRDs(t, "applications.argoproj.io", "applicationsets.argoproj.io", "appprojects.argoproj.io")
	a, f := &argoCD{w, argocd.StartIn(t, w.Cluster, "cd")}, startFluxIn(t, w, "gitops")
	a.Admin.In(t, "cd").Kubectl(t, "patch", "configmap/argocd-cm", "--patch", "data: {application.resourceTrackingMethod: label}").Must(t)
	byLabel := func(mode argocd.Mode) func(*testing.T, string, standin.Manifests) *shop {
		return func(t *testing.T, name string, manifests standin.Manifests) *shop {
			s := a.deploy(t, name, manifests, mode).shop()
			if id := s.checkout(t).Annotations[trackingID]; id != "" {
				t.Fatalf("Argo CD tracks by annotation: %s", id)
			}
			return s
		}
	}
	for engine, deploy := range map[way]func(*testing.T, string, standin.Manifests) *shop{
		argoCDClientSide: byLabel(argocd.ClientSide), argoCDServerSide: byLabel(argocd.ServerSide),
		fluxPlain: func(t *testing.T, name string, manifests standin.Manifests) *shop {
			return f.deployKustomization(t, name, manifests).shop()
		},
	} {
		t.Run(string(engine)+"/hand edits", func(t *testing.T) {
			t.Parallel()
			name := uniqueName("shop")
			wantEveryHandEditsVerdict(t, deploy(t, name, standin.Shop(t, name)))
		})
		t.Run(string(engine)+"/incident", func(t *testing.T) {
			t.Parallel()
			s := deploy(t, uniqueName("shop"), smallShop(t))
			s.wantFixToOutliveACommit(t, s.owner, s.repo.URL)
			s.Notice(t)
			s.waitForLive(t, "deploy/checkout", "{.spec.replicas}", "3")
			s.wantPauseToStopACommit(t)
		})
	}
}

func (s *shop) wantPauseToStopACommit(t *testing.T) {
	t.Helper()
	lead := s.responder(t, cluster.Everywhere).In(t, s.name)
	lead.Kubectl(t, "gitonly", "pause", "--app", s.name, "--reason", "a bad release of "+s.name).Must(t)
	s.commitPatch(t, "Deployment/checkout", "spec: {replicas: 4}")
	if app, underArgoCD := s.engine.(*argoApp); underArgoCD {
		lead.Run(t, "argocd", "app", "get", s.name, "--refresh", "--plaintext", "--server="+app.Server()).Must(t)
	} else if app, underFlux := s.engine.(*fluxApp); underFlux {
		cluster.Must(t, app.reconcile(t, "GitRepository", s.name))
	}
	time.Sleep(verdictDelay)
	s.wantLive(t, "deploy/checkout", "{.spec.replicas}", "3")
	lead.Kubectl(t, "gitonly", "close", "--app", s.name, "--yes").Must(t)
	s.waitForLive(t, "deploy/checkout", "{.spec.replicas}", "4")
}

const trackingID = "argocd.argoproj.io/tracking-id"

func TestAFixHoldsForAnApplicationInItsTeamsNamespace(t *testing.T) {
	a := ownArgoCD(t, nil, "application.resourceTrackingMethod: annotation+label, installationID: prod", "ARGOCD_APPLICATION_NAMESPACES=team")
	a.CreateNamespace(t, "team")
	inBothModes(t, func(t *testing.T, mode argocd.Mode) {
		name := uniqueName("shop")
		app := a.app(t, name, a.commitManifests(t, name, smallShop(t)))
		app.Namespace = "team"
		a.Admin.Apply(t, argocd.Application(t, name, app.Repo, mode, "metadata: {namespace: team}").YAML(t))
		app.WaitUntilSynced(t)
		s := app.shop()
		if id := s.checkout(t).Annotations["argocd.argoproj.io/installation-id"]; id != "prod" {
			t.Fatalf("the installation id is %q", id)
		}
		s.wantFixToOutliveACommit(t, s.owner, s.repo.URL)
	})
}

func TestAFixHoldsWhenArgoCDImpersonatesATenant(t *testing.T) {
	a := ownArgoCD(t, nil, `application.sync.impersonation.enabled: "true"`)
	a.Admin.In(t, "argocd").Kubectl(t, "patch", "appproject/default", "--type=merge",
		"--patch", `spec: {destinationServiceAccounts: [{server: "*", namespace: "*", defaultServiceAccount: deployer}]}`).Must(t)
	inBothModes(t, func(t *testing.T, mode argocd.Mode) {
		name := uniqueName("shop")
		a.ServiceAccount(t, name, "deployer").Grant(t, name, cluster.Editor)
		s := a.deploy(t, name, smallShop(t), mode, fmt.Sprintf("spec: {syncPolicy: {syncOptions: [ServerSideApply=%t]}}", mode == argocd.ServerSide)).shop()
		// The UI writes as the same account.
		wantDenied(t, a.CLI(t, "app", "patch-resource", name, "--kind=Deployment", "--resource-name=checkout",
			`--patch={"spec":{"replicas":6}}`, "--patch-type=application/merge-patch+json"), s.owner)
		s.wantFixToOutliveACommit(t, s.owner, s.repo.URL)
	})
}

func TestAFixHoldsInAClusterThatAHubManages(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	hub, spoke := startArgoCD(t, newWorld(t)), newWorld(t)
	spoke.InstallGuard(t, cluster.GuardOptions{})
	manager := spoke.ServiceAccount(t, "kube-system", "argocd-manager").Grant(t, cluster.Everywhere, "cluster-admin").Config()
	credentials, err := json.Marshal(map[string]any{"bearerToken": manager.BearerToken, "tlsClientConfig": map[string]any{"caData": manager.CAData}})
	cluster.Must(t, err)
	hub.Admin.Apply(t, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {namespace: argocd, name: spoke, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {name: spoke, server: %q, config: %q}`, manager.Host, credentials))

	inBothModes(t, func(t *testing.T, mode argocd.Mode) {
		name := uniqueName("shop")
		s := hub.deploy(t, name, smallShop(t), mode, fmt.Sprintf("spec: {destination: {server: %q}}", manager.Host)).shop()
		s.world = spoke
		s.wantFixToOutliveACommit(t, "Argo CD Application "+name)
	})
}
