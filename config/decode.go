package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder fills a Config one setting at a time. The YAML library would stop at the first bad value, and would
// not say which setting it belongs to.
type decoder struct{ faults []SettingError }

// path leads to a setting. Its steps are keys, as strings, and the indexes of list entries, as ints.
type path []any

func (p path) to(step any) path { return append(slices.Clone(p), step) }

func (p path) String() string { return p.join(strconv.Itoa) }

// pattern has * for each index.
func (p path) pattern() string { return p.join(func(int) string { return "*" }) }

func (p path) join(spell func(index int) string) string {
	steps := make([]string, len(p))
	for i, step := range p {
		if index, isIndex := step.(int); isIndex {
			step = spell(index)
		}
		steps[i] = fmt.Sprint(step)
	}
	return strings.Join(steps, ".")
}

// entry is the path of the innermost list entry on the way, or empty.
func (p path) entry() path {
	for i, step := range slices.Backward(p) {
		if _, isIndex := step.(int); isIndex {
			return p[:i+1]
		}
	}
	return nil
}

func (d *decoder) reject(at path, fault SettingError) (usable bool) {
	fault.Setting, fault.entry = at.String(), at.entry().String()
	d.faults = append(d.faults, fault)
	return false
}

// decode leaves target as it was where node is bad. It reports whether a list entry that holds node may be used.
func (d *decoder) decode(node *yaml.Node, target reflect.Value, at path) (usable bool) {
	node = cmp.Or(node.Alias, node)
	_, decodesItself := target.Addr().Interface().(yaml.Unmarshaler)
	switch kind := target.Kind(); {
	case isNull(node) || decodesItself:
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		d.decodeList(node, target, at)
		return true
	case (kind == reflect.Struct || kind == reflect.Map) && node.Kind == yaml.MappingNode:
		return d.decodeMap(node, target, at)
	}

	value := reflect.New(target.Type())
	value.Elem().Set(target)
	if err := node.Decode(value.Interface()); err != nil {
		if fault, named := errors.AsType[SettingError](err); named {
			return d.reject(at, fault)
		}
		return d.reject(at, SettingError{Line: node.Line, Cause: errors.New("must be " + shapeOf(target))})
	}
	if !d.check(node, value.Elem(), at) {
		return false
	}
	target.Set(value.Elem())
	return true
}

func (d *decoder) decodeList(node *yaml.Node, target reflect.Value, at path) {
	target.Set(reflect.MakeSlice(target.Type(), 0, len(node.Content)))
	for i, child := range node.Content {
		if entry := reflect.New(target.Type().Elem()).Elem(); !isNull(child) && d.decode(child, entry, at.to(i)) {
			target.Set(reflect.Append(target, entry))
		}
	}
}

// decodeMap fills a struct or a map.
func (d *decoder) decodeMap(node *yaml.Node, target reflect.Value, at path) (usable bool) {
	var children map[string]yaml.Node
	if err := node.Decode(&children); err != nil { // The library resolves merge keys, and finds keys that are repeated.
		if several, ok := errors.AsType[*yaml.TypeError](err); ok {
			err = errors.New(strings.Join(several.Errors, "; "))
		}
		return d.reject(at, SettingError{Cause: err})
	}
	if target.Kind() == reflect.Map {
		target.Set(reflect.MakeMap(target.Type()))
	}
	usable = true
	inFileOrder := func(a, b string) int {
		return cmp.Or(cmp.Compare(children[a].Line, children[b].Line), cmp.Compare(a, b))
	}
	for _, key := range slices.SortedFunc(maps.Keys(children), inFileOrder) {
		child := children[key]
		if target.Kind() == reflect.Map {
			if value := reflect.New(target.Type().Elem()).Elem(); d.decode(&child, value, at.to(key)) {
				target.SetMapIndex(reflect.ValueOf(key), value)
			}
		} else if field := fieldFor(target, key); field.IsValid() {
			usable = d.decode(&child, field, at.to(key)) && usable
		} else {
			usable = d.reject(at.to(key), SettingError{Line: lineOfKey(node, key), Cause: fmt.Errorf("unknown key %q", key), UnknownKey: true})
		}
	}
	return usable && d.check(node, target, at)
}

func (d *decoder) check(node *yaml.Node, value reflect.Value, at path) (usable bool) {
	rule, ruled := rules[at.pattern()]
	if !ruled {
		return true
	}
	if err := rule.check(value.Interface()); err != nil {
		if rule.key != "" {
			at = at.to(rule.key)
		}
		return d.reject(at, SettingError{Line: node.Line, Cause: err})
	}
	return true
}

func fieldFor(settings reflect.Value, key string) reflect.Value {
	for i := range settings.NumField() {
		if name, _, _ := strings.Cut(settings.Type().Field(i).Tag.Get("yaml"), ","); name == key {
			return settings.Field(i)
		}
	}
	return reflect.Value{}
}

// lineOfKey is the mapping's own line for a key that was merged in.
func lineOfKey(mapping *yaml.Node, key string) int {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[0].Line
		}
	}
	return mapping.Line
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func shapeOf(value reflect.Value) string {
	shapes := map[reflect.Kind]string{reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.String: "text", reflect.Slice: "a list"}
	return cmp.Or(shapes[value.Kind()], "a map")
}
