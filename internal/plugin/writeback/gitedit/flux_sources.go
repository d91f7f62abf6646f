package gitedit

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/flux"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
)

func isHelmRelease(owner v1alpha1.OwnerRef) bool { return engines.KindOf(owner) == flux.HelmRelease }

func installsChart(release any, chart string) bool {
	return valueAt(release, "spec", "chartRef") != nil || textAt(release, "spec", "chart", "spec", "chart") == chart
}

func helmSourceOf(release any) (*v1alpha1.HelmSource, error) {
	object, err := fields.ObjectFrom(release)
	if err != nil {
		return nil, err
	}
	return flux.HelmSourceOf(object), nil
}

// IsPackagedChart is false of a chart that Flux builds from Git.
func IsPackagedChart(source v1alpha1.Source) bool {
	return source.Chart != "" && (source.Helm == nil || source.Helm.SourceKind != "GitRepository")
}

func isInGit(source v1alpha1.Source) bool {
	return !strings.HasPrefix(source.URL, "oci://") && !IsPackagedChart(source)
}

// LacksURL is true of a source that the user may not read.
var LacksURL = flux.LacksURL

// fluxSources reads the sources of an owner from its manifest.
func (c *checkout) fluxSources(owner v1alpha1.OwnerRef, document any) (_ []v1alpha1.Source, err error) {
	if !isHelmRelease(owner) {
		return []v1alpha1.Source{c.fluxSource(document, valueAt(document, "spec", "sourceRef"), textAt(document, "spec", "path"))}, nil
	}
	chart, reference := valueAt(document, "spec", "chart", "spec"), valueAt(document, "spec", "chartRef")
	if reference == nil {
		reference = valueAt(chart, "sourceRef")
	}
	source := c.fluxSource(document, reference, "")
	if source.Helm, err = helmSourceOf(document); err != nil {
		return nil, err
	}
	source.Chart, source.Helm.Version = cmp.Or(textAt(chart, "chart"), textAt(reference, "name")), textAt(chart, "version")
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

func pullChart(ctx context.Context, source v1alpha1.Source) (helm.Chart, error) {
	url, name, version := source.URL, source.Chart, cmp.Or(source.Helm.Version, source.Revision)
	switch kind := source.Helm.SourceKind; {
	case kind == "OCIRepository":
		// Flux adds the digest to the version that it reports.
		version, _, _ = strings.Cut(version, "+")
		return helm.Pull(ctx, url, "", cmp.Or(source.Revision, version))
	case kind != "" && kind != "HelmRepository":
		return nil, fmt.Errorf("helm cannot read a Flux %s", kind)
	case kind == "" && !strings.Contains(url, "://"):
		url = "oci://" + url // Argo CD names a registry without a scheme.
	}
	return helm.Pull(ctx, url, name, version)
}
