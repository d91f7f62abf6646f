package fields

import (
	"reflect"
	"slices"
)

// Get reads the field from an unstructured object.
func (p Path) Get(doc any) (any, bool) {
	for _, step := range p {
		if step.Key == "" {
			object, _ := doc.(map[string]any)
			doc = object[step.Field]
			continue
		}
		list, _ := doc.([]any)
		index := step.indexIn(list)
		if index < 0 {
			return nil, false
		}
		doc = list[index]
	}
	return doc, doc != nil
}

// Position is the index of the list item that the path names, and zero for any other path.
func (p Path) Position(doc any) int {
	if len(p) == 0 || p[len(p)-1].Key == "" {
		return 0
	}
	parent, _ := p[:len(p)-1].Get(doc)
	list, _ := parent.([]any)
	return max(p[len(p)-1].indexIn(list), 0)
}

// Set writes the field of an unstructured object, or removes it if value is nil. A new list item goes
// to position. Missing objects and lists on the way are created; a missing list item on the way
// makes Set change nothing and report false.
func (p Path) Set(doc map[string]any, value any, position int) bool {
	if len(p) == 0 || p[0].Key != "" || doc == nil {
		return false
	}
	_, ok := p.set(doc, value, position)
	return ok
}

// CanSet reports whether every list item on the way to the field exists, as Set needs.
func (p Path) CanSet(doc map[string]any) bool {
	for depth := len(p) - 1; depth > 0; depth-- {
		if p[depth-1].Key != "" {
			_, found := p[:depth].Get(doc)
			return found
		}
	}
	return len(p) > 0
}

// Remove deletes the field from an unstructured object.
func (p Path) Remove(doc map[string]any) { p.Set(doc, nil, 0) }

// set returns what replaces node.
func (p Path) set(node, value any, position int) (any, bool) {
	switch {
	case len(p) == 0:
		return value, true
	case node == nil && value == nil:
		return nil, true
	case p[0].Key != "":
		return p.setItem(node, value, position)
	default:
		return p.setField(node, value, position)
	}
}

func (p Path) setField(node, value any, position int) (any, bool) {
	object, isObject := node.(map[string]any)
	if !isObject && node != nil {
		return nil, false
	}
	child, ok := p[1:].set(object[p[0].Field], value, position)
	switch {
	case !ok:
		return nil, false
	case child == nil:
		delete(object, p[0].Field)
	case object == nil:
		object = map[string]any{p[0].Field: child}
	default:
		object[p[0].Field] = child
	}
	return object, true
}

func (p Path) setItem(node, value any, position int) (any, bool) {
	list, isList := node.([]any)
	index := p[0].indexIn(list)
	switch {
	case !isList && node != nil:
		return nil, false
	case index < 0 && value == nil:
		return list, true
	case index < 0 && len(p) > 1:
		return nil, false
	case index < 0:
		return slices.Insert(list, min(max(position, 0), len(list)), value), true
	}
	item, ok := p[1:].set(list[index], value, position)
	switch {
	case !ok:
		return nil, false
	case item != nil:
		list[index] = item
		return list, true
	case len(list) == 1:
		return nil, true
	default:
		return slices.Delete(list, index, index+1), true
	}
}

func (s Step) indexIn(list []any) int {
	keyFields := s.KeyFields()
	return slices.IndexFunc(list, func(item any) bool {
		object, isObject := item.(map[string]any)
		for name, value := range keyFields {
			if !reflect.DeepEqual(object[name], value) {
				return false
			}
		}
		return isObject
	})
}
