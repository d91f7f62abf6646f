package gitedit

import (
	"context"
	"fmt"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/flux"
)

// ownerKind is what differs between the kinds of owner.
type ownerKind struct {
	// sources reads them from a manifest.
	sources func(ctx context.Context, a *app, manifest map[string]any) []v1alpha1.Source
	// sketch makes a manifest from sources. It is nil where that takes more.
	sketch func(ref v1alpha1.OwnerRef, sources []v1alpha1.Source) map[string]any
	parts  func(ctx context.Context, a *app, sources []v1alpha1.Source) ([]part, error)
}

func kindOf(ref v1alpha1.OwnerRef) ownerKind {
	noSources := func(context.Context, *app, map[string]any) []v1alpha1.Source { return nil }
	noSketch := func(v1alpha1.OwnerRef, []v1alpha1.Source) map[string]any { return nil }
	switch engines.KindOf(ref) {
	case argocd.Application:
		return ownerKind{applicationSources, sketchApplication, applicationParts}
	case argocd.ApplicationSet:
		return ownerKind{noSources, noSketch, setParts}
	case flux.Kustomization:
		return ownerKind{fluxSources, sketchKustomization, kustomizationParts}
	case flux.HelmRelease:
		return ownerKind{fluxSources, noSketch, helmReleaseParts}
	default:
		return ownerKind{noSources, noSketch, func(_ context.Context, a *app, _ []v1alpha1.Source) ([]part, error) {
			return nil, fmt.Errorf("it is made from a template in %s, which cannot be rendered here; edit that by hand", a)
		}}
	}
}

func isSet(owner v1alpha1.OwnerRef) bool { return engines.KindOf(owner) == argocd.ApplicationSet }

func isHelmRelease(owner v1alpha1.OwnerRef) bool { return engines.KindOf(owner) == flux.HelmRelease }

// unnamed is an owner of which only the kind is known.
func unnamed(kind *gitops.OwnerKind) v1alpha1.OwnerRef {
	return v1alpha1.OwnerRef{Engine: kind.Engine.Name(), Kind: kind.Kind}
}

// usualParent is the kind of owner that deploys another, where nothing says.
func usualParent(of v1alpha1.OwnerRef) v1alpha1.OwnerRef {
	if of.Engine == flux.Kustomization.Engine.Name() {
		return unnamed(flux.Kustomization)
	}
	return unnamed(argocd.Application)
}
