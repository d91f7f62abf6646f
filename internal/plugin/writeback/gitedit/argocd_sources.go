package gitedit

import (
	"fmt"
	"io/fs"
	"path"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
)

func isApplication(owner v1alpha1.OwnerRef) bool { return engines.KindOf(owner) == argocd.Application }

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

func (r *release) completeFromApplication(application map[string]any) {
	r.sources = applicationSources(application)
	if r.source.Helm = r.sources[r.indexIn(application)].Helm; r.source.Helm == nil {
		r.source.Helm = &v1alpha1.HelmSource{ReleaseName: r.owner.Name, Namespace: textAt(application, "spec", "destination", "namespace")}
	}
}

func (c *checkout) checkNoOverrides(dir string) error {
	if overrides, _ := fs.Glob(c.root.FS(), path.Join(dir, ".argocd-source*.yaml")); len(overrides) > 0 {
		return fmt.Errorf("%s overrides the app's settings", overrides[0])
	}
	return nil
}
