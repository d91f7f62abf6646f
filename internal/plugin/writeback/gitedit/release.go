package gitedit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/helmvalues"
)

// release is one Helm source of an owner. An edit of what it renders becomes an edit of its values,
// which is kept only if the files, read again and rendered, give just what is wanted.
type release struct {
	*Draft
	owner   v1alpha1.OwnerRef
	sources []v1alpha1.Source
	source  v1alpha1.Source

	// These are found once.
	manifest  *ownerManifest
	chart     *chart
	renderers []*helm.Renderer
	fault     error

	// These are as of the last change.
	app    *helmApp
	search *helmvalues.Search
}

// helmApp is a release as its files say now.
type helmApp struct {
	layers        layers
	postRenderers []any
	renderer      *helm.Renderer
	chart         helm.Chart
}

func (a *helmApp) render(ctx context.Context, values map[string]any) ([]helm.Object, error) {
	objects, err := a.renderer.Render(ctx, values)
	if err != nil {
		return nil, a.layers.withoutSecrets(err)
	}
	return postRender(objects, a.postRenderers)
}

func (r *release) close() {
	for _, renderer := range r.renderers {
		renderer.Close()
	}
}

func (r *release) String() string {
	return "the chart " + strings.TrimPrefix(r.source.Chart+r.source.Path, "./")
}

// load reads the chart and its values from the checkouts, pending changes included.
func (r *release) load(ctx context.Context) (app *helmApp, err error) {
	if r.manifest == nil {
		r.manifest = r.findOwner(ctx)
	}
	document, err := r.manifest.document()
	if err != nil {
		return nil, err
	}
	if err := r.completeSource(document); err != nil {
		return nil, err
	}
	if r.chart == nil {
		if r.chart, err = r.fetchChart(ctx); err != nil {
			return nil, err
		}
	}
	app = &helmApp{}
	settings := helm.Release{Name: r.source.Helm.ReleaseName, Namespace: r.source.Helm.Namespace}
	settings.KubeVersion, settings.APIVersions = r.options.Cluster.Capabilities()
	if app.chart, err = r.chart.current(); err != nil {
		return nil, err
	}
	if isHelmRelease(r.owner) {
		err = r.loadFlux(ctx, app, &settings, document)
	} else {
		err = r.loadArgoCD(ctx, app, &settings, document)
	}
	if err != nil {
		return nil, err
	}
	if app.renderer, err = helm.NewRenderer(app.chart, settings); err != nil {
		return nil, err
	}
	r.renderers = append(r.renderers, app.renderer)
	return app, nil
}

// start renders the release as it is.
func (r *release) start(ctx context.Context) error {
	if r.search != nil || r.fault != nil {
		return r.fault
	}
	if r.app, r.fault = r.load(ctx); r.fault != nil {
		return r.fault
	}
	r.options.Progress("Rendering " + r.String())
	var err error
	r.search, err = helmvalues.Start(ctx, helmvalues.App{
		Chart: r.app.chart, Values: r.app.layers.merged(), Namespace: r.source.Helm.Namespace, Render: r.app.render,
		AllowSideEffects: r.options.AllowSideEffects,
		Progress:         func(key string) { r.options.Progress("Trying the value " + key) },
	})
	if r.fault = err; err != nil && !errors.Is(err, helm.ErrMissing) {
		r.fault = fmt.Errorf("%s does not render: %w%s", r, err, r.app.layers.unknownClause())
	}
	return r.fault
}

func idOf(object v1alpha1.ObjectRef) helmvalues.ID {
	return helmvalues.ID{Group: object.Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
}

// renders says why not, unless the release has an object.
func (r *release) renders(ctx context.Context, object v1alpha1.ObjectRef) error {
	if err := r.start(ctx); err != nil {
		return err
	}
	if _, found := r.search.Object(idOf(object)); !found {
		return absentError{fmt.Errorf("%s does not render it with the app's values%s", r, r.app.layers.unknownClause())}
	}
	return nil
}

// edited is what the release would render for an object with some edits.
func (r *release) edited(object v1alpha1.ObjectRef, edits []handedit.Edit) (map[string]any, error) {
	rendered, _ := r.search.Object(idOf(object))
	p := newPlan(object, rendered.Document)
	for _, edit := range inOrder(edits) {
		made := len(p.ops)
		if err := p.edit(edit); err != nil {
			return nil, fmt.Errorf("%s: what %s renders %w%s", edit.Path, rendered.Template, err, r.app.layers.unknownClause())
		}
		if len(p.ops) == made && r.app.layers.hidesKeys() {
			return nil, fmt.Errorf("%s: %s renders this already%s", edit.Path, rendered.Template, r.app.layers.unknownClause())
		}
	}
	return asMap(p.document), nil
}

// edit carries out all of the requests, or refuses some.
func (r *release) edit(ctx context.Context, requests []Request) RefusedError {
	var refusals RefusedError
	for _, request := range requests {
		if _, err := r.edited(request.Object, request.Edits); err != nil {
			refusals = append(refusals, Refusal{request.Object, err})
		}
	}
	if len(refusals) > 0 {
		return refusals
	}

	err := r.editValues(ctx, requests)
	if err == nil {
		return nil
	}
	notFound, _ := errors.AsType[*helmvalues.NotFoundError](err)
	for _, request := range requests {
		if notFound == nil || notFound.Object.Kind == request.Object.Kind && notFound.Object.Name == request.Object.Name {
			refusals = append(refusals, Refusal{request.Object, err})
		}
	}
	if len(refusals) == 0 {
		refusals = append(refusals, Refusal{requests[0].Object, err})
	}
	return refusals
}

func (r *release) want(requests []Request) error {
	for _, request := range requests {
		document, err := r.edited(request.Object, request.Edits)
		if err != nil {
			return err
		}
		r.search.Want(idOf(request.Object), document, request.Live)
	}
	return nil
}

func (r *release) editValues(ctx context.Context, requests []Request) error {
	defer func() { r.search = nil }()
	byValues := slices.Clone(requests)
	var byPatches []Request
	var firstFailure error
	for {
		if err := r.want(byValues); err != nil {
			return err
		}
		values, err := r.search.Find(ctx)
		if err == nil {
			if err := r.place(values); err != nil {
				return err
			}
			break
		}
		patched, ok := r.takeCause(err, byValues)
		if !ok {
			return err
		}
		if byPatches = append(byPatches, patched); firstFailure == nil {
			firstFailure = err
		}
	}
	if firstFailure == nil {
		return r.prove(ctx)
	}

	entry, err := r.addPostRenderer(ctx, byPatches)
	if err == nil {
		err = errors.Join(r.want(requests), r.prove(ctx))
	}
	switch {
	case r.options.PostRenderer && err != nil:
		return fmt.Errorf("%w, and a postRenderers patch cannot be added: %w", firstFailure, err)
	case err != nil:
		return firstFailure
	case !r.options.PostRenderer:
		return &PostRendererError{firstFailure, entry}
	default:
		r.note("A postRenderers patch was added to %s, because of %v.", r.owner, firstFailure)
		return nil
	}
}

// takeCause takes out of the requests the edit that a search failed on, if a post-renderer could make it.
func (r *release) takeCause(err error, requests []Request) (Request, bool) {
	notFound, ok := errors.AsType[*helmvalues.NotFoundError](err)
	if !ok || !isHelmRelease(r.owner) {
		return Request{}, false
	}
	for i, request := range requests {
		for j, edit := range request.Edits {
			if document, err := r.edited(request.Object, []handedit.Edit{edit}); err == nil && r.search.Caused(notFound, idOf(request.Object), document) {
				requests[i].Edits, request.Edits = slices.Delete(slices.Clone(request.Edits), j, j+1), []handedit.Edit{edit}
				return request, true
			}
		}
	}
	return Request{}, false
}

// replace finds values with which the release renders a new object or, given nil, stops rendering one.
func (r *release) replace(ctx context.Context, object v1alpha1.ObjectRef, document map[string]any) error {
	if err := r.start(ctx); err != nil {
		return err
	}
	defer func() { r.search = nil }()
	r.search.Want(idOf(object), document, nil)
	values, err := r.search.Find(ctx)
	if err == nil {
		err = r.place(values)
	}
	if err != nil {
		return err
	}
	return r.prove(ctx)
}

func (r *release) place(values map[string]any) error {
	placed, err := r.app.layers.write(values, r.app.chart)
	r.Values = append(r.Values, placed...)
	return err
}

// prove renders what was written, and not what was meant to be.
func (r *release) prove(ctx context.Context) error {
	r.options.Progress("Checking the result")
	app, err := r.load(ctx)
	if err != nil {
		return err
	}
	rendered, err := app.render(ctx, app.layers.merged())
	if err != nil {
		return fmt.Errorf("with the edit, %s does not render: %w", r, err)
	}
	consequences, err := r.search.Prove(ctx, rendered)
	if err != nil {
		return fmt.Errorf("a value was found, but written where the app takes it from, %w", err)
	}
	if len(consequences) > 0 {
		r.note("This also changes %s.", strings.Join(consequences, ", "))
	}
	if unknown := app.layers.unknown(); unknown != "" {
		r.note("The result was checked without %s.", unknown)
	}
	return nil
}

// HasSideEffects reports whether a refusal is of a value that Options.AllowSideEffects accepts.
func HasSideEffects(reason error) bool {
	notFound, ok := errors.AsType[*helmvalues.NotFoundError](reason)
	return ok && notFound.Nearest != ""
}
