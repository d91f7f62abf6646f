package helmvalues

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// children are a map's members, or a list's items under the keys that itemKeys gives them.
func children(name string, value any) map[string]any {
	if members := asMap(value); members != nil {
		return members
	}
	items := map[string]any{}
	for i, key := range itemKeys(name, asList(value)) {
		if items[key] = asList(value)[i]; items[key] == nil {
			items[key] = "null" // A null member is no member, but a null item is an item.
		}
	}
	return items
}

// itemKeys names a list's items, in brackets. kubectl adds an item at the end, and a chart adds it
// where its template does. So where order means nothing, an item is named by what identifies it.
// In every other list it is named by its position.
func itemKeys(name string, items []any) []string {
	keys := make([]string, len(items))
	seen := map[string]int{}
	for i, item := range items {
		members := asMap(item)
		var key string
		switch name {
		case "env", "volumes", "containers", "imagePullSecrets":
			key = text(members["name"])
		case "volumeMounts":
			key = text(members["mountPath"])
		case "ports":
			key = cmp.Or(text(members["name"]), text(members["containerPort"]), text(members["port"]))
		case "tolerations":
			key = text(members["key"])
		case "args", "command":
			key = argumentKey(items, i)
		default:
			key = strconv.Itoa(i)
		}
		if seen[key]++; seen[key] > 1 {
			key += fmt.Sprintf(" #%d", seen[key])
		}
		keys[i] = "[" + key + "]"
	}
	return keys
}

// argumentKey names a flag by its name. Any other argument is tied to a flag before it, whose value it may be.
func argumentKey(arguments []any, i int) string {
	if slices.Contains(arguments[:i+1], any("--")) {
		return "argument"
	}
	if name, _, _ := strings.Cut(text(arguments[i]), "="); strings.HasPrefix(name, "-") {
		return name
	}
	if i > 0 && strings.HasPrefix(text(arguments[i-1]), "-") && !strings.Contains(text(arguments[i-1]), "=") {
		return text(arguments[i-1]) + " value"
	}
	return "argument"
}

func asMap(value any) map[string]any {
	members, _ := value.(map[string]any)
	return members
}

func asList(value any) []any {
	items, _ := value.([]any)
	return items
}

func isCollection(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	default:
		return false
	}
}

func isEmpty(value any) bool {
	return value == nil || value == "" || isCollection(value) && len(asMap(value))+len(asList(value)) == 0
}

// text is a scalar as a template prints it, and empty for anything else.
func text(value any) string {
	if value == nil || isCollection(value) {
		return ""
	}
	return fmt.Sprint(value)
}

func indexOf(items []any, item any) int {
	return slices.IndexFunc(items, func(other any) bool { return reflect.DeepEqual(item, other) })
}
