package argocd

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/text/credential"
)

// SourcesOf lists where an Application's manifests come from.
func SourcesOf(app *fields.Object) []v1alpha1.Source {
	spec, status := app.Get("spec"), app.Get("status")
	declared := slices.Collect(spec.Get("sources").Items())
	types, revisions := status.Get("sourceTypes").Texts(), status.Get("sync", "revisions").Texts()
	dry := spec.Get("sourceHydrator", "drySource")
	if only := cmp.Or(dry, spec.Get("source")); dry != nil || len(declared) == 0 && only != nil {
		declared = []*jsonview.Value{only}
		types, revisions = []string{status.Get("sourceType").Text()}, []string{status.Get("sync", "revision").Text()}
	}

	var sources []v1alpha1.Source
	for i, value := range declared {
		source := v1alpha1.Source{
			URL:       credential.Redact(value.Get("repoURL").Text()),
			Path:      value.Get("path").Text(),
			Chart:     value.Get("chart").Text(),
			Revision:  targetRevisionOf(value),
			Ref:       value.Get("ref").Text(),
			Overrides: overridesOf(value),
		}
		if source.Chart != "" || value.Get("helm") != nil || i < len(types) && types[i] == "Helm" {
			source.Helm = helmSourceOf(app, value.Get("helm"))
		}
		if source.Chart != "" && i < len(revisions) {
			source.Helm.Version = revisions[i]
		}
		sources = append(sources, source)
	}
	return sources
}

func overridesOf(source *jsonview.Value) string {
	var names []string
	for _, tool := range []string{"directory", "kustomize"} {
		settings := source.Get(tool).Members()
		for i := range settings {
			if gitops.IsSet(settings[i].Value()) {
				names = append(names, tool+"."+settings[i].Key)
			}
		}
	}
	if source.Get("plugin") != nil {
		names = append(names, "plugin")
	}
	return strings.Join(names, ",")
}

func targetRevisionOf(source *jsonview.Value) string {
	return cmp.Or(source.Get("targetRevision").Text(), "HEAD")
}

func helmSourceOf(app *fields.Object, helm *jsonview.Value) *v1alpha1.HelmSource {
	source := &v1alpha1.HelmSource{
		ReleaseName: cmp.Or(helm.Get("releaseName").Text(), app.Get("metadata", "name").Text()),
		Namespace:   cmp.Or(helm.Get("namespace").Text(), app.Get("spec", "destination", "namespace").Text()),
	}
	for _, file := range helm.Get("valueFiles").Texts() {
		source.ValueFiles = append(source.ValueFiles, credential.Redact(file))
	}
	// Argo CD reads values only where there is no valuesObject.
	values := helm.Get("valuesObject")
	if text := helm.Get("values").Text(); values == nil && text != "" {
		encoded, _ := yaml.YAMLToJSON([]byte(text)) // Argo CD deploys nothing from values that it cannot read.
		values, _ = jsonview.Parse(string(encoded))
	}
	var parameters []string
	for _, list := range []string{"parameters", "fileParameters"} {
		for parameter := range helm.Get(list).Items() {
			parameters = append(parameters, parameter.Get("name").Text())
		}
	}
	source.InlineKeys = gitops.InlineKeys(values, parameters)
	return source
}
