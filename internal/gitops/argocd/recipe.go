package argocd

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// recipeFor is nil if the Application itself has settings that change what is rendered. They may be secret, and a responder may not read it.
func recipeFor(app *fields.Object, deployed, earlier release) *gitops.Recipe {
	status, all := app.Get("status"), slices.Concat(deployed.sources, earlier.sources)
	usesPlugin := slices.Contains(append(status.Get("sourceTypes").Texts(), status.Get("sourceType").Text()), "Plugin")
	recurses := func(source *jsonview.Value) bool { return source.Get("directory", "recurse").IsTrue() }
	recipe := &gitops.Recipe{
		Deployed: sourcesAt(app, deployed), Earlier: sourcesAt(app, earlier), Namespace: app.Get("spec", "destination", "namespace").Text(),
		Recurse: slices.ContainsFunc(all, recurses), Prunes: contentsOf(app).Prunes,
	}
	isOpaque := func(source *jsonview.Value) bool { return hasOwnSettings(source) || recurses(source) != recipe.Recurse }
	if usesPlugin || recipe.Deployed == nil || recipe.Earlier == nil || slices.ContainsFunc(all, isOpaque) {
		return nil
	}
	return recipe
}

// hasOwnSettings reports whether a source says more than a v1alpha1.Source and a Recipe can.
func hasOwnSettings(source *jsonview.Value) bool {
	rest := fields.NewObject(source).Unstructured()
	for _, name := range []string{
		"repoURL", "path", "chart", "targetRevision", "ref", "name", "directory.recurse",
		"helm.releaseName", "helm.namespace", "helm.valueFiles", "helm.ignoreMissingValueFiles", "helm.passCredentials",
	} {
		fields.Of(strings.Split(name, ".")...).Remove(rest)
	}
	left, err := fields.ObjectFrom(rest)
	return err != nil || !isZero(left.Value)
}

func sourcesAt(app *fields.Object, r release) []v1alpha1.Source {
	var declared []any
	for _, source := range r.sources {
		declared = append(declared, source.Decode())
	}
	then, err := fields.ObjectFrom(map[string]any{
		"metadata": map[string]any{"name": app.Get("metadata", "name").Text()},
		"spec":     map[string]any{"sources": declared, "destination": app.Get("spec", "destination").Decode()},
		"status":   map[string]any{"sync": map[string]any{"revisions": asList(r.revisions)}},
	})
	if err != nil || len(r.sources) != len(r.revisions) {
		return nil
	}
	sources := SourcesOf(then)
	for i := range sources {
		sources[i].Revision = r.revisions[i]
	}
	return sources
}
