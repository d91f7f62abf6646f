package gitedit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// pull fetches a chart once.
func (d *Draft) pull(ctx context.Context, repository, name, version string) (helm.Chart, error) {
	chart, err := d.charts.get(plain.JSON([]string{repository, name, version}), func() (helm.Chart, error) {
		title := "the chart " + cmp.Or(name, path.Base(repository))
		d.options.Progress("Fetching " + title)
		chart, err := helm.Pull(ctx, repository, name, version)
		if err != nil && !errors.Is(err, helm.ErrMissing) {
			err = fmt.Errorf("cannot fetch %s from %s: %w", title, credential.Redact(repository), err)
		}
		return chart, err
	})
	return maps.Clone(chart), err
}

// chartIn is the chart in a folder, with the changes that are pending there.
func (d *Draft) chartIn(ctx context.Context, c *checkout, dir string) (helm.Chart, error) {
	chart, err := d.charts.get(c.absolute(dir), func() (helm.Chart, error) {
		if !c.exists(path.Join(dir, "Chart.yaml")) {
			return nil, fmt.Errorf("%s has no chart in %s", c.name, dir)
		}
		return d.readChart(ctx, c, dir, nil)
	})
	if err != nil {
		return nil, err
	}
	chart = maps.Clone(chart)
	for name, content := range c.pending {
		if isBelow(dir, name) && content != nil {
			chart[strings.TrimPrefix(name, dir+"/")] = content
		}
	}
	_, err = chart.Defaults()
	return chart, err
}

// readChart adds the dependencies that Git does not have, as helm dependency build would, but outside the checkout.
func (d *Draft) readChart(ctx context.Context, c *checkout, dir string, parents []string) (helm.Chart, error) {
	if slices.Contains(parents, dir) {
		return nil, fmt.Errorf("the chart in %s depends on itself", dir)
	}
	files, err := helm.Read(c.root.FS(), dir)
	if err != nil {
		return nil, fmt.Errorf("cannot read the chart in %s: %w", dir, err)
	}
	for _, dependency := range files.Missing() {
		var subchart helm.Chart
		if folder, isLocal := strings.CutPrefix(dependency.Repository, "file://"); !isLocal {
			subchart, err = d.pull(ctx, dependency.Repository, dependency.Name, dependency.Version)
		} else if folder, err = inside(dir, folder); err == nil {
			subchart, err = d.readChart(ctx, c, folder, append(parents, dir))
		}
		if err != nil {
			return nil, fmt.Errorf("cannot get %s, which the chart in %s depends on: %w", dependency.Name, dir, err)
		}
		files.Bundle(dependency.Name, subchart)
	}
	return files, nil
}

// addChart adds a chart's files, and those of the charts that it takes from the checkout. Its other YAML files are
// other apps' values, unless a template names them.
func (c *checkout) addChart(dir string, to places) {
	if to[place{c, path.Join(dir, "Chart.yaml")}] {
		return
	}
	read, _ := c.charts.get(dir, func() (read []string, err error) {
		var templates []byte
		files := c.filesBelow(dir)
		for _, name := range slice.Where(files, func(name string) bool { return isBelow(path.Join(dir, "templates"), name) }) {
			if content, _ := c.read(name); bytes.Contains(content, []byte(".Files")) {
				templates = append(templates, content...)
			}
		}
		return slice.Where(files, func(name string) bool {
			first, _, _ := strings.Cut(strings.TrimPrefix(name, dir+"/"), "/")
			return !isManifest(name) || slices.Contains([]string{"Chart.yaml", "values.yaml", "templates", "crds", "charts"}, first) ||
				bytes.Contains(templates, []byte(`"`+first))
		}), nil
	})
	for _, name := range append(slices.Clip(read), path.Join(dir, "templates")+"/") {
		to[place{c, name}] = true
	}
	for _, dependency := range listAt(c.document(path.Join(dir, "Chart.yaml")), "dependencies") {
		if folder, isLocal := strings.CutPrefix(textAt(dependency, "repository"), "file://"); isLocal {
			c.addChart(path.Join(dir, folder), to)
		}
	}
}

// versionRange matches what names many versions of a chart.
var versionRange = regexp.MustCompile(`[~^<>=*| ]|\.[xX]\b`)

// deployedChart fetches the chart of a source that is not in Git, at the version that is deployed.
func (d *Draft) deployedChart(ctx context.Context, source v1alpha1.Source) (helm.Chart, error) {
	url, name, release := source.URL, source.Chart, cmp.Or(source.Helm, &v1alpha1.HelmSource{})
	version := cmp.Or(release.Version, source.Revision)
	switch kind := release.SourceKind; {
	case LacksURL(source) || kind != "" && kind != "HelmRepository" && kind != "OCIRepository":
		return nil, fmt.Errorf("its chart comes from %s, which helm cannot fetch", url)
	case kind == "OCIRepository" || kind == "" && strings.HasPrefix(url, "oci://"):
		// The URL is the chart's own, and an engine reports its digest or adds that to its version.
		if version, _, _ = strings.Cut(version, "+"); source.Revision != "" && !versionRange.MatchString(source.Revision) {
			version = source.Revision
		}
		name = ""
	case !strings.Contains(url, "://"):
		url = "oci://" + url // Argo CD names a registry without a scheme.
	case len(release.ValueFiles) > 0 && kind != "":
		version = repackaging.ReplaceAllString(version, "")
	}
	return d.pull(ctx, url, name, version)
}

// repackaging is what Flux adds to the version of a chart into which it has merged valuesFiles.
var repackaging = regexp.MustCompile(`\+\d+$`)
