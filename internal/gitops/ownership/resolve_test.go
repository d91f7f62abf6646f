package ownership_test

import (
	"fmt"
	"testing"

	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

// describe reads like "managed by shop, a hook".
func describe(management *ownership.Management) string {
	if management == nil {
		return "unmanaged"
	}
	text := fmt.Sprintf("%s by %s", management.Relation, management.Owner.Name)
	if management.Hook {
		text += ", a hook"
	}
	if management.HoldsManaged {
		text += ", with contents"
	}
	return text
}

func object(kind, metadata string) string {
	version := map[string]string{
		"Deployment": "apps/v1", "ClusterRole": "rbac.authorization.k8s.io/v1", "ClusterIssuer": "cert-manager.io/v1",
		"RoleBinding": "rbac.authorization.k8s.io/v1", "ClusterRoleBinding": "rbac.authorization.k8s.io/v1",
		"CustomResourceDefinition": "apiextensions.k8s.io/v1", "Application": "argoproj.io/v1alpha1", "ConfigMap": "v1", "Namespace": "v1",
	}[kind]
	return "{apiVersion: " + version + ", kind: " + kind + ", metadata: {" + metadata + "}}"
}

type deletion struct {
	cluster       []string
	subject, want string
}

func expectDeletions(t *testing.T, tests map[string]deletion) {
	t.Helper()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			management, err := ownershiptest.New(t, test.cluster...).ResolveDeletion(t.Context(), ownershiptest.Subject(t, test.subject))
			if got := describe(management); got != test.want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, test.want)
			}
		})
	}
}

func TestAHubMayTrackByAnotherLabelThanTheLocalArgoCD(t *testing.T) {
	labelled := func(kind, app, manager string) string {
		return object(kind, `name: web, labels: {app.kubernetes.io/instance: `+app+`},
  managedFields: [{manager: `+manager+`, fieldsV1: {"f:metadata": {"f:labels": {"f:app.kubernetes.io/instance": {}}}}}]`)
	}
	for _, data := range []string{"{application.resourceTrackingMethod: annotation}", "{application.instanceLabelKey: argocd.argoproj.io/instance}"} {
		local := []string{"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: argocd, name: argocd-cm}, data: " + data + "}", ownershiptest.Application("local", "{name: in-cluster}", "")}
		spoke := append([]string{hubsAccount}, local...)
		expectDeletions(t, map[string]deletion{
			"with no hint at a hub": {local, labelled("PersistentVolume", "afar", "argocd-controller"), "unmanaged"},
			"a hub's":               {spoke, labelled("PersistentVolume", "afar", "argocd-controller"), "managed by afar"},
			"a local app's old one": {spoke, labelled("PersistentVolume", "local", "argocd-controller"), "unmanaged"},
			"a Helm release's":      {spoke, labelled("PersistentVolume", "afar", "helm"), "unmanaged"},
		})
		if management, _ := ownershiptest.New(t, spoke...).Resolve(t.Context(), ownershiptest.Subject(t, labelled("Namespace", "afar", "argocd-controller"))); management != nil {
			t.Errorf("a Namespace is %s", describe(management))
		}
	}
}

func TestOnlyWhatItsOwnerRunsAsAHookIsOne(t *testing.T) {
	argo := []string{ownershiptest.Application("shop", "{name: in-cluster}", "")}
	underArgo := func(annotations string) string {
		return object("ConfigMap", `namespace: shop, name: a, annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:shop/a", `+annotations+"}")
	}
	underFlux := func(labels, hook string) string {
		return object("ConfigMap", "namespace: shop, name: a, labels: {"+labels+`}, annotations: {helm.sh/hook: "`+hook+`", argocd.argoproj.io/hook: Sync}`)
	}
	expectDeletions(t, map[string]deletion{
		"Argo CD's own":                 {argo, underArgo("argocd.argoproj.io/hook: PreSync"), "managed by shop, a hook"},
		"Helm's, under Argo CD":         {argo, underArgo("helm.sh/hook: pre-install"), "managed by shop, a hook"},
		"crd-install, under Argo CD":    {argo, underArgo("helm.sh/hook: crd-install"), "managed by shop"},
		"Helm's, which Argo CD skips":   {argo, underArgo("helm.sh/hook: pre-install, argocd.argoproj.io/hook: Skip"), "managed by shop"},
		"Helm's, under a HelmRelease":   {[]string{ownershiptest.FluxOwner("HelmRelease")}, underFlux(ownershiptest.HelmReleaseLabels, "pre-install, Pre-Upgrade"), "managed by shop, a hook"},
		"Argo CD's, under Flux":         {[]string{ownershiptest.FluxOwner("HelmRelease", "shop_a__ConfigMap")}, underFlux(ownershiptest.HelmReleaseLabels, "crd-install"), "managed by shop"},
		"Helm's, under a Kustomization": {[]string{ownershiptest.FluxOwner("Kustomization", "shop_a__ConfigMap")}, underFlux(ownershiptest.KustomizationLabels, "pre-install"), "managed by shop"},
		"one that a Kustomization dropped": {
			[]string{ownershiptest.FluxOwner("Kustomization")}, underFlux(ownershiptest.KustomizationLabels, "pre-install"), "orphan by shop",
		},
	})
}

func TestANamespacesContentsCountWhateverItsOwnStanding(t *testing.T) {
	marked := object("Namespace", "name: shop, labels: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent, "+ownershiptest.KustomizationLabels+"}")
	holding := func(ids ...string) []string { return []string{ownershiptest.FluxOwner("Kustomization", ids...)} }
	expectDeletions(t, map[string]deletion{
		"unmanaged":        {holding("shop_a__ConfigMap"), object("Namespace", "name: shop"), "container by shop, with contents"},
		"ignored":          {holding("shop_a__ConfigMap", "_shop__Namespace"), marked, "managed by shop, with contents"},
		"dropped from Git": {holding("shop_a__ConfigMap"), marked, "container by shop, with contents"},
		"empty":            {holding("other_a__ConfigMap"), marked, "orphan by shop"},
		"named only by a ClusterRole": {
			[]string{ownershiptest.FluxOwner("HelmRelease", "shop_a_rbac.authorization.k8s.io_ClusterRole")}, object("Namespace", "name: shop"), "unmanaged",
		},
	})
}

func TestAClusterScopedObjectIsListedUnderAnyNamespace(t *testing.T) {
	release := []string{ownershiptest.FluxOwner("HelmRelease", "shop_a_rbac.authorization.k8s.io_ClusterRole", "shop_a_cert-manager.io_ClusterIssuer", "shop_a__ConfigMap")}
	labels := "labels: {" + ownershiptest.HelmReleaseLabels + "}"
	expectDeletions(t, map[string]deletion{
		"a built-in kind":             {release, object("ClusterRole", "name: a, "+labels), "managed by shop"},
		"a custom kind":               {release, object("ClusterIssuer", "name: a, "+labels), "managed by shop"},
		"another name":                {release, object("ClusterIssuer", "name: b, "+labels), "orphan by shop"},
		"not so for a namespaced one": {release, object("ConfigMap", "namespace: other, name: a, "+labels), "orphan by shop"},
	})
}

func TestAnApplicationThatKnowsThisClusterByAnotherName(t *testing.T) {
	const (
		crd = "{group: apiextensions.k8s.io, kind: CustomResourceDefinition, name: queues.example.com, status: Synced}"
		web = ", {group: apps, kind: Deployment, namespace: shop, name: web, status: Synced}"
	)
	prod, onlyCRDs := ownershiptest.Application("prod", "{name: prod}", crd+web), ownershiptest.Application("crds", `{server: "https://prod.example.com"}`, crd)
	webOf := func(app string) string {
		return object("Deployment", `namespace: shop, name: web, annotations: {argocd.argoproj.io/tracking-id: "`+app+`:apps/Deployment:shop/web"}`)
	}
	crdBy := func(manager string) string {
		return object("CustomResourceDefinition", "name: queues.example.com, managedFields: [{manager: "+manager+"}]")
	}
	namespace := object("Namespace", "name: shop")
	expectDeletions(t, map[string]deletion{
		"its CRD":                         {[]string{prod, webOf("prod")}, crdBy("argocd-controller"), "managed by prod"},
		"its CRD, with nothing beside it": {[]string{onlyCRDs}, crdBy("argocd-controller"), "managed by crds"},
		"its Namespace":                   {[]string{prod, webOf("prod")}, namespace, "container by prod, with contents"},
		"among a hub's other spokes": {
			[]string{ownershiptest.Application("dev", "{name: dev}", crd+web), prod, webOf("prod")}, crdBy("argocd-controller"), "managed by prod",
		},
		"a hub's own CRD of that name":       {[]string{onlyCRDs}, crdBy("helm"), "unmanaged"},
		"a hub's leftover CRD of that name":  {[]string{prod}, crdBy("argocd-controller"), "unmanaged"},
		"a hub's own Namespace of that name": {[]string{prod, object("Deployment", "namespace: shop, name: web")}, namespace, "unmanaged"},
	})
}

func TestAHubReadsFewObjectsHoweverManySpokesItHas(t *testing.T) {
	var apps []string
	for i := range 100 {
		apps = append(apps, ownershiptest.Application(fmt.Sprint("spoke", i), "{name: spoke}", fmt.Sprintf(
			"{group: apiextensions.k8s.io, kind: CustomResourceDefinition, name: queues.example.com, status: Synced}, {kind: Service, namespace: shop, name: web%d, status: Synced}", i)))
	}
	hub := ownershiptest.New(t, apps...)
	if management, _ := hub.ResolveDeletion(t.Context(), ownershiptest.Subject(t, object("Namespace", "name: shop"))); management != nil || hub.Reads != 0 {
		t.Errorf("a Namespace is %s after %d reads", describe(management), hub.Reads)
	}
	crd := ownershiptest.Subject(t, object("CustomResourceDefinition", "name: queues.example.com, managedFields: [{manager: argocd-controller}]"))
	if _, _ = hub.Resolve(t.Context(), crd); hub.Reads != 8 {
		t.Errorf("a CRD takes %d reads", hub.Reads)
	}
}

func applicationSet(spec string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {namespace: argocd, name: fleet}, spec: {" + spec + "}}"
}

var generated = object("Application", "namespace: argocd, name: shop-eu, ownerReferences: [{kind: ApplicationSet, name: fleet}]")

func TestWhetherAnApplicationSetStillGeneratesAnApplication(t *testing.T) {
	const keeps = "syncPolicy: {applicationsSync: create-update}, "
	list := func(name, elements string) string {
		return `template: {metadata: {name: "` + name + `"}}, generators: [{list: {elements: [` + elements + "]}}]"
	}
	for name, test := range map[string]struct {
		spec         string
		want         ownership.Relation
		neverDeletes bool
	}{
		"in its list":                    {keeps + list("shop-{{region}}", "{region: us}, {region: eu}"), ownership.Managed, false},
		"gone from its list":             {keeps + list("shop-{{ .region }}", "{region: us}"), ownership.Orphan, false},
		"a name that takes a function":   {keeps + list("shop-{{ .region | lower }}", "{region: US}"), ownership.Managed, true},
		"a generator that reads Git":     {keeps + "generators: [{git: {repoURL: url}}]", ownership.Managed, true},
		"one that deletes its leftovers": {"generators: [{clusters: {}}]", ownership.Managed, false},
	} {
		management, _ := ownershiptest.New(t, applicationSet(test.spec)).Resolve(t.Context(), ownershiptest.Subject(t, generated))
		if management.Relation != test.want || management.NeverDeletes != test.neverDeletes {
			t.Errorf("%s: got %s, and NeverDeletes is %t", name, management.Relation, management.NeverDeletes)
		}
	}
}

func TestAGeneratorsObjectsAreChangedWhereTheGeneratorIs(t *testing.T) {
	fromGit := applicationSet(`generators: [{matrix: {generators: [{git: {repoURL: "https://a:b@git.example.com/apps", revision: main}}]}}]`)
	root := ownershiptest.Application("root", "{name: in-cluster}", `{group: argoproj.io, kind: ApplicationSet, namespace: argocd, name: fleet, status: Synced},
    {group: fluxcd.controlplane.io, kind: ResourceSet, namespace: flux-system, name: shop, status: Synced}`)
	for name, test := range map[string]deletion{
		"a Git generator":          {[]string{fromGit}, generated, "[https://git.example.com/apps, revision main]"},
		"an ApplicationSet in Git": {[]string{fromGit, root}, generated, "[https://git.example.com/root, revision HEAD https://git.example.com/apps, revision main]"},
		"a ResourceSet in Git": {
			[]string{ownershiptest.FluxOwner("ResourceSet", "shop_a__ConfigMap"), root}, object("ConfigMap", "namespace: shop, name: a, labels: {"+ownershiptest.ResourceSetLabels+"}"),
			"[https://git.example.com/root, revision HEAD]",
		},
	} {
		if management, _ := ownershiptest.New(t, test.cluster...).Resolve(t.Context(), ownershiptest.Subject(t, test.subject)); fmt.Sprint(management.Sources) != test.want {
			t.Errorf("%s: got %v", name, management.Sources)
		}
	}
}
