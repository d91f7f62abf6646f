package gitedit

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

// remove takes out the folder's own manifest or, where a base has it, adds a patch that deletes it.
func (f *folder) remove(ctx context.Context, object v1alpha1.ObjectRef) error {
	o, err := f.overlayFor(ctx, object)
	if err != nil {
		return err
	}
	g, err := o.goalOf(ctx, Request{})
	if g.built.generator != "" {
		return fmt.Errorf("a generator in %s makes this object; remove that by hand", g.built.generator)
	} else if g.recipe == nil {
		return err
	}
	attempts := o.ownRemovals(g)
	for _, home := range o.homes(g) {
		attempts = append(attempts, o.inFiles(home, o.deletions(g, home))...)
	}
	for _, p := range o.deletions(g, o.kustomizationIn(o.dir)) {
		if patches, isTaken := g.recipe.lists["patches"]; isTaken {
			entry := map[string]any{"target": p.target, "patch": string(yamledit.Marshal(p.content))}
			attempts = append(attempts, func() error { return g.recipe.setList("patches", append(slices.Clone(patches), entry)) })
		}
	}
	wanted := slice.Without(g.all, func(b built) bool { return b.id == o.rendered })
	err = o.app.firstProved(ctx, attempts, func() error {
		if after, err := o.render(ctx); err != nil || !sameObjects(wanted, after) {
			return errNoEffect
		}
		return nil
	})
	if errors.Is(err, errNoEffect) {
		return fmt.Errorf("no change to %s removes just this object", o)
	}
	return err
}

func (o *overlay) deletions(g goal, kustomization string) (patches []newPatch) {
	name := o.bareName(g, kustomization)
	for _, target := range o.targets(name) {
		patches = append(patches, newPatch{helm.Merge(o.patchHead(name), map[string]any{"$patch": "delete"}), target, "delete"})
	}
	return patches
}

func (o *overlay) ownRemovals(g goal) (attempts []attempt) {
	_, locations := o.declarations(g)
	for _, at := range locations {
		attempts = append(attempts, func() error {
			if err := o.removeObject(g.built.file, at); err != nil || o.exists(g.built.file) {
				return err
			}
			for _, entry := range o.settings(g, "resources") {
				if path.Join(path.Dir(entry.file), textAt(entry.value)) == g.built.file {
					return entry.set(nil)
				}
			}
			return nil
		})
	}
	return attempts
}

// removeObject takes an object out of its file, and removes a file that has no other.
func (c *checkout) removeObject(name string, at yamledit.Location) error {
	if len(at) > 1 {
		return c.apply(name, yamledit.Op{Action: yamledit.Remove, At: at})
	}
	isLast := false
	err := c.change(name, func(file *yamledit.File) error {
		if len(file.Documents()) > 1 && slices.ContainsFunc(file.Documents(), func(document any) bool { return valueAt(document, "sops") != nil }) {
			return errors.New("it is encrypted with SOPS; edit it with sops")
		}
		err := file.RemoveDocument(at[0].(int))
		isLast = !slices.ContainsFunc(file.Documents(), func(document any) bool { return document != nil })
		return err
	})
	// Git has no empty folders, and an engine fails on a path that is missing.
	if err == nil && isLast && len(c.filesBelow(path.Dir(name))) > 1 {
		return c.write(name, nil)
	}
	return err
}

func (r *release) remove(ctx context.Context, object v1alpha1.ObjectRef) error {
	return r.replace(ctx, object, nil)
}
