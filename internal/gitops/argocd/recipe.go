package argocd

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/text/plain"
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
	isOpaque := func(source *jsonview.Value) bool {
		return ownSettings(source) != "" || recurses(source) != recipe.Recurse
	}
	if usesPlugin || recipe.Deployed == nil || recipe.Earlier == nil || slices.ContainsFunc(all, isOpaque) {
		return nil
	}
	return recipe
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

// plainSettings are those of a source that a v1alpha1.Source and a Recipe can say.
var plainSettings = []string{
	"repoURL", "path", "chart", "targetRevision", "ref", "name", "directory.recurse",
	"helm.releaseName", "helm.namespace", "helm.valueFiles", "helm.ignoreMissingValueFiles", "helm.passCredentials",
}

// ownSettings are a source's others, as JSON. They are empty if it has none.
func ownSettings(source *jsonview.Value) string {
	rest := fields.NewObject(source).Unstructured()
	fields.RemoveAll(rest, plainSettings...)
	if left, err := fields.ObjectFrom(rest); err == nil && isZero(left.Value) {
		return ""
	}
	return plain.JSON(rest)
}
