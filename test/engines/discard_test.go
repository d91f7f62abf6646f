package engines

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestATenantSettlesDriftUnderTheGuardWithNoWindow(t *testing.T) {
	t.Parallel()
	argo, name := sharedArgoCD(t), uniqueName("shop")
	app := argo.deploy(t, name, standin.Shop(t, name), argocd.ClientSide, noSelfHeal)
	d := newDriftedShop(t, app.shop())
	tenant := d.User(t, name+"@example.com").Grant(t, name, cluster.Editor).In(t, name)
	responder := d.responder(t, name).In(t, name)

	t.Log("The UI's restart takes the stamp from kubectl, which keeps the map around it. Neither is drift.")
	argo.CLI(t, "app", "actions", "run", name, "restart", "--kind", "Deployment", "--resource-name", "checkout").Must(t)
	d.wantFindings()
	if doctor := d.Admin.Kubectl(t, "gitonly", "doctor"); strings.Contains(doctor.Stdout, name+"/checkout has fields") {
		t.Errorf("doctor calls a restart drift:\n%s", doctor)
	}

	t.Log("A fix is drift only once its window has ended.")
	responder.Shell(t, `kubectl gitonly break-glass deploy/checkout --reason 'slow checkout' && kubectl create configmap flags --from-literal=beta=on &&
		kubectl set env deploy/checkout DEBUG=1 BANNER=hotfix &&
		kubectl patch deploy/checkout -p '{"spec":{"template":{"spec":{"containers":[{"name":"app","imagePullPolicy":"Always"}]}}}}'`).Must(t)
	wantSaid(t, tenant.Kubectl(t, "gitonly", "drift", "--exit-code").Must(t), []string{"No drift", "2 under an open window", "You may not read"})
	responder.Kubectl(t, "gitonly", "close", "--yes").Must(t)
	d.wantFindings("configmap/flags Object", "deployment/checkout env[BANNER].value env[DEBUG] imagePullPolicy")
	if listed := tenant.Kubectl(t, "gitonly", "drift", "--exit-code"); listed.ExitCode != 2 {
		t.Errorf("findings do not fail a pipeline:\n%s", listed)
	}

	t.Log("A hand-made object takes what it owns with it, so a volume needs leave.")
	tenant.Apply(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: dump, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: flags, uid: "`+
		tenant.Kubectl(t, "get", "cm/flags", "-o", "jsonpath={.metadata.uid}").Stdout+`"}]}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	refused := tenant.Kubectl(t, "gitonly", "discard", "deploy/checkout", "cm/flags", "--yes")
	wantSaid(t, refused, []string{"nothing was changed", "PersistentVolumeClaim " + name + "/dump"})
	d.waitForCheckout(t, "3 x 2.8.0 BANNER=hotfix DEBUG=1 LOG_LEVEL=info")
	_, command, _ := strings.Cut(refused.Stderr, "If that may go:\n")
	wantSaid(t, tenant.Shell(t, strings.TrimSpace(command)+" --yes").Must(t), []string{"Put back 3 fields, and deleted 2 objects."})
	d.wantFindings()
	d.wantAsInGit()

	t.Log("The guard still keeps what Git sets, and a default, from a server-side apply.")
	const pulls = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"checkout"},"spec":{"template":{"spec":{"containers":[{"name":"app","imagePullPolicy":"Never"}]}}}}`
	wantDenied(t, tenant.KubectlWithInput(t, pulls, "apply", "--server-side", "--force-conflicts", "--field-manager=kubectl-gitonly-discard", "-f", "-"))
	wantDenied(t, tenant.Kubectl(t, "set", "env", "deploy/checkout", "BANNER-"))
}

func TestOnASpokeAMissingOwnerIsNoSignOfAnOrphan(t *testing.T) {
	t.Parallel()
	argo, name := sharedArgoCD(t), uniqueName("shop")
	manifests := standin.Shop(t, name)
	app := argo.deploy(t, name, manifests.With(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: retired}}"), argocd.ClientSide)
	d := newDriftedShop(t, app.shop())

	t.Log("While the owner is here, its word is evidence.")
	d.repo.Write(t, d.file, manifests.YAML(t))
	d.repo.Commit(t)
	app.Announce(t)
	d.paste(d.wantFindings("configmap/retired Orphan")[0], drift.Discard, " --yes").Must(t)

	t.Log("What is left with no Application is what a spoke has.")
	d.Admin.Kubectl(t, "-n", app.Namespace, "delete", "application", name).Must(t)
	d.wantFindings()
	d.user.Shell(t, "kubectl set env deploy/checkout DEBUG=1 && kubectl create configmap flags --from-literal=beta=on").Must(t)
	findings := d.wantFindings("configmap/flags Object", "deployment/checkout env[DEBUG]")
	wantSaid(t, d.user.Kubectl(t, "gitonly", "drift", "--app", name).Must(t), []string{"2 findings", "on a hub"})
	for i, written := range []string{`beta: "on"`, "Edited " + d.file} {
		wantSaid(t, d.user.Shell(t, strings.Replace(findings[i].Commands[0].Command, "--repo URL", "--repo "+d.repo.URL, 1)).Must(t), []string{written})
	}
	d.discardAll()
	d.wantAsInGit()
}

func TestDriftIsFoundAndDiscardedOnASpokeOfARealHub(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	t.Parallel()
	for hub, deploy := range map[string]func(t *testing.T, name string) *shop{
		"argocd-linked": func(t *testing.T, name string) *shop {
			return east(t).host(t, sharedArgoCD(t).deploy(t, name, standin.Shop(t, name), argocd.ClientSide, noSelfHeal, east(t).argoCDDestination()).shop())
		},
		"argocd-unlinked": func(t *testing.T, name string) *shop {
			hosted := unlinkedArgoCD(t).deploy(t, name, standin.Shop(t, name), argocd.ClientSide, noSelfHeal, unlinkedSpoke(t).argoCDDestination()).shop()
			hosted.world = unlinkedSpoke(t).world
			return hosted
		},
		"flux-linked": func(t *testing.T, name string) *shop {
			east(t).CreateNamespace(t, name)
			return east(t).host(t, sharedFlux(t).deployKustomization(t, name, standin.Shop(t, name), east(t).fluxDestination()).shop())
		},
	} {
		t.Run(hub, func(t *testing.T) {
			t.Parallel()
			d := newDriftedShop(t, deploy(t, uniqueName("shop")))
			d.wantFindings()
			emergency := d.User(t, d.name+"-last-resort@example.com", "gitonly:emergency").Grant(t, d.name, cluster.Editor).In(t, d.name)
			emergency.Shell(t, "kubectl set env deploy/checkout DEBUG=1 && kubectl create configmap flags --from-literal=beta=on").Must(t)
			d.wantFindings("configmap/flags Object", "deployment/checkout env[DEBUG]")
			t.Log(d.user.Kubectl(t, "gitonly", "drift"))
			d.discardAll()
			d.wantAsInGit()
		})
	}
}
