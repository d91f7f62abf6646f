// Package jsonview reads JSON in place, splitting only the objects and lists that are asked for.
//
// The API server writes the old and the new object of a review in the same way, so an unchanged
// subtree is recognised by its bytes and never decoded. That makes a large review cheap in both
// time and memory, which parsers that build the whole tree are not.
package jsonview

import (
	"encoding/json"
	"errors"
	"iter"
	"math"
	"reflect"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// An object gets an index once it has more than fewKeys keys, and has been searched fewSearches times.
const (
	fewKeys     = 16
	fewSearches = 8
)

// Value is a JSON value. Nil stands for one that is absent or null, and every method accepts it.
// A Value is not safe for concurrent use.
type Value struct {
	document *document
	span     span
	split    *split
}

type split struct {
	members []Member
	wide    *wide
	// differing stands in for the members until they are needed.
	differing *differing
}

// wide speeds up lookups in an object with many keys.
type wide struct {
	// next follows the last key found. Two versions of an object are mostly walked in step.
	next, searches int
	index          map[string]int
}

// Member is an object's entry or, with no key, a list's item.
type Member struct {
	Key   string
	value Value
}

// Value is the member's value.
func (m *Member) Value() *Value {
	if m.value.Raw() == "null" {
		return nil
	}
	return &m.value
}

// Parse checks the structure of a JSON text.
func Parse(text string) (*Value, error) {
	if len(text) > math.MaxInt32 {
		return nil, errors.New("the JSON text is larger than 2 GiB")
	}
	s := scanner{document: &document{text: text, containers: make([]container, 0, min(len(text)/worthIndexing, 96))}}
	s.peek()
	start := s.at
	if err := s.value(0); err != nil {
		return nil, err
	}
	root := Member{value: Value{document: s.document, span: s.spanFrom(start)}}
	if s.peek(); s.at < len(text) {
		return nil, s.expected("the end")
	}
	return root.Value(), nil
}

// From encodes a Go value.
func From(value any) (*Value, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return Parse(string(encoded))
}

// Raw is the value as JSON. It shares memory with the whole text, so copy it before keeping it.
func (v *Value) Raw() string {
	if v == nil {
		return ""
	}
	return v.document.text[v.span.start:v.span.end]
}

// IsObject reports whether the value is an object.
func (v *Value) IsObject() bool { return v != nil && v.Raw()[0] == '{' }

// IsList reports whether the value is a list.
func (v *Value) IsList() bool { return v != nil && v.Raw()[0] == '[' }

// IsText reports whether the value is a string.
func (v *Value) IsText() bool { return v != nil && v.Raw()[0] == '"' }

// IsTrue reports whether the value is the boolean true.
func (v *Value) IsTrue() bool { return v.Raw() == "true" }

// Text is a copy of a string, and empty for any other value.
func (v *Value) Text() string {
	if !v.IsText() {
		return ""
	}
	return strings.Clone(unquote(v.Raw()))
}

// Texts is the Text of each item of a list.
func (v *Value) Texts() []string {
	var texts []string
	for item := range v.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Members are an object's entries or a list's items, in order.
func (v *Value) Members() []Member {
	if !v.IsObject() && !v.IsList() {
		return nil
	}
	if v.split == nil || v.split.differing != nil {
		known, _ := v.document.containerAt(int(v.span.start))
		v.split = &split{members: make([]Member, 0, known.members)}
		s := scanner{document: v.document, at: int(v.span.start), checked: true}
		_, _ = s.members(0, &v.split.members) // Parse has checked the text.
	}
	return v.split.members
}

// IsEmpty reports whether a value has no members.
func (v *Value) IsEmpty() bool { return !v.isLargeObject() && len(v.Members()) == 0 }

// Items yields the value of each member.
func (v *Value) Items() iter.Seq[*Value] {
	return func(yield func(*Value) bool) {
		members := v.Members()
		for i := range members {
			if !yield(members[i].Value()) {
				return
			}
		}
	}
}

// Get follows keys through nested objects.
func (v *Value) Get(keys ...string) *Value {
	for _, key := range keys {
		v = v.child(key)
	}
	return v
}

func (v *Value) child(key string) *Value {
	if !v.IsObject() {
		return nil
	}
	if v.split != nil && v.split.differing != nil {
		if value, known := v.split.differing.lookUp(key); known {
			return value
		}
	}
	members := v.Members()
	if i := v.split.find(key); i >= 0 {
		return members[i].Value()
	}
	return nil
}

func (s *split) find(key string) int {
	if len(s.members) <= fewKeys {
		return s.search(key)
	}
	if s.wide == nil {
		s.wide = &wide{}
	}
	w := s.wide
	if w.next < len(s.members) && s.members[w.next].Key == key {
		w.next++
		return w.next - 1
	}
	if w.searches++; w.searches == fewSearches {
		w.index = make(map[string]int, len(s.members))
		for i := range s.members {
			w.index[s.members[i].Key] = i + 1
		}
	}
	found := w.index[key] - 1
	if w.index == nil {
		found = s.search(key)
	}
	if found >= 0 {
		w.next = found + 1
	}
	return found
}

func (s *split) search(key string) int {
	for i := range slices.Backward(s.members) {
		if s.members[i].Key == key {
			return i
		}
	}
	return -1
}

// Into decodes the value into target, and leaves target alone if there is none.
func (v *Value) Into(target any) error {
	if v == nil {
		return nil
	}
	return utiljson.Unmarshal([]byte(v.Raw()), target)
}

// Decode gives the value in the form that unstructured objects have, or nil if it is malformed.
func (v *Value) Decode() any {
	var decoded any
	if v.Into(&decoded) != nil {
		return nil
	}
	return decoded
}

// Equal compares two values, whatever their spacing, escapes and order of keys.
func Equal(a, b *Value) bool {
	switch {
	case a.Raw() == b.Raw():
		return true
	case a == nil || b == nil:
		return false
	case a.IsText() && b.IsText():
		return !plainlyDiffer(a.Raw(), b.Raw()) && unquote(a.Raw()) == unquote(b.Raw())
	default:
		decoded := a.Decode()
		return decoded != nil && reflect.DeepEqual(decoded, b.Decode())
	}
}

// plainlyDiffer spares decoding long strings. Only the escapes \u and \/ give a character a second spelling,
// so strings that first differ away from those do differ.
func plainlyDiffer(a, b string) bool {
	const longestEscape = len(`\ud83d\ude00`)
	same := commonPrefix(a, b)
	respelled := func(text string) bool {
		near := text[max(same-longestEscape, 0):min(same+2, len(text))]
		return strings.Contains(near, `\u`) || strings.Contains(near, `\/`)
	}
	return !respelled(a) && !respelled(b)
}

// unquote decodes a JSON string. One with a broken escape is returned as it was written.
func unquote(quoted string) string {
	if quoted == "" {
		return ""
	}
	inner := quoted[1 : len(quoted)-1]
	if strings.IndexByte(inner, '\\') < 0 {
		return inner
	}
	// Escaped quotes and line breaks are all that JSON within JSON needs, as in last-applied.
	var text strings.Builder
	text.Grow(len(inner))
	for rest := inner; ; {
		before, after, found := strings.Cut(rest, `\`)
		text.WriteString(before)
		if !found {
			return text.String()
		}
		switch after[0] {
		case '"', '\\':
			text.WriteByte(after[0])
		case 'n':
			text.WriteByte('\n')
		default:
			decoded := inner
			_ = json.Unmarshal([]byte(quoted), &decoded)
			return decoded
		}
		rest = after[1:]
	}
}
