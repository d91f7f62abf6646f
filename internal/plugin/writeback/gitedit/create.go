package gitedit

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// add puts an object into a new file, which the folder's kustomization lists if it has one.
func (f *folder) add(ctx context.Context, object v1alpha1.ObjectRef, manifest map[string]any) error {
	before, err := f.render(ctx)
	if err != nil {
		return err
	}
	r, _ := f.recipe(ctx) // It has just been followed.
	kustomization := f.kustomizationIn(f.dir)
	bare := withoutAffixes(object.Name, r.affixes, f.document(kustomization))
	var written any = helm.With(manifest, yamledit.Location{"metadata", "name"}, bare)
	if r.variables != nil {
		written = r.variables().Escaped(written)
	}
	var name string
	return f.app.firstProved(ctx, []attempt{func() error {
		if name, err = f.addYAML(f.dir, bare+"-"+object.Kind, yamledit.Marshal(written)); err != nil || kustomization == "" || r.kustomization == nil {
			return err
		}
		return f.appendTo(kustomization, "resources", name)
	}}, func() error {
		after, err := f.render(ctx)
		switch i := slices.IndexFunc(after, func(b built) bool { return b.file == path.Join(f.dir, name) }); {
		case err != nil:
			return err
		case i < 0:
			return fmt.Errorf("%s would not deploy a new file in %s", f.app, f.dir)
		case !after[i].id.mayBe(object):
			return fmt.Errorf("%s would name it %s/%s", f, after[i].id.namespace, after[i].id.name)
		case !becomes(manifest, after[i].document) || !reflect.DeepEqual(valueAt(manifest, "spec", "selector"), valueAt(after[i].document, "spec", "selector")):
			return fmt.Errorf("%s would change its fields, as with labels or images", f)
		case !sameObjects(before, slices.Concat(after[:i], after[i+1:])):
			return fmt.Errorf("adding it to %s would change other objects", f)
		default:
			return nil
		}
	})
}

// add looks for a value that adds objects and then, in a chart that is the app's own, adds a template.
func (r *release) add(ctx context.Context, object v1alpha1.ObjectRef, manifest map[string]any) error {
	before := r.snapshot()
	err := r.replace(ctx, object, manifest)
	if err == nil || r.loaded == nil || r.loaded.templates.in == nil {
		return err
	}
	r.restore(before)
	if err := r.start(ctx); err != nil {
		return err
	}
	defer r.forgetSearch()
	templates := r.loaded.templates
	if !templates.in.isDir(templates.name) {
		return fmt.Errorf("no value of %s adds an object, and it has no templates folder", r)
	}
	r.search.Want(idOf(object), manifest, nil)
	return r.firstProved(ctx, []attempt{func() error {
		// The object's own text must stay text.
		content := bytes.ReplaceAll(yamledit.Marshal(manifest), []byte("{{"), []byte(`{{ "{{" }}`))
		_, err := templates.in.addYAML(templates.name, object.Name+"-"+object.Kind, content)
		return err
	}}, func() error { return r.prove(ctx) })
}
