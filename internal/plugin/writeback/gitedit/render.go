package gitedit

import (
	"context"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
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
// What comes from a Secret is hidden, or is left as a variable.
func Render(ctx context.Context, options Options, of App) (objects []map[string]any, err error) {
	d := newDraft(options)
	defer d.Close()
	d.isExact = true
	a := &app{Draft: d, ref: of.Owner, recorded: of.Sources, isOwn: true, standing: asMap(yamledit.Normalize(of.Manifest))}
	if of.Manifest == nil {
		a.standing = plainApplication(of)
	}
	rendered, err := a.render(ctx)
	if err != nil {
		return nil, err
	}
	for _, object := range rendered {
		objects = append(objects, asMap(expand.Texts(object.document, d.unknowns.Named)))
	}
	return objects, nil
}
