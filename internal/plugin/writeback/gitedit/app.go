package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/slice"
)

// app is one owner, as its engine will deploy it once the pending changes are merged.
//
// Its manifest is an object that its parent renders, so a change to the manifest is an edit of the parent. A manifest
// that no engine deploys has a stand-in for a parent, which renders the file or the overlay that it is in.
type app struct {
	*Draft
	ref v1alpha1.OwnerRef
	// title is set for a stand-in, and says what it stands for.
	title string

	parent *app
	// id is the manifest's, among what parent renders.
	id       identity
	children map[identity]*app
	// standing is the manifest of an app with no parent, and whyNoParent says why Git does not have it.
	standing    map[string]any
	whyNoParent error
	// isSketch is set if standing was made from the sources alone, and so lacks the owner's other settings.
	isSketch bool
	// liveOnly is what the owner has in the cluster, and not in Git.
	liveOnly map[string]any

	// recorded are the sources as the cluster has them, if they are known.
	recorded []v1alpha1.Source
	// home is the checkout that has the manifest, or nil.
	home *checkout
	// isOwn is set for an app that a request is about, and for the owners above it.
	isOwn bool
	// isFromCluster is set for an app that was not found in Git, and so may be the same as one that was.
	isFromCluster bool
	// isGuessed is set if the repository of a source is not known, and one that has its folder stands in.
	isGuessed bool
	// isImagined is set for the next app that a set would generate.
	isImagined bool
	// instance is the app's name in Argo CD's marks, where an object has shown it.
	instance string

	allParts memo[int, []part]
	allReads memo[[2]int, places]
}

// part is one source of an app: a folder, a chart, or the generators of a set.
type part interface {
	render(ctx context.Context) ([]built, error)
	// addReads adds the files that render depends on. It renders nothing.
	addReads(ctx context.Context, to places)
	// find is an object as it is rendered now. Its error is an absentError if all could be read.
	find(ctx context.Context, object v1alpha1.ObjectRef) (any, error)
	edit(ctx context.Context, requests []Request) RefusedError
	add(ctx context.Context, object v1alpha1.ObjectRef, manifest map[string]any) error
	remove(ctx context.Context, object v1alpha1.ObjectRef) error
}

// built is one object that an app renders.
type built struct {
	id       identity
	document any
	// written is the document before the engine fills in its variables.
	written any
	// file of the checkout in declares it, unless generator (a kustomization) makes it.
	in              *checkout
	file, generator string
	isImagined      bool
}

var (
	errAmbiguous = errors.New("it is declared more than once")
	errNoFolder  = errors.New("nothing names a folder in Git to look in")
)

// absentError is from a source that could be read, and does not have the object.
type absentError struct{ error }

func (a *app) String() string {
	switch {
	case a.title != "":
		return a.title
	case a.isImagined:
		return "every further app of " + a.parent.String()
	case a.ref.Name == "":
		return "the app"
	default:
		return a.ref.Kind + " " + a.unknowns.Named(a.ref.Name)
	}
}

// manifest is the owner as it will be.
func (a *app) manifest(ctx context.Context) (map[string]any, error) {
	if a.parent == nil {
		return a.standing, nil
	}
	declared, err := a.declaration(ctx)
	if err != nil || a.liveOnly == nil {
		return asMap(declared.document), err
	}
	return helm.Merge(a.liveOnly, asMap(declared.document)), nil
}

func (a *app) declaration(ctx context.Context) (built, error) {
	all, err := a.parent.render(ctx)
	if i := slices.IndexFunc(all, func(b built) bool { return b.id == a.id }); i >= 0 {
		return all[i], nil
	}
	return built{}, cmp.Or(err, fmt.Errorf("%s no longer renders %s", a.parent, a))
}

// isDeployed reports whether a merge alone brings a change of the manifest to the cluster.
func (a *app) isDeployed() bool {
	return a.parent != nil && a.parent.title == "" && (!isSet(a.parent.ref) || a.parent.isDeployed())
}

// whyManifestIsFixed is nil if the manifest can be changed.
func (a *app) whyManifestIsFixed() error {
	if a.parent != nil {
		return nil
	}
	return fmt.Errorf("the manifest of %s cannot be changed: %w", a, cmp.Or(a.whyNoParent, errNotInGit))
}

// rewriteManifest changes the owner's manifest in Git.
func (a *app) rewriteManifest(ctx context.Context, change func(manifest map[string]any) map[string]any) error {
	if err := a.whyManifestIsFixed(); err != nil {
		return err
	}
	declared, err := a.declaration(ctx)
	if err != nil {
		return err
	}
	before, _ := a.manifest(ctx) // It has just been rendered.
	after := change(before)
	for _, at := range changedKeys(nil, before, after) {
		if valueAt(a.liveOnly, at...) != nil {
			return outsideGitError{fmt.Errorf("%s of %s is set only in the cluster, and not in Git; change it there", helm.Key(at), a)}
		}
	}
	var noVariables *expand.Syntax
	if err := a.parent.rewrite(ctx, declared, noVariables.Carry(declared.document, before, after).Written); err != nil {
		return err
	}
	if a.parent.title != "" {
		a.note("No engine is known to deploy %s from %s, so apply that after the merge.", a, a.parent)
	}
	return nil
}

// rewrite makes the app render one of its objects differently.
func (a *app) rewrite(ctx context.Context, object built, after any) error {
	request := Request{Object: object.id.ref(), id: object.id, whole: after}
	for _, at := range changedKeys(nil, object.document, after) {
		edit := handedit.Edit{Before: valueAt(object.document, at...), After: valueAt(after, at...)}
		for _, key := range at {
			edit.Path = append(edit.Path, fields.Step{Field: fmt.Sprint(key)})
		}
		request.Edits = append(request.Edits, edit)
	}
	if reflect.DeepEqual(object.document, after) {
		return nil
	}
	a.editing, a.edited = append(a.editing, a), append(a.edited, a)
	defer func() { a.editing = a.editing[:len(a.editing)-1] }()
	if refusals := a.edit(ctx, []Request{request}); len(refusals) > 0 {
		return refusals[0].Reason
	}
	return nil
}

// parts has those that could be opened. Its error says why the others could not.
func (a *app) parts(ctx context.Context) ([]part, error) {
	// Another app's sources count only in the checkouts that are open.
	key := len(a.checkouts) + a.unknowns.Learned()
	if a.isOwn {
		key = -1
	}
	return a.allParts.get(key, func() ([]part, error) {
		manifest, err := a.manifest(ctx)
		if err != nil {
			return nil, err
		}
		return kindOf(a.ref).parts(ctx, a, a.sources(ctx, manifest))
	})
}

// sources are the recorded ones, where those say enough, and else the manifest's.
func (a *app) sources(ctx context.Context, manifest map[string]any) []v1alpha1.Source {
	if len(a.recorded) > 0 && (a.isSketch || !slices.ContainsFunc(a.recorded, LacksURL)) {
		return a.recorded
	}
	return kindOf(a.ref).sources(ctx, a, manifest)
}

func (a *app) render(ctx context.Context) (all []built, err error) {
	parts, err := a.parts(ctx)
	for _, p := range parts {
		rendered, fault := p.render(ctx)
		if err = cmp.Or(err, fault); all == nil {
			all = rendered
		} else {
			all = slices.Concat(all, rendered)
		}
	}
	return all, err
}

// reads are the files that the app's render depends on, apart from its manifest. They change only with one of those files.
func (a *app) reads(ctx context.Context) places {
	read, _ := a.allReads.get([2]int{len(a.checkouts) + len(a.own), a.unknowns.Learned()}, func() (places, error) {
		read := places{}
		parts, _ := a.parts(ctx) // What cannot be opened is not edited.
		for _, p := range parts {
			p.addReads(ctx, read)
		}
		maps.Copy(read, read.behindLinks())
		return read, nil
	})
	return read
}

// partWith finds the source that renders an object.
func (a *app) partWith(ctx context.Context, object v1alpha1.ObjectRef) (with part, document any, err error) {
	var reasons causes
	parts, err := a.parts(ctx)
	if err != nil {
		reasons = append(reasons, err)
	}
	for _, p := range parts {
		switch found, err := p.find(ctx, object); {
		case errors.Is(err, errAmbiguous):
			return nil, nil, err
		case err != nil:
			reasons = append(reasons, err)
		default:
			with, document = p, found // Argo CD applies the last source's.
		}
	}
	isUnread := func(reason error) bool { return !errors.As(reason, new(absentError)) }
	switch {
	case with != nil:
		return with, document, nil
	case len(reasons) == 0:
		return nil, nil, errNoFolder
	case slices.ContainsFunc(reasons, isUnread):
		return nil, nil, causes(slice.Where(reasons, isUnread))
	default:
		return nil, nil, reasons
	}
}

// has is false of a nil app.
func (a *app) has(ctx context.Context, object v1alpha1.ObjectRef) bool {
	if a == nil {
		return false
	}
	_, _, err := a.partWith(ctx, object)
	return err == nil
}

// edit carries out all of some requests, or refuses some.
func (a *app) edit(ctx context.Context, requests []Request) (refusals RefusedError) {
	var parts []part
	// One line can set a field of several objects, so a source takes all of its edits at once.
	batches := map[part][]Request{}
	for _, request := range requests {
		p, document, err := a.partWith(ctx, request.Object)
		if err != nil {
			refusals = append(refusals, Refusal{request.Object, err})
			continue
		}
		if request.Live != nil {
			a.unknowns.Learn(document, request.applied())
		}
		if batches[p] = append(batches[p], request); len(batches[p]) == 1 {
			parts = append(parts, p)
		}
	}
	for _, p := range parts {
		refusals = append(refusals, p.edit(ctx, batches[p])...)
	}
	return refusals
}

// create adds an object to the owner's manifests or, for a chart, to the first place that takes one.
func (a *app) create(ctx context.Context, request Request) error {
	manifest := Manifest(request.Live)
	if _, document, err := a.partWith(ctx, request.Object); err == nil {
		if !becomes(helm.Merge(manifest, map[string]any{"metadata": nil}), document) {
			return errors.New("there is another object of this name in Git")
		}
		return nil
	}
	parts, err := a.parts(ctx)
	if len(parts) == 0 {
		return cmp.Or(err, errNoFolder)
	}
	firstFolder := slices.IndexFunc(parts, func(p part) bool { _, isFolder := p.(*folder); return isFolder })
	if isHelmRelease(a.ref) && a.parent != nil && a.parent.title == "" {
		a.editing = append(a.editing, a.parent)
		defer func() { a.editing = a.editing[:len(a.editing)-1] }()
		return a.parent.create(ctx, request)
	}
	return parts[max(firstFolder, 0)].add(ctx, request.Object, manifest)
}

func (a *app) remove(ctx context.Context, object v1alpha1.ObjectRef) error {
	p, _, err := a.partWith(ctx, object)
	switch {
	case errors.As(err, new(absentError)):
		a.note("%s was not removed, since it was not found: %v.", object, err)
		return nil
	case err != nil:
		return err
	default:
		return p.remove(ctx, object)
	}
}
