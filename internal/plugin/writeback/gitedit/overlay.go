package gitedit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// overlay is an object that a kustomization builds.
//
// What finally sets a field depends on all of Kustomize's rules, so none of them is repeated here.
// Each way to make the edit is tried, the tidiest first, until the overlay builds to exactly the
// wanted result: that one change, and no other in any object.
type overlay struct {
	*checkout
	object v1alpha1.ObjectRef
	dir    string
	id     identity
}

func (o *overlay) String() string { return o.kustomizationIn(o.dir) }

// goal is one edit in Git's terms: from what the overlay builds, to what it should.
type goal struct {
	handedit.Edit
	built built
	ops   []yamledit.Op // on built.document
	own   []string
}

// attempt changes pending files in one way that may reach a goal.
type attempt func() error

// buildAll returns all that the overlay builds, and where the object is among that.
func (o *overlay) buildAll() (all []built, index int, err error) {
	if all, err = o.build(o.dir); err != nil {
		return nil, 0, err
	}
	if index = slices.IndexFunc(all, func(b built) bool { return b.id == o.id }); index < 0 {
		return nil, 0, fmt.Errorf("%s no longer builds it after the other edits", o)
	}
	return all, index, nil
}

func (o *overlay) document() (any, error) {
	all, index, err := o.buildAll()
	if err != nil {
		return nil, err
	}
	return all[index].document, nil
}

func (o *overlay) rewrite(after any) error {
	before, err := o.document()
	if err != nil {
		return err
	}
	for _, at := range changedKeys(nil, before, after) {
		edit := handedit.Edit{Before: valueAt(before, at...), After: valueAt(after, at...)}
		for _, key := range at {
			edit.Path = append(edit.Path, fields.Step{Field: fmt.Sprint(key)})
		}
		if err := o.edit(edit, nil); err != nil {
			return err
		}
	}
	return nil
}

func (o *overlay) edit(edit handedit.Edit, batch []Request) error {
	before, index, err := o.buildAll()
	if err != nil {
		return err
	}
	g := goal{Edit: edit, built: before[index]}
	if g.built.generator != "" {
		return fmt.Errorf("a generator in %s makes this object; change the generator's input by hand", g.built.generator)
	}
	if valueAt(g.built.document, "sops") != nil {
		return fmt.Errorf("%s is encrypted with SOPS; edit it with sops", g.built.file)
	}
	p := newPlan(o.object, g.built.document)
	if err := p.edit(edit); err != nil {
		return fmt.Errorf("what %s builds %w", o, err)
	}
	if g.ops = p.ops; len(g.ops) == 0 {
		return nil
	}
	g.Before, g.After = valueOn(g.built.document, edit), valueOn(p.document, edit)
	if g.own, err = o.ownFiles(o.dir); err != nil {
		return err
	}

	wanted := slices.Clone(before)
	wanted[index].document = p.document
	var obstacle error
	for _, try := range slices.Concat(o.replicaEntries(g), o.imageEntries(g), o.ownManifest(g), o.patchAttempts(g)) {
		saved := maps.Clone(o.pending)
		err := try()
		if err == nil {
			err = o.check(wanted, batch)
		}
		if err == nil {
			return nil
		}
		o.pending = saved
		if obstacle == nil && !errors.Is(err, errNoEffect) {
			obstacle = err
		}
	}
	return fmt.Errorf("no change to %s gives just this result: %w", o,
		cmp.Or(obstacle, errors.New("something sets the field after the patches, such as labels, replacements or a transformer")))
}

// valueOn is what a document has at an edit's path.
func valueOn(document any, edit handedit.Edit) any {
	if at, err := locate(document, edit.Path); err == nil && len(at) == len(edit.Path) {
		return valueAt(document, at...)
	}
	return nil
}

var errNoEffect = errors.New("the attempt misses the field")

// check builds the overlay and compares it with what is wanted. One entry can set the image of many
// containers, so other edits of the batch may come true as well.
func (o *overlay) check(wanted []built, batch []Request) error {
	got, err := o.build(o.dir)
	if err != nil || len(got) != len(wanted) {
		return errNoEffect
	}
	var sideEffect error
	for i := range wanted {
		want := wanted[i].document
		for _, request := range batch {
			if !got[i].id.hasNameOf(request.Object) || !slices.Contains([]string{"", request.Object.Namespace}, got[i].id.namespace) {
				continue
			}
			for _, edit := range request.Edits {
				if p := newPlan(request.Object, want); nameOf(edit.Path) == "image" &&
					reflect.DeepEqual(valueOn(got[i].document, edit), edit.After) && p.edit(edit) == nil {
					want = p.document
				}
			}
		}
		switch {
		case reflect.DeepEqual(withoutEmpties(want), withoutEmpties(got[i].document)):
		case wanted[i].id == o.id:
			return errNoEffect
		default:
			sideEffect = fmt.Errorf("the line that sets it also sets it for %s %s", got[i].id.Kind, got[i].id.name)
		}
	}
	return sideEffect
}

// withoutEmpties drops what means nothing, which Kustomize sometimes keeps and sometimes does not.
func withoutEmpties(value any) any {
	switch value := value.(type) {
	case map[string]any:
		members := map[string]any{}
		for key, member := range value {
			member = withoutEmpties(member)
			nested, isMap := member.(map[string]any)
			items, isList := member.([]any)
			if isEmpty := member == nil || isList && len(items) == 0 || isMap && len(nested) == 0 && onlyHoldsKeys(key); !isEmpty {
				members[key] = member
			}
		}
		return members
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutEmpties(item)
		}
		return items
	default:
		return value
	}
}

// setting is an item of a list in one of the overlay's own kustomizations.
type setting struct {
	file  string
	at    yamledit.Location
	value any
}

// settings lists the items under the given keys, those that Kustomize applies last first.
func (o *overlay) settings(g goal, keys ...string) []setting {
	var all []setting
	for _, name := range slices.SortedStableFunc(slices.Values(g.own), func(a, b string) int { return strings.Count(b, "/") - strings.Count(a, "/") }) {
		if name != o.kustomizationIn(path.Dir(name)) {
			continue
		}
		if file, err := o.parse(name); err == nil {
			for _, key := range keys {
				for i, value := range listAt(file.Documents(), 0, key) {
					all = append(all, setting{name, yamledit.Location{0, key, i}, value})
				}
			}
		}
	}
	slices.Reverse(all)
	return all
}

func (o *overlay) replicaEntries(g goal) []attempt {
	var attempts []attempt
	if !g.Path.Is("spec", "replicas") || g.After == nil {
		return nil
	}
	for _, entry := range o.settings(g, "replicas") {
		if o.mayBeNamed(textAt(entry.value, "name")) {
			attempts = append(attempts, func() error {
				return o.apply(entry.file, yamledit.Op{At: entry.at.Then("count"), Value: g.After})
			})
		}
	}
	return attempts
}

func (o *overlay) imageEntries(g goal) []attempt {
	var attempts []attempt
	if nameOf(g.Path) != "image" || g.After == nil {
		return nil
	}
	before, after := parseImage(textAt(g.Before)), parseImage(textAt(g.After))
	for _, entry := range o.settings(g, "images") {
		if cmp.Or(textAt(entry.value, "newName"), parseImage(textAt(entry.value, "name")).name) != before.name {
			continue
		}
		var ops []yamledit.Op
		for _, part := range [][3]string{{"newName", before.name, after.name}, {"newTag", before.tag, after.tag}, {"digest", before.digest, after.digest}} {
			switch key, was, now := part[0], part[1], part[2]; {
			case was == now:
			case now != "":
				ops = append(ops, yamledit.Op{At: entry.at.Then(key), Value: now})
			case valueAt(entry.value, key) != nil:
				ops = append(ops, yamledit.Op{Action: yamledit.Remove, At: entry.at.Then(key)})
			}
		}
		// Where the entry only renames the image, the tag is better changed where it is written.
		if before.name != after.name || valueAt(entry.value, "newTag") != nil || valueAt(entry.value, "digest") != nil || !slices.Contains(g.own, g.built.file) {
			attempts = append(attempts, func() error { return o.apply(entry.file, ops...) })
		}
	}
	return attempts
}

// ownManifest edits the object where it is declared, if that is in the overlay itself.
func (o *overlay) ownManifest(g goal) []attempt {
	var attempts []attempt
	file, err := o.parse(g.built.file)
	if err != nil || !slices.Contains(g.own, g.built.file) {
		return nil
	}
	for _, at := range objectsIn(file) {
		document := valueAt(file.Documents(), at...)
		if id := identify(document); id.Kind != o.id.Kind || !o.mayBeNamed(id.name) {
			continue
		}
		edit := g.Edit
		if nameOf(g.Path) == "image" && g.After != nil {
			// An images entry may rename what the file has.
			written, before := textAt(valueOn(document, edit)), parseImage(textAt(g.Before))
			if version, ok := strings.CutPrefix(textAt(g.After), before.name); ok && written != "" && parseImage(textAt(g.After)).name == before.name {
				edit.Before, edit.After = written, parseImage(written).name+version
			}
		}
		attempts = append(attempts, func() error {
			p := newPlan(o.object, document)
			if p.edit(edit) != nil {
				return errNoEffect
			}
			return o.apply(g.built.file, within(at, p.ops)...)
		})
	}
	return attempts
}

// mayBeNamed reports whether the object could have had this name before it got prefixes and suffixes.
func (o *overlay) mayBeNamed(name string) bool {
	return name != "" && strings.Contains(o.id.name, name)
}
