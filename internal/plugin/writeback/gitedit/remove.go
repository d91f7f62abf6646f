package gitedit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

func (d *Draft) remove(ctx context.Context, request Request) error {
	declared, r, err := d.locate(ctx, request.Object, request)
	switch {
	case errors.As(err, new(absentError)):
		d.note("%s was not removed, since it was not found: %v.", request.Object, err)
		return nil
	case err != nil:
		return err
	case r != nil:
		return r.replace(ctx, request.Object, nil)
	default:
		return declared.remove()
	}
}

// remove takes the object out of its file, and removes a file that has no other.
func (m *manifest) remove() error {
	if len(m.at) > 1 {
		return m.apply(m.file, yamledit.Op{Action: yamledit.Remove, At: m.at})
	}
	isLast := false
	err := m.change(m.file, func(file *yamledit.File) error {
		if len(file.Documents()) > 1 && slices.ContainsFunc(file.Documents(), func(document any) bool { return valueAt(document, "sops") != nil }) {
			return errors.New("it is encrypted with SOPS; edit it with sops")
		}
		err := file.RemoveDocument(m.at[0].(int))
		isLast = !slices.ContainsFunc(file.Documents(), func(document any) bool { return document != nil })
		return err
	})
	// Git has no empty folders, and an engine fails on a path that is missing.
	if entries, _ := fs.ReadDir(m.root.FS(), path.Dir(m.file)); err == nil && isLast && len(entries) > 1 {
		m.pending[m.file] = nil
	}
	return err
}

// remove takes out the overlay's own manifest or, where a base has it, adds a patch that deletes it.
func (o *overlay) remove() error {
	before, index, err := o.buildAll()
	if err != nil {
		return err
	}
	g := goal{built: before[index]}
	if g.built.generator != "" {
		return fmt.Errorf("a generator in %s makes this object; remove that by hand", g.built.generator)
	}
	if g.own, err = o.ownFiles(o.dir); err != nil {
		return err
	}
	attempts, name := o.ownRemovals(g), o.bareName(o.dir, o.id.name)
	for _, target := range o.targets(name) {
		deletion := map[string]any{"$patch": "delete", "apiVersion": o.id.GroupVersion().String(), "kind": o.id.Kind, "metadata": map[string]any{"name": name}}
		attempts = append(attempts, func() error { return o.addPatch(name+"-"+o.id.Kind+"-delete", deletion, target) })
	}
	wanted := slices.Delete(slices.Clone(before), index, index+1)
	for _, try := range attempts {
		saved := maps.Clone(o.pending)
		if try() == nil {
			if after, err := o.build(o.dir); err == nil && sameObjects(wanted, after) {
				return nil
			}
		}
		o.pending = saved
	}
	return fmt.Errorf("no change to %s removes just this object", o)
}

func (o *overlay) ownRemovals(g goal) []attempt {
	var attempts []attempt
	file, err := o.parse(g.built.file)
	if err != nil || !slices.Contains(g.own, g.built.file) {
		return nil
	}
	for _, at := range objectsIn(file) {
		if id := identify(valueAt(file.Documents(), at...)); id.Kind != o.id.Kind || !o.mayBeNamed(id.name) {
			continue
		}
		attempts = append(attempts, func() error {
			if err := (&manifest{checkout: o.checkout, file: g.built.file, at: at}).remove(); err != nil || o.exists(g.built.file) {
				return err
			}
			for _, entry := range o.settings(g, "resources") {
				if path.Join(path.Dir(entry.file), textAt(entry.value)) == g.built.file {
					return o.apply(entry.file, yamledit.Op{Action: yamledit.Remove, At: entry.at})
				}
			}
			return nil
		})
	}
	return attempts
}
