package gitedit

import (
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
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// patch is one of the overlay's own patches, in a file or inline in a kustomization.
type patch struct {
	target    any
	documents []any
	apply     func(ops []yamledit.Op) error
}

// patchAttempts prefers a patch that sets the field already, then any patch of the object, then a new
// one. Strategic merge patches read best, but they reorder lists and replace those of custom
// resources whole. Where that would show, a JSON patch is what passes the check.
func (o *overlay) patchAttempts(g goal) []attempt {
	var updates, merges, operations []attempt
	for _, p := range o.patches(g) {
		for i, document := range p.documents {
			try := func(ops []yamledit.Op) attempt {
				return func() error { return p.apply(within(yamledit.Location{i}, ops)) }
			}
			name, kind := textAt(document, "metadata", "name"), textAt(document, "kind")
			if p.target != nil {
				name, kind = textAt(p.target, "name"), textAt(p.target, "kind")
			}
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
				if valueOn(document, g.Edit) != nil {
					updates = append(updates, try(ops))
				} else if isForObject {
					merges = append(merges, try(ops))
				}
			}
		}
	}
	newMerges, newOperations := o.newPatches(g)
	if len(merges) > 0 {
		newMerges = nil // A second one would do no better than the first.
	}
	return slices.Concat(updates, merges, newMerges, operations, newOperations)
}

func (o *overlay) patches(g goal) []patch {
	var all []patch
	for _, s := range o.settings(g, "patchesStrategicMerge", "patches", "patchesJson6902") {
		reference, inlineAt := textAt(s.value, "path"), s.at.Then("patch")
		inline := textAt(s.value, "patch")
		if text, ok := s.value.(string); ok {
			reference, inline, inlineAt = text, text, s.at
		}
		p := patch{target: valueAt(s.value, "target")}
		if name := path.Join(path.Dir(s.file), reference); reference != "" && slices.Contains(g.own, name) {
			if file, err := o.parse(name); err == nil {
				p.documents = file.Documents()
				p.apply = func(ops []yamledit.Op) error { return o.apply(name, ops...) }
			}
		} else if file, err := yamledit.Parse([]byte(inline)); err == nil {
			p.documents = file.Documents()
			p.apply = func(ops []yamledit.Op) error {
				edited := *file
				for _, op := range ops {
					if err := edited.Apply(op); err != nil {
						return fmt.Errorf("a patch in %s: %w", s.file, err)
					}
				}
				return o.apply(s.file, yamledit.Op{At: inlineAt, Value: string(edited.Bytes())})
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
		ways = append(ways, p.ops)
	}
	return ways
}

// writtenKeys is the goal's path, without the parts of keys that Git leaves to the server.
func writtenKeys(g goal) fields.Path {
	keyed := slices.Clone(g.Path)
	for depth, step := range g.Path {
		if item := valueOn(g.built.document, handedit.Edit{Path: g.Path[:depth+1]}); step.Key != "" && item != nil {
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
	at, _ := locate(g.built.document, g.Path)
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
	document := g.built.document
	at, _ := locate(document, g.Path)
	for depth, step := range writtenKeys(g)[:len(at)] {
		key := step.KeyFields()
		for _, name := range slices.Sorted(maps.Keys(key)) {
			operations = append(operations, map[string]any{"op": "test", "path": at[:depth+1].Then(name).Pointer(), "value": yamledit.Normalize(key[name])})
		}
	}
	for _, op := range g.ops {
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

// newPatches add a file to the overlay. Its patches run before its own prefix, suffix and namespace.
func (o *overlay) newPatches(g goal) (merges, operations []attempt) {
	name := o.bareName(o.dir, o.id.name)
	stem := name + "-" + o.id.Kind
	for _, target := range o.targets(name) {
		var document any = map[string]any{"apiVersion": o.id.GroupVersion().String(), "kind": o.id.Kind, "metadata": map[string]any{"name": name}}
		for _, ops := range o.mergePatchOps(g, document) {
			merged := document
			for _, op := range ops {
				merged = op.AppliedTo(merged)
			}
			merges = append(merges, func() error { return o.addPatch(stem+"-patch", merged, target) })
		}
		operations = append(operations, func() error { return o.addPatch(stem+"-json-patch", jsonPatch(g), target) })
	}
	return merges, operations
}

// bareName is a name without the prefix and suffix that a folder's kustomization gives it.
func (c *checkout) bareName(dir, name string) string {
	file, err := c.parse(c.kustomizationIn(dir))
	if err != nil {
		return name
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, textAt(file.Documents(), 0, "namePrefix")), textAt(file.Documents(), 0, "nameSuffix"))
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

func (o *overlay) addPatch(stem string, content any, target map[string]any) error {
	name, err := o.add(o.dir, stem, yamledit.Marshal(content))
	if err != nil {
		return err
	}
	return o.appendTo(o.String(), "patches", map[string]any{"path": name, "target": target})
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
