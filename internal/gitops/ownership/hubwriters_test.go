package ownership_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
	"gitonly.dev/gitonly/internal/object/fields"
)

const keyOfShop = "shop_key__Secret"

// secretOf has Flux's marks, and more metadata.
func secretOf(kind, more string) string {
	group := map[string]string{"Kustomization": "kustomize", "HelmRelease": "helm"}[kind]
	return object("Secret", fmt.Sprintf(`namespace: shop, name: key, managedFields: [{manager: %[1]s-controller}],
  labels: {%[1]s.toolkit.fluxcd.io/namespace: flux-system, %[1]s.toolkit.fluxcd.io/name: shop}, %s`, group, more))
}

func goneFor(age time.Duration) string {
	return strings.Replace(ownershiptest.Roster("Kustomization/flux-system/shop"), `""`, `"`+time.Now().Add(-age).UTC().Format(time.RFC3339)+`"`, 1)
}

// writerIn is a Roster with a Flux hub that counts in one namespace, or in all.
func writerIn(namespace string) string {
	return `{apiVersion: gitonly.dev/v1alpha1, kind: Roster, metadata: {name: cluster},
  hubWriters: [{user: far, namespace: "` + namespace + `", owner: {engine: Flux, kind: Kustomization, namespace: flux-system, name: apps}}]}`
}

func writeOf(t *testing.T, stored, sent string) gitops.Write {
	t.Helper()
	return gitops.Write{Subject: ownershiptest.Subject(t, stored), New: ownershiptest.Subject(t, sent).Old}
}

func TestWhichWritesShowAHub(t *testing.T) {
	secret, namesake := secretOf("Kustomization", ""), ownershiptest.FluxOwner("Kustomization", "shop_other__Secret")
	fluxLink := func(age time.Duration) string { return strings.Replace(linkAs("flux", age), "Argo CD", "Flux", 1) }
	const flux = "kustomize-controller"
	local := strings.Replace(namesake, "name: shop", "name: local", 1)
	for name, test := range map[string]struct {
		cluster         []string
		object, manager string
		shows           bool
	}{
		"the owner is unknown":           {nil, secret, flux, true},
		"a namesake does not list it":    {[]string{namesake}, secret, flux, true},
		"a namesake went long ago":       {[]string{local, goneFor(time.Hour)}, secret, flux, true},
		"another hub is linked":          {[]string{fluxLink(0)}, secret, flux, true},
		"its owner has only just gone":   {[]string{local, goneFor(time.Second)}, secret, flux, false},
		"its owner lists it":             {[]string{ownershiptest.FluxOwner("Kustomization", keyOfShop)}, secret, flux, false},
		"another owner lists it":         {[]string{ownershiptest.FluxOwner("HelmRelease", keyOfShop)}, secret, flux, false},
		"its owner has applied nothing":  {[]string{strings.Replace(namesake, "status: {", "spec: {", 1)}, secret, flux, false},
		"a link that is down may lag":    {[]string{fluxLink(time.Hour)}, secret, flux, false},
		"no owner lists a hook":          {nil, secretOf("HelmRelease", "annotations: {helm.sh/hook: pre-upgrade}"), "helm-controller", false},
		"someone edits a leftover":       {nil, secret, "kubectl-edit", false},
		"another engine takes it over":   {nil, secret, "argocd-controller", false},
		"the object has copied the mark": {nil, strings.Replace(secret, flux, "operator", 1), flux, false},
	} {
		if owner := ownershiptest.New(t, test.cluster...).OwnerOnHub(writeOf(t, test.object, test.object), test.manager); (owner != nil) != test.shows {
			t.Errorf("%s: got %v", name, owner)
		}
	}

	takeover := writeOf(t, strings.Replace(secret, "/name: shop", "/name: retired", 1), secret)
	if owner := ownershiptest.New(t, namesake).OwnerOnHub(takeover, flux); owner != nil {
		t.Errorf("a local app takes over a leftover: got %v", owner)
	}
	if owner := ownershiptest.New(t, local).OwnerOnHub(takeover, flux); owner == nil || owner.Name != "shop" {
		t.Errorf("a hub takes over a leftover: got %v", owner)
	}
	unlisted := strings.ReplaceAll(configMapOf("web"), "other", "shop")
	for _, destination := range []string{"in-cluster", "east"} {
		if ownershiptest.New(t, appTo(destination, "web")).OwnerOnHub(writeOf(t, unlisted, unlisted), "argocd-controller") == nil {
			t.Errorf("an Application's namesake that deploys to %s hides it", destination)
		}
	}
}

func revisionOf(release, managers string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, metadata: {namespace: flux-system, name: sh.helm.release.v1.%[1]s.v1,
  labels: {name: %[1]s, status: pending-install}, managedFields: [%s]}}`, release, managers)
}

func TestWhichCreatesShowAHub(t *testing.T) {
	const kustomize, helm, argoCD = "kustomize-controller", "helm-controller", "argocd-controller"
	secret, namesake := secretOf("Kustomization", ""), ownershiptest.FluxOwner("Kustomization", "shop_other__Secret")
	release, revision := ownershiptest.FluxOwner("HelmRelease"), revisionOf("shop", "{manager: helm-controller}")
	crd := object("CustomResourceDefinition", "name: queues.example.com, managedFields: [{manager: argocd-controller}]")
	chartsCRD := object("CustomResourceDefinition", "name: queues.example.com, managedFields: [{manager: helm-controller}], labels: {"+ownershiptest.HelmReleaseLabels+"}")
	listsCRD := ownershiptest.Application("local", "{name: in-cluster}", "{group: apiextensions.k8s.io, kind: CustomResourceDefinition, name: queues.example.com, status: OutOfSync}")
	for name, test := range map[string]struct {
		cluster              []string
		object, manager      string
		byStranger, byEngine bool
	}{
		"the owner is unknown":         {nil, secret, kustomize, true, true},
		"the owner does not list it":   {[]string{namesake}, secret, kustomize, true, false},
		"the owner lists it":           {[]string{ownershiptest.FluxOwner("Kustomization", keyOfShop)}, secret, kustomize, false, false},
		"a person copies it":           {nil, secret, "kubectl-create", false, false},
		"a hook":                       {nil, secretOf("HelmRelease", "annotations: {helm.sh/hook: pre-install}"), helm, false, false},
		"an engine's own Secret":       {nil, object("Secret", "namespace: shop, name: key, managedFields: [{manager: argocd-controller}]"), argoCD, false, false},
		"a release":                    {nil, revision, helm, true, false},
		"a local one starts alike":     {[]string{release}, revisionOf("shop.v2", "{manager: helm-controller}"), helm, true, false},
		"a local app's release":        {[]string{release}, revision, helm, false, false},
		"a person's release":           {nil, revisionOf("shop", "{manager: helm}"), "helm", false, false},
		"a person restores a release":  {nil, revisionOf("shop", "{manager: helm-controller}, {manager: kubectl-create}"), "kubectl-create", false, false},
		"a link is down":               {[]string{hub("a", "central", time.Hour)}, secret, kustomize, true, true},
		"an unmarked CRD":              {nil, crd, argoCD, true, false},
		"that a local app lists":       {[]string{listsCRD}, crd, argoCD, false, false},
		"the CRD of a hub's chart":     {nil, chartsCRD, helm, true, true},
		"the CRD of a local app's one": {[]string{release}, chartsCRD, helm, false, false},
	} {
		created := ownershiptest.Subject(t, test.object)
		write := gitops.Write{Subject: gitops.Subject{Ref: created.Ref, Old: fields.NewObject(nil)}, New: created.Old}
		for byEngine, shows := range map[bool]bool{false: test.byStranger, true: test.byEngine} {
			cluster := ownershiptest.New(t, test.cluster...)
			owner := cluster.CreatedForHub(write, test.manager, byEngine)
			if owner == nil && !byEngine {
				owner = cluster.UnnamedCreator(write)
			}
			if (owner != nil) != shows {
				t.Errorf("%s, by an engine: %t: got %v", name, byEngine, owner)
			}
		}
	}
}

func TestAWriterWithALinksIdentityCountsUntilItsOwnerIsMirrored(t *testing.T) {
	writer := v1alpha1.HubWriter{User: "far", MayBeLinked: true, Owner: v1alpha1.OwnerRef{Engine: "Flux", Kind: "Kustomization", Namespace: "flux-system", Name: "shop"}}
	if ownershiptest.New(t, linkAs("far", 0)).IsObsolete(writer) || !ownershiptest.New(t, hub("a", "central", 0), mirror("a", "")).IsObsolete(writer) {
		t.Error("the link alone must not end it, and the mirror must")
	}
}

func TestAWriterWithNoOwnerEndsOnceAnAppHereImpersonatesIt(t *testing.T) {
	impersonating := strings.Replace(ownershiptest.FluxOwner("Kustomization"), "generation: 1},", "generation: 1}, spec: {serviceAccountName: deployer},", 1)
	for account, want := range map[string]bool{"deployer": true, "hub": false} {
		writer := v1alpha1.HubWriter{User: "system:serviceaccount:flux-system:" + account, Owner: v1alpha1.OwnerRef{Engine: "Flux", Kind: "HelmRelease"}}
		if got := ownershiptest.New(t, impersonating).IsObsolete(writer); got != want {
			t.Errorf("%s: got %t", account, got)
		}
	}
}

func TestTheWriterOfAReleaseCountsUntilAnAppHereHasInstalledIt(t *testing.T) {
	local := ownershiptest.FluxOwner("HelmRelease")
	writer := v1alpha1.HubWriter{User: "far", Object: ownershiptest.Subject(t, revisionOf("shop", "{manager: helm-controller}")).Ref}
	installed := strings.Replace(local, "status: {", "status: {history: [{name: shop, chartVersion: 1.0.0}], ", 1)
	if ownershiptest.New(t, local).IsObsolete(writer) || !ownershiptest.New(t, installed).IsObsolete(writer) {
		t.Error("a release's writer must be obsolete once an app here has installed that release, and not if one only names it")
	}
}

func TestAWriterIsASignOnlyWhereItCounts(t *testing.T) {
	const sign = "far has sent a write as Flux Kustomization flux-system/apps"
	namesake := ownershiptest.FluxOwner("Kustomization", "other_other__Secret")
	for countsIn, want := range map[string]struct{ why, relation string }{"": {sign, "managed"}, "shop": {sign, "managed"}, "other": {harmless, "orphan"}} {
		cluster := asTheGuard(t, namesake, writerIn(countsIn))
		expectDoubt(t, "in "+countsIn, cluster, object("Namespace", "name: shop"), want.why)
		expectDoubt(t, "a CRD", cluster, queues, sign)
		if management, _ := cluster.Resolve(t.Context(), ownershiptest.Subject(t, secretOf("Kustomization", ""))); string(management.Relation) != want.relation {
			t.Errorf("in %q: got %s", countsIn, describe(management))
		}
	}
}

func TestWhatMakesAWriterObsolete(t *testing.T) {
	writer := v1alpha1.HubWriter{
		User: "far", Namespace: "shop", Object: v1alpha1.ObjectRef{Kind: "Secret", Namespace: "shop", Name: "key"},
		Owner: v1alpha1.OwnerRef{Engine: "Flux", Kind: "Kustomization", Namespace: "flux-system", Name: "shop"},
	}
	shop := object("Namespace", "name: shop")
	for name, test := range map[string]struct {
		cluster []string
		want    bool
	}{
		"nothing":                {[]string{shop}, false},
		"a namesake":             {[]string{shop, ownershiptest.FluxOwner("Kustomization", "shop_other__Secret")}, false},
		"another hub's link":     {[]string{shop, linkAs("near", 0)}, false},
		"its own link":           {[]string{shop, linkAs("far", 0)}, true},
		"an owner lists it now":  {[]string{shop, ownershiptest.FluxOwner("Kustomization", keyOfShop)}, true},
		"a link impersonates it": {[]string{shop, hub("a", "central", 0), mirror("a", "accounts: [far]")}, true},
	} {
		if got := ownershiptest.New(t, test.cluster...).IsObsolete(writer); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
