package gitedit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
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
	d.substituteAsFlux(ctx, app, objects)
	return objects, nil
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
	if !isApplication(r.owner) {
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
	if !isApplication(app.Owner) {
		err = c.kustomizeAsFlux(dir, asMap(app.Manifest["spec"]))
	} else {
		err = c.checkNoOverrides(dir)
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
