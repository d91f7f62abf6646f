package gitedit

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

// overlay is one object of a folder.
//
// What finally sets a field depends on all of Kustomize's rules and the owner's settings, so none of them is repeated here.
// Each way to make the edit is tried, until the folder renders exactly the wanted result.
type overlay struct {
	*folder
	object v1alpha1.ObjectRef
	// rendered is the object's identity in the end, and id the one that files know it by.
	rendered, id identity
}

// goal is a change in Git's terms, where variables are not filled in.
type goal struct {
	// Edit has no path if the goal is several edits at once.
	handedit.Edit
	built built
	// wanted is what built.written is to become, and all what the folder is to render.
	wanted   any
	all      []built
	replaced []expand.Assignment
	recipe   *recipe
	// own are the files in the folder that it reads. A base elsewhere may serve repositories that cannot be seen.
	own []string
}

// current is all that the folder renders, and where the object is among that.
func (o *overlay) current(ctx context.Context) (all []built, index int, err error) {
	if all, err = o.render(ctx); err != nil {
		return nil, 0, err
	}
	if index = slices.IndexFunc(all, func(b built) bool { return b.id == o.rendered }); index < 0 {
		return nil, 0, fmt.Errorf("%s no longer renders it after the other edits", o)
	}
	return all, index, nil
}

// goalOf has nothing wanted if the folder renders the request already.
func (o *overlay) goalOf(ctx context.Context, request Request) (g goal, err error) {
	all, index, err := o.current(ctx)
	if err != nil {
		return g, err
	}
	g.built, g.all = all[index], slices.Clone(all)
	g.recipe, _ = o.recipe(ctx) // It has just been followed.
	if valueAt(g.built.written, "sops") != nil {
		return g, fmt.Errorf("%s is encrypted with SOPS; edit it with sops", g.built.file)
	}
	read := places{}
	o.addReads(ctx, read)
	for file := range read {
		if file.in == o.checkout && isBelow(o.dir, file.name) {
			g.own = append(g.own, file.name)
		}
	}
	slices.Sort(g.own)

	p, err := request.appliedTo(g.built.document)
	if err != nil {
		return g, fmt.Errorf("%s: %s %w", p.failed, o.where(g, p.stoppedAt), err)
	} else if reflect.DeepEqual(p.document, g.built.document) {
		return g, nil
	}
	carried := o.variablesOf(g).Carry(g.built.written, g.built.document, p.document)
	g.wanted, g.replaced, g.all[index].document = carried.Written, carried.Replaced, p.document
	if len(request.Edits) == 1 {
		g.Edit = request.Edits[0]
		g.Before, g.After = valueOn(g.built.written, g.Edit), valueOn(g.wanted, g.Edit)
	}
	return g, nil
}

// variablesOf is nil for an object in which the engine fills in none.
func (o *overlay) variablesOf(g goal) *expand.Syntax {
	if g.recipe.variables == nil || optsOutOfVariables(g.built.written) {
		return nil
	}
	return g.recipe.variables()
}

// where names the line of a plain manifest, or else the kustomization.
func (o *overlay) where(g goal, at yamledit.Location) string {
	if file, locations := o.declarations(g); g.recipe.kustomization == nil && len(locations) > 0 {
		return fmt.Sprintf("%s:%d", g.built.file, file.Line(locations[0].Then(at...)))
	}
	return "what " + o.String() + " builds"
}

func (o *overlay) edit(ctx context.Context, request Request, batch []Request) error {
	g, err := o.goalOf(ctx, request)
	if err != nil || g.wanted == nil {
		return err
	}
	if g.built.unhashed() != g.built.id {
		o.app.note("%s is generated, so it gets a new name, and the pods that use it are replaced.", o.object)
	}
	// Made at once, edits keep the anchors that they change alike.
	if len(g.replaced) == 0 && (len(request.Edits) > 1 || request.whole != nil) && o.reachGoal(ctx, g, o.wholeManifest(g), batch) == nil {
		return nil
	}
	for _, edit := range inOrder(request.Edits) {
		if g, err = o.goalOf(ctx, Request{Object: request.Object, Edits: []handedit.Edit{edit}}); err != nil {
			return err
		} else if g.wanted == nil {
			continue
		}
		attempts := slices.Concat(o.assignments(g), o.replicaEntries(g), o.imageEntries(g), o.generatorInputs(g), o.chartValues(ctx, g),
			o.ownManifest(g), o.patchAttempts(g), o.ownerEntries(g))
		if err := o.reachGoal(ctx, g, attempts, batch); errors.Is(err, errNoEffect) {
			return fmt.Errorf("%s: no change to %s gives just this result: something sets the field after the patches, such as labels, replacements or a transformer", edit.Path, o)
		} else if err != nil {
			return fmt.Errorf("%s: %w", edit.Path, err)
		}
	}
	return nil
}

func (o *overlay) reachGoal(ctx context.Context, g goal, attempts []attempt, batch []Request) error {
	return o.app.firstProved(ctx, attempts, func() error { return o.check(ctx, g.all, batch) })
}

// check renders the folder and compares it with what is wanted. One line can set a field of many
// objects, so other edits of the batch may come true as well.
func (o *overlay) check(ctx context.Context, wanted []built, batch []Request) error {
	got, err := o.render(ctx)
	if err != nil || len(got) != len(wanted) {
		return errNoEffect
	}
	var sideEffect error
	for i := range wanted {
		want := wanted[i].document
		for _, request := range slice.Where(batch, func(request Request) bool { return got[i].id.mayBe(request.Object) }) {
			for _, edit := range request.Edits {
				if p := newPlan(request.Object, want); !sameDocument(want, got[i].document) && edit.After != nil &&
					becomes(valueOn(got[i].document, edit), edit.After) && valueOn(got[i].document, edit) != nil && p.edit(edit) == nil {
					want = p.document
				}
			}
		}
		switch {
		case sameDocument(want, got[i].document):
		case wanted[i].id == o.rendered:
			return errNoEffect
		default:
			sideEffect = fmt.Errorf("the line that sets it also sets it for %s %s", got[i].id.Kind, got[i].id.name)
		}
	}
	return sideEffect
}

// assignments set a variable for this app alone, where the edit is of that variable's own text.
func (o *overlay) assignments(g goal) (attempts []attempt) {
	for _, assignment := range g.replaced {
		attempts = append(attempts, func() error { return g.recipe.assign(assignment) })
	}
	return attempts
}

// declarations are the places in the object's file that may declare it.
func (o *overlay) declarations(g goal) (*yamledit.File, []yamledit.Location) {
	file, err := o.parse(g.built.file)
	if err != nil || !slices.Contains(g.own, g.built.file) {
		return nil, nil
	}
	locations := slice.Where(objectsIn(file), func(at yamledit.Location) bool {
		id := identify(valueAt(file.Documents(), at...))
		return id.Kind == o.id.Kind && o.mayBeNamed(id.name)
	})
	if exact := slice.Where(locations, func(at yamledit.Location) bool { return identify(valueAt(file.Documents(), at...)) == o.id }); len(exact) > 0 {
		return file, exact
	}
	return file, locations
}

// inManifest changes the object where it is declared, if that is in the folder itself.
func (o *overlay) inManifest(g goal, opsFor func(document any) ([]yamledit.Op, error)) (attempts []attempt) {
	file, locations := o.declarations(g)
	for _, at := range locations {
		attempts = append(attempts, func() error {
			document := valueAt(file.Documents(), at...)
			// Argo CD reads a file as if its last line had a line break, which a block of text then includes.
			if content, _ := o.read(g.built.file); g.recipe.kustomization == nil && !reflect.DeepEqual(document, g.built.written) {
				if document = g.built.written; o.write(g.built.file, withLastNewline(content)) != nil {
					return o.checkWritable(g.built.file)
				}
			}
			ops, err := opsFor(document)
			if err != nil || len(ops) == 0 {
				return errNoEffect
			}
			return o.apply(g.built.file, within(at, ops)...)
		})
	}
	return attempts
}

func (o *overlay) wholeManifest(g goal) []attempt {
	return o.inManifest(g, func(document any) ([]yamledit.Op, error) {
		var noVariables *expand.Syntax
		if carried := noVariables.Carry(document, g.built.written, g.wanted); !carried.Misses {
			return yamledit.Diff(nil, document, carried.Written), nil
		}
		return nil, errNoEffect
	})
}

func (o *overlay) ownManifest(g goal) []attempt {
	return o.inManifest(g, func(document any) ([]yamledit.Op, error) {
		edit := g.Edit
		if nameOf(g.Path) == "image" && g.After != nil {
			// An images entry may rename what the file has.
			written, before := textAt(valueOn(document, edit)), parseImage(textAt(g.Before))
			if version, ok := strings.CutPrefix(textAt(g.After), before.name); ok && written != "" && parseImage(textAt(g.After)).name == before.name {
				edit.Before, edit.After = written, parseImage(written).name+version
			}
		}
		p := newPlan(o.object, document)
		err := p.edit(edit)
		return p.ops, err
	})
}

// mayBeNamed reports whether the object could have had this name before it got prefixes and suffixes.
func (o *overlay) mayBeNamed(name string) bool {
	return name != "" && strings.Contains(o.id.name, name)
}
