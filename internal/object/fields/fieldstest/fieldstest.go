// Package fieldstest draws objects for property tests.
package fieldstest

import (
	"flag"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Check runs a property with a fixed seed, unless -rapid.seed gives another.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
		_ = flag.Set("rapid.checks", "500")
	}
	rapid.Check(t, property)
}

// Object draws an object. It has few names and values, so that two draws overlap.
func Object(t *rapid.T) map[string]any { return map[string]any{"spec": object(t, 3)} }

// Edited draws a copy of an object with some fields changed, added or removed.
func Edited(t *rapid.T, original map[string]any) map[string]any {
	edited := runtime.DeepCopyJSON(original)
	for _, change := range fields.Diff(View(t, original), View(t, Object(t))) {
		if rapid.Bool().Draw(t, "edit") {
			change.Path.Set(edited, change.New.Decode(), 99)
		}
	}
	return edited
}

func object(t *rapid.T, depth int) map[string]any {
	drawn := map[string]any{}
	for _, name := range []string{"a", "b.c", "d"} {
		if rapid.Bool().Draw(t, "has") {
			drawn[name] = value(t, depth-1)
		}
	}
	return drawn
}

func value(t *rapid.T, depth int) any {
	switch shape := rapid.IntRange(0, 3).Draw(t, "shape"); {
	case depth <= 0 || shape == 0:
		return rapid.SampledFrom([]any{"x", `<"y">`, int64(1), true, []any{"p", "q"}}).Draw(t, "scalar")
	case shape == 1:
		list := []any{}
		for _, name := range []string{"one", "two", "three"} {
			if len(list) == 0 && name == "three" || rapid.Bool().Draw(t, "item") {
				item := object(t, depth)
				item["name"] = name
				list = append(list, item)
			}
		}
		return list
	default:
		return object(t, depth)
	}
}

type failer interface{ Fatalf(string, ...any) }

// View wraps an unstructured object.
func View(t failer, object map[string]any) *fields.Object {
	viewed, err := fields.ObjectFrom(object)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return viewed
}

// YAML reads an object.
func YAML(t failer, text string) *fields.Object {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatalf("%v", err)
	}
	value, err := jsonview.Parse(string(encoded))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return fields.NewObject(value)
}
