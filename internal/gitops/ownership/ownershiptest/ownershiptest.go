// Package ownershiptest builds clusters and subjects from YAML, for table tests.
package ownershiptest

import (
	"context"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

// Cluster has the default settings and some objects, which are in its catalog and can be read live.
type Cluster struct {
	ownership.Cluster

	// Reads counts the live reads.
	Reads int
	// Forbidden are the resources that cannot be listed, and Unserved those that the API server has turned off.
	Forbidden, Unserved []string
	// Broken are those whose lists fail, and BrokenEverywhere those of which only a list of all namespaces does.
	Broken, BrokenEverywhere []string
	objects                  []gitops.Subject
}

// New takes one object in each text.
func New(t *testing.T, objects ...string) *Cluster {
	t.Helper()
	c := &Cluster{}
	c.Cluster = ownership.New(catalog.New(), config.Default(), c)
	for _, text := range objects {
		subject := Subject(t, text)
		c.objects = append(c.objects, subject)
		c.Catalog.Add(ownership.Kinds(), subject.Old)
	}
	return c
}

// Read implements ownership.Reader.
func (c *Cluster) Read(_ context.Context, resource schema.GroupVersionResource, namespace, name string) (*fields.Object, error) {
	c.Reads++
	for _, object := range c.objects {
		if ref := object.Ref; ref.Group == resource.Group && ref.Resource == resource.Resource && ref.Namespace == namespace && ref.Name == name {
			return object.Old, nil
		}
	}
	return nil, apierrors.NewNotFound(resource.GroupResource(), name)
}

// Visit implements ownership.Searcher.
func (c *Cluster) Visit(_ context.Context, kind v1alpha1.ObjectRef, visit func(*fields.Object) bool) error {
	if slices.Contains(c.Forbidden, kind.Resource) {
		return apierrors.NewForbidden(schema.GroupResource{Group: kind.Group, Resource: kind.Resource}, "", nil)
	}
	if slices.Contains(c.Unserved, kind.Resource) {
		return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Resource}, "")
	}
	if slices.Contains(c.Broken, kind.Resource) || kind.Namespace == "" && slices.Contains(c.BrokenEverywhere, kind.Resource) {
		return context.DeadlineExceeded
	}
	for _, object := range c.objects {
		if ref := object.Ref; ref.Group == kind.Group && ref.Resource == kind.Resource && (kind.Namespace == "" || ref.Namespace == kind.Namespace) && !visit(object.Old) {
			break
		}
	}
	return nil
}

// NamespacedKinds implements ownership.Searcher.
func (c *Cluster) NamespacedKinds() (kinds []v1alpha1.ObjectRef) {
	for _, object := range c.objects {
		if ref := object.Ref; ref.Namespace != "" {
			kinds = append(kinds, v1alpha1.ObjectRef{Group: ref.Group, Version: ref.Version, Kind: ref.Kind, Resource: ref.Resource})
		}
	}
	return kinds
}

// Roster lists owners, as KIND/NAMESPACE/NAME, that the guard has seen.
func Roster(owners ...string) string {
	return `{apiVersion: gitonly.dev/v1alpha1, kind: Roster, metadata: {name: cluster}, owners: {"` + strings.Join(owners, `": "", "`) + `": ""}}`
}

// Subject reads one object.
func Subject(t *testing.T, text string) gitops.Subject {
	t.Helper()
	object := fieldstest.YAML(t, text)
	kind := schema.FromAPIVersionAndKind(object.Get("apiVersion").Text(), object.Get("kind").Text())
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return gitops.Subject{Old: object, Ref: v1alpha1.ObjectRef{
		Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Resource: resource.Resource,
		Namespace: object.Get("metadata", "namespace").Text(), Name: object.Get("metadata", "name").Text(),
	}}
}

// Application is Argo CD's, in the namespace argocd. destination and resources are YAML for those fields.
func Application(name, destination, resources string) string {
	return `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: argocd, name: ` + name + `},
  spec: {project: default, source: {repoURL: "https://git.example.com/` + name + `"}, destination: ` + destination + `}, status: {resources: [` + resources + `]}}`
}

// FluxOwner is a Kustomization, HelmRelease or ResourceSet named flux-system/shop that is Ready, with these ids in its inventory.
func FluxOwner(kind string, ids ...string) string {
	version := map[string]string{
		"Kustomization": "kustomize.toolkit.fluxcd.io/v1", "HelmRelease": "helm.toolkit.fluxcd.io/v2", "ResourceSet": "fluxcd.controlplane.io/v1",
	}[kind]
	var entries []string
	for _, id := range ids {
		entries = append(entries, "{id: "+id+"}")
	}
	return `{apiVersion: ` + version + `, kind: ` + kind + `, metadata: {namespace: flux-system, name: shop, generation: 1},
  status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}], inventory: {entries: [` + strings.Join(entries, ",") + `]}}}`
}

// The labels of FluxOwner's objects.
const (
	KustomizationLabels = "kustomize.toolkit.fluxcd.io/name: shop, kustomize.toolkit.fluxcd.io/namespace: flux-system"
	HelmReleaseLabels   = "helm.toolkit.fluxcd.io/name: shop, helm.toolkit.fluxcd.io/namespace: flux-system"
	ResourceSetLabels   = "resourceset.fluxcd.controlplane.io/name: shop, resourceset.fluxcd.controlplane.io/namespace: flux-system"
)
