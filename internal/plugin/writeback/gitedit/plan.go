package gitedit

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// plan turns edits of a live object into ops on its manifest. It is a three-way merge: only what
// differs between before and after is touched, so what the server filled in stays out of Git.
type plan struct {
	object   v1alpha1.ObjectRef
	document any // with the ops so far applied
	ops      []yamledit.Op
	// failed and stoppedAt are the edit and the place that an error is about.
	failed    fields.Path
	stoppedAt yamledit.Location
}

func newPlan(object v1alpha1.ObjectRef, document any) *plan {
	return &plan{object: object, document: document}
}

func (p *plan) do(action yamledit.Action, at yamledit.Location, value any) {
	op := yamledit.Op{Action: action, At: at, Value: value}
	p.ops, p.document = append(p.ops, op), op.AppliedTo(p.document)
}

func (p *plan) edit(edit handedit.Edit) error {
	before, after := yamledit.Normalize(edit.Before), yamledit.Normalize(edit.After)
	at, err := locate(p.document, edit.Path)
	p.stoppedAt = at
	switch version := identify(p.document).Version; {
	case err != nil:
		return err
	case len(at) == len(edit.Path):
		return p.merge(at, before, after)
	case after == nil:
		return nil
	case version != "" && p.object.Version != "" && version != p.object.Version:
		return fmt.Errorf("is in version %s of the API and the edit in %s, where the field may have another name", version, p.object.Version)
	}
	for depth := len(at); depth < len(edit.Path)-1; depth++ {
		if edit.Path[depth].Key != "" {
			return fmt.Errorf("has no %s, which something other than Git must have added", edit.Path[:depth+1])
		}
	}
	return p.create(at, edit.Path, p.withoutDefaults(nameOf(edit.Path), after), edit.Position)
}

// locate follows a path for as long as the document has it.
func locate(document any, path fields.Path) (yamledit.Location, error) {
	at := yamledit.Location{}
	for depth, step := range path {
		var next any = step.Field
		if step.Key != "" {
			var found []int
			for i, item := range listAt(document, at...) {
				if hasKey(item, step) {
					found = append(found, i)
				}
			}
			if len(found) > 1 {
				return at, fmt.Errorf("has %s more than once", path[:depth+1])
			}
			if len(found) == 0 {
				break
			}
			next = found[0]
		}
		if valueAt(document, at.Then(next)...) == nil {
			break
		}
		at = at.Then(next)
	}
	return at, nil
}

func hasKey(item any, step fields.Step) bool {
	for name, want := range step.KeyFields() {
		got := valueAt(item, name)
		if got == nil && (name == "protocol" && want == "TCP" || want == "") {
			continue
		}
		if !reflect.DeepEqual(got, yamledit.Normalize(want)) {
			return false
		}
	}
	return true
}

// create adds the value at a path of which the document has only the start, at. A list item on the
// way is written as its key alone, which is how a strategic merge patch names it.
func (p *plan) create(at yamledit.Location, path fields.Path, value any, position int) error {
	for depth := len(path) - 1; depth > len(at); depth-- {
		if path[depth].Key != "" {
			value = []any{value}
			continue
		}
		members := map[string]any{path[depth].Field: value}
		maps.Copy(members, path[depth-1].KeyFields())
		value = members
	}
	step := path[len(at)]
	switch parent := valueAt(p.document, at...).(type) {
	case map[string]any:
		if step.Key == "" {
			p.do(yamledit.Set, at.Then(step.Field), value)
			return nil
		}
	case []any:
		if step.Key != "" {
			p.do(yamledit.Insert, at.Then(min(position, len(parent))), value)
			return nil
		}
	}
	return fmt.Errorf("has %s as its %s, where the live object has something of another shape", show(valueAt(p.document, at...)), path[:len(at)])
}

// merge brings the value at a place from before to after.
func (p *plan) merge(at yamledit.Location, before, after any) error {
	inGit := valueAt(p.document, at...)
	_, gitIsMap := inGit.(map[string]any)
	beforeMap, beforeIsMap := before.(map[string]any)
	afterMap, afterIsMap := after.(map[string]any)
	beforeList, beforeIsList := before.([]any)
	afterList, afterIsList := after.([]any)
	switch {
	case reflect.DeepEqual(before, after), reflect.DeepEqual(inGit, after):
	case gitIsMap && afterIsMap && (beforeIsMap || before == nil):
		keys := maps.Clone(afterMap)
		maps.Copy(keys, beforeMap)
		// Removals come last, so that a mapping is never emptied on the way.
		for _, removals := range []bool{false, true} {
			for _, key := range slices.Sorted(maps.Keys(keys)) {
				implied := beforeMap[key] == nil && valueAt(inGit, key) == nil && p.isDefault(nameAt(at), afterMap, key)
				if implied || removals != (afterMap[key] == nil) {
					continue
				}
				if err := p.merge(at.Then(key), beforeMap[key], afterMap[key]); err != nil {
					return err
				}
			}
		}
	case inGit == nil:
		p.do(yamledit.Set, at, p.withoutDefaults(nameAt(at), after))
	case !becomes(inGit, before):
		if !becomes(inGit, after) {
			p.stoppedAt = at
			return conflict(inGit, before, after)
		}
	case after == nil:
		p.remove(at)
	case beforeIsList && afterIsList:
		return p.mergeItems(at, beforeList, afterList)
	default:
		p.do(yamledit.Set, at, p.withoutDefaults(nameAt(at), after))
	}
	return nil
}

func conflict(inGit, before, after any) error {
	if expand.HasUnknown(plain.JSON(inGit)) {
		return fmt.Errorf("has %s, with a variable whose value you may not read", show(inGit))
	}
	return fmt.Errorf("has %s, which is neither the value before the fix (%s) nor after it (%s), so the engine has applied something else",
		show(inGit), show(before), show(after))
}

// mergeItems edits a list without keys. Items that both versions share keep their lines.
func (p *plan) mergeItems(at yamledit.Location, before, after []any) error {
	// shared[i][j] is the length of the longest common subsequence of before[i:] and after[j:].
	shared := make([][]int32, len(before)+1)
	for i := len(before); i >= 0; i-- {
		shared[i] = make([]int32, len(after)+1)
		for j := len(after) - 1; j >= 0 && i < len(before); j-- {
			shared[i][j] = max(shared[i+1][j], shared[i][j+1])
			if reflect.DeepEqual(before[i], after[j]) {
				shared[i][j] = shared[i+1][j+1] + 1
			}
		}
	}
	for i, j := 0, 0; i < len(before) || j < len(after); {
		both := i < len(before) && j < len(after)
		switch {
		case both && (reflect.DeepEqual(before[i], after[j]) || shared[i+1][j+1] == shared[i][j]):
			if err := p.merge(at.Then(j), before[i], after[j]); err != nil {
				return err
			}
			i, j = i+1, j+1
		case j == len(after) || both && shared[i+1][j] == shared[i][j]:
			p.do(yamledit.Remove, at.Then(j), nil)
			i++
		default:
			p.do(yamledit.Insert, at.Then(j), p.withoutDefaults(nameAt(at), after[j]))
			j++
		}
	}
	return nil
}

// remove takes a value out, along with a list or a plain holder of keys that it leaves empty.
func (p *plan) remove(at yamledit.Location) {
	for len(at) > 1 {
		parent := at[:len(at)-1]
		members, _ := valueAt(p.document, parent...).(map[string]any)
		name, isMember := parent[len(parent)-1].(string)
		if !isMember || len(listAt(p.document, parent...)) != 1 && (len(members) != 1 || !onlyHoldsKeys(name)) {
			break
		}
		at = parent
	}
	p.do(yamledit.Remove, at, nil)
}

// nameOf and nameAt give the name of a field, or of the list that an item is in.
func nameOf(path fields.Path) string {
	for _, step := range slices.Backward(path) {
		if step.Key == "" {
			return step.Field
		}
	}
	return ""
}

func nameAt(at yamledit.Location) string {
	for _, step := range slices.Backward(at) {
		if name, ok := step.(string); ok {
			return name
		}
	}
	return ""
}
