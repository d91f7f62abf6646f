package yamledit

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// style is how new text is written.
type style struct {
	indent     int  // of a nested mapping
	dashIndent int  // of a sequence under its key
	dashWidth  int  // from a dash to its item
	json       bool // every string is quoted
	cautious   bool // no block scalars
}

var kubectlStyle = style{indent: 2, dashWidth: 2}

// Marshal writes a new document, with the keys that identify a thing first.
func Marshal(value any) []byte {
	value = Normalize(value)
	if isEmptyOrScalar(value) {
		return []byte(kubectlStyle.flow(value) + "\n")
	}
	return []byte(strings.Join(kubectlStyle.block(value), "\n") + "\n")
}

// style follows the first example of each kind in the file.
func (f *File) style() style {
	s := kubectlStyle
	var sawMapping, sawSequence bool
	var study func(node *yaml.Node)
	study = func(node *yaml.Node) {
		for _, e := range entries(node) {
			if !isBlockCollection(e.value) {
				continue
			}
			if e.key != nil {
				first := entries(e.value)[0]
				depth := f.column(f.entryStart(first)) - f.column(f.start(e.key))
				if first.key != nil && !sawMapping && depth > 0 {
					s.indent, sawMapping = depth, true
				} else if first.key == nil && !sawSequence && depth >= 0 {
					s.dashIndent, s.dashWidth, sawSequence = depth, f.dashWidth(first), true
				}
			}
			study(e.value)
		}
	}
	for _, root := range f.roots {
		study(root)
		s.json = s.json || isJSON(root)
	}
	return s
}

func isJSON(node *yaml.Node) bool {
	return isFlow(node) && len(node.Content) > 0 && (node.Content[0].Style == yaml.DoubleQuotedStyle || isJSON(node.Content[0]))
}

func (f *File) dashWidth(item entry) int {
	dash, value := f.entryStart(item), f.start(item.value)
	if value > f.lineEnd(dash) {
		return kubectlStyle.dashWidth
	}
	return max(value-dash, kubectlStyle.dashWidth)
}

// block writes a mapping or sequence that is not empty.
func (s style) block(value any) []string {
	var lines []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range sortedKeys(value) {
			head, body := s.member(value[key])
			lines = append(lines, strings.TrimRight(s.scalar(key, 0, false)+": "+head, " "))
			lines = append(lines, body...)
		}
	case []any:
		for _, item := range value {
			lines = append(lines, s.item(item)...)
		}
	}
	return lines
}

// member writes what follows a key: head on its line, and body below, indented from the key.
func (s style) member(value any) (head string, body []string) {
	if text, ok := value.(string); ok && !s.cautious && fitsLiteral(text) {
		return literal(text, s.indent)
	}
	if isEmptyOrScalar(value) {
		return s.scalar(value, 0, false), nil
	}
	if _, ok := value.([]any); ok {
		return "", indented(s.block(value), s.dashIndent)
	}
	return "", indented(s.block(value), s.indent)
}

func (s style) item(value any) []string {
	if isEmptyOrScalar(value) {
		head, body := s.member(value)
		return append([]string{s.dash() + head}, body...)
	}
	lines := s.block(value)
	return append([]string{s.dash() + lines[0]}, indented(lines[1:], s.dashWidth)...)
}

func (s style) dash() string { return "-" + strings.Repeat(" ", s.dashWidth-1) }

func (s style) flow(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range sortedKeys(value) {
			parts = append(parts, s.flow(key)+": "+s.flow(value[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, s.flow(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		return s.scalar(value, 0, true)
	}
}

// scalar writes a value on one line, with the preferred quotes where they can hold it.
func (s style) scalar(value any, preferred yaml.Style, inFlow bool) string {
	switch value := value.(type) {
	case map[string]any, []any:
		return s.flow(value)
	case string:
		switch {
		case s.json || preferred&yaml.DoubleQuotedStyle != 0 || strings.ContainsFunc(value, unprintable):
		case preferred&yaml.SingleQuotedStyle != 0:
			return "'" + strings.ReplaceAll(value, "'", "''") + "'"
		case needsNoQuotes(value) && (!inFlow || !strings.ContainsAny(value, ",[]{}?")):
			return value
		}
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // A value that JSON lacks comes out empty, and fails the check in Apply.
	return yamlEscapes.Replace(strings.TrimSuffix(text.String(), "\n"))
}

// yamlEscapes covers what JSON may hold raw and YAML may not.
var yamlEscapes = strings.NewReplacer("\u007f", `\u007f`, "\u0085", `\u0085`, byteOrderMark, `\ufeff`)

func needsNoQuotes(text string) bool {
	written, err := yaml.Marshal(text)
	return err == nil && string(written) == text+"\n" && text != "<<" && text != "="
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

func fitsLiteral(text string) bool {
	return strings.Contains(text, "\n") && strings.TrimLeft(text, " \t\n") == text && !strings.HasSuffix(text, "\n\n") &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && unprintable(r) })
}

func literal(text string, indent int) (head string, body []string) {
	head = "|-"
	if trimmed, ok := strings.CutSuffix(text, "\n"); ok {
		head, text = "|", trimmed
	}
	return head, indented(strings.Split(text, "\n"), indent)
}

func indented(lines []string, by int) []string {
	result := slices.Clone(lines)
	for i, line := range result {
		if line != "" {
			result[i] = strings.Repeat(" ", by) + line
		}
	}
	return result
}

func isEmptyOrScalar(value any) bool {
	members, _ := value.(map[string]any)
	items, _ := value.([]any)
	return len(members)+len(items) == 0
}

// leadingKeys come first, as people write them. The rest are alphabetical.
var leadingKeys = []string{"apiVersion", "kind", "metadata", "op", "name", "namespace", "image", "key", "operator"}

func sortedKeys(members map[string]any) []string {
	rank := func(key string) int {
		if i := slices.Index(leadingKeys, key); i >= 0 {
			return i
		}
		return len(leadingKeys)
	}
	return slices.SortedFunc(maps.Keys(members), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})
}
