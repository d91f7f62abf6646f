package e2e

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// hadApplication creates an Application, and deletes it once the guard has it on its roster.
func (w *world) hadApplication(t *testing.T, name string) {
	t.Helper()
	w.Admin.Apply(t, hubsApplication(name, `{server: "https://kubernetes.default.svc"}`, "", ""))
	cluster.Eventually(t, func() error {
		return verdictError(w.Admin.Kubectl(t, "get", "rosters.gitonly.dev", "cluster", "-o", "json"), allow, []string{"Application/argocd/" + name})
	})
	w.lastResort(t).Kubectl(t, "delete", "-n", "argocd", "application/"+name).Must(t)
}

func hubsApplication(name, destination, spec, status string) string {
	return fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: argocd, name: %s},
  spec: {project: default, destination: %s, %s}, status: {%s}}`, name, destination, cmp.Or(spec, "source: {repoURL: 'https://git.example.com/fleet'}"), status)
}

// syncFromHub applies an object as an Argo CD elsewhere does. ref is GROUP/KIND:NAMESPACE/NAME.
func syncFromHub(t *testing.T, hub *cluster.User, app, ref, members string) cluster.Result {
	t.Helper()
	kind, place, _ := strings.Cut(ref, ":")
	group, kind, _ := strings.Cut(kind, "/")
	namespace, name, _ := strings.Cut(place, "/")
	return hub.KubectlWithInput(t, fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s, annotations: {argocd.argoproj.io/tracking-id: "%s:%s"}}, %s}`,
		strings.TrimPrefix(group+"/v1", "/"), kind, namespace, name, app, ref, members), "apply", "--server-side", "--force-conflicts", "--field-manager=argocd-controller", "-f", "-")
}

const threeOfCheckout = `spec: {replicas: 3, selector: {matchLabels: {app: checkout}}, template: {metadata: {labels: {app: checkout}}, spec: {containers: [{name: app, image: checkout}]}}}`

// This world has Argo CD's CRDs, as a spoke may have them left over.
func TestASpokeAloneIsSafeWithNoValues(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{Controllers: true}, cluster.Values{"replicas": 1})
	hub, admin := w.ArgoCDManager(t), w.Admin.In(t, "afar")
	responder := w.User(t, "afar-oncall@example.com")
	for _, namespace := range []string{"afar", "afar-data"} {
		w.CreateNamespace(t, namespace)
	}
	responder = responder.Grant(t, "afar", "edit", cluster.Responder).In(t, "afar")
	crd := standin.Shop(t, "afar").Only(t, "CustomResourceDefinition/queues.afar.example.com")
	hub.Apply(t, crd.YAML(t))
	standin.WaitUntilServed(t, w.Client, crd[0])
	syncFromHub(t, hub, "afar", "apps/Deployment:afar/checkout", threeOfCheckout).Must(t)
	syncFromHub(t, hub, "afar", "afar.example.com/Queue:afar/orders", "spec: {}").Must(t)
	syncFromHub(t, hub, "afar", "/PersistentVolumeClaim:afar-data/orders", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}").Must(t)

	expect(t, admin, deny, "kubectl scale deploy/checkout --replicas=10", "Argo CD Application afar")
	expect(t, admin, deny, "kubectl delete -n afar-data pvc/orders")
	expect(t, admin, deny, "kubectl delete --wait=false namespace/afar-data", "afar")
	expect(t, admin, deny, "kubectl delete --wait=false crd/queues.afar.example.com")

	waitToSee(t, admin, "kubectl gitonly audit -A --app argocd/afar", "Deployment/checkout")
	expect(t, admin, allow, "kubectl gitonly break-glass crd/queues.afar.example.com --reason INC-1")
	expect(t, admin, allow, "kubectl delete --dry-run=server crd/queues.afar.example.com")

	expect(t, responder, "an error", "kubectl gitonly break-glass --app afra --reason INC-1", "afar")
	expect(t, responder, allow, "kubectl gitonly break-glass --app afar --reason INC-1")
	expect(t, responder, allow, "kubectl scale deploy/checkout --replicas=10")
	expect(t, responder, "an error", "kubectl gitonly patch --push", "--owner-context")
	expect(t, responder, "an error", "kubectl gitonly pause --app afar --reason INC-1", "--owner-context")
	expect(t, responder, allow, `kubectl patch deploy/checkout -p '{"spec":{"template":{"spec":{"nodeSelector":{"zone":"a"}}}}}'`)
	said := expect(t, responder, allow, "kubectl gitonly close --yes", "cannot tell from here").Stdout +
		expect(t, responder, allow, "kubectl gitonly status", "cannot tell from here").Stdout
	if strings.Contains(said, "WILL UNDO") || strings.Contains(said, "gitonly revert") {
		t.Errorf("the plugin takes the fix not to be in Git:\n%s", said)
	}
	expect(t, responder, allow, `kubectl patch deploy/checkout -p '{"spec":{"template":{"spec":{"nodeSelector":null}}}}'`)
}

func TestASpokeAloneKeepsWhatItCannotCheck(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{Controllers: true}, cluster.Values{"replicas": 1})
	hub, admin := w.ArgoCDManager(t), w.Admin
	pipeline := w.ServiceAccount(t, "default", "ci").Grant(t, cluster.Everywhere, cluster.Editor)
	const asArgoCD = "kubectl apply --server-side --force-conflicts --field-manager=argocd-controller -f -"
	deletion := func(object string) string { return "kubectl delete --wait=false " + object }
	t.Log("This spoke has an Argo CD of its own too.")
	w.gitops.Deploy(t, standin.ArgoCDClientSide, "local", standin.Shop(t, "local").Only(t, "Secret/checkout"))
	waitToSee(t, admin, "kubectl get rosters.gitonly.dev cluster -o json", hub.Name)

	t.Log("A namespace that the hub has made may hold its Secrets, which the guard may not list.")
	expect(t, hub, allow, "kubectl create namespace keys --dry-run=client -o yaml | kubectl apply --field-manager=argocd-controller -f -")
	syncFromHub(t, hub, "afar", "/Secret:keys/signing", "type: Opaque").Must(t)
	expectSoon(t, admin, deny, deletion("namespace/keys"), "may hold objects", "Argo CD has made it", "kubectl gitonly explain namespace/keys")
	expect(t, pipeline, deny, deletion("namespace/keys"))
	expect(t, admin, allow, "kubectl gitonly explain namespace/keys", "holds objects managed by Argo CD Application afar")
	waitToSee(t, admin, "kubectl gitonly audit -A", "may delete what Git declares")

	t.Log("So may one that was made by hand, although the hub has no object anywhere that the guard may list.")
	w.CreateNamespace(t, "by-hand")
	syncFromHub(t, hub, "afar", "/Secret:by-hand/signing", "type: Opaque").Must(t)
	expect(t, admin, deny, deletion("namespace/by-hand"), "such as Secrets", hub.Name, "noUnlinkedHubs")
	expect(t, pipeline, deny, deletion("namespace/by-hand"))
	expect(t, admin, allow, "kubectl gitonly explain namespace/by-hand", "holds objects managed by Argo CD Application afar")

	t.Log("The local Argo CD may have that account, which only an admin can know.")
	w.CreateNamespace(t, "scratch")
	report := admin.Kubectl(t, "gitonly", "doctor")
	report.ExitCode = 0
	cluster.Must(t, verdictError(report, allow, []string{"gitonly.dev/disposable=true", "noUnlinkedHubs: true"}))
	w.guard.Upgrade(t, cluster.Values{"noUnlinkedHubs": true})
	expectSoon(t, admin, allow, deletion("namespace/scratch"))
	waitToSee(t, admin, "kubectl gitonly audit -A", "noUnlinkedHubs")
	w.guard.Upgrade(t, cluster.Values{"noUnlinkedHubs": false})
	w.CreateNamespace(t, "broken")
	expectSoon(t, admin, deny, deletion("namespace/broken"))

	crd := standin.Shop(t, "afar").Only(t, "CustomResourceDefinition/queues.afar.example.com")
	syncCRD := func() { hub.KubectlWithInput(t, crd.YAML(t), strings.Fields(asArgoCD)[1:]...).Must(t) }
	syncCRD()
	standin.WaitUntilServed(t, w.Client, crd[0])

	t.Log("A hub's CRD has no mark. It is guarded, and a fix to it holds.")
	const edit = `kubectl patch crd/queues.afar.example.com --type=merge -p '{"spec":{"names":{"shortNames":["qu"]}}}'`
	crd = crd.Patch(t, "CustomResourceDefinition/queues.afar.example.com", "spec: {names: {shortNames: [q]}}")
	syncCRD()
	expect(t, admin, deny, edit, "Argo CD Application (name unknown), which may be on a hub with no link")
	expect(t, admin, allow, "kubectl gitonly explain crd/queues.afar.example.com", "name unknown")
	expect(t, admin, allow, "kubectl gitonly break-glass crd/queues.afar.example.com --reason INC-1")
	expect(t, admin, allow, edit)
	syncCRD()
	expect(t, admin, allow, "kubectl get crd/queues.afar.example.com -o jsonpath={.spec.names.shortNames}", `["qu"]`)
	waitToSee(t, admin, "kubectl gitonly status -A", "cannot tell from here")
	expect(t, admin, allow, "kubectl gitonly close --yes crd/queues.afar.example.com")

	t.Log("The guard may not list a Queue either. Someone who may can look, and say that a namespace may go.")
	w.CreateNamespace(t, "queues")
	syncFromHub(t, hub, "afar", "afar.example.com/Queue:queues/orders", "spec: {}").Must(t)
	expect(t, admin, deny, deletion("namespace/queues"), "may not list every kind")
	expect(t, admin, allow, "kubectl gitonly explain namespace/queues", "holds objects managed by Argo CD Application afar")
	tenant := w.User(t, "tenant@example.com").Grant(t, "queues", "admin")
	expect(t, tenant, allow, "kubectl gitonly explain namespace/queues", "You could not list", "does not show that it holds nothing from Git")
	w.CreateNamespace(t, "preview")
	_, advice, _ := strings.Cut(expect(t, pipeline, deny, deletion("namespace/preview")).Stderr, "If nothing in it is from Git: ")
	expect(t, admin, allow, "kubectl gitonly explain namespace/preview", "the guard may deny its deletion", "You could list all that it holds")
	expect(t, pipeline, allow, strings.Split(advice, "\n")[0])
	expect(t, admin, allow, "kubectl gitonly explain namespace/preview", "Neither Argo CD nor Flux manages it")
	expect(t, pipeline, allow, deletion("namespace/preview"))

	t.Log("That does not excuse what the guard can see. If a list fails, a window is a way through too.")
	expect(t, admin, allow, "kubectl annotate namespace/queues gitonly.dev/disposable=true")
	w.guard.Upgrade(t, cluster.Values{"rbac": cluster.Values{"readGroups": []string{"afar.example.com", "broken.example.com"}}})
	expectSoon(t, admin, deny, deletion("namespace/queues"), "managed by Argo CD Application afar")
	breakListsIn(t, w, "broken")
	expectSoon(t, admin, deny, deletion("namespace/broken"), "could not list")
	expect(t, pipeline, deny, deletion("namespace/broken"), "could not list")
	for _, namespace := range []string{"broken", "keys"} {
		expect(t, admin, allow, "kubectl gitonly break-glass namespace/"+namespace+" --reason INC-2")
		expect(t, admin, allow, deletion("namespace/"+namespace))
	}
	waitToSee(t, admin, "kubectl gitonly audit -A", "INC-2")
	expect(t, admin, allow, "kubectl gitonly status -A")

	t.Log("An engine that was retired looks the same, until its entries are cleared.")
	expect(t, w.lastResort(t), allow, `kubectl patch crd/queues.afar.example.com --type=merge -p '{"metadata":{"managedFields":[{}]}}'`, "emergency group")
	expect(t, admin, allow, strings.Replace(edit, "qu\"", "que\"", 1))
	if log := w.guard.Log(); strings.Contains(log, "panic") {
		t.Error(log)
	}
}

// breakListsIn stores an object that the API server can no longer convert, so that the list of its kind fails.
func breakListsIn(t *testing.T, w *world, namespace string) {
	t.Helper()
	const version = "{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object}}}"
	definition := func(versions, conversion string) string {
		return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: relics.broken.example.com},
  spec: {group: broken.example.com, scope: Namespaced, names: {kind: Relic, plural: relics}, versions: [` + versions + "], conversion: " + conversion + "}}"
	}
	w.Admin.Apply(t, definition(fmt.Sprintf(version, "v1", true), "{strategy: None}"))
	waitToSee(t, w.Admin, `echo '{"apiVersion": "broken.example.com/v1", "kind": "Relic", "metadata": {"name": "old"}}' | kubectl apply -n `+namespace+" -f -", "old")
	w.Admin.Apply(t, definition(fmt.Sprintf(version, "v1", true)+", "+fmt.Sprintf(version, "v2", false),
		"{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: absent}}}}"))
}

// These engines are only played: by their identities, and by where their owners live.
func TestManagedEnginesNeedTheOneValueThatDoctorGives(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"mode": "warn", "replicas": 1})
	role := func(name, session string) *cluster.User {
		return w.User(t, "arn:aws:sts::111122223333:assumed-role/"+name+"/"+session, "system:masters")
	}
	engines := map[string]*cluster.User{
		"eks-spoke": role("hub", "1700000001"), "eks-managed": role("argocd-capability", "aws-go-sdk-17"),
		"akuity": w.ServiceAccount(t, "akuity", "argocd-application-controller").Grant(t, cluster.Everywhere, cluster.Editor),
	}
	// EKS's managed Argo CD keeps its Applications in the cluster, and knows even that by its ARN.
	w.Admin.Apply(t, hubsApplication("eks-managed", `{server: "arn:aws:eks:eu-west-1:111122223333:cluster/prod"}`, "",
		"resources: [{group: apps, version: v1, kind: Deployment, namespace: eks-managed, name: checkout, status: Synced}]"))
	sync := func(app string, replicas int) cluster.Result {
		return syncFromHub(t, engines[app], app, "apps/Deployment:"+app+"/checkout", strings.Replace(threeOfCheckout, "3", strconv.Itoa(replicas), 1))
	}
	for app := range engines {
		w.CreateNamespace(t, app)
		sync(app, 3).Must(t)
		// Akuity's account has a controller's name and cluster-wide rights, so the guard comes to recognise it.
		if err := verdictError(sync(app, 4), warn, []string{"identities.engines"}); err != nil && app != "akuity" {
			t.Error(err)
		}
	}
	aks := w.shopOf(t, standin.Flux, "")
	applier := w.ServiceAccount(t, standin.FluxNamespace, "flux-applier").Grant(t, cluster.Everywhere, cluster.Editor).In(t, aks.Namespace)
	const applierSyncs = "kubectl set env deploy/checkout --field-manager=kustomize-controller BANNER="
	expect(t, applier, warn, applierSyncs+"one", "would deny")
	w.Admin.In(t, standin.FluxNamespace).Apply(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: kustomize-controller}, `+strings.Replace(threeOfCheckout,
		"containers: [{name: app, image: checkout}]", "serviceAccountName: kustomize-controller, containers: [{name: manager, image: fluxcd/kustomize-controller, args: [--default-service-account=flux-applier]}]", 1)+"}")

	identities := []string{"arn:aws:sts::111122223333:assumed-role/hub/*", "arn:aws:sts::111122223333:assumed-role/argocd-capability/*"}
	cluster.Eventually(t, func() error {
		report := w.Admin.Kubectl(t, "gitonly", "doctor")
		report.ExitCode = 0
		return verdictError(report, allow, append(identities, "A hub manages this cluster", "defaultServiceAccount: flux-applier"))
	})
	w.guard.Upgrade(t, cluster.Values{
		"mode": "enforce", "identities": cluster.Values{"engines": identities}, "flux": cluster.Values{"defaultServiceAccount": "flux-applier"},
	})
	expectSoon(t, applier, allow, applierSyncs+"two")
	engines["eks-spoke"] = role("hub", "1700000002")
	for app := range engines {
		if err := verdictError(sync(app, 5), allow, nil); err != nil {
			t.Error(err)
		}
		expect(t, w.Admin, deny, "kubectl scale deploy/checkout --replicas=9 -n "+app, app)
		expect(t, w.Admin, deny, "kubectl delete --wait=false namespace/"+app)
	}
}
