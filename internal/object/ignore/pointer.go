package ignore

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"gitonly.dev/gitonly/internal/object/fields"
)

type pointer []string

var unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")

// parsePointer skips whatever comes before the first slash, as Argo CD's JSON Patch library does.
func parsePointer(text string) (pointer, error) {
	tokens := strings.Split(text, "/")[1:]
	if len(tokens) == 0 && text != "" {
		return nil, CheckPointer(text)
	}
	for i, token := range tokens {
		tokens[i] = unescapeToken.Replace(token)
	}
	return tokens, nil
}

type reach int

const (
	misses reach = iota
	covers
	// mayCover depends on list positions, or on parts of a value, so only removal can tell.
	mayCover
)

func (p pointer) reach(path fields.Path) reach {
	for i, token := range p {
		if i == len(path) || path[i].Key != "" {
			return mayCover
		}
		if path[i].Field != token {
			return misses
		}
	}
	return covers
}

// without returns node less what the pointer names. It copies what it changes, since jq results share memory.
func (p pointer) without(node any) any {
	switch typed := node.(type) {
	case map[string]any:
		child, found := typed[p[0]]
		if !found {
			return node
		}
		typed = maps.Clone(typed)
		if len(p) == 1 {
			delete(typed, p[0])
		} else {
			typed[p[0]] = p[1:].without(child)
		}
		return typed
	case []any:
		index, err := strconv.Atoi(p[0])
		if index < 0 {
			index += len(typed)
		}
		if err != nil || index < 0 || index >= len(typed) {
			return node
		}
		typed = slices.Clone(typed)
		if len(p) == 1 {
			return slices.Delete(typed, index, index+1)
		}
		typed[index] = p[1:].without(typed[index])
		return typed
	default:
		return node
	}
}
