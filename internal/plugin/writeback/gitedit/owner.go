package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/slice"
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

// ownerSources are where the owner's own manifest comes from, if an engine deploys it.
func (r *release) ownerSources() []v1alpha1.Source { return besideOwner([]v1alpha1.Source{r.source}) }

func (r *release) findOwner(ctx context.Context) *ownerManifest {
	m, object := &ownerManifest{}, engines.ObjectOf(r.owner)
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
	if isHelmRelease(r.owner) {
		return installsChart(document, r.source.Chart)
	}
	return r.indexIn(document) >= 0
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
	return append(slice.Where(sources, isInGit), besideOwner(sources)...)
}

// SourcesIn reads an owner's sources from its manifest in a checkout, for someone who may not read the owner.
func SourcesIn(dir string, owner v1alpha1.OwnerRef) ([]v1alpha1.Source, error) {
	c, err := openCheckout(dir)
	if err != nil {
		return nil, err
	}
	defer c.close()
	var documents []any
	found := c.manifestsOf(engines.ObjectOf(owner), func(document any) bool {
		documents = append(documents, document)
		return true
	})
	switch {
	case len(found) == 0:
		return nil, nil
	case len(found) > 1:
		return nil, fmt.Errorf("%s: %w, in %s and in %s", owner, errAmbiguous, found[0], found[1])
	case isApplication(owner):
		return applicationSources(documents[0]), nil
	default:
		return c.fluxSources(owner, documents[0])
	}
}

// completeSource fills in how a chart is rendered, where the source does not say.
func (r *release) completeSource(owner map[string]any) (err error) {
	switch {
	case r.source.Helm != nil:
	case isHelmRelease(r.owner) && owner != nil:
		r.source.Helm, err = helmSourceOf(owner)
	case r.indexIn(owner) >= 0:
		r.completeFromApplication(owner)
	default:
		err = fmt.Errorf("it comes from %s, but its record does not say with which values, and %s can be read neither from the cluster nor from Git", r, r.owner)
	}
	return err
}
