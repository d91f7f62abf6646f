package engines

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// withCRD is the small shop with a custom kind of its own, which has Helm 2's annotation for CRDs if old is set.
func withCRD(t *testing.T, name string, old bool) (manifests standin.Manifests, crd string) {
	t.Helper()
	all := standin.Shop(t, name)
	crd = "queues." + all.Get(t, "Queue/orders").GroupVersionKind().Group
	manifests = all.Only(t, "Deployment/checkout", "CustomResourceDefinition/"+crd)
	if old {
		manifests = manifests.Patch(t, "CustomResourceDefinition/"+crd, "metadata: {annotations: {helm.sh/hook: crd-install}}")
	}
	return manifests, crd
}

func (w *world) waitForEntry(t *testing.T, texts ...string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		entries := w.Admin.Shell(t, `kubectl get auditentries -A -o jsonpath='{range .items[*]}{.spec}{"\n"}{end}'`).Stdout
	next:
		for entry := range strings.Lines(entries) {
			for _, text := range texts {
				if !strings.Contains(entry, text) {
					continue next
				}
			}
			return nil
		}
		return fmt.Errorf("no entry has %q among:\n%s", texts, entries)
	})
}

// Gatekeeper's chart does this.
func TestAChartsHookUpgradesItsCRDWithKubectl(t *testing.T) {
	for engine, deploy := range map[string]func(*testing.T, string, standin.Manifests) *shop{
		"argocd": func(t *testing.T, name string, manifests standin.Manifests) *shop {
			return sharedArgoCD(t).deploy(t, name, manifests, argocd.ClientSide).shop()
		},
		"flux-helmrelease": func(t *testing.T, name string, manifests standin.Manifests) *shop {
			return sharedFlux(t).deployHelmRelease(t, name, manifests).shop()
		},
	} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			name := uniqueName("shop")
			manifests, crd := withCRD(t, name, false)
			s := deploy(t, name, manifests)
			s.ServiceAccount(t, name, "upgrader").Grant(t, cluster.Everywhere, cluster.Editor)
			upgraded := manifests.Only(t, "CustomResourceDefinition/"+crd).Patch(t, "CustomResourceDefinition/"+crd, "spec: {names: {shortNames: ["+name+"]}}").YAML(t)
			wantDenied(t, s.developer.KubectlWithInput(t, upgraded, "apply", "-f", "-"), s.owner)

			// There is no kubelet, so the test plays the hook's container.
			hook := make(chan error, 1)
			go func() {
				hook <- cluster.Try(t, func(t cluster.T) {
					s.InPodOfJob(t, name, "upgrade-crds").Apply(t, upgraded)
					s.Admin.In(t, name).Shell(t, "kubectl patch $(kubectl get pods -l job-name -o name) --subresource=status -p 'status: {phase: Succeeded}'").Must(t)
				})
			}()
			s.repo.Write(t, s.file, manifests.Patch(t, "Deployment/checkout", newImage).With(t, `
apiVersion: batch/v1
kind: Job
metadata: {name: upgrade-crds, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}
spec: {template: {spec: {serviceAccountName: upgrader, restartPolicy: Never, containers: [{name: kubectl, image: kubectl}]}}}`).YAML(t))
			s.repo.Commit(t)
			s.Notice(t)
			cluster.Must(t, <-hook)
			s.Admin.In(t, name).Shell(t, "kubectl get deploy/checkout -o wide | grep checkout:2.8.1").Must(t)
			s.waitForEntry(t, crd, `"startedBy":"git"`, `"verdict":"allowed"`)
		})
	}
}

func TestAnAppWhoseDestinationIsAnotherNameForThisClusterGuardsItsCRDAndNamespace(t *testing.T) {
	a := ownArgoCD(t, nil, "")
	a.Admin.Apply(t, `
apiVersion: v1
kind: Secret
metadata: {namespace: argocd, name: prod, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {name: prod, server: "https://kubernetes.default.svc", config: "{}"}`)
	name := uniqueName("shop")
	manifests, crd := withCRD(t, name, true)
	s := a.deploy(t, name, manifests, argocd.ClientSide, "spec: {destination: {server: null, name: prod}}").shop()
	wantDenied(t, s.developer.Kubectl(t, "delete", "crd/"+crd), s.owner)
	wantDenied(t, s.developer.Kubectl(t, "delete", "--wait=false", "namespace/"+name), s.owner)
}

func TestATokenOfAProjectFromGitCanBeIssuedAndRevoked(t *testing.T) {
	t.Parallel()
	a, name := sharedArgoCD(t), uniqueName("team")
	a.deploy(t, uniqueName("projects"), standin.Parse(t, `
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {namespace: argocd, name: `+name+`}
spec: {description: "", roles: [{name: ci, policies: ["p, proj:`+name+`:ci, applications, get, `+name+`/*, allow"]}]}`), argocd.ClientSide,
		"spec: {syncPolicy: {automated: {selfHeal: false}}}")

	a.CLI(t, "proj", "role", "create-token", name, "ci").Must(t)
	issuedAt := a.Admin.In(t, "argocd").Kubectl(t, "get", "appproject/"+name, "-o", "jsonpath={.spec.roles[0].jwtTokens[0].iat}").Must(t).Stdout
	a.CLI(t, "proj", "role", "delete-token", name, "ci", issuedAt).Must(t)
	wantDenied(t, a.CLI(t, "proj", "role", "add-group", name, "ci", "everyone"))
}

func TestAnAppThatItsApplicationSetHasRetiredCanBeDeleted(t *testing.T) {
	t.Parallel()
	a, name := sharedArgoCD(t), uniqueName("generated")
	repo := a.commitManifests(t, name, nil)
	kept := a.app(t, name+"-kept", repo)
	generate := func(elements string) {
		a.Admin.Apply(t, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {namespace: argocd, name: %s}
spec:
  syncPolicy: {applicationsSync: create-update}
  generators: [{list: {elements: [%s]}}]
  template: {metadata: {name: "%[1]s-{{role}}"}, spec: %[3]s}`, name, elements,
			standin.Field(argocd.Application(t, name, repo, argocd.ClientSide, "spec: {syncPolicy: null}")[0], "spec")))
	}
	generate("{role: kept}, {role: retired}")
	developer := a.developer.In(t, "argocd")
	cluster.Eventually(t, func() error {
		return developer.Kubectl(t, "get", "application/"+name+"-retired", "application/"+kept.Name).Err()
	})
	wantDenied(t, developer.Kubectl(t, "delete", "application/"+name+"-retired"), "ApplicationSet argocd/"+name, repo.URL)

	generate("{role: kept}")
	cluster.Eventually(t, func() error { return developer.Kubectl(t, "delete", "application/"+name+"-retired").Err() })
	wantDenied(t, developer.Kubectl(t, "delete", "application/"+kept.Name))
	developer.Kubectl(t, "delete", "applicationset/"+name).Must(t)
}

func TestWhatArgoCD2LeavesIsGuardedWithDefaultValues(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	w := newWorld(t)
	guard := w.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})
	a := startArgoCD(t, w)
	// This leaves what Argo CD 2 leaves by default: objects with only a label, and an argocd-cm that names no method.
	settings := func(method string) {
		a.Admin.In(t, "argocd").Kubectl(t, "patch", "configmap/argocd-cm", "--patch", "data: {application.resourceTrackingMethod: "+method+"}").Must(t)
	}
	settings("label")
	s := a.deploy(t, uniqueName("shop"), smallShop(t), argocd.ClientSide).shop()
	a.Controller.Kill()
	settings("null")
	guard.Stop(t)
	guard.Start(t)

	developer := a.developer.In(t, s.name)
	for _, edit := range []string{"set env deploy/checkout BANNER=hotfix", "delete configmap/checkout", "label deploy/checkout app.kubernetes.io/instance-"} {
		wantDenied(t, developer.Shell(t, "kubectl "+edit), s.owner)
	}
	s.responder(t, s.name).In(t, s.name).Kubectl(t, "gitonly", "break-glass", "-l", "app=checkout", "--reason", "INC-42").Must(t)
	if doctor := a.Admin.Kubectl(t, "gitonly", "doctor"); strings.Contains(doctor.Stdout, "trackingLabel") || !strings.Contains(doctor.Stdout, "tracking-collides-with-helm") {
		t.Errorf("doctor asks for a value, or does not see the label:\n%s", doctor)
	}
}

func TestTheCommandThatKeepsASuspensionFromFluxDoes(t *testing.T) {
	t.Parallel()
	s := sharedFlux(t).deployKustomization(t, uniqueName("shop"), standin.Shop(t, "unused").Only(t, "CronJob/report")).shop()
	developer := s.developer.In(t, s.name)
	suspend := func() (keep string) {
		_, keep, _ = strings.Cut(developer.Shell(t, "kubectl patch cronjob/report -p 'spec: {suspend: true}'").Must(t).Stderr, "Flux will undo it at its next reconcile. To keep it: ")
		return keep
	}
	afterReconcile := func() string {
		s.Heal(t)
		return developer.Shell(t, "kubectl get cronjob/report -o jsonpath={.spec.suspend}").Must(t).Stdout
	}
	if suspend() == "" || afterReconcile() != "false" {
		t.Fatal("there was no such warning, or Flux did not undo the suspension")
	}
	developer.Shell(t, suspend()).Must(t)
	for range 2 {
		if afterReconcile() != "true" {
			t.Error("Flux undid the suspension all the same")
		}
	}
}

func TestAClusterRoleThatAChartGaveANamespaceIsManaged(t *testing.T) {
	t.Parallel()
	name := uniqueName("shop")
	s := sharedFlux(t).deployHelmRelease(t, name, standin.Shop(t, name).Only(t, "ClusterRole/"+name).Patch(t, "ClusterRole/"+name, "metadata: {namespace: "+name+"}")).shop()
	s.Admin.In(t, "flux-system").Shell(t, "kubectl get helmrelease/"+name+" -o yaml | grep "+name+"_"+name+"_rbac").Must(t)
	wantDenied(t, s.developer.Kubectl(t, "delete", "clusterrole/"+name), s.owner)
}

func TestADenialNamesTheSyncThatARefusedCommitFails(t *testing.T) {
	onlyInFullSuite(t)
	forEachWay(t, usualWays, func(t *testing.T, w way) {
		s := w.deploy(t, quietShop(t, "Deployment/checkout"))
		s.commitPatch(t, "Deployment/checkout", "spec: {replicas: -1}")
		s.NoticeRefusal(t)
		cluster.Eventually(t, func() error {
			if result := s.developer.In(t, s.name).Kubectl(t, "set", "env", "deploy/checkout", "BANNER=hotfix"); !strings.Contains(result.Stderr, "is failing to sync") {
				return fmt.Errorf("the failing sync is not named:\n%s", result)
			}
			return nil
		})
	})
}
