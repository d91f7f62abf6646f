package gitedit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/gitops/flux"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

const (
	sourceGroup      = "source.toolkit.fluxcd.io"
	gitRepository    = "GitRepository"
	externalArtifact = "ExternalArtifact"
)

// IsPackagedChart is false of a chart that an engine builds from Git.
func IsPackagedChart(source v1alpha1.Source) bool {
	if source.Helm != nil && source.Helm.SourceKind != "" {
		return source.Helm.SourceKind != gitRepository
	}
	return source.Chart != "" || source.Helm != nil && strings.HasPrefix(source.URL, "oci://") && path.Clean("/"+source.Path) == "/"
}

// isArtifact is true of files that something else has packed for the engine.
func isArtifact(source v1alpha1.Source) bool {
	return strings.HasPrefix(source.URL, "oci://") || strings.HasPrefix(source.URL, externalArtifact+" ")
}

// LacksURL is true of a source that the user may not read.
var LacksURL = flux.LacksURL

// hasOnlyPackagedCharts reports whether a file's owners are HelmReleases that read nothing in Git.
func hasOnlyPackagedCharts(content []byte) bool {
	return !slices.ContainsFunc([]string{gitRepository, flux.Kustomization.Group, argocd.Application.Group + "/v"}, func(word string) bool {
		return bytes.Contains(content, []byte(word))
	})
}

func fluxSources(ctx context.Context, a *app, manifest map[string]any) []v1alpha1.Source {
	spec := manifest["spec"]
	chart := valueAt(spec, "chart", "spec")
	reference := asMap(valueAt(spec, "sourceRef"))
	if isHelmRelease(a.ref) {
		reference = helm.Merge(asMap(valueAt(chart, "sourceRef")), asMap(valueAt(spec, "chartRef")))
	} else if reference == nil && !a.isOwn && a.parent != nil && a.parent.title != "" {
		return nil // It is a patch of one.
	}
	object := a.sourceNamedBy(reference)
	document := a.fluxSource(ctx, object)
	if document == nil && a.isFromCluster && !a.isOwn && object.Kind == gitRepository {
		if _, err := a.get(ctx, object); apierrors.IsNotFound(err) {
			return nil // An owner in the cluster whose source is not there reads no file.
		}
	}
	declared, _ := fields.ObjectFrom(helm.Merge(document, nil)) // It came from JSON.
	source := flux.SourceOf(declared)
	source.URL = cmp.Or(source.URL, v1alpha1.ObjectRef{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}.String())
	if !isHelmRelease(a.ref) {
		source.Path = cmp.Or(textAt(spec, "path"), "./")
		return []v1alpha1.Source{source}
	}
	if object, err := fields.ObjectFrom(helm.With(manifest, yamledit.Location{"metadata", "namespace"}, a.ref.Namespace)); err == nil {
		source.Helm = flux.HelmSourceOf(object)
	}
	source.Chart, source.Revision = cmp.Or(textAt(chart, "chart"), textAt(reference, "name")), cmp.Or(source.Revision, textAt(chart, "version"))
	return []v1alpha1.Source{source}
}

func (a *app) sourceNamedBy(reference any) v1alpha1.ObjectRef {
	return v1alpha1.ObjectRef{
		Group: sourceGroup, Kind: textAt(reference, "kind"), Namespace: cmp.Or(textAt(reference, "namespace"), a.ref.Namespace), Name: textAt(reference, "name"),
	}
}

// fluxSource finds a GitRepository or the like among what the owners above render, in the cluster, or anywhere in Git.
func (a *app) fluxSource(ctx context.Context, object v1alpha1.ObjectRef) map[string]any {
	var document any
	for above := a.parent; above != nil && document == nil; above = above.parent {
		all, _ := above.render(ctx) // One that fails has none.
		if i := slices.IndexFunc(all, func(b built) bool { return b.id.mayBe(object) }); i >= 0 {
			document = all[i].document
		}
	}
	// An owner that is read only to see what it shares can do without its chart's address.
	if document == nil && (object.Kind == gitRepository || a.isOwn || a.isFromCluster && !isHelmRelease(a.ref)) {
		if live, err := a.get(ctx, object); err == nil {
			document = live
		}
	}
	if document == nil && a.isOwn && a.home != nil {
		if files := a.home.filesWith(object.Kind, object.Name, "url"); len(files) > 0 {
			for _, name := range files {
				if _, found, err := a.fileStandIn(a.home, name).partWith(ctx, object); err == nil {
					document = found
				}
			}
		}
	}
	return asMap(document)
}

// artifactFolder finds the folder of a checkout that becomes a folder of an artifact.
func (a *app) artifactFolder(c *checkout, source v1alpha1.Source, dir string) (string, error) {
	candidates := []string{path.Join(a.options.Folder, dir)}
	if copied := c.copiedTo(path.Base(strings.ReplaceAll(source.URL, " ", "/")), dir); a.options.Folder == "" || !a.isOwn {
		candidates = append(copied, candidates...)
	}
	if i := slices.IndexFunc(candidates, c.isDir); i >= 0 {
		return candidates[i], nil
	}
	return "", fmt.Errorf("its source is the artifact %s, and %s has no folder %s; name the folder that the artifact is built from with --folder",
		source.URL, c.name, candidates[len(candidates)-1])
}

// copiedTo are the folders that the checkout's ArtifactGenerators copy to a folder of an artifact.
func (c *checkout) copiedTo(artifact, dir string) (folders []string) {
	generators, _ := c.listed.get("ArtifactGenerator", func() ([]string, error) { return c.filesWith("ArtifactGenerator", "@artifact"), nil })
	for _, name := range generators {
		file, err := c.parse(name)
		if err != nil {
			continue
		}
		for _, document := range file.Documents() {
			for _, entry := range slice.Where(listAt(document, "spec", "artifacts"), func(entry any) bool { return textAt(entry, "name") == artifact }) {
				for _, rule := range listAt(entry, "copy") {
					_, from, _ := strings.Cut(textAt(rule, "from"), "/")
					to := path.Join(".", strings.TrimPrefix(textAt(rule, "to"), "@artifact"))
					// Without **, the folder itself is copied, and not only what is in it.
					if from, isContents := strings.CutSuffix(from, "**"); !isContents {
						to = path.Join(to, path.Base(from))
					}
					if dir == to || isBelow(to, dir) {
						folders = append(folders, path.Join(strings.TrimSuffix(from, "**"), strings.TrimPrefix(dir+"/", to+"/")))
					}
				}
			}
		}
	}
	return folders
}
