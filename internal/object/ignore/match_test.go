package ignore_test

import (
	"slices"
	"testing"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/object/ignore"
)

func TestAChangeIsIgnoredIfItIsGoneOnceTheRulesHaveRemovedTheirFields(t *testing.T) {
	pointers := func(texts ...string) ignore.Rule { return ignore.Rule{Pointers: texts} }
	jq := func(texts ...string) ignore.Rule { return ignore.Rule{JQ: texts} }
	for _, test := range []struct {
		name      string
		rule      ignore.Rule
		old, next string
		remaining []string
	}{
		{"a pointer covers a subtree", pointers("/a"), "{a: {b: 1}, ab: 1}", "{a: {b: 2}, ab: 2}", []string{"ab"}},
		{"escapes", pointers("/a~1b~0"), "a/b~: 1", "a/b~: 2", nil},
		{"no wildcards", pointers("/a/*"), "a: {b: 1}", "a: {b: 2}", []string{"a.b"}},
		{"part of a list with no keys", pointers("/l/1/w"), "l: [{w: 1}, {w: 1}]", "l: [{w: 1}, {w: 2}]", nil},
		{"but not the rest of it", pointers("/l/1/w"), "l: [{w: 1}, {w: 1}]", "l: [{w: 0}, {w: 2}]", []string{"l"}},
		{"pointers apply in turn", pointers("/l/0", "/l/0"), "l: [1, 2, 3]", "l: [8, 9, 3]", nil},
		{"a removal shifts the next item under the pointer", pointers("/l/0"), "l: [{name: a}, {name: b}]", "l: [{name: b}]", []string{"l[a]"}},
		{"a new subtree with only ignored fields", pointers("/r/limits/cpu"), "r: {}", "r: {limits: {cpu: 1}}", nil},
		{"a new subtree with more", pointers("/r/limits/cpu"), "r: {}", "r: {limits: {cpu: 1, memory: 1}}", []string{"r.limits"}},
		{"a new empty map means something", jq(".other"), "r: {}", "r: {selector: {}}", []string{"r.selector"}},
		{"jq selects by content", jq(`.l[] | select(.name == "a")`), "l: [{name: b, v: 1}]", "l: [{name: a}, {name: b, v: 2}]", []string{"l[b].v"}},
		{"jq that fails on the object is skipped", jq(".a[]", ".b"), "{a: 1, b: 1}", "{a: 2, b: 2}", []string{"a"}},
		{"the annotation, as a list", ignore.FromAnnotation(`["/a b", ""]`), "{a b: 1, c: 1}", "{a b: 2, c: 2}", []string{"c"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.rule.Origin = "the rule"
			write := ignore.Write{Old: fieldstest.YAML(t, test.old), New: fieldstest.YAML(t, test.next)}
			write.Changes = fields.Diff(write.Old, write.New)
			result := ignore.Match(t.Context(), []ignore.Rule{test.rule}, write)
			var remaining []string
			for i, change := range write.Changes {
				if result.Origins[i] == "" {
					remaining = append(remaining, change.Path.String())
				}
			}
			if len(write.Changes) == 0 || len(result.Faults) > 0 || !slices.Equal(remaining, test.remaining) {
				t.Errorf("%q remain, want %q; faults: %v", remaining, test.remaining, result.Faults)
			}
		})
	}
}
