package gitedit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// create adds an object to its owner's manifests or, for a chart, to the first place that takes one.
func (d *Draft) create(ctx context.Context, request Request) error {
	manifest := Manifest(request.Live)
	if declared, r, err := d.locate(ctx, request.Object, request); err == nil {
		return alreadyThere(declared, r, request.Object, manifest)
	}
	charts, others := d.splitSources(ctx, request)
	if len(others) > 0 {
		return d.addManifest(ctx, others[0], request.Object, manifest)
	}
	if len(charts) == 0 {
		return errNoFolder
	}
	r := charts[0]
	if err := r.start(ctx); err != nil {
		return err
	}
	if beside := r.ownerSources(); len(beside) > 0 && isHelmRelease(r.owner) {
		if declared, err := d.find(ctx, request.Object, beside); err == nil {
			return alreadyThere(declared, nil, request.Object, manifest)
		}
		return d.addManifest(ctx, beside[0], request.Object, manifest)
	}
	undo, ownsChart := d.mark(), r.app.layers[0].isDefaults && r.app.layers[0].fixed == nil
	err := r.replace(ctx, request.Object, manifest)
	if err == nil || !ownsChart {
		return err
	}
	undo()
	return r.addTemplate(ctx, request.Object, manifest)
}

func alreadyThere(declared declaration, r *release, object v1alpha1.ObjectRef, manifest map[string]any) error {
	var document any
	if declared != nil {
		document, _ = declared.document() // It has just been read.
	} else {
		rendered, _ := r.search.Object(idOf(object))
		document = rendered.Document
	}
	if !becomes(helm.Merge(manifest, map[string]any{"metadata": nil}), document) {
		return errors.New("there is another object of this name in Git")
	}
	return nil
}

func (d *Draft) addManifest(ctx context.Context, source v1alpha1.Source, object v1alpha1.ObjectRef, manifest map[string]any) error {
	c, dir, err := d.folderOf(ctx, source)
	if err != nil {
		return err
	}
	kustomization := c.kustomizationIn(dir)
	if kustomization == "" {
		_, err := c.add(dir, object.Name+"-"+object.Kind, yamledit.Marshal(manifest))
		return err
	}

	before, err := c.build(dir)
	if err != nil {
		return err
	}
	if _, err := c.ownFiles(dir); err != nil {
		return err
	}
	bare := c.bareName(dir, object.Name)
	name, err := c.add(dir, bare+"-"+object.Kind, yamledit.Marshal(helm.With(manifest, yamledit.Location{"metadata", "name"}, bare)))
	if err != nil {
		return err
	}
	if err := c.appendTo(kustomization, "resources", name); err != nil {
		return err
	}
	after, err := c.build(dir)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(after, func(b built) bool { return b.file == path.Join(dir, name) })
	switch {
	case i < 0:
		return fmt.Errorf("%s would not build it", kustomization)
	case !after[i].id.hasNameOf(object) || object.Namespace != "" && after[i].id.namespace != object.Namespace:
		return fmt.Errorf("%s would name it %s/%s", kustomization, after[i].id.namespace, after[i].id.name)
	case !becomes(manifest, after[i].document) || !reflect.DeepEqual(valueAt(manifest, "spec", "selector"), valueAt(after[i].document, "spec", "selector")):
		return fmt.Errorf("%s would change its fields, as with labels or images", kustomization)
	case !sameObjects(before, slices.Delete(after, i, i+1)):
		return fmt.Errorf("adding it to %s would change other objects", kustomization)
	}
	return nil
}

func sameObjects(a, b []built) bool {
	return slices.EqualFunc(a, b, func(a, b built) bool {
		return reflect.DeepEqual(withoutEmpties(a.document), withoutEmpties(b.document))
	})
}

// addTemplate is for a chart that is the app's own.
func (r *release) addTemplate(ctx context.Context, object v1alpha1.ObjectRef, manifest map[string]any) error {
	if err := r.start(ctx); err != nil {
		return err
	}
	defer func() { r.search = nil }()
	dir := path.Join(r.chart.dir, "templates")
	if !r.chart.checkout.isDir(dir) {
		return fmt.Errorf("no value of %s adds an object, and it has no templates folder", r)
	}
	// The object's own text must stay text.
	content := bytes.ReplaceAll(yamledit.Marshal(manifest), []byte("{{"), []byte(`{{ "{{" }}`))
	if _, err := r.chart.checkout.add(dir, object.Name+"-"+object.Kind, content); err != nil {
		return err
	}
	r.search.Want(idOf(object), manifest, nil)
	return r.prove(ctx)
}
