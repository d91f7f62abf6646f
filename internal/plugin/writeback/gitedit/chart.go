package gitedit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
)

// chart is a release's chart, with its dependencies.
type chart struct {
	files helm.Chart
	// checkout and dir are set for a chart in Git.
	checkout *checkout
	dir      string
	// fixed says why the checkout cannot be changed.
	fixed error
}

// current is the chart with the changes that are pending in its folder.
func (c *chart) current() (helm.Chart, error) {
	files := maps.Clone(c.files)
	if c.checkout != nil {
		for name, content := range c.checkout.pending {
			if inner, isInside := strings.CutPrefix(name, strings.TrimPrefix(c.dir+"/", "./")); isInside {
				files[inner] = content
			}
		}
	}
	_, err := files.Defaults()
	return files, err
}

// readable opens a source's repository. fixed says why it cannot be changed.
func (d *Draft) readable(ctx context.Context, source v1alpha1.Source) (c *checkout, fixed, err error) {
	if c, err = d.open(d.options.Repositories.Checkout(ctx, source)); errors.Is(err, ErrElsewhere) {
		fixed = err
		c, err = d.open(d.options.Repositories.Copy(ctx, source))
	}
	return c, fixed, err
}

func (r *release) fetchChart(ctx context.Context) (c *chart, err error) {
	c, source := &chart{}, r.source
	if !isInGit(source) {
		r.options.Progress("Fetching " + r.String())
		if c.files, err = pullChart(ctx, source); err != nil && !errors.Is(err, helm.ErrMissing) {
			err = fmt.Errorf("cannot fetch %s from %s: %w", r, source.URL, err)
		}
		return c, err
	}

	if c.dir, err = inside(".", source.Path+source.Chart); err != nil {
		return nil, fmt.Errorf("its source path %w", err)
	}
	// A HelmRelease on a branch may take its chart from a tag of the same repository.
	if slices.ContainsFunc(r.ownerSources(), func(other v1alpha1.Source) bool { return other.URL == source.URL && other.Revision != source.Revision }) && isHelmRelease(r.owner) {
		c.checkout, err = r.open(r.options.Repositories.Copy(ctx, source))
	} else {
		c.checkout, c.fixed, err = r.readable(ctx, source)
	}
	if err != nil {
		return nil, err
	}
	if !c.checkout.exists(path.Join(c.dir, "Chart.yaml")) {
		return nil, fmt.Errorf("%s has no chart in %s; give the top folder of a checkout of %s", c.checkout.name, c.dir, source.URL)
	}
	c.files, err = r.readChart(ctx, c.checkout, c.dir, nil)
	return c, err
}

// readChart adds the dependencies that Git does not have, as helm dependency build would, but outside the checkout.
func (r *release) readChart(ctx context.Context, c *checkout, dir string, parents []string) (helm.Chart, error) {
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
			r.options.Progress("Fetching the chart " + dependency.Name)
			subchart, err = helm.Pull(ctx, dependency.Repository, dependency.Name, dependency.Version)
		} else if folder, err = inside(dir, folder); err == nil {
			subchart, err = r.readChart(ctx, c, folder, append(parents, dir))
		}
		if err != nil {
			return nil, fmt.Errorf("cannot get %s, which the chart in %s depends on: %w", dependency.Name, dir, err)
		}
		files.Bundle(dependency.Name, subchart)
	}
	return files, nil
}
