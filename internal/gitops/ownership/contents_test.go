package ownership_test

import (
	"errors"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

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
	child := object("ConfigMap", "namespace: shop, name: orders, ownerReferences: [{apiVersion: example.com/v1, kind: Queue, name: orders}]")
	marked := object("ConfigMap", `namespace: other, name: a, annotations: {argocd.argoproj.io/tracking-id: "afar:/ConfigMap:other/a"}`)
	argoCD, flux := ownershiptest.Application("local", "{name: in-cluster}", ""), ownershiptest.FluxOwner("Kustomization")
	for name, test := range map[string]struct {
		cluster                           []string
		container, forbidden, broken, why string
	}{
		"an empty namespace":                     {nil, byHand, "secrets", "", harmless},
		"a usual kind is not listed":             {[]string{argoCD}, byHand, "", "configmaps", "could not list"},
		"another kind is not listed, on a spoke": {[]string{queue}, byHand, "", "queues", "could not list"},
		"and beside a local engine":              {[]string{queue, argoCD}, byHand, "", "queues", harmless},
		"and beside one, with a hub's namespace": {[]string{queue, flux, namespaceBy("other", "argocd-controller")}, byHand, "", "queues", "could not list"},
		"a hub's Argo CD made it":                {[]string{flux}, byArgoCD, "", "", "Argo CD has made it"},
		"a hub's Helm controller made it":        {[]string{argoCD}, namespaceBy("shop", "helm-controller"), "", "", "Flux has made it"},
		"the local Argo CD made it":              {[]string{argoCD}, byArgoCD, "", "", harmless},
		"and has no app any more":                {[]string{ownershiptest.Roster("Application/argocd/local")}, byArgoCD, "", "", harmless},
		"a hidden kind has a child in it":        {[]string{queue, child}, byHand, "queues", "", `made by a Queue. The guard may not list queues until the chart's value rbac.readGroups has the group "example.com"`},
		"that kind can be listed":                {[]string{queue, child}, byHand, "", "", harmless},
		"that kind is hidden, with no hub":       {[]string{queue, child, argoCD}, byHand, "queues", "", harmless},
		"a CRD with no marked object":            {[]string{queue, marked}, crd, "", "", harmless},
		"a CRD whose list fails":                 {[]string{argoCD}, crd, "", "queues", "could not list"},
		"a hidden CRD, beside a hub's mark":      {[]string{marked}, crd, "queues", "", "objects of Argo CD Application afar"},
		"a hidden CRD, with no such mark":        {[]string{argoCD}, crd, "queues", "", harmless},
		"a hidden CRD, with marks unchecked":     {[]string{argoCD}, crd, "queues", "configmaps", "rbac.readGroups"},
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

func TestAnUnmarkedCRDIsAHubsIfItsEngineIsAStrangerHere(t *testing.T) {
	crdBy := func(manager string) string {
		return object("CustomResourceDefinition", "name: queues.example.com, managedFields: [{manager: "+manager+"}]")
	}
	expectDeletions(t, map[string]deletion{
		"on a spoke":                  {nil, crdBy("argocd-controller"), "managed by "},
		"beside another engine":       {[]string{ownershiptest.FluxOwner("Kustomization")}, crdBy("argocd-controller"), "managed by "},
		"installed by hand":           {nil, crdBy("helm"), "unmanaged"},
		"left behind by a local one":  {[]string{ownershiptest.Application("local", "{name: in-cluster}", "")}, crdBy("argocd-controller"), "unmanaged"},
		"and by one with no app left": {[]string{ownershiptest.Roster("Application/argocd/local")}, crdBy("argocd-controller"), "unmanaged"},
	})
}
