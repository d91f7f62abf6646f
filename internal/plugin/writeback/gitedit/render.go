package gitedit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// App is an owner at one revision of each of its sources.
type App struct {
	Owner   v1alpha1.OwnerRef
	Sources []v1alpha1.Source
	// Manifest is a Kustomization's or a HelmRelease's. An Application must have no settings beyond the other fields here.
	Manifest map[string]any
	Recurse  bool
	// Namespace is an Application's destination.
	Namespace string
}

// Render returns the objects that an engine would apply for an app. It fails rather than leave out anything that it cannot render.
func Render(ctx context.Context, options Options, app App) ([]map[string]any, error) {
	d := &Draft{options: options, checkouts: map[string]*checkout{}, releases: map[string]*release{}}
	defer d.Close()
	var objects []map[string]any
	charts, others := d.splitSources(ctx, Request{Owner: app.Owner, Sources: app.Sources})
	for _, r := range charts {
		rendered, err := r.renderWhole(ctx, app)
		if err != nil {
			return nil, err
		}
		objects = append(objects, rendered...)
	}
	for _, source := range others {
		c, dir, err := d.folderOf(ctx, source)
		if err != nil {
			return nil, err
		}
		rendered, err := c.renderFolder(dir, app)
		if err != nil {
			return nil, err
		}
		objects = append(objects, rendered...)
	}
	if postBuild := valueAt(app.Manifest, "spec", "postBuild"); postBuild != nil {
		substitute := d.substitution(ctx, app.Owner.Namespace, postBuild)
		for _, object := range objects {
			replaceTexts(object, substitute)
		}
	}
	return objects, nil
}

var variable = regexp.MustCompile(`\$?\$\{(\w+)(?::?[=-]([^}]*))?\}`)

// substitution fills in a Kustomization's variables. It leaves as they are those that a Secret, or a ConfigMap that it cannot read, may set.
func (d *Draft) substitution(ctx context.Context, namespace string, postBuild any) func(string) string {
	values, isWhole := map[string]any{}, true
	for _, reference := range listAt(postBuild, "substituteFrom") {
		var live map[string]any
		if textAt(reference, "kind") == "ConfigMap" {
			live, _ = d.options.Cluster.Get(ctx, v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: namespace, Name: textAt(reference, "name")})
		}
		if maps.Copy(values, asMap(live["data"])); live == nil {
			values, isWhole = map[string]any{}, false
		}
	}
	maps.Copy(values, asMap(valueAt(postBuild, "substitute")))
	return func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(written string) string {
			parts := variable.FindStringSubmatch(written)
			if value := textAt(values, parts[1]); !strings.HasPrefix(written, "$$") && (value != "" || isWhole) {
				return cmp.Or(value, parts[2])
			}
			return written
		})
	}
}

// renderWhole hides whatever text comes from a Secret.
func (r *release) renderWhole(ctx context.Context, of App) (objects []map[string]any, err error) {
	r.manifest = &ownerManifest{live: of.Manifest, whyNot: errors.New("it is only read")}
	if r.source.Helm == nil {
		r.source.Helm = &v1alpha1.HelmSource{ReleaseName: r.owner.Name, Namespace: of.Namespace}
	}
	app, err := r.load(ctx)
	if err != nil {
		return nil, err
	}
	if unknown := app.layers.unknown(); unknown != "" {
		return nil, fmt.Errorf("%s cannot be rendered without %s", r, unknown)
	}
	rendered, err := app.render(ctx, app.layers.merged())
	if err != nil {
		return nil, err
	}
	var hidden []string
	for _, secret := range app.layers.secrets(string(app.chart["values.yaml"])) {
		hidden = append(hidden, secret, "(hidden)")
	}
	hide := strings.NewReplacer(hidden...).Replace
	for _, object := range rendered {
		objects = append(objects, asMap(replaceTexts(object.Document, hide)))
	}
	if r.owner.Kind != kindApplication {
		return objects, nil
	}
	crds, err := crdsOf(app.chart)
	return append(objects, crds...), err
}

// replaceTexts changes a document in place.
func replaceTexts(value any, replace func(string) string) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			value[key] = replaceTexts(member, replace)
		}
	case []any:
		for i, item := range value {
			value[i] = replaceTexts(item, replace)
		}
	case string:
		return replace(value)
	}
	return value
}

// crdsOf reads the folders that helm template leaves out, and that Argo CD applies.
func crdsOf(chart helm.Chart) (objects []map[string]any, err error) {
	for _, name := range slices.Sorted(maps.Keys(chart)) {
		if !strings.Contains("/"+name, "/crds/") || strings.Contains("/"+name, "/templates/") || !isManifest(name) {
			continue
		}
		file, err := yamledit.Parse(chart[name])
		if err != nil {
			return nil, fmt.Errorf("cannot read the chart's %s: %w", name, err)
		}
		objects = append(objects, manifestsIn(file)...)
	}
	return objects, nil
}

func manifestsIn(file *yamledit.File) (objects []map[string]any) {
	for _, at := range objectsIn(file) {
		if document := asMap(valueAt(file.Documents(), at...)); document["kind"] != nil && document["apiVersion"] != nil {
			objects = append(objects, document)
		}
	}
	return objects
}

func (c *checkout) renderFolder(dir string, app App) (objects []map[string]any, err error) {
	if app.Owner.Kind != kindApplication {
		err = c.kustomizeAsFlux(dir, asMap(app.Manifest["spec"]))
	} else if overrides, _ := fs.Glob(c.root.FS(), path.Join(dir, ".argocd-source*.yaml")); len(overrides) > 0 {
		err = fmt.Errorf("%s overrides the app's settings", overrides[0])
	}
	if err != nil {
		return nil, err
	}
	if c.kustomizationIn(dir) != "" {
		all, err := c.build(dir)
		for _, resource := range all {
			objects = append(objects, asMap(resource.document))
		}
		return objects, err
	}
	err = c.walk(dir, func(name string, isDir bool) error {
		switch {
		case isDir && name != dir && !app.Recurse:
			return fs.SkipDir
		case path.Ext(name) == ".jsonnet":
			return fmt.Errorf("%s is Jsonnet", name)
		case isDir || !isManifest(name):
			return nil
		}
		file, err := c.parse(name)
		if err == nil {
			objects = append(objects, manifestsIn(file)...)
		}
		return err
	})
	return objects, err
}

// kustomizeAsFlux gives a folder, in memory, the kustomization that Flux builds: its own or a list of its files, with the owner's settings.
func (c *checkout) kustomizeAsFlux(dir string, spec map[string]any) (err error) {
	name, kustomization := c.kustomizationIn(dir), map[string]any{}
	if name == "" {
		name = path.Join(dir, "kustomization.yaml")
		kustomization["resources"], err = c.resourcesBelow(dir)
	} else if file, fault := c.parse(name); fault != nil {
		err = fault
	} else {
		maps.Copy(kustomization, asMap(valueAt(file.Documents(), 0)))
	}
	if err != nil {
		return err
	}
	for setting, key := range map[string]string{"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"} {
		if text := textAt(spec, setting); text != "" {
			kustomization[key] = text
		}
	}
	kustomization["images"] = slices.DeleteFunc(listAt(kustomization, "images"), func(own any) bool {
		return slices.ContainsFunc(listAt(spec, "images"), func(image any) bool { return textAt(image, "name") == textAt(own, "name") })
	})
	for _, list := range []string{"patches", "images", "components"} {
		kustomization[list] = slices.Concat(listAt(kustomization, list), listAt(spec, list))
	}
	c.pending[name], err = json.Marshal(kustomization)
	return err
}

func (c *checkout) resourcesBelow(dir string) (resources []any, err error) {
	err = c.walk(dir, func(name string, isDir bool) error {
		isOverlay := isDir && c.kustomizationIn(name) != ""
		if isOverlay || !isDir && slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)) && !strings.HasPrefix(path.Base(name), ".") {
			resources = append(resources, "./"+strings.TrimPrefix(name, dir+"/"))
		}
		if isOverlay {
			return fs.SkipDir
		}
		return nil
	})
	return resources, err
}
