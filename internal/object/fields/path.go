// Package fields names the fields of any Kubernetes object, finds which of them a write changes, and
// tells who manages them. It needs no schemas: managedFields name the keys of every keyed list.
package fields

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Step leads to an object's field or, if Key is set, to a list's item.
type Step struct {
	Field string
	// Key is a JSON object of the fields that identify the item, such as {"name":"app"}.
	Key string
}

// Path leads from the root of an object to a field. The empty path is the whole object.
type Path []Step

// Of makes a path through objects alone.
func Of(names ...string) Path {
	path := make(Path, len(names))
	for i, name := range names {
		path[i].Field = name
	}
	return path
}

// ParseSteps reads a path in the notation of managedFields.
func ParseSteps(steps []string) (Path, error) {
	path := make(Path, len(steps))
	for i, text := range steps {
		step, ok := parseStep(text)
		if ok && step.Key != "" {
			ok = len(step.KeyFields()) > 0
		}
		if !ok {
			return nil, fmt.Errorf("step %q is neither f:NAME nor k:{KEYS}", text)
		}
		path[i] = step
	}
	return path, nil
}

func parseStep(text string) (Step, bool) {
	if name, ok := strings.CutPrefix(text, "f:"); ok {
		return Step{Field: name}, true
	}
	key, ok := strings.CutPrefix(text, "k:")
	return Step{Key: key}, ok && key != ""
}

// Steps writes the path in the notation of managedFields.
func (p Path) Steps() []string {
	steps := make([]string, len(p))
	for i, step := range p {
		steps[i] = step.notation()
	}
	return steps
}

func (s Step) notation() string {
	if s.Key != "" {
		return "k:" + s.Key
	}
	return "f:" + s.Field
}

// KeyFields are the fields that identify a list item.
func (s Step) KeyFields() map[string]any {
	keyFields, _ := s.key().Decode().(map[string]any)
	return keyFields
}

func (s Step) key() *jsonview.Value {
	key, _ := jsonview.Parse(s.Key)
	return key
}

// String reads like spec.containers[app].env[BANNER].value or metadata.labels["app.kubernetes.io/name"].
func (p Path) String() string {
	var text strings.Builder
	text.Grow(16 * len(p))
	for i, step := range p {
		switch {
		case step.Key != "":
			text.WriteString("[" + step.keyValues() + "]")
		case step.Field == "" || strings.ContainsFunc(step.Field, needsQuotes):
			text.WriteString("[" + strconv.Quote(step.Field) + "]")
		default:
			if i > 0 {
				text.WriteByte('.')
			}
			text.WriteString(step.Field)
		}
	}
	return text.String()
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
}

func (s Step) keyValues() string {
	var values []string
	for value := range s.key().Items() {
		values = append(values, strings.Trim(value.Raw(), `"`))
	}
	return strings.Join(values, "/")
}

// Under reports whether the path is, or lies below, the given fields.
func (p Path) Under(names ...string) bool {
	return len(p) >= len(names) && slices.EqualFunc(p[:len(names)], names, func(step Step, name string) bool {
		return step == Step{Field: name}
	})
}

// Is reports whether the path is exactly the given fields.
func (p Path) Is(names ...string) bool { return len(p) == len(names) && p.Under(names...) }

// Contains reports whether other is this path or lies below it.
func (p Path) Contains(other Path) bool {
	return len(other) >= len(p) && slices.Equal(p, other[:len(p)])
}

// Overlaps reports whether one path contains the other.
func (p Path) Overlaps(other Path) bool { return p.Contains(other) || other.Contains(p) }

// MetadataKey returns the key, if the path is one of the object's own labels or annotations.
func (p Path) MetadataKey() (string, bool) {
	if len(p) == 3 && (p.Under("metadata", "labels") || p.Under("metadata", "annotations")) {
		return p[2].Field, true
	}
	return "", false
}

// ID is a string that only this path has, for use as a map key.
func (p Path) ID() string { return strings.Join(p.Steps(), "\x00") }

// Annotation is the path of one of the object's own annotations.
func Annotation(key string) Path { return Of("metadata", "annotations", key) }

// Label is the path of one of the object's own labels.
func Label(key string) Path { return Of("metadata", "labels", key) }
