package argocd

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/text/credential"
)

// ApplicationSet generates Applications, and is their ownerReference.
var ApplicationSet = &gitops.OwnerKind{
	Group: group, Kind: kindApplicationSet, Resource: "applicationsets", Versions: []string{"v1alpha1"}, Engine: Engine{}, Generator: true,
	Digest: digestApplicationSet, Contents: contentsOf, Trim: func(set map[string]any) { fields.RemoveAll(set, "spec.template.spec") },
	WhyNoPause: "an ApplicationSet does not sync; name one of its Applications",
}

func digestApplicationSet(set *fields.Object) *gitops.Owner {
	namespace, spec := set.Get("metadata", "namespace").Text(), set.Get("spec")
	policy := spec.Get("syncPolicy", "applicationsSync").Text()
	details := &detail{
		installation: namespace, ignore: ignoredDifferences(spec), sources: generatorSources(spec.Get("generators")),
		neverDeletes: policy == "create-only" || policy == "create-update", rollsOutInSteps: rollsOutInSteps(set),
	}
	owner := &gitops.Owner{Ref: ownerRef(kindApplicationSet, namespace, set.Get("metadata", "name").Text()), Detail: details}

	// status.resources lists every Application that the set owns, generated or not, so it proves nothing.
	if names, known := generatedNames(spec); known {
		listings := map[catalog.Key]gitops.Listing{}
		for _, name := range names {
			listings[keyOf(kindApplication, namespace, name)] = gitops.Declared
		}
		owner.SetInventory(listings)
		owner.Complete = true
	}
	return owner
}

func ignoredDifferences(spec *jsonview.Value) []ignore.Spec {
	var specs []ignore.Spec
	_ = spec.Get("ignoreApplicationDifferences").Into(&specs) // The CRD's schema has checked the shape.
	for i := range specs {
		specs[i].Group, specs[i].Kind = group, kindApplication
	}
	// The generator keeps what others put in these.
	preserved := ignore.Spec{Group: group, Kind: kindApplication}
	for _, place := range []string{"annotations", "labels"} {
		for _, key := range spec.Get("preservedFields", place).Texts() {
			preserved.JSONPointers = append(preserved.JSONPointers, "/metadata/"+place+"/"+strings.ReplaceAll(key, "/", "~1"))
		}
	}
	return append(specs, preserved)
}

// generatorSources are the repositories that Git generators read, also inside a matrix or a merge.
func generatorSources(generators *jsonview.Value) []v1alpha1.Source {
	var sources []v1alpha1.Source
	for generator := range generators.Items() {
		if git := generator.Get("git"); git != nil {
			source := v1alpha1.Source{URL: credential.Redact(git.Get("repoURL").Text()), Revision: cmp.Or(git.Get("revision").Text(), "HEAD")}
			if !strings.Contains(source.URL, "{{") {
				sources = append(sources, source)
			}
		}
		sources = slices.Concat(sources, generatorSources(generator.Get("matrix", "generators")), generatorSources(generator.Get("merge", "generators")))
	}
	return slices.Compact(sources)
}

var (
	// parameter is a bare parameter, in either of the template syntaxes: {{name}} or {{ .name }}.
	parameter = regexp.MustCompile(`\{\{\s*\.?([\w-]+)\s*\}\}`)
	// objectName fails a name in which a function or an unknown parameter is left.
	objectName = regexp.MustCompile(`^[a-z0-9.-]+$`)
)

// generatedNames works out the Applications' names where that takes nothing but the set itself: every generator is a
// plain list, and the template's name has only bare parameters.
func generatedNames(spec *jsonview.Value) (names []string, known bool) {
	if len(spec.Get("generators").Members()) == 0 || spec.Get("templatePatch").Text() != "" {
		return nil, false
	}
	template := spec.Get("template", "metadata", "name").Text()
	for generator := range spec.Get("generators").Items() {
		list := generator.Get("list")
		if list == nil || len(generator.Members()) > 1 || list.Get("elementsYaml").Text() != "" || list.Get("template", "metadata", "name").Text() != "" {
			return nil, false
		}
		for element := range list.Get("elements").Items() {
			name := parameter.ReplaceAllStringFunc(template, func(placeholder string) string {
				return cmp.Or(element.Get(parameter.FindStringSubmatch(placeholder)[1]).Text(), placeholder)
			})
			if !objectName.MatchString(name) {
				return nil, false
			}
			names = append(names, name)
		}
	}
	return names, true
}
