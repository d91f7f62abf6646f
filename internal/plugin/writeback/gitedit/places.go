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
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
)

// place is a file of a checkout. A name that ends in a slash stands for the manifests that are, or will be, directly in that folder.
type place struct {
	in   *checkout
	name string
}

// places are what an app reads.
type places map[place]bool

func (all places) has(file place) bool {
	return all[file] || isManifest(file.name) && all[place{file.in, path.Dir(file.name) + "/"}]
}

func (all places) behindLinks() places {
	targets := places{}
	for file := range all {
		for _, name := range file.in.behindLinks(file.name) {
			targets[place{file.in, name}] = true
		}
	}
	return targets
}

func (d *Draft) openFolder(dir string, fixed error) (*checkout, error) {
	if c := d.checkouts[dir]; c != nil {
		if fixed == nil {
			c.fixed = nil
		}
		return c, nil
	}
	c, err := openCheckout(dir)
	if err == nil {
		c.fixed, c.unknowns, c.changed = fixed, d.unknowns, func() { d.versions++; d.version = d.versions }
		d.checkouts[dir] = c
	}
	return c, err
}

// checkoutOf opens a source's repository, to be changed.
func (d *Draft) checkoutOf(ctx context.Context, source v1alpha1.Source) (*checkout, error) {
	dir, err := d.options.Repositories.Checkout(ctx, source)
	if err != nil {
		return nil, err
	}
	return d.openFolder(dir, nil)
}

// copyOf opens a source's repository, to be read. fixed says why it cannot be changed.
func (d *Draft) copyOf(ctx context.Context, source v1alpha1.Source, fixed error) (*checkout, error) {
	dir, err := d.options.Repositories.Copy(ctx, source)
	if err != nil {
		return nil, err
	}
	return d.openFolder(dir, cmp.Or(fixed, fmt.Errorf("%s is only read", credential.Redact(source.URL))))
}

// writable are the checkouts that may be changed.
func (d *Draft) writable() (all []*checkout) {
	for _, dir := range slices.Sorted(maps.Keys(d.checkouts)) {
		if c := d.checkouts[dir]; c.fixed == nil {
			all = append(all, c)
		}
	}
	return all
}

// followed is the open checkout whose changes reach a source, or nil.
func (d *Draft) followed(source v1alpha1.Source) *checkout {
	for _, c := range d.writable() {
		if d.options.Repositories.Follows(c.name, source) {
			return c
		}
	}
	return nil
}

// nearby is where an app's source is, if edits can reach it. Only the apps that are being fixed cause a repository to be fetched.
func (a *app) nearby(ctx context.Context, source v1alpha1.Source) (*checkout, error) {
	isNamed := source.URL != "" && !LacksURL(source) && !isArtifact(source) && !expand.HasUnknown(source.URL)
	switch {
	case a.title != "":
		return a.home, nil
	case a.isOwn && isNamed:
		return a.checkoutOf(ctx, source)
	case a.isOwn:
		c, err := a.checkoutOf(ctx, v1alpha1.Source{Revision: source.Revision})
		if err != nil && a.home != nil {
			return a.home, nil
		} else if err != nil && isArtifact(source) {
			err = fmt.Errorf("its source is the artifact %s, and %w", source.URL, err)
		}
		return c, err
	case isNamed:
		if expand.HasUnknown(source.Revision) {
			source.Revision = ""
		}
		return a.followed(source), nil
	default:
		return a.guessed(ctx, source), nil
	}
}

// guessed takes a source that cannot be placed to be in a checkout that has its folder, since too many readers are the lesser harm.
func (a *app) guessed(ctx context.Context, source v1alpha1.Source) *checkout {
	for _, own := range a.own {
		if slices.ContainsFunc(own.recorded, func(other v1alpha1.Source) bool { return other.URL == source.URL }) {
			c, _ := own.nearby(ctx, source)
			return c
		}
	}
	for _, c := range a.writable() {
		dir, err := a.folderIn(c, source)
		if !strings.HasPrefix(source.URL, "oci://") && (source.Ref != "" || err == nil && dir != ".") {
			a.isGuessed = true
			return c
		}
	}
	return nil
}

// readable is where an app's source is. It fetches a copy of one that cannot be changed.
func (a *app) readable(ctx context.Context, source v1alpha1.Source) (*checkout, error) {
	c, err := a.nearby(ctx, source)
	if c == nil && (err == nil || errors.Is(err, ErrElsewhere)) {
		return a.copyOf(ctx, source, err)
	}
	return c, err
}

// folderIn finds a source's folder in its checkout.
func (a *app) folderIn(c *checkout, source v1alpha1.Source) (string, error) {
	dir, err := inside(".", source.Path+source.Chart)
	switch {
	case err != nil:
		return "", fmt.Errorf("its source path %w", err)
	case isArtifact(source):
		return a.artifactFolder(c, source, dir)
	case !c.isDir(dir):
		return "", fmt.Errorf("%s has no folder %s; give the top folder of a checkout of %s", c.name, dir, cmp.Or(source.URL, "the repository"))
	default:
		return dir, nil
	}
}

// GitSources lists the places in Git that an owner's manifests and values may be in.
func GitSources(sources []v1alpha1.Source) []v1alpha1.Source {
	return slice.Where(slices.Concat(sources, besideOwner(sources)), func(source v1alpha1.Source) bool {
		return !IsPackagedChart(source) && !isArtifact(source) && !LacksURL(source)
	})
}

// besideOwner are the sources of the manifests that are deployed together with an owner.
func besideOwner(sources []v1alpha1.Source) (beside []v1alpha1.Source) {
	for _, source := range sources {
		if source.Helm != nil && beside == nil {
			for _, owner := range source.Helm.OwnerSources {
				beside = append(beside, owner.Source())
			}
		}
	}
	return beside
}
