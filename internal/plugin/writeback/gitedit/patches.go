package gitedit

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// patch is one of the overlay's own patches, in a file or inline in a kustomization.
type patch struct {
	target any
	// isOwners is set for one in the owner's manifest.
	isOwners  bool
	documents []any
	apply     func(ops []yamledit.Op) error
}

// patchAttempts prefers a patch that sets the field already, then the patch of the object that comes closest to the field, then
// a new one. A strategic merge patch names list items, but replaces a custom resource's list whole. Where that
// would show, a JSON patch is what passes the check.
func (o *overlay) patchAttempts(g goal) []attempt {
	var updates, operations []attempt
	mergesByDepth := map[int][]attempt{}
	for _, p := range o.patches(g) {
		for i, document := range p.documents {
			try := func(ops []yamledit.Op) attempt {
				return func() error { return p.apply(within(yamledit.Location{i}, ops)) }
			}
			name, kind := cmp.Or(textAt(p.target, "name"), textAt(document, "metadata", "name")), cmp.Or(textAt(p.target, "kind"), textAt(document, "kind"))
			// A patch for several objects is only ever updated: more may come to match it.
			isForObject := kind == o.id.Kind && o.mayBeNamed(strings.ReplaceAll(name, `\`, ""))
			if !isForObject && (p.target == nil || kind != "" && kind != o.id.Kind) {
				continue
			}
			if existing, isJSONPatch := document.([]any); isJSONPatch {
				for _, ops := range o.updatedOperations(g, existing) {
					updates = append(updates, try(ops))
				}
				if isForObject {
					operations = append(operations, try(appendedOperations(g, existing)))
				}
				continue
			}
			for _, ops := range o.mergePatchOps(g, document) {
				if at, _ := locate(document, g.Path); valueOn(document, g.Edit) != nil {
					updates = append(updates, try(ops))
				} else if isForObject && !p.isOwners {
					mergesByDepth[-len(at)] = append(mergesByDepth[-len(at)], try(ops))
				}
			}
		}
	}
	for _, depth := range slices.Sorted(maps.Keys(mergesByDepth)) {
		updates = append(updates, mergesByDepth[depth]...)
	}
	for _, home := range o.homes(g) {
		merges, added := o.newPatches(g, home)
		updates, operations = append(updates, o.inFiles(home, merges)...), append(operations, o.inFiles(home, added)...)
	}
	return append(updates, operations...)
}

func (o *overlay) patches(g goal) (all []patch) {
	for _, s := range o.settings(g, "patchesStrategicMerge", "patches", "patchesJson6902") {
		reference, inline := textAt(s.value, "path"), textAt(s.value, "patch")
		withText := func(text string) any { return helm.Merge(asMap(s.value), map[string]any{"patch": text}) }
		if text, ok := s.value.(string); ok {
			reference, inline, withText = text, text, func(text string) any { return text }
		}
		p := patch{target: valueAt(s.value, "target"), isOwners: s.file == ""}
		if name := path.Join(path.Dir(s.file), reference); reference != "" && slices.Contains(g.own, name) && o.exists(name) {
			if file, err := o.parse(name); err == nil {
				p.documents = file.Documents()
				p.apply = func(ops []yamledit.Op) error { return o.apply(name, ops...) }
			}
		} else if file, err := yamledit.Parse([]byte(inline)); err == nil {
			p.documents = file.Documents()
			p.apply = func(ops []yamledit.Op) error {
				edited := *file
				if err := edited.Apply(ops...); err != nil {
					return fmt.Errorf("a patch in %s: %w", cmp.Or(s.file, o.app.String()), err)
				}
				return s.set(withText(string(edited.Bytes())))
			}
		}
		all = append(all, p)
	}
	return all
}

// mergePatchOps lists the ways to make a strategic merge patch bring about the goal.
func (o *overlay) mergePatchOps(g goal, document any) [][]yamledit.Op {
	var ways [][]yamledit.Op
	at, err := locate(document, g.Path)
	if _, isMap := document.(map[string]any); err != nil || !isMap {
		return nil
	}
	isSet := len(at) == len(g.Path)
	if p := newPlan(o.object, document); isSet && p.merge(at, g.Before, g.After) == nil {
		ways = append(ways, p.ops)
	}
	keyed, value := writtenKeys(g), g.After
	if last := keyed[len(keyed)-1]; value == nil && last.Key != "" {
		deletion := map[string]any{"$patch": "delete"}
		maps.Copy(deletion, last.KeyFields())
		value = deletion
	}
	if isSet {
		return append(ways, []yamledit.Op{{At: at, Value: value}})
	}
	if p := newPlan(o.object, document); p.create(at, keyed, value, math.MaxInt) == nil {
		ways = append(ways, yamledit.Diff(nil, document, inContainersOrder(g, p.document)))
	}
	return ways
}

// inContainersOrder names in a patch the containers before those that it changes. Kustomize would move these to the front.
func inContainersOrder(g goal, patch any) any {
	depth := slices.IndexFunc(g.Path, func(step fields.Step) bool { return step.Field == "containers" || step.Field == "initContainers" })
	at, _ := locate(patch, g.Path[:depth+1])
	if depth < 0 || len(at) <= depth {
		return patch
	}
	var ordered []any
	left := slices.Clone(listAt(patch, at...))
	for _, container := range listAt(valueOn(g.wanted, handedit.Edit{Path: g.Path[:depth+1]})) {
		if i := slices.IndexFunc(left, func(other any) bool { return byName(other, container) == 0 }); i >= 0 {
			ordered, left = append(ordered, left[i]), slices.Delete(left, i, i+1)
		} else if slices.ContainsFunc(left, func(other any) bool { return valueAt(other, "$patch") == nil }) {
			ordered = append(ordered, map[string]any{"name": valueAt(container, "name")})
		}
	}
	return yamledit.Op{At: at, Value: append(ordered, left...)}.AppliedTo(patch)
}

// writtenKeys is the goal's path, without the parts of keys that Git leaves to the server.
func writtenKeys(g goal) fields.Path {
	keyed := slices.Clone(g.Path)
	for depth, step := range g.Path {
		if item := valueOn(g.built.written, handedit.Edit{Path: g.Path[:depth+1]}); step.Key != "" && item != nil {
			key := step.KeyFields()
			maps.DeleteFunc(key, func(name string, _ any) bool { return valueAt(item, name) == nil })
			keyed[depth].Key = plain.JSON(key)
		}
	}
	return keyed
}

// updatedOperations lists the ways to change an operation of a JSON patch that writes the goal's field.
func (o *overlay) updatedOperations(g goal, operations []any) [][]yamledit.Op {
	var ways [][]yamledit.Op
	at, _ := locate(g.built.written, g.Path)
	for i, operation := range slices.Backward(operations) {
		pointer, value := textAt(operation, "path"), valueAt(operation, "value")
		depth := strings.Count(pointer, "/")
		if textAt(operation, "op") == "test" || value == nil || depth == 0 || depth > len(at) ||
			pointer != at[:depth].Pointer() && pointer != at[:depth-1].Pointer()+"/-" {
			continue
		}
		if depth == len(g.Path) && g.After == nil {
			ways = append(ways, []yamledit.Op{{Action: yamledit.Remove, At: yamledit.Location{i}}})
			continue
		}
		inner := g.Edit
		inner.Path = slices.Concat(fields.Of("value"), g.Path[depth:])
		if p := newPlan(o.object, operation); p.edit(inner) == nil {
			ways = append(ways, within(yamledit.Location{i}, p.ops))
		}
	}
	return ways
}

func appendedOperations(g goal, existing []any) []yamledit.Op {
	var ops []yamledit.Op
	for _, operation := range jsonPatch(g) {
		isRepeat := slices.ContainsFunc(existing, func(other any) bool { return reflect.DeepEqual(other, operation) })
		if !isRepeat || textAt(operation, "op") != "test" {
			ops = append(ops, yamledit.Op{Action: yamledit.Insert, At: yamledit.Location{len(existing) + len(ops)}, Value: operation})
		}
	}
	return ops
}

// jsonPatch writes the goal as RFC 6902 operations. Those count list items, so tests make the build
// fail, and not patch the wrong item, should the base change its order one day.
func jsonPatch(g goal) []any {
	var operations []any
	document := g.built.written
	at, _ := locate(document, g.Path)
	for depth, step := range writtenKeys(g)[:len(at)] {
		key := step.KeyFields()
		for _, name := range slices.Sorted(maps.Keys(key)) {
			operations = append(operations, map[string]any{"op": "test", "path": at[:depth+1].Then(name).Pointer(), "value": yamledit.Normalize(key[name])})
		}
	}
	for _, op := range yamledit.Diff(nil, document, g.wanted) {
		operation := map[string]any{"op": "add", "path": op.At.Pointer(), "value": op.Value}
		switch _, exists := op.At.In(document); {
		case op.Action == yamledit.Remove:
			operation = map[string]any{"op": "remove", "path": op.At.Pointer()}
		case op.Action == yamledit.Set && exists:
			operation["op"] = "replace"
		case op.Action == yamledit.Insert && !exists:
			operation["path"] = op.At[:len(op.At)-1].Then("-").Pointer()
		}
		operations, document = append(operations, operation), op.AppliedTo(document)
	}
	return operations
}

// newPatch is one that no file has yet. suffix ends its file's name.
type newPatch struct {
	content any
	target  map[string]any
	suffix  string
}

// newPatches are for a kustomization, whose patches run before its own prefix, suffix and namespace.
func (o *overlay) newPatches(g goal, kustomization string) (merges, operations []newPatch) {
	name := o.bareName(g, kustomization)
	for _, target := range o.targets(name) {
		head := o.patchHead(name)
		for _, ops := range o.mergePatchOps(g, head) {
			var merged any = head
			for _, op := range ops {
				merged = op.AppliedTo(merged)
			}
			merges = append(merges, newPatch{merged, target, "patch"})
		}
		operations = append(operations, newPatch{jsonPatch(g), target, "json-patch"})
	}
	return merges, operations
}

func (o *overlay) patchHead(name string) map[string]any {
	return map[string]any{"apiVersion": o.id.GroupVersion().String(), "kind": o.id.Kind, "metadata": map[string]any{"name": name}}
}

// inFiles adds each patch as a file beside a kustomization.
func (o *overlay) inFiles(kustomization string, patches []newPatch) (attempts []attempt) {
	for _, p := range patches {
		attempts = append(attempts, func() error {
			stem := strings.ReplaceAll(textAt(p.target, "name"), `\`, "") + "-" + o.id.Kind + "-" + p.suffix
			name, err := o.addYAML(path.Dir(kustomization), stem, yamledit.Marshal(p.content))
			if err != nil {
				return err
			}
			return o.appendTo(kustomization, "patches", map[string]any{"path": name, "target": p.target})
		})
	}
	return attempts
}

// bareName is the object's name without the prefix and suffix that a kustomization, or the owner, gives it.
func (o *overlay) bareName(g goal, kustomization string) string {
	return withoutAffixes(o.id.name, g.recipe.affixes, o.document(kustomization))
}

func withoutAffixes(name string, settings ...map[string]any) string {
	for _, affixes := range settings {
		name = strings.TrimSuffix(strings.TrimPrefix(name, textAt(affixes, "namePrefix")), textAt(affixes, "nameSuffix"))
	}
	return name
}

// targets are the ways for a patch to select the object, the shortest first.
func (o *overlay) targets(bareName string) []map[string]any {
	var targets []map[string]any
	for _, name := range slices.Compact([]string{bareName, o.id.name}) { // Some kinds take no prefix.
		targets = append(targets, map[string]any{"kind": o.id.Kind, "name": regexp.QuoteMeta(name)})
	}
	if o.id.namespace != "" {
		targets = append(targets, map[string]any{"kind": o.id.Kind, "name": regexp.QuoteMeta(bareName), "namespace": o.id.namespace, "group": o.id.Group})
	}
	return targets
}

// appendTo adds an item to one of a kustomization's lists.
func (c *checkout) appendTo(kustomization, list string, item any) error {
	return c.change(kustomization, func(file *yamledit.File) error {
		if valueAt(file.Documents(), 0) == nil {
			return file.Fill(map[string]any{list: []any{item}})
		}
		if existing := listAt(file.Documents(), 0, list); existing != nil {
			return file.Apply(yamledit.Op{Action: yamledit.Insert, At: yamledit.Location{0, list, len(existing)}, Value: item})
		}
		return file.Apply(yamledit.Op{At: yamledit.Location{0, list}, Value: []any{item}})
	})
}
