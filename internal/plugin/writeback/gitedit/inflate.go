package gitedit

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// inflatedFile stands for what an entry of a kustomization's helmCharts renders.
func inflatedFile(dir string, entry int) string {
	return path.Join(dir, fmt.Sprintf(".gitonly-chart-%d.yaml", entry))
}

// localChart is the folder in which Kustomize would find an entry's chart without fetching it, or empty.
func (c *checkout) localChart(dir string, kustomization map[string]any, entry any) string {
	home, name := path.Join(dir, cmp.Or(textAt(kustomization, "helmGlobals", "chartHome"), "charts")), textAt(entry, "name")
	if version := valueAt(entry, "version"); version != nil && textAt(entry, "repo") != "" {
		home = path.Join(home, fmt.Sprint(name, "-", version))
	}
	if !c.exists(path.Join(home, name, "Chart.yaml")) {
		return ""
	}
	return path.Join(home, name)
}

// inflation is an entry of the helmCharts of a kustomization, as a release.
func (d *Draft) inflation(c *checkout, name string, index int) *release {
	at := yamledit.Location{"helmCharts", index}
	r := &release{Draft: d, title: "the chart " + textAt(c.document(name), at.Then("name")...)}
	r.load = func(ctx context.Context) (loaded *helmApp, err error) {
		kustomization, dir := c.document(name), path.Dir(name)
		entry := asMap(valueAt(kustomization, at...))
		loaded = d.newHelmApp(cmp.Or(textAt(entry, "releaseName"), textAt(entry, "nameTemplate"), "release-name"),
			cmp.Or(textAt(entry, "namespace"), textAt(kustomization, "namespace")))
		loaded.takeCapabilities(entry)
		loaded.settings.IncludeCRDs = entry["includeCRDs"] == true
		if local := c.localChart(dir, kustomization, entry); local != "" {
			loaded.chart, err = d.chartIn(ctx, c, local)
		} else {
			loaded.chart, err = d.pull(ctx, textAt(entry, "repo"), textAt(entry, "name"), strings.TrimPrefix(fmt.Sprint(entry["version"]), "<nil>"))
		}
		if err != nil {
			return nil, err
		}
		inline := &layer{name: "valuesInline of " + name, values: asMap(entry["valuesInline"]), isLastResort: entry["valuesInline"] == nil}
		inline.write = func(after any) error {
			return c.apply(name, yamledit.Diff(yamledit.Location{0}.Then(at...), entry, helm.With(entry, yamledit.Location{"valuesInline"}, after))...)
		}
		for _, file := range append([]any{entry["valuesFile"]}, listAt(entry, "additionalValuesFiles")...) {
			l := &layer{}
			if file != nil {
				if l, err = fileLayer(c, path.Join(dir, textAt(file))); err != nil {
					return nil, err
				}
			}
			loaded.layers = append(loaded.layers, l)
		}
		switch how := textAt(entry, "valuesMerge"); {
		case how == "merge":
			loaded.layers = slices.Insert(loaded.layers, 0, inline)
		case how == "replace" && len(inline.values) > 0:
			loaded.layers[0] = inline
		default:
			loaded.layers = slices.Insert(loaded.layers, 1, inline)
		}
		return loaded, nil
	}
	return r
}

func (d *Draft) inflated(ctx context.Context, c *checkout, name string, index int) (manifests []byte, err error) {
	rendered, err := d.inflation(c, name, index).render(ctx)
	for _, object := range rendered {
		manifests = append(manifests, "---\n"+plain.JSON(object.document)+"\n"...)
	}
	return manifests, err
}

// chartValues changes the values of the entry of helmCharts that renders the object.
func (o *overlay) chartValues(ctx context.Context, g goal) (attempts []attempt) {
	for _, entry := range o.settings(g, "helmCharts") {
		if inflatedFile(path.Dir(entry.file), entry.index) != g.built.file {
			continue
		}
		attempts = append(attempts, func() error {
			r := o.app.inflation(o.checkout, entry.file, entry.index)
			rendered, _ := r.render(ctx) // The overlay has just been built.
			for _, object := range rendered {
				if object.id.Kind == o.id.Kind && o.mayBeNamed(object.id.name) && r.edit(ctx, []Request{{Object: object.id.ref(), Edits: []handedit.Edit{g.Edit}}}) == nil {
					return nil
				}
			}
			return errNoEffect
		})
	}
	return attempts
}
