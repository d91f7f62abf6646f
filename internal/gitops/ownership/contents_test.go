package ownership_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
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

func TestADeletionIsHarmlessOnlyIfNothingHidesAHubsObjects(t *testing.T) {
	const (
		queue    = "{apiVersion: example.com/v1, kind: Queue, metadata: {namespace: shop, name: orders}}"
		crd      = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: queues.example.com}, spec: {group: example.com, names: {kind: Queue, plural: queues}}}"
		harmless = ""
	)
	namespaceBy := func(name, manager string) string {
		return object("Namespace", "name: "+name+", managedFields: [{manager: "+manager+"}]")
	}
	byHand, byArgoCD := namespaceBy("shop", "kubectl-create"), namespaceBy("shop", "argocd-controller")
	disposable := func(value string) string {
		return object("Namespace", `name: shop, annotations: {gitonly.dev/disposable: "`+value+`"}`)
	}
	marked := object("ConfigMap", `namespace: other, name: a, annotations: {argocd.argoproj.io/tracking-id: "afar:/ConfigMap:other/a"}`)
	argoCD, flux := ownershiptest.Application("local", "{name: in-cluster}", ""), ownershiptest.FluxOwner("Kustomization")
	const hidden = "These could not be listed: queues.example.com."
	for name, test := range map[string]struct {
		cluster                           []string
		container, forbidden, broken, why string
	}{
		"an empty namespace":                        {nil, byHand, "secrets", "", harmless},
		"a usual kind is not listed":                {[]string{argoCD}, byHand, "", "configmaps", "could not list"},
		"another kind is not listed, on a spoke":    {[]string{queue}, byHand, "", "queues", "could not list"},
		"and beside a local engine":                 {[]string{queue, argoCD}, byHand, "", "queues", harmless},
		"and beside one, with a hub's namespace":    {[]string{queue, flux, namespaceBy("other", "argocd-controller")}, byHand, "", "queues", "could not list"},
		"a hub's Argo CD made it":                   {[]string{flux}, byArgoCD, "", "", "Argo CD has made it"},
		"a hub's Helm controller made it":           {[]string{argoCD}, namespaceBy("shop", "helm-controller"), "", "", "Flux has made it"},
		"a hub's or the local Argo CD made it":      {[]string{argoCD, hubsAccount}, byArgoCD, "", "", "Argo CD has made it"},
		"only Secrets are hidden":                   {[]string{object("Secret", "namespace: other, name: a"), hubsAccount}, byHand, "secrets", "", harmless},
		"a hub's Helm controller made another":      {[]string{queue, argoCD, marked, namespaceBy("other", "helm-controller")}, byHand, "queues", "", hidden},
		"a retired engine made another":             {[]string{queue, argoCD, namespaceBy("other", "helm-controller")}, byHand, "queues", "", harmless},
		"the local Argo CD made it":                 {[]string{queue, argoCD, byArgoCD}, byArgoCD, "queues", "", harmless},
		"and has no app any more":                   {[]string{queue, byArgoCD, ownershiptest.Roster("Application/argocd/local")}, byArgoCD, "queues", "", harmless},
		"a hub's account, beside another engine":    {[]string{queue, flux, hubsAccount}, byHand, "queues", "", "kube-system/argocd-manager"},
		"beside the same engine, and a hub's mark":  {[]string{queue, argoCD, hubsAccount, marked}, byHand, "queues", "", hidden},
		"an Argo CD that has added its own cluster": {[]string{queue, argoCD, hubsAccount}, byHand, "queues", "", harmless},
		"every kind can be listed there":            {[]string{queue, hubsAccount, marked}, byHand, "", "", harmless},
		"that account is a link's":                  {[]string{queue, hubsAccount, linkAs(hubsUser, 0)}, byHand, "queues", "", harmless},
		"and that link is down":                     {[]string{queue, hubsAccount, linkAs(hubsUser, time.Hour)}, byHand, "queues", "", "has been silent"},
		"a hub's mark is elsewhere":                 {[]string{queue, marked}, byHand, "queues", "", hidden},
		"nothing shows a hub":                       {[]string{queue}, byHand, "queues", "", harmless},
		"it is said to be disposable":               {[]string{queue, hubsAccount}, disposable("True"), "queues", "configmaps", harmless},
		"it is said not to be":                      {[]string{queue, hubsAccount}, disposable("false"), "queues", "", hidden},
		"a CRD with no marked object":               {[]string{queue, marked}, crd, "", "", harmless},
		"a CRD whose list fails":                    {[]string{argoCD}, crd, "", "queues", "could not list"},
		"a hidden CRD, beside a hub's mark":         {[]string{marked}, crd, "queues", "", "objects of Argo CD Application afar"},
		"a hidden CRD, beside a hub's account":      {[]string{flux, hubsAccount}, crd, "queues", "", hidden},
		"a hidden CRD, with no such mark":           {[]string{argoCD}, crd, "queues", "", harmless},
		"a hidden CRD, with marks unchecked":        {[]string{argoCD}, crd, "queues", "configmaps", "rbac.readGroups"},
	} {
		cluster := ownershiptest.New(t, test.cluster...)
		cluster.Forbidden, cluster.Broken = []string{test.forbidden}, []string{test.broken}
		management, err := cluster.ResolveDeletion(t.Context(), ownershiptest.Subject(t, test.container))
		unchecked, isUnchecked := errors.AsType[*ownership.UncheckedError](err)
		if management != nil || isUnchecked != (test.why != harmless) || isUnchecked && !strings.Contains(unchecked.Why, test.why) {
			t.Errorf("%s: got %s, and %v; want %q", name, describe(management), err, test.why)
		}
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

func TestAnEngineThatTheSettingsNameMayBeAHubs(t *testing.T) {
	const queue = "{apiVersion: example.com/v1, kind: Queue, metadata: {namespace: shop, name: orders}}"
	marked := object("ConfigMap", "namespace: other, name: a, labels: {"+ownershiptest.HelmReleaseLabels+"}")
	local := ownershiptest.FluxOwner("Kustomization")
	for why, objects := range map[string][]string{
		"deployer passes as an engine": {queue},
		"HelmRelease":                  {queue, local, marked},
		"<nil>":                        {queue, local},
	} {
		cluster := ownershiptest.New(t, objects...)
		cluster.Config.Identities.Engines, cluster.Forbidden = []string{"deployer"}, []string{"queues"}
		if _, err := cluster.ResolveDeletion(t.Context(), ownershiptest.Subject(t, object("Namespace", "name: shop"))); !strings.Contains(fmt.Sprint(err), why) {
			t.Errorf("got %v, want %s", err, why)
		}
	}
}

func TestAnImpersonatedAccountInTheSettingsMakesNoSpokeOfACluster(t *testing.T) {
	const queue = "{apiVersion: example.com/v1, kind: Queue, metadata: {namespace: shop, name: orders}}"
	cluster := ownershiptest.New(t, queue, ownershiptest.Application("local", "{name: in-cluster}", ""))
	cluster.Config.Identities.Engines, cluster.Broken = []string{"system:serviceaccount:cd:deployer"}, []string{"queues"}
	leftover := ownershiptest.Subject(t, object("CustomResourceDefinition", "name: others.example.com, managedFields: [{manager: argocd-controller}]"))
	for _, container := range []gitops.Subject{ownershiptest.Subject(t, object("Namespace", "name: shop")), leftover} {
		if management, err := cluster.ResolveDeletion(t.Context(), container); management != nil || err != nil {
			t.Errorf("%s: got %s, and %v", container.Ref, describe(management), err)
		}
	}
	cluster.Config.Identities.Engines = []string{"arn:aws:sts::111122223333:assumed-role/hub/*"}
	if management, _ := cluster.Resolve(t.Context(), leftover); management == nil {
		t.Error("beside a hub's role, the CRD is not guarded")
	}
}
