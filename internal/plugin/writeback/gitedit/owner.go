package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/gitops/flux"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

const (
	kindApplication = "Application"
	kindHelmRelease = "HelmRelease"
)

// ownerManifest is an Application or a HelmRelease: as Git declares it, or else as the user can read it.
type ownerManifest struct {
	declared declaration
	// isDeployed is set if an engine is known to apply the declaration.
	isDeployed bool
	live       map[string]any
	// whyNot says why nothing is declared.
	whyNot error
}

// document is nil if the owner is neither in Git nor readable.
func (m *ownerManifest) document() (map[string]any, error) {
	if m.declared == nil {
		return m.live, nil
	}
	document, err := m.declared.document()
	return asMap(document), err
}

func objectOf(owner v1alpha1.OwnerRef) v1alpha1.ObjectRef {
	group := map[string]string{kindHelmRelease: "helm.toolkit.fluxcd.io", "Kustomization": "kustomize.toolkit.fluxcd.io"}[owner.Kind]
	if owner.Engine == argocd.Name {
		group = "argoproj.io"
	}
	return v1alpha1.ObjectRef{Group: group, Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}
}

// ownerSources are where the owner's own manifest comes from, if an engine deploys it.
func (r *release) ownerSources() []v1alpha1.Source { return besideOwner([]v1alpha1.Source{r.source}) }

func (r *release) findOwner(ctx context.Context) *ownerManifest {
	m, object := &ownerManifest{}, objectOf(r.owner)
	if sources := r.ownerSources(); len(sources) > 0 {
		m.declared, m.whyNot = r.find(ctx, object, sources)
		m.isDeployed = true
	} else {
		m.declared, m.whyNot = r.findAnywhere(ctx, object, r.isOwner)
	}
	if m.declared == nil {
		m.live, _ = r.options.Cluster.Get(ctx, object) // Few responders may. The record says what is missing then.
	}
	return m
}

// isOwner tells the owner's manifest from that of a namesake in another cluster.
func (r *release) isOwner(document any) bool {
	if r.owner.Kind == kindHelmRelease {
		return valueAt(document, "spec", "chartRef") != nil || textAt(document, "spec", "chart", "spec", "chart") == r.source.Chart
	}
	return r.indexIn(document) >= 0
}

// indexIn finds the release among an Application's sources.
func (r *release) indexIn(application any) int {
	return slices.IndexFunc(applicationSources(application), func(source v1alpha1.Source) bool {
		if source.URL != r.source.URL || source.Path != r.source.Path || source.Chart != r.source.Chart {
			return false
		}
		if source.Helm == nil {
			return r.source.Helm == nil || len(r.source.Helm.ValueFiles) == 0
		}
		return r.source.Helm == nil || source.Helm.ReleaseName == r.source.Helm.ReleaseName &&
			source.Helm.Namespace == r.source.Helm.Namespace && slices.Equal(source.Helm.ValueFiles, r.source.Helm.ValueFiles)
	})
}

func applicationSources(application any) []v1alpha1.Source {
	object, err := fields.ObjectFrom(application)
	if err != nil {
		return nil
	}
	return argocd.SourcesOf(object)
}

// findAnywhere looks through whole checkouts for an object that no engine is known to deploy.
func (r *release) findAnywhere(ctx context.Context, object v1alpha1.ObjectRef, fits func(document any) bool) (declaration, error) {
	var found []declaration
	var searched []*checkout
	var fault error
	for _, source := range append(GitSources(r.sources), v1alpha1.Source{}) {
		if c, err := r.open(r.options.Repositories.Checkout(ctx, source)); err != nil {
			fault = cmp.Or(fault, err)
		} else if !slices.Contains(searched, c) {
			searched = append(searched, c)
			found = append(found, c.manifestsOf(object, fits)...)
		}
	}
	switch {
	case len(searched) == 0:
		return nil, fault
	case len(found) == 0:
		return nil, errors.New("no engine deploys it from Git, and no checkout has its manifest")
	case len(found) == 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%w, in %s and in %s", errAmbiguous, found[0], found[1])
	}
}

// manifestsOf lists the manifests of an object in any folder. With no name, it lists those of the kind.
func (c *checkout) manifestsOf(object v1alpha1.ObjectRef, fits func(document any) bool) []declaration {
	var found []declaration
	_ = c.walk(".", func(name string, isDir bool) error { // What cannot be read declares nothing.
		if isDir || !isManifest(name) {
			return nil
		}
		if content, _ := c.read(name); !strings.Contains(string(content), object.Kind) {
			return nil
		}
		if file, err := c.parse(name); err == nil {
			for _, at := range objectsIn(file) {
				document := valueAt(file.Documents(), at...)
				id := identify(document)
				isNamed := id.name == object.Name && (id.namespace == "" || object.Namespace == "" || id.namespace == object.Namespace)
				if id.Group == object.Group && id.Kind == object.Kind && (isNamed || object.Name == "") && fits(document) {
					found = append(found, &manifest{c, object, name, at, file.Line(at)})
				}
			}
		}
		return nil
	})
	return found
}

// completeSource fills in what a record of an older guard does not say.
func (r *release) completeSource(owner map[string]any) error {
	if r.source.Helm != nil {
		return nil
	}
	object, err := fields.ObjectFrom(owner)
	switch i := r.indexIn(owner); {
	case err != nil:
		return err
	case r.owner.Kind == kindHelmRelease && owner != nil:
		r.source.Helm = flux.HelmSourceOf(object)
	case i >= 0:
		r.sources = applicationSources(owner)
		if r.source.Helm = r.sources[i].Helm; r.source.Helm == nil {
			r.source.Helm = &v1alpha1.HelmSource{ReleaseName: r.owner.Name, Namespace: textAt(owner, "spec", "destination", "namespace")}
		}
	default:
		return fmt.Errorf("it comes from %s, but its record does not say with which values, and %s can be read neither from the cluster nor from Git", r, r.owner)
	}
	return nil
}

// rewriteOwner changes the owner's manifest in Git.
func (r *release) rewriteOwner(change func(document map[string]any) any) error {
	document, err := r.manifest.document()
	if err != nil {
		return err
	}
	if !r.manifest.isDeployed {
		r.note("No engine is known to deploy %s from %s, so apply that file after the merge.", r.owner, r.manifest.declared)
	}
	return r.manifest.declared.rewrite(change(document))
}

// whyOwnerIsFixed is nil if the owner's manifest can be changed.
func (r *release) whyOwnerIsFixed() error {
	if r.manifest.declared != nil {
		return nil
	}
	return fmt.Errorf("the manifest of %s cannot be changed: %w", r.owner, r.manifest.whyNot)
}

// GitSources lists the places in Git that an owner's manifests and values may be in.
func GitSources(sources []v1alpha1.Source) []v1alpha1.Source {
	return append(slice.Where(sources, func(source v1alpha1.Source) bool { return isInGit(source) }), besideOwner(sources)...)
}

func isInGit(source v1alpha1.Source) bool {
	return !strings.HasPrefix(source.URL, "oci://") && (source.Chart == "" || source.Helm != nil && source.Helm.SourceKind == "GitRepository")
}

// SourcesIn reads an owner's sources from its manifest in a checkout, for someone who may not read the owner.
func SourcesIn(dir string, owner v1alpha1.OwnerRef) ([]v1alpha1.Source, error) {
	c, err := openCheckout(dir)
	if err != nil {
		return nil, err
	}
	defer c.close()
	var documents []any
	found := c.manifestsOf(objectOf(owner), func(document any) bool {
		documents = append(documents, document)
		return true
	})
	switch {
	case len(found) == 0:
		return nil, nil
	case len(found) > 1:
		return nil, fmt.Errorf("%s: %w, in %s and in %s", owner, errAmbiguous, found[0], found[1])
	case owner.Kind == kindApplication:
		return applicationSources(documents[0]), nil
	case owner.Kind != kindHelmRelease:
		return []v1alpha1.Source{c.fluxSource(documents[0], valueAt(documents[0], "spec", "sourceRef"), textAt(documents[0], "spec", "path"))}, nil
	}
	object, err := fields.ObjectFrom(documents[0])
	if err != nil {
		return nil, err
	}
	chart, reference := valueAt(documents[0], "spec", "chart", "spec"), valueAt(documents[0], "spec", "chartRef")
	if reference == nil {
		reference = valueAt(chart, "sourceRef")
	}
	source := c.fluxSource(documents[0], reference, "")
	source.Chart, source.Helm = textAt(chart, "chart"), flux.HelmSourceOf(object)
	if source.Helm.Version = textAt(chart, "version"); source.Chart == "" {
		source.Chart = textAt(reference, "name")
	}
	return []v1alpha1.Source{source}, nil
}

// fluxSource has no URL unless the checkout declares the source that an owner refers to.
func (c *checkout) fluxSource(owner, reference any, path string) v1alpha1.Source {
	source := v1alpha1.Source{Path: path}
	object := v1alpha1.ObjectRef{Group: "source.toolkit.fluxcd.io", Kind: textAt(reference, "kind"), Name: textAt(reference, "name")}
	if object.Namespace = textAt(reference, "namespace"); object.Namespace == "" {
		object.Namespace = identify(owner).namespace
	}
	if found := c.manifestsOf(object, func(any) bool { return true }); len(found) == 1 {
		document, _ := found[0].document() // It has just been read.
		if declared, err := fields.ObjectFrom(document); err == nil {
			source = flux.SourceOf(declared)
			source.Path = path
		}
	}
	return source
}
