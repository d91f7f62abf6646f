package yamledit

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Location leads to a value, by keys (string) and positions (int).
type Location []any

// Then is the location some steps further in.
func (l Location) Then(steps ...any) Location { return slices.Concat(l, steps) }

// In finds the value at the location.
func (l Location) In(value any) (any, bool) {
	for _, step := range l {
		var ok bool
		switch step := step.(type) {
		case string:
			members, _ := value.(map[string]any)
			value, ok = members[step]
		case int:
			items, _ := value.([]any)
			if ok = step < len(items); ok {
				value = items[step]
			}
		}
		if !ok {
			return nil, false
		}
	}
	return value, true
}

// Pointer is the location as RFC 6901 writes it.
func (l Location) Pointer() string {
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	var pointer strings.Builder
	for _, step := range l {
		pointer.WriteString("/" + escape.Replace(fmt.Sprint(step)))
	}
	return pointer.String()
}

// Action is what an Op does.
type Action int

const (
	// Set replaces a value, or adds a key to a mapping.
	Set Action = iota
	// Insert puts an item into a sequence, before the one that is at its position.
	Insert
	// Remove takes out a key or an item.
	Remove
)

// Op is one change. The mapping or sequence around its location must exist.
type Op struct {
	Action Action
	At     Location
	Value  any
}

// AppliedTo returns a changed version of value, which itself stays as it is.
func (op Op) AppliedTo(value any) any {
	if len(op.At) == 0 {
		return op.Value
	}
	rest := Op{op.Action, op.At[1:], op.Value}
	arrived := len(rest.At) == 0
	if key, ok := op.At[0].(string); ok {
		members := map[string]any{}
		old, _ := value.(map[string]any)
		maps.Copy(members, old)
		if arrived && op.Action == Remove {
			delete(members, key)
		} else {
			members[key] = rest.AppliedTo(members[key])
		}
		return members
	}
	old, _ := value.([]any)
	items, i := append([]any{}, old...), op.At[0].(int)
	switch {
	case arrived && op.Action == Insert:
		return slices.Insert(items, i, op.Value)
	case arrived && op.Action == Remove:
		return slices.Delete(items, i, i+1)
	}
	items[i] = rest.AppliedTo(items[i])
	return items
}

// Normalize copies decoded YAML or JSON into one form, so that equal values are deeply equal:
// keys are strings, and whole numbers are int64.
func Normalize(value any) any {
	switch value := value.(type) {
	case map[any]any:
		return normalizeMap(value)
	case map[string]any:
		return normalizeMap(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = Normalize(item)
		}
		return items
	case int:
		return int64(value)
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		if number, err := value.Float64(); err == nil {
			return Normalize(number)
		}
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < 1<<63 {
			return int64(value)
		}
	}
	return value
}

func normalizeMap[K comparable](value map[K]any) map[string]any {
	members := make(map[string]any, len(value))
	for key, member := range value {
		members[fmt.Sprint(key)] = Normalize(member)
	}
	return members
}
