package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/helmvalues"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// release is a chart with its values. An edit of what it renders becomes an edit of those values,
// which is kept only if the files, read again and rendered, give just what is wanted.
type release struct {
	*Draft
	title string
	// load reads the chart and its values, pending changes included.
	load  func(ctx context.Context) (*helmApp, error)
	reads func(ctx context.Context, to places)
	// addPostRenderer is nil unless the owner can patch what the chart renders.
	addPostRenderer func(ctx context.Context, entry map[string]any) error

	renders memo[state, []built]
	// These are as of startedAt.
	loaded    *helmApp
	search    *helmvalues.Search
	fault     error
	startedAt state
}

// helmApp is a release as its files say now.
type helmApp struct {
	chart         helm.Chart
	settings      helm.Release
	layers        layers
	postRenderers []any
	// finish is what the engine does to each object last. It may be nil.
	finish func(document map[string]any) map[string]any
	// templates is the folder of a chart that has the app's values, and so may be its own.
	templates place
	// caveat says why the engine may deploy another chart than the one that is rendered here.
	caveat string
}

func (d *Draft) newHelmApp(name, namespace string) *helmApp {
	loaded := &helmApp{settings: helm.Release{Name: name, Namespace: namespace}}
	loaded.settings.KubeVersion, loaded.settings.APIVersions = d.options.Cluster.Capabilities()
	return loaded
}

// takeCapabilities lets an owner's settings replace what the cluster says.
func (h *helmApp) takeCapabilities(settings any) {
	h.settings.KubeVersion = cmp.Or(textAt(settings, "kubeVersion"), h.settings.KubeVersion)
	if versions := listAt(settings, "apiVersions"); len(versions) > 0 {
		h.settings.APIVersions = nil
		for _, version := range versions {
			h.settings.APIVersions = append(h.settings.APIVersions, textAt(version))
		}
	}
}

// renderer is safe for concurrent use. key names the chart and its settings.
func (d *Draft) renderer(h *helmApp) (render func(context.Context, map[string]any) ([]helm.Object, error), key string, err error) {
	key = h.chart.Digest() + plain.JSON(h.settings)
	program, err := d.renderers.get(key, func() (*helm.Renderer, error) { return helm.NewRenderer(h.chart, h.settings) })
	return func(ctx context.Context, values map[string]any) ([]helm.Object, error) {
		objects, err := program.Render(ctx, values)
		if err != nil {
			return nil, h.layers.withoutSecrets(err)
		}
		objects, err = postRender(objects, h.postRenderers)
		for i := 0; i < len(objects) && h.finish != nil; i++ {
			objects[i].Document = h.finish(objects[i].Document)
		}
		return objects, err
	}, key, err
}

func (r *release) String() string { return r.title }

func (r *release) addReads(ctx context.Context, to places) { r.reads(ctx, to) }

// renderNow gives the same objects for the same chart and values, even if the chart makes random ones.
func (r *release) renderNow(ctx context.Context) (*helmApp, []helm.Object, error) {
	loaded, err := r.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	render, key, err := r.renderer(loaded)
	if err != nil {
		return nil, nil, err
	}
	values := loaded.layers.merged()
	objects, err := r.releases.get(key+plain.JSON([]any{values, loaded.postRenderers}), func() ([]helm.Object, error) { return render(ctx, values) })
	return loaded, objects, err
}

func (r *release) render(ctx context.Context) ([]built, error) {
	return r.renders.get(r.state(), func() (all []built, err error) {
		r.options.Progress("Rendering " + r.title)
		loaded, objects, err := r.renderNow(ctx)
		if err != nil {
			return nil, err
		}
		var hidden []string
		if unknown := loaded.layers.unknown(); r.isExact && unknown != "" {
			return nil, fmt.Errorf("%s cannot be rendered without %s", r, unknown)
		} else if r.isExact {
			for _, secret := range loaded.layers.secrets(string(loaded.chart["values.yaml"])) {
				hidden = append(hidden, secret, credential.Hidden)
			}
		}
		for _, object := range objects {
			document := expand.Texts(object.Document, strings.NewReplacer(hidden...).Replace)
			all = append(all, built{id: identify(document), document: document, written: document})
		}
		return all, nil
	})
}

// start begins a search from the release as it is.
func (r *release) start(ctx context.Context) error {
	if (r.search != nil || r.fault != nil) && r.startedAt == r.state() {
		return r.fault
	}
	r.search = nil
	r.loaded, r.fault = r.load(ctx)
	if r.startedAt = r.state(); r.fault != nil {
		return r.fault
	}
	r.options.Progress("Rendering " + r.title)
	render, _, err := r.renderer(r.loaded)
	if err == nil {
		r.search, err = helmvalues.Start(ctx, helmvalues.App{
			Chart: r.loaded.chart, Values: r.loaded.layers.merged(), Namespace: r.loaded.settings.Namespace, Render: render,
			AllowSideEffects: r.options.AllowSideEffects,
			Progress:         func(key string) { r.options.Progress("Trying the value " + key) },
		})
	}
	if r.fault = err; err != nil && !errors.Is(err, helm.ErrMissing) {
		r.fault = fmt.Errorf("%s does not render: %w%s", r, err, r.loaded.layers.unknownClause())
	}
	return r.fault
}

// forgetSearch is for a search that has been told what is wanted.
func (r *release) forgetSearch() { r.search = nil }

func (r *release) find(ctx context.Context, object v1alpha1.ObjectRef) (any, error) {
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	rendered, found := r.search.Object(idOf(object))
	if !found {
		return nil, absentError{fmt.Errorf("%s does not render it with the app's values%s", r, r.loaded.layers.unknownClause())}
	}
	return rendered.Document, nil
}

// edited is what the release would render for an object with some edits.
func (r *release) edited(request Request) (map[string]any, error) {
	rendered, _ := r.search.Object(idOf(request.Object))
	p, err := request.appliedTo(rendered.Document)
	if err != nil {
		return nil, fmt.Errorf("%s: what %s renders %w%s", p.failed, rendered.Template, err, r.loaded.layers.unknownClause())
	}
	return asMap(p.document), nil
}

// checkSeen refuses an edit of what values that cannot be read have had a part in. A list of values replaces theirs whole.
func (r *release) checkSeen(request Request) error {
	all := r.loaded.layers
	rendered, _ := r.search.Object(idOf(request.Object))
	for _, edit := range request.Edits {
		if p := newPlan(request.Object, rendered.Document); all.hidesKeys() && p.edit(edit) == nil && len(p.ops) == 0 {
			return fmt.Errorf("%s: %s renders this already%s", edit.Path, rendered.Template, all.unknownClause())
		}
		if all.unknown() == "" || request.Live == nil {
			continue
		}
		if edit.Before != nil && valueOn(rendered.Document, edit) == nil {
			all.letUnknownDecide()
		}
		list := handedit.Edit{Path: edit.Path}
		for depth, step := range edit.Path {
			if step.Key != "" {
				list.Path = edit.Path[:depth]
			}
		}
		has, applied := listAt(valueOn(rendered.Document, list)), listAt(valueOn(request.applied(), list))
		if len(has) < min(len(applied), len(listAt(valueOn(request.Live, list)))) {
			return fmt.Errorf("%s: the cluster has items in %s that Git does not render, and a new value would replace them%s", edit.Path, list.Path, all.unknownClause())
		}
	}
	return nil
}

func idOf(object v1alpha1.ObjectRef) helmvalues.ID {
	return helmvalues.ID{Group: object.Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
}

// edit carries out all of the requests, or refuses some.
func (r *release) edit(ctx context.Context, requests []Request) RefusedError {
	refusals := refuseEach(requests, func(request Request) error {
		if err := r.start(ctx); err != nil {
			return err
		}
		_, err := r.edited(request)
		return cmp.Or(err, r.checkSeen(request))
	})
	if len(refusals) > 0 {
		return refusals
	}

	caveat := r.loaded.caveat
	err := r.editValues(ctx, requests)
	if err == nil {
		if caveat != "" {
			r.note("%s", caveat)
		}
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
		document, err := r.edited(request)
		if err != nil {
			return err
		}
		r.search.Want(idOf(request.Object), document, request.Live)
	}
	return nil
}

// takeCause takes out of the requests the edit that a search failed on, if a post-renderer could make it.
func (r *release) takeCause(err error, requests []Request) (Request, bool) {
	notFound, ok := errors.AsType[*helmvalues.NotFoundError](err)
	if !ok || r.addPostRenderer == nil {
		return Request{}, false
	}
	for i, request := range requests {
		for j, edit := range request.Edits {
			if document, err := r.edited(Request{Object: request.Object, Edits: []handedit.Edit{edit}}); err == nil && r.search.Caused(notFound, idOf(request.Object), document) {
				requests[i].whole, request.whole = nil, nil
				requests[i].Edits, request.Edits = slices.Delete(slices.Clone(request.Edits), j, j+1), []handedit.Edit{edit}
				return request, true
			}
		}
	}
	return Request{}, false
}

// HasSideEffects reports whether a refusal is of a value that Options.AllowSideEffects accepts.
func HasSideEffects(reason error) bool {
	notFound, ok := errors.AsType[*helmvalues.NotFoundError](reason)
	return ok && notFound.Nearest != ""
}

func (r *release) editValues(ctx context.Context, requests []Request) error {
	defer r.forgetSearch()
	byValues := slices.Clone(requests)
	var (
		byPatches    []Request
		firstFailure error
	)
	for {
		if err := r.want(byValues); err != nil {
			return err
		}
		values, err := r.search.Find(ctx)
		if err == nil {
			if err := r.place(ctx, values); err != nil {
				return err
			}
			break
		}
		patched, ok := r.takeCause(err, byValues)
		if !ok {
			return err
		}
		byPatches, firstFailure = append(byPatches, patched), cmp.Or(firstFailure, err)
	}
	if firstFailure == nil {
		return r.prove(ctx)
	}
	entry, err := r.postRendererFor(ctx, byPatches)
	if err == nil {
		err = r.addPostRenderer(ctx, entry)
	}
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
		r.note("A postRenderers patch was added, because of %v.", firstFailure)
		return nil
	}
}

// replace finds values with which the release renders a new object or, given nil, stops rendering one.
func (r *release) replace(ctx context.Context, object v1alpha1.ObjectRef, document map[string]any) error {
	if err := r.start(ctx); err != nil {
		return err
	}
	defer r.forgetSearch()
	r.search.Want(idOf(object), document, nil)
	values, err := r.search.Find(ctx)
	if err == nil {
		err = r.place(ctx, values)
	}
	if err != nil {
		return err
	}
	return r.prove(ctx)
}

// place writes values where they belong. A layer that turns out to be shared, or cannot be written, makes way for the next best.
func (r *release) place(ctx context.Context, values map[string]any) error {
	for {
		start := r.snapshot()
		placed, err := r.loaded.layers.write(values, r.loaded.chart, func(write func() error) error {
			return r.firstProved(ctx, []attempt{write}, func() error { return nil })
		})
		failed, isOfLayer := errors.AsType[*layerError](err)
		if !isOfLayer || errors.As(err, new(outsideGitError)) || ctx.Err() != nil {
			r.Values = append(r.Values, placed...)
			return err
		}
		r.restore(start)
		r.loaded.layers[failed.index].fixed = failed.error
	}
}

// prove renders what was written, and not what was meant to be.
func (r *release) prove(ctx context.Context) error {
	r.options.Progress("Checking the result")
	loaded, rendered, err := r.renderNow(ctx)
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
	if unknown := loaded.layers.unknown(); unknown != "" {
		r.note("The result was checked without %s.", unknown)
	}
	return nil
}
