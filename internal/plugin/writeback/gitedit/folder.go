package gitedit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

// folder is a source that holds plain manifests or a kustomization.
type folder struct {
	*checkout
	app    *app
	source v1alpha1.Source
	dir    string
	// recipe says how the engine treats the folder, with the pending changes.
	recipe func(ctx context.Context) (*recipe, error)

	renders memo[state, rendering]
	// hashedNames has the name under which each generated object was first seen.
	hashedNames map[identity]string
}

// recipe is what an engine and an owner's settings make of a folder.
type recipe struct {
	// kustomization is the one that is built. If it is nil, files are applied as they are.
	kustomization map[string]any
	files         []string
	// also are the files and folders that were looked at to decide this.
	also []string

	// lists are the owner's own patches, images and replicas, as a kustomization writes them. It has a key for each that the engine takes.
	lists   map[string][]any
	setList func(name string, items []any) error
	// affixes are the owner's own prefix and suffix for names.
	affixes map[string]any

	// variables gives nil if the engine fills in none. assign sets one for this app alone.
	variables func() *expand.Syntax
	assign    func(expand.Assignment) error
	// finish is what the engine does to each object last. It may be nil.
	finish func(written any, variables *expand.Syntax) (any, error)
}

type rendering struct {
	objects []built
	// unread are the files that may declare more objects.
	unread causes
}

func (f *folder) String() string { return cmp.Or(f.kustomizationIn(f.dir), "the folder "+f.dir) }

func (f *folder) addReads(ctx context.Context, to places) {
	r, err := f.recipe(ctx)
	if err != nil {
		to[place{f.checkout, cmp.Or(f.kustomizationIn(f.dir), f.dir+"/")}] = true
		return
	}
	for _, name := range slices.Concat(r.files, r.also) {
		to[place{f.checkout, name}] = true
	}
	if r.kustomization != nil {
		f.app.reach(f.checkout, f.dir, r.kustomization, to)
	}
}

func (f *folder) render(ctx context.Context) ([]built, error) {
	rendered, err := f.rendered(ctx)
	if err == nil && f.app.isExact && len(rendered.unread) > 0 {
		err = rendered.unread
	}
	return rendered.objects, err
}

func (f *folder) rendered(ctx context.Context) (rendering, error) {
	return f.renders.get(f.app.state(), func() (rendered rendering, err error) {
		r, err := f.recipe(ctx)
		switch {
		case err != nil:
			return rendered, err
		case r.kustomization == nil:
			return f.readManifests(r.files), nil
		}
		all, err := f.app.build(ctx, f.checkout, f.dir, r.kustomization)
		rendered.objects = f.withFirstHashes(all)
		if r.finish == nil || err != nil {
			return rendered, err
		}
		variables := r.variables()
		for i, b := range rendered.objects {
			if b.document, err = r.finish(b.written, variables); err != nil {
				return rendering{}, fmt.Errorf("%s %s of %s: %w", b.id.Kind, b.id.name, f, err)
			}
			b.id = identify(b.document)
			rendered.objects[i] = b
		}
		return rendered, nil
	})
}

// readManifests gives a last line its line break, as Argo CD's reader does.
func (f *folder) readManifests(names []string) (rendered rendering) {
	for _, name := range names {
		content, err := f.read(name)
		var file *yamledit.File
		if err == nil {
			file, err = f.parseText(name, withLastNewline(content))
		}
		switch {
		case path.Ext(name) == ".jsonnet":
			rendered.unread = append(rendered.unread, fmt.Errorf("%s is Jsonnet", name))
		case err != nil && bytes.Contains(content, []byte("{{")):
			rendered.unread = append(rendered.unread, fmt.Errorf("%s is a template, which cannot be edited safely", name))
		case err != nil:
			rendered.unread = append(rendered.unread, err)
		default:
			for _, at := range objectsIn(file) {
				if document := valueAt(file.Documents(), at...); textAt(document, "kind") != "" && textAt(document, "apiVersion") != "" {
					rendered.objects = append(rendered.objects, built{id: identify(document), document: document, written: document, in: f.checkout, file: name})
				}
			}
		}
	}
	return rendered
}

func withLastNewline(content []byte) []byte {
	switch {
	case len(content) == 0 || bytes.HasSuffix(content, []byte("\n")):
		return content
	case bytes.Contains(content, []byte("\r\n")):
		return append(slices.Clip(content), "\r\n"...)
	default:
		return append(slices.Clip(content), '\n')
	}
}

// hashSuffix is what a generator adds to a name, and changes with the content.
var hashSuffix = regexp.MustCompile(`-[245-9bcdfghkmt]{10}$`)

// unhashed is what stays the same of a generated object's identity.
func (b built) unhashed() identity {
	if id := b.id; b.generator != "" {
		id.name = hashSuffix.ReplaceAllString(id.name, "")
		return id
	}
	return b.id
}

// withFirstHashes copies a build. Generated objects keep their names in it, so that only a real change shows as one.
func (f *folder) withFirstHashes(all []built) []built {
	var renames []string
	for _, b := range slice.Where(all, func(b built) bool { return b.unhashed() != b.id }) {
		if f.hashedNames == nil {
			f.hashedNames = map[identity]string{}
		}
		if first := f.hashedNames[b.unhashed()]; first == "" {
			f.hashedNames[b.unhashed()] = b.id.name
		} else if first != b.id.name {
			renames = append(renames, b.id.name, first)
		}
	}
	all, rename := slices.Clone(all), strings.NewReplacer(renames...).Replace
	for i := 0; i < len(all) && len(renames) > 0; i++ {
		all[i].written = expand.Texts(all[i].written, rename)
		all[i].id, all[i].document = identify(all[i].written), all[i].written
	}
	return all
}

func (f *folder) find(ctx context.Context, object v1alpha1.ObjectRef) (any, error) {
	found, err := f.locate(ctx, object)
	return found.document, err
}

func (f *folder) locate(ctx context.Context, object v1alpha1.ObjectRef) (built, error) {
	rendered, err := f.rendered(ctx)
	if err != nil {
		return built{}, err
	}
	anyHash := object
	anyHash.Name = hashSuffix.ReplaceAllString(object.Name, "")
	named := slice.Where(rendered.objects, func(b built) bool {
		return b.id.hasNameOf(object) || b.unhashed() != b.id && b.unhashed().hasNameOf(anyHash)
	})
	movesNamespace := f.app.isSketch && strings.Contains(strings.ToLower(f.source.Overrides), "namespace")
	// A manifest that names the namespace wins over those that leave it to the engine.
	found := slice.Where(named, func(b built) bool { return b.id.namespace == object.Namespace })
	if len(found) == 0 {
		found = slice.Where(named, func(b built) bool { return sameNamespace(b.id.namespace, object.Namespace) || movesNamespace })
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return built{}, fmt.Errorf("%w, in %s and in %s; edit the right one by hand", errAmbiguous, found[0].file, found[1].file)
	case len(named) > 0:
		return built{}, fmt.Errorf("%s declares it for the namespace %s, not %s", cmp.Or(named[0].file, f.String()), named[0].id.namespace, object.Namespace)
	case len(rendered.unread) > 0:
		return built{}, rendered.unread
	case f.app.isSketch && f.source.Overrides != "":
		return built{}, fmt.Errorf("nothing in the folder %s declares it under this name, and %w", f.dir, f.unseen(f.source.Overrides))
	case isArtifact(f.source):
		return built{}, fmt.Errorf("nothing in the folder %s declares it; name the folder that the artifact is built from with --folder", f.dir)
	default:
		return built{}, absentError{fmt.Errorf("nothing in the folder %s of %s declares it", f.dir, f.name)}
	}
}

// checkSeen refuses an edit that a setting of the owner could undo, if that setting cannot be read.
func (f *folder) checkSeen(edits []handedit.Edit) error {
	for setting := range strings.SplitSeq(f.source.Overrides, ",") {
		name := strings.TrimPrefix(setting, "kustomize.")
		for _, edit := range edits {
			_, isMetadata := edit.Path[max(len(edit.Path)-3, 0):].MetadataKey()
			maySet := name == "patches" || name == "components" || name == "images" && nameOf(edit.Path) == "image" ||
				name == "replicas" && edit.Path.Is("spec", "replicas") || strings.HasPrefix(name, "common") && isMetadata
			if f.app.isSketch && maySet {
				return fmt.Errorf("%s: %w", edit.Path, f.unseen(setting))
			}
		}
	}
	return nil
}

func (f *folder) unseen(settings string) error {
	return fmt.Errorf("%s has %s of its own, which you may not read, and %w. Ask someone who may read it to run this",
		f.app, settings, f.app.whyManifestIsFixed())
}

// overlayFor starts the work on one object.
func (f *folder) overlayFor(ctx context.Context, object v1alpha1.ObjectRef) (*overlay, error) {
	found, err := f.locate(ctx, object)
	if err != nil {
		return nil, err
	}
	written := found
	written.id = identify(found.written)
	return &overlay{folder: f, object: object, rendered: found.id, id: written.unhashed()}, nil
}

func (f *folder) edit(ctx context.Context, requests []Request) RefusedError {
	return refuseEach(requests, func(request Request) error {
		o, err := f.overlayFor(ctx, request.Object)
		if err = cmp.Or(err, f.checkSeen(request.Edits)); err != nil {
			return err
		}
		return o.edit(ctx, request, requests)
	})
}
