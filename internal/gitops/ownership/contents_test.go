package ownership_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
	"gitonly.dev/gitonly/internal/slice"
)

const (
	hubsUser    = "system:serviceaccount:kube-system:argocd-manager"
	hubsAccount = `{apiVersion: gitonly.dev/v1alpha1, kind: Roster, metadata: {name: cluster}, hubAccounts: ["` + hubsUser + `"]}`
)

// linkAs is the Hub of an Argo CD whose last heartbeat has that age.
func linkAs(identity string, age time.Duration) string {
	return fmt.Sprintf(`{apiVersion: gitonly.dev/v1alpha1, kind: Hub, metadata: {name: a, managedFields: [{manager: gitonly-link, time: %[2]q}]},
  spec: {name: central, engine: Argo CD, identity: %[1]q, heartbeat: %[2]q, since: %[2]q}}`, identity, time.Now().Add(-age).UTC().Format(time.RFC3339))
}

const (
	queue    = "{apiVersion: example.com/v1, kind: Queue, metadata: {namespace: shop, name: orders}}"
	queues   = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: queues.example.com}, spec: {group: example.com, names: {kind: Queue, plural: queues}}}"
	harmless = ""
)

// asTheGuard may not list Secrets or Queues, and has one of each in the namespace shop.
func asTheGuard(t *testing.T, objects ...string) *ownershiptest.Cluster {
	t.Helper()
	cluster := ownershiptest.New(t, append(objects, queue, "{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: key}}")...)
	cluster.Forbidden = []string{"secrets", "queues"}
	return cluster
}

// expectDoubt wants no owner to be named.
func expectDoubt(t *testing.T, name string, cluster *ownershiptest.Cluster, container, why string) {
	t.Helper()
	management, err := cluster.ResolveDeletion(t.Context(), ownershiptest.Subject(t, container))
	unchecked, isUnchecked := errors.AsType[*ownership.UncheckedError](err)
	if management != nil || isUnchecked != (why != harmless) || isUnchecked && !strings.Contains(unchecked.Why, why) {
		t.Errorf("%s: got %s, and %v; want %q", name, describe(management), err, why)
	}
}

func namespaceBy(name, manager string) string {
	return object("Namespace", "name: "+name+", managedFields: [{manager: "+manager+"}]")
}

func configMapOf(app string) string {
	return object("ConfigMap", `namespace: other, name: `+app+`, annotations: {argocd.argoproj.io/tracking-id: "`+app+`:/ConfigMap:other/`+app+`"}`)
}

// appTo is an Application that has deployed configMapOf(name) to a cluster.
func appTo(cluster, name string) string {
	return ownershiptest.Application(name, "{name: "+cluster+"}", "{kind: ConfigMap, namespace: other, name: "+name+", status: Synced}")
}

func TestADeletionIsHarmlessOnlyIfNothingHidesAHubsObjects(t *testing.T) {
	byHand, byArgoCD := namespaceBy("shop", "kubectl-create"), namespaceBy("shop", "argocd-controller")
	disposable := func(value string) string {
		return object("Namespace", `name: shop, annotations: {gitonly.dev/disposable: "`+value+`"}`)
	}
	argoCD, flux, marked := appTo("in-cluster", "local"), ownershiptest.FluxOwner("Kustomization"), configMapOf("afar")
	byHelmController := namespaceBy("other", "helm-controller")
	const hubsAccountIs, hubsMark = "kube-system:argocd-manager passes as an engine", "has the mark of Argo CD Application afar"
	for name, test := range map[string]struct {
		cluster                []string
		container, broken, why string
	}{
		"a cluster with its own engine":    {[]string{argoCD}, byHand, "", harmless},
		"and leftovers of an old app":      {[]string{argoCD, marked}, byHand, "", harmless},
		"a usual kind is not listed there": {[]string{argoCD}, byHand, "configmaps", "could not list"},
		"another kind is not listed there": {[]string{argoCD}, byHand, "queues", harmless},
		"the local Argo CD made it":        {[]string{argoCD, byArgoCD}, byArgoCD, "", harmless},
		"and has no app any more":          {[]string{byArgoCD, ownershiptest.Roster("Application/argocd/local")}, byArgoCD, "", harmless},

		"a cluster with no app":                   {nil, byHand, "", "such as Secrets. This cluster has no app"},
		"a hub's account":                         {[]string{hubsAccount}, byHand, "", hubsAccountIs},
		"a hub's account, beside another engine":  {[]string{flux, hubsAccount}, byHand, "", hubsAccountIs},
		"a hub's account, beside the same engine": {[]string{argoCD, hubsAccount}, byHand, "", hubsAccountIs},
		"and that engine has spokes of its own":   {[]string{appTo("east", "east"), hubsAccount}, byHand, "", hubsAccountIs},
		"that account is a link's":                {[]string{hubsAccount, linkAs(hubsUser, 0)}, byHand, "", harmless},
		"and it has made the namespace":           {[]string{hubsAccount, linkAs(hubsUser, 0)}, byArgoCD, "", harmless},
		"and that link is down":                   {[]string{hubsAccount, linkAs(hubsUser, time.Hour)}, byHand, "", "has been silent"},

		"an Argo CD that deploys to itself from outside": {[]string{appTo("self", "own"), configMapOf("own"), hubsAccount}, byHand, "", harmless},
		"and a hub that shares its account":              {[]string{appTo("self", "own"), configMapOf("own"), hubsAccount, marked}, byHand, "", hubsMark},

		"a hub's Argo CD made it":              {[]string{flux}, byArgoCD, "", "Argo CD has made it"},
		"a hub's Helm controller made it":      {[]string{argoCD}, namespaceBy("shop", "helm-controller"), "", "Flux has made it"},
		"a hub's or the local Argo CD made it": {[]string{argoCD, hubsAccount}, byArgoCD, "", "Argo CD has made it"},
		"a hub's Helm controller made another": {[]string{argoCD, writtenByFlux("ConfigMap", "namespace: other, name: settings", may), byHelmController}, byHand, "", "has the mark of Flux"},
		"a retired engine made another":        {[]string{argoCD, byHelmController}, byHand, "", harmless},
		"and the local one has leftovers":      {[]string{argoCD, marked, byHelmController}, byHand, "", harmless},

		"it is said to be disposable": {[]string{hubsAccount}, disposable("True"), "configmaps", harmless},
		"it is said not to be":        {[]string{hubsAccount}, disposable("false"), "", hubsAccountIs},

		"a CRD whose list fails":               {[]string{argoCD}, queues, "queues", "could not list"},
		"a hidden CRD, beside a hub's mark":    {[]string{argoCD, marked}, queues, "", hubsMark},
		"a hidden CRD, beside a hub's account": {[]string{flux, hubsAccount}, queues, "", "may not list queues.example.com, unless the chart's value rbac.readGroups"},
		"a hidden CRD, with no such mark":      {[]string{argoCD}, queues, "", harmless},
		"a hidden CRD, with marks unchecked":   {[]string{argoCD}, queues, "configmaps", "did not get to its end"},
	} {
		cluster := asTheGuard(t, test.cluster...)
		cluster.Forbidden, cluster.Broken = slice.Without(cluster.Forbidden, func(resource string) bool { return resource == test.broken }), []string{test.broken}
		expectDoubt(t, name, cluster, test.container, test.why)
	}
}

func TestWhoeverMayListEveryKindHasNoDoubt(t *testing.T) {
	for _, container := range []string{namespaceBy("shop", "argocd-controller"), queues} {
		cluster := asTheGuard(t, hubsAccount, configMapOf("afar"))
		cluster.Forbidden = nil
		expectDoubt(t, container, cluster, container, harmless)
	}
}

func TestASearchForAHubsMarksThatFailsIsADoubt(t *testing.T) {
	cluster := asTheGuard(t, appTo("self", "own"), configMapOf("own"), hubsAccount)
	cluster.BrokenEverywhere = []string{"services"}
	expectDoubt(t, "a Namespace", cluster, object("Namespace", "name: shop"), "did not get to its end")
}

func TestAnAdminsWordEndsTheDoubtAboutAnUnlinkedHubOnly(t *testing.T) {
	byArgoCD := namespaceBy("shop", "argocd-controller")
	for why, objects := range map[string][]string{
		harmless:          {hubsAccount, configMapOf("afar")},
		"has been silent": {hubsAccount, linkAs(hubsUser, time.Hour)},
	} {
		cluster := asTheGuard(t, objects...)
		cluster.Config.NoUnlinkedHubs = true
		expectDoubt(t, "a Namespace", cluster, byArgoCD, why)
		expectDoubt(t, "a CRD", cluster, queues, why)
	}
}

func TestHiddenObjectsOfAnAppThatKnowsThisClusterByAnotherName(t *testing.T) {
	orders := ownershiptest.Application("orders", "{name: prod}", "{group: example.com, kind: Queue, namespace: shop, name: orders, status: Synced}")
	unsynced := strings.Replace(appTo("prod", "web"), "Synced", "OutOfSync", 1)
	withoutGit := strings.Replace(orders, "status: Synced", "status: Unknown, requiresPruning: true", 1)
	var fleet []string
	for i := range 30 {
		spoke := fmt.Sprint("spoke-", i)
		fleet = append(fleet, appTo(spoke, spoke), strings.NewReplacer("prod", spoke, "argocd, name: orders", "argocd, name: orders-"+spoke).Replace(orders))
	}
	for _, container := range []string{object("Namespace", "name: shop"), queues} {
		for name, apps := range map[string][]string{
			"another app of its destination is here": {orders},
			"and a third has no object here":         {orders, appTo("prod", "absent")},
			"among many other destinations":          append([]string{orders}, fleet...),
			"it cannot reach Git":                    {withoutGit},
			"nor can one that is known to be local":  {strings.Replace(withoutGit, "prod", "in-cluster", 1)},
		} {
			management, err := asTheGuard(t, append(apps, appTo("prod", "web"), configMapOf("web"))...).ResolveDeletion(t.Context(), ownershiptest.Subject(t, container))
			if got := describe(management); got != "container by orders, with contents" || err != nil {
				t.Errorf("%s: got %s, and %v", name, got, err)
			}
		}
		unsearched := asTheGuard(t, orders, appTo("prod", "web"))
		unsearched.BrokenEverywhere = []string{"configmaps"}
		expectDoubt(t, "the marks are not searched", unsearched, container, "may be this cluster")
		expectDoubt(t, "many other destinations", asTheGuard(t, fleet...), container, harmless)
		const mayBeHere = "Application argocd/orders declares such objects, and its destination may be this cluster"
		expectDoubt(t, "that app is elsewhere", asTheGuard(t, orders, appTo("prod", "web")), container, harmless)
		expectDoubt(t, "that app may never have synced", asTheGuard(t, orders, unsynced), container, mayBeHere)
		expectDoubt(t, "only another destination is elsewhere", asTheGuard(t, orders, appTo("dev", "web")), container, mayBeHere)
	}
}

func TestAnUnmarkedCRDIsAHubsUnlessAllOwnersOfItsEngineAreKnown(t *testing.T) {
	crdBy := func(manager string) string {
		return object("CustomResourceDefinition", "name: queues.example.com, managedFields: [{manager: "+manager+"}]")
	}
	expectDeletions(t, map[string]deletion{
		"on a spoke":                             {nil, crdBy("argocd-controller"), "managed by "},
		"beside another engine":                  {[]string{ownershiptest.FluxOwner("Kustomization")}, crdBy("argocd-controller"), "managed by "},
		"installed by hand":                      {nil, crdBy("helm"), "unmanaged"},
		"left behind by a local one":             {[]string{ownershiptest.Application("local", "{name: in-cluster}", "")}, crdBy("argocd-controller"), "unmanaged"},
		"beside a local one and a hub's account": {[]string{ownershiptest.Application("local", "{name: in-cluster}", ""), hubsAccount}, crdBy("argocd-controller"), "managed by "},
		"and by one with no app left":            {[]string{ownershiptest.Roster("Application/argocd/local")}, crdBy("argocd-controller"), "unmanaged"},
	})
}

func TestAnEngineThatTheSettingsNameIsAHubsUnlessAnAppHereUsesIt(t *testing.T) {
	impersonating := strings.Replace(ownershiptest.FluxOwner("Kustomization"), "flux-system, name: shop, generation: 1},", "team, name: shop}, spec: {serviceAccountName: deployer},", 1)
	leftover := ownershiptest.Subject(t, object("CustomResourceDefinition", "name: others.example.com, managedFields: [{manager: kustomize-controller}]"))
	for identity, isLocal := range map[string]bool{
		"system:serviceaccount:team:deployer":          true,
		"system:serviceaccount:*:deployer":             true,
		"system:serviceaccount:flux-system:odd-name":   true,
		"system:serviceaccount:argocd:odd-name":        false,
		"system:serviceaccount:kube-system:deployer":   false,
		"arn:aws:sts::111122223333:assumed-role/hub/*": false,
		"group:hubs": false,
	} {
		cluster, beside := asTheGuard(t, impersonating), asTheGuard(t, impersonating, configMapOf("afar"))
		cluster.Config.Identities.Engines, beside.Config.Identities.Engines = []string{identity}, []string{identity}
		why := identity + " passes as an engine"
		if isLocal {
			why = harmless
		}
		expectDoubt(t, identity, cluster, object("Namespace", "name: shop"), why)
		expectDoubt(t, identity+", beside a hub's mark", beside, object("Namespace", "name: shop"), "a hub with no link")
		if management, _ := cluster.Resolve(t.Context(), leftover); (management == nil) != isLocal {
			t.Errorf("%s: an unmarked CRD is %s", identity, describe(management))
		}
	}
}

func TestAnEntryThatALinkMayUseIsNoSignOfAnotherHub(t *testing.T) {
	for entry, why := range map[string]string{
		"arn:aws:sts::*:assumed-role/hub/*": harmless, "group:hubs": harmless, "arn:aws:sts::*:assumed-role/other/*": "passes as an engine",
	} {
		cluster := asTheGuard(t, linkAs("arn:aws:sts::111122223333:assumed-role/hub/*", 0))
		cluster.Config.Identities.Engines = []string{entry}
		expectDoubt(t, entry, cluster, object("Namespace", "name: shop"), why)
	}
}

func TestNamespacesOfARetiredEngineAreASignOfAHubUntilAnAdminSaysOtherwise(t *testing.T) {
	cluster := asTheGuard(t, appTo("in-cluster", "local"), namespaceBy("other", "helm-controller"))
	if sign := cluster.SignOfHub(t.Context()); !strings.Contains(sign, "Flux has made Namespaces") {
		t.Errorf("got %q", sign)
	}
	if cluster.Config.NoUnlinkedHubs = true; cluster.SignOfHub(t.Context()) != "" {
		t.Error("the value does not end it")
	}
}
