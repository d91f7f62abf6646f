package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Repositories gives the top folders of checkouts.
type Repositories interface {
	// Checkout may be changed. For a source with no URL, it is the one that the user named.
	// Its error wraps ErrElsewhere if the source is in a repository that is not to be changed.
	Checkout(ctx context.Context, source v1alpha1.Source) (string, error)
	// Copy is only read.
	Copy(ctx context.Context, source v1alpha1.Source) (string, error)
}

// ErrElsewhere says that a source is not in the checkout that the user named.
var ErrElsewhere = errors.New("another repository")

// Cluster is read with the user's own rights.
type Cluster interface {
	Get(ctx context.Context, object v1alpha1.ObjectRef) (map[string]any, error)
	// Capabilities are what a chart may ask of the cluster.
	Capabilities() (kubeVersion string, apiVersions []string)
}

// Options say where to work, and what the user accepts.
type Options struct {
	Repositories Repositories
	Cluster      Cluster
	// Progress is told of slow steps.
	Progress func(step string)
	// AllowSideEffects accepts a Helm value that changes more than the fix.
	AllowSideEffects bool
	// PostRenderer puts in a HelmRelease's postRenderers what no value can give.
	PostRenderer bool
}

// Draft is changes to checkouts that stay in memory until Save.
type Draft struct {
	Values []Value
	// Notes are what a reviewer must know.
	Notes []string
	// LeftOut are objects that could not be added or removed. They do not keep edits from being made.
	LeftOut []Refusal

	options   Options
	checkouts map[string]*checkout
	releases  map[string]*release
}

// Prepare works out the changes. Those that are there already change no file. The caller must Close the draft.
func Prepare(ctx context.Context, options Options, requests []Request) (*Draft, error) {
	d := &Draft{options: options, checkouts: map[string]*checkout{}, releases: map[string]*release{}}
	if refusals := d.editAll(ctx, requests); len(refusals) > 0 {
		d.Close()
		return nil, cmp.Or[error](ctx.Err(), refusals)
	}
	var written []Request
	for _, request := range requests {
		undo, err := d.mark(), UnfitForGit(request)
		switch {
		case err != nil:
		case request.Create:
			err = d.create(ctx, request)
		case request.Delete:
			err = d.remove(ctx, request)
		}
		if err != nil {
			undo()
			d.LeftOut = append(d.LeftOut, Refusal{request.Object, err})
		} else {
			written = append(written, request)
		}
	}
	d.noteReferences(ctx, written)
	return d, nil
}

func (d *Draft) editAll(ctx context.Context, requests []Request) RefusedError {
	var refusals RefusedError
	var releases []*release
	// One value can set a field of several objects, so a release takes all of its edits at once.
	batches := map[*release][]Request{}
	for _, request := range requests {
		if len(request.Edits) == 0 {
			continue
		}
		r, err := d.edit(ctx, request, requests)
		if err != nil {
			refusals = append(refusals, Refusal{request.Object, err})
		} else if r != nil {
			if batches[r] = append(batches[r], request); len(batches[r]) == 1 {
				releases = append(releases, r)
			}
		}
	}
	for _, r := range releases {
		refusals = append(refusals, r.edit(ctx, batches[r])...)
	}
	return refusals
}

// edit carries out a request, or returns the release that must.
func (d *Draft) edit(ctx context.Context, request Request, batch []Request) (*release, error) {
	if err := UnfitForGit(request); err != nil {
		return nil, err
	}
	declared, r, err := d.locate(ctx, request.Object, request)
	if declared == nil {
		return r, err
	}
	for _, edit := range inOrder(request.Edits) {
		if err := declared.edit(edit, batch); err != nil {
			return nil, fmt.Errorf("%s: %w", edit.Path, err)
		}
	}
	return nil, nil
}

// locate finds the declaration of an object among the sources of a request, or else the release that renders it.
func (d *Draft) locate(ctx context.Context, object v1alpha1.ObjectRef, request Request) (declaration, *release, error) {
	charts, others := d.splitSources(ctx, request)
	declared, err := d.find(ctx, object, others)
	if err == nil || errors.Is(err, errAmbiguous) || len(charts) == 0 {
		return declared, nil, err
	}
	var reasons []error
	if !errors.Is(err, errNoFolder) {
		reasons = append(reasons, err)
	}
	for _, r := range charts {
		if err := r.renders(ctx, object); err != nil {
			reasons = append(reasons, err)
			continue
		}
		return nil, r, nil
	}
	return nil, nil, errors.Join(reasons...)
}

// splitSources tells the Helm releases among an owner's sources from the rest.
func (d *Draft) splitSources(ctx context.Context, request Request) (charts []*release, others []v1alpha1.Source) {
	for i, source := range request.Sources {
		isChart := source.Chart != "" || source.Helm != nil
		if !isChart && source.Path != "" && isApplication(request.Owner) {
			c, dir, err := d.folderOf(ctx, source)
			isChart = err == nil && c.exists(path.Join(dir, "Chart.yaml"))
		}
		if !isChart {
			if source.Path != "" || len(request.Sources) == 1 {
				others = append(others, source)
			}
			continue
		}
		key := fmt.Sprint(request.Owner, i)
		if d.releases[key] == nil {
			d.releases[key] = &release{Draft: d, owner: request.Owner, sources: request.Sources, source: source}
		}
		charts = append(charts, d.releases[key])
	}
	return charts, others
}

// folderOf is a source's folder, in a checkout that may be changed.
func (d *Draft) folderOf(ctx context.Context, source v1alpha1.Source) (*checkout, string, error) {
	dir, err := inside(".", source.Path)
	if err != nil {
		return nil, "", fmt.Errorf("its source path %w", err)
	}
	c, err := d.open(d.options.Repositories.Checkout(ctx, source))
	if err == nil && !c.isDir(dir) {
		err = fmt.Errorf("%s has no folder %s; give the top folder of a checkout of %s", c.name, dir, cmp.Or(source.URL, "the repository"))
	}
	return c, dir, err
}

// inside resolves a path from the cluster as the engines do, where a leading slash means the top of the checkout.
func inside(dir, name string) (string, error) {
	if strings.HasPrefix(name, "/") {
		dir = "."
	}
	joined := path.Join(dir, strings.TrimLeft(name, "/"))
	if joined == ".." || strings.HasPrefix(joined, "../") {
		return "", fmt.Errorf("%s leads out of the checkout", name)
	}
	return joined, nil
}

func (d *Draft) open(dir string, err error) (*checkout, error) {
	if err != nil || d.checkouts[dir] != nil {
		return d.checkouts[dir], err
	}
	c, err := openCheckout(dir)
	if err == nil {
		d.checkouts[dir] = c
	}
	return c, err
}

// mark returns a function that takes back all that is changed after it.
func (d *Draft) mark() (undo func()) {
	values, notes, pending := len(d.Values), len(d.Notes), map[string]map[string][]byte{}
	for dir, c := range d.checkouts {
		pending[dir] = maps.Clone(c.pending)
	}
	return func() {
		d.Values, d.Notes = d.Values[:values], d.Notes[:notes]
		for dir, c := range d.checkouts {
			clear(c.pending)
			maps.Copy(c.pending, pending[dir])
		}
	}
}

func (d *Draft) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(d.Notes, note) {
		d.Notes = append(d.Notes, note)
	}
}

// Save writes the changes.
func (d *Draft) Save() ([]File, error) {
	var files []File
	for _, dir := range slices.Sorted(maps.Keys(d.checkouts)) {
		saved, err := d.checkouts[dir].save()
		if files = append(files, saved...); err != nil {
			return files, err
		}
	}
	return files, nil
}

// Restore takes back a Save.
func (d *Draft) Restore() error {
	var errs []error
	for _, c := range d.checkouts {
		errs = append(errs, c.restore())
	}
	return errors.Join(errs...)
}

// Close releases the checkouts, and removes the copies of charts.
func (d *Draft) Close() {
	for _, c := range d.checkouts {
		c.close()
	}
	for _, r := range d.releases {
		r.close()
	}
}
