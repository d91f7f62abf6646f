package helm

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// Merge lays one set of values over another, as Helm does with values files. It changes neither.
func Merge(below, above map[string]any) map[string]any {
	merged := make(map[string]any, len(below)+len(above))
	maps.Copy(merged, below)
	for key, value := range above {
		lower, lowerIsMap := merged[key].(map[string]any)
		if upper, isMap := value.(map[string]any); isMap && lowerIsMap {
			value = Merge(lower, upper)
		}
		merged[key] = value
	}
	return merged
}

// With returns values in which one is set. It makes the maps and lists on the way, as --set does.
func With(values map[string]any, at yamledit.Location, value any) map[string]any {
	changed, _ := with(values, at, value).(map[string]any)
	return changed
}

func with(holder any, at yamledit.Location, value any) any {
	if len(at) == 0 {
		return value
	}
	if index, isItem := at[0].(int); isItem {
		old, _ := holder.([]any)
		items := slices.Concat(old, make([]any, max(index+1-len(old), 0)))
		items[index] = with(items[index], at[1:], value)
		return items
	}
	old, _ := holder.(map[string]any)
	members, key := Merge(old, nil), fmt.Sprint(at[0])
	members[key] = with(members[key], at[1:], value)
	return members
}

// ParseKey reads a name as --set takes it, such as env[0].value or labels.example\.com/team.
func ParseKey(name string) (yamledit.Location, error) {
	const highestIndex = 65536 // Helm's own limit
	var at yamledit.Location
	var key strings.Builder
	endKey := func() {
		if key.Len() > 0 {
			at = append(at, key.String())
		}
		key.Reset()
	}
	for i := 0; i < len(name); i++ {
		switch c := name[i]; {
		case c == '\\' && i+1 < len(name):
			i++
			key.WriteByte(name[i])
		case c == '.':
			endKey()
		case c == '[':
			endKey()
			digits, _, closed := strings.Cut(name[i+1:], "]")
			index, err := strconv.Atoi(digits)
			if !closed || err != nil || index < 0 || index > highestIndex || len(at) == 0 {
				return nil, fmt.Errorf("%q is not the name of a value", name)
			}
			at, i = append(at, index), i+len(digits)+1
		default:
			key.WriteByte(c)
		}
	}
	if endKey(); len(at) == 0 {
		return nil, fmt.Errorf("%q is not the name of a value", name)
	}
	return at, nil
}

// Key is the reverse of ParseKey.
func Key(at yamledit.Location) string {
	var name strings.Builder
	for _, step := range at {
		if key, isKey := step.(string); isKey {
			name.WriteString("." + strings.NewReplacer(`\`, `\\`, ".", `\.`, "[", `\[`).Replace(key))
		} else {
			fmt.Fprintf(&name, "[%d]", step)
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}

// ParseParameter reads a value as --set does or, if asString, as --set-string does.
func ParseParameter(text string, asString bool) any {
	if inner, isList := strings.CutPrefix(text, "{"); isList && strings.HasSuffix(inner, "}") {
		items := []any{}
		for item := range strings.SplitSeq(strings.ReplaceAll(strings.TrimSuffix(inner, "}"), `\,`, "\x00"), ",") {
			items = append(items, parseScalar(strings.ReplaceAll(item, "\x00", ","), asString))
		}
		return items
	}
	return parseScalar(text, asString)
}

func parseScalar(escaped string, asString bool) any {
	text := strings.NewReplacer(`\\`, `\`, `\`, "").Replace(escaped)
	number, err := strconv.ParseInt(text, 10, 64)
	switch {
	case asString:
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return strings.EqualFold(text, "true")
	case strings.EqualFold(text, "null"):
		return nil
	case err == nil && (text == "0" || text[0] != '0'):
		return number
	}
	return text
}

// Parameter writes a value for ParseParameter, which cannot read every value back.
func Parameter(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = strings.ReplaceAll(Parameter(item), ",", `\,`)
		}
		return "{" + strings.Join(items, ",") + "}"
	default:
		return strings.ReplaceAll(fmt.Sprint(value), `\`, `\\`)
	}
}
