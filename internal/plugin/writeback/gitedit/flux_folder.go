package gitedit

import (
	"context"
	"path"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// sketchKustomization gives an owner with variables a source for them that cannot be read.
func sketchKustomization(_ v1alpha1.OwnerRef, sources []v1alpha1.Source) map[string]any {
	spec := map[string]any{}
	if len(sources) > 0 && strings.Contains(sources[0].Overrides, "postBuild") {
		spec["postBuild"] = map[string]any{"substituteFrom": []any{map[string]any{"kind": "Secret"}}}
	}
	return map[string]any{"spec": spec}
}

func kustomizationParts(ctx context.Context, a *app, sources []v1alpha1.Source) (parts []part, err error) {
	for _, source := range sources {
		c, err := a.nearby(ctx, source)
		if c == nil {
			return nil, err
		}
		f := &folder{checkout: c, app: a, source: source}
		if f.dir, err = a.folderIn(c, source); err != nil {
			return nil, err
		}
		f.recipe, parts = f.fluxRecipe, append(parts, f)
	}
	return parts, nil
}

// fluxRecipe is the kustomization that Flux builds: the folder's own or a list of its files, with the owner's settings.
func (f *folder) fluxRecipe(ctx context.Context) (*recipe, error) {
	a := f.app
	manifest, err := a.manifest(ctx)
	if err != nil {
		return nil, err
	}
	spec := asMap(manifest["spec"])
	if slices.Contains(a.editing, a) {
		if err := f.checkNewFiles(ctx, spec); err != nil {
			return nil, err
		}
	}
	r := &recipe{affixes: spec, lists: map[string][]any{"patches": listAt(spec, "patches"), "images": listAt(spec, "images")}}
	if name := f.kustomizationIn(f.dir); name == "" {
		r.kustomization = map[string]any{}
		r.kustomization["resources"], r.also = f.resourcesBelow()
	} else if file, err := f.parse(name); err != nil {
		return nil, err
	} else {
		r.kustomization = helm.Merge(asMap(valueAt(file.Documents(), 0)), nil)
	}
	for setting, key := range map[string]string{"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"} {
		if text := textAt(spec, setting); text != "" {
			r.kustomization[key] = text
		}
	}
	r.kustomization["patches"] = slices.Concat(listAt(r.kustomization, "patches"), r.lists["patches"])
	r.kustomization["components"] = slices.Concat(listAt(r.kustomization, "components"), f.components(f.dir, spec))
	r.kustomization["images"] = withImages(listAt(r.kustomization, "images"), r.lists["images"])

	r.setList = func(list string, items []any) error {
		return a.setInManifest(ctx, yamledit.Location{"spec", list}, items)
	}
	postBuild := asMap(spec["postBuild"])
	r.variables = func() *expand.Syntax { return a.variables(ctx, postBuild) }
	r.assign = func(assignment expand.Assignment) error { return a.assign(ctx, postBuild, assignment) }
	r.finish = func(written any, variables *expand.Syntax) (document any, err error) {
		if document = written; !optsOutOfVariables(written) {
			document, err = variables.Document(written)
		}
		return withCommonMetadata(asMap(document), spec), err
	}
	return r, nil
}

func (a *app) setInManifest(ctx context.Context, at yamledit.Location, value any) error {
	return a.rewriteManifest(ctx, func(manifest map[string]any) map[string]any { return helm.With(manifest, at, value) })
}

// withImages lays an owner's images over a kustomization's. A tag and a digest go together.
func withImages(images, own []any) []any {
	images = slices.Clone(images)
	for _, image := range own {
		i := slices.IndexFunc(images, func(other any) bool { return byName(image, other) == 0 })
		switch {
		case i < 0:
			images = append(images, image)
		case valueAt(image, "newTag") != nil || valueAt(image, "digest") != nil:
			images[i] = helm.Merge(without(without(asMap(images[i]), "newTag"), "digest"), asMap(image))
		default:
			images[i] = helm.Merge(asMap(images[i]), asMap(image))
		}
	}
	return images
}

func withCommonMetadata(document, spec map[string]any) map[string]any {
	if common := asMap(spec["commonMetadata"]); len(common) > 0 {
		return helm.Merge(document, map[string]any{"metadata": common})
	}
	return document
}

// resourcesBelow lists the manifests and the kustomizations in a folder that has none of its own, and the folders that it looked in.
func (f *folder) resourcesBelow() (resources []any, folders []string) {
	isIgnored, isSkipped := f.ignoredByFlux(""), map[string]bool{}
	folders = []string{f.dir + "/"}
	for _, name := range f.filesBelow(f.dir) {
		inner, resource := strings.TrimPrefix(name, f.dir+"/"), ""
		if ext := path.Ext(name); ext == ".yaml" || ext == ".yml" {
			resource = inner
		}
		for dir := path.Dir(inner); dir != "."; dir = path.Dir(dir) {
			if _, isKnown := isSkipped[dir]; !isKnown {
				isSkipped[dir] = f.kustomizationIn(path.Join(f.dir, dir)) != ""
			}
			if isSkipped[dir] {
				resource = dir
			}
		}
		if resource != "" && !slices.Contains(resources, any("./"+resource)) && !isIgnored(name) {
			if resources = append(resources, "./"+resource); resource == inner {
				folders = append(folders, path.Dir(name)+"/")
			}
		}
	}
	return resources, folders
}
