package yamledit

import (
	"flag"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAReviewerSeesOnlyTheChangedLines(t *testing.T) {
	set := func(value any, at ...any) Op { return Op{Set, Location{0}.Then(at...), value} }
	insert := func(value any, at ...any) Op { return Op{Insert, Location{0}.Then(at...), value} }
	remove := func(at ...any) Op { return Op{Remove, Location{0}.Then(at...), nil} }
	item := map[string]any{"value": "on", "name": "B"}

	for name, c := range map[string]struct {
		text string
		op   Op
		want string
	}{
		"comment and spacing":    {"a:   3   # why\n\nb: 1\n", set(10, "a"), "a:   10   # why\n\nb: 1\n"},
		"after wide characters":  {"a: {é: 日本, b: 1}\n", set(2, "a", "b"), "a: {é: 日本, b: 2}\n"},
		"single quotes":          {"a: 'it''s'\n", set("isn't", "a"), "a: 'isn''t'\n"},
		"double quotes":          {`a: "x\"y"` + "\n", set("z", "a"), "a: \"z\"\n"},
		"text that looks true":   {"a: x\n", set("yes", "a"), "a: \"yes\"\n"},
		"text that looks number": {"a: x\n", set("1.10", "a"), "a: \"1.10\"\n"},
		"comma in flow":          {"a: [x]\n", set("y,z", "a", 0), "a: [\"y,z\"]\n"},
		"tagged":                 {"a: !!str 5\nb: 1\n", set("6", "a"), "a: \"6\"\nb: 1\n"},
		"omitted value":          {"a: # none\nb: 1\n", set(map[string]any{"c": 1}, "a"), "a: # none\n  c: 1\nb: 1\n"},
		"literal":                {"a: | # conf\n      x\n\n      y\nb: 1\n", set("x\n\nz\n", "a"), "a: | # conf\n      x\n\n      z\nb: 1\n"},
		"folded":                 {"a: >-\n  one two\n  three four\n", set("one two 3 four", "a"), "a: >-\n  one two\n  3 four\n"},
		"becomes several lines":  {"a: x # c\nb: 1\n", set("x\ny", "a"), "a: |- # c\n  x\n  y\nb: 1\n"},
		"new key":                {"a:\n    b: 1 # c\n\n# d\ne: 1\n", set([]any{"x"}, "a", "c"), "a:\n    b: 1 # c\n    c:\n    - x\n\n# d\ne: 1\n"},
		"new key after kept gap": {"a: |+\n  x\n\n", set(1, "b"), "a: |+\n  x\n\nb: 1\n"},
		"new key in empty map":   {"a: {} # c\n", set(1, "a", "b"), "a: # c\n  b: 1\n"},
		"new key in flow":        {"a: { b: 1 }\n", set(2, "a", "c"), "a: { b: 1, c: 2 }\n"},
		"new key in JSON":        {"{\n\t\"a\": 1\n}\n", set("x", "b"), "{\n\t\"a\": 1,\n\t\"b\": \"x\"\n}\n"},
		"new item":               {"a:\n  -   name: A\nb: 1\n", insert(item, "a", 1), "a:\n  -   name: A\n  -   name: B\n      value: \"on\"\nb: 1\n"},
		"new item beside flow":   {"a:\n- {name: A}\n", insert(item, "a", 1), "a:\n- {name: A}\n- {name: B, value: \"on\"}\n"},
		"new first item":         {"a:\n# about x\n- 'x'\n", insert("w", "a", 0), "a:\n- 'w'\n# about x\n- 'x'\n"},
		"trailing commas":        {"a: [\n  x, # c\n]\n", insert("z", "a", 1), "a: [\n  x, # c\n  z,\n]\n"},
		"removed item":           {"a:\n- b: 1\n  c: 2 # gone\n# stays\n- d\n", remove("a", 0), "a:\n# stays\n- d\n"},
		"removed after a dash":   {"- a: 1\n  b: 2\n", remove(0, "a"), "- b: 2\n"},
		"removed from flow":      {"a: [x, y, z]\n", remove("a", 1), "a: [x, z]\n"},
		"removed last from JSON": {"{\n \"a\": 1,\n \"b\": 2\n}\n", remove("b"), "{\n \"a\": 1\n}\n"},
		"removed only key":       {"a:\n  b: 1\nc: 2\n", remove("a", "b"), "a: {}\nc: 2\n"},
		"later document":         {"---\n# none\n---\na: 1\n...\n", Op{Set, Location{1, "a"}, 2}, "---\n# none\n---\na: 2\n...\n"},
		"anchor elsewhere":       {"a: &x {b: 1}\nc: *x\n", set(1, "d"), "a: &x {b: 1}\nc: *x\nd: 1\n"},
	} {
		for form, save := range map[string]func(string) string{
			"as is":            func(text string) string { return text },
			"from Windows":     func(text string) string { return byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n") },
			"no final newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
		} {
			if form == "no final newline" && strings.Contains(c.text, "|+") {
				continue // There the newline is part of the value.
			}
			t.Run(name+", "+form, func(t *testing.T) {
				file, err := Parse([]byte(save(c.text)))
				if err != nil {
					t.Fatal(err)
				}
				if err := file.Apply(c.op); err != nil {
					t.Fatal(err)
				}
				if got, want := string(file.Bytes()), save(c.want); got != want {
					t.Errorf("got  %q\nwant %q", got, want)
				}
			})
		}
	}
}

func TestAnyEditOfAnyLayoutSucceedsAndKeepsTheOtherDocuments(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	text := rapid.SampledFrom([]string{"a", "", "no", "1", "a b", "a: b", "#c", "it's", `"q"`, "x,y", "é日", "l1\nl2\n", "l1\n\n l2", " lead", "- x", "*", "t\tb", "\x1b", "~"})
	var value *rapid.Generator[any]
	depth := 0
	value = rapid.Custom(func(t *rapid.T) any {
		depth++
		defer func() { depth-- }()
		switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
		case kind == 0 && depth < 4:
			return rapid.MapOfN(text, value, 0, 3).Draw(t, "map")
		case kind == 1 && depth < 4:
			return rapid.SliceOfN(value, 0, 3).Draw(t, "list")
		case kind == 2:
			return rapid.SampledFrom([]any{int64(7), true, 0.5}).Draw(t, "scalar")
		default:
			return text.Draw(t, "text")
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		document := Normalize(rapid.MapOfN(text, value, 1, 4).Draw(t, "document"))
		s := style{indent: rapid.IntRange(1, 4).Draw(t, "indent"), dashIndent: rapid.IntRange(0, 4).Draw(t, "dash"), dashWidth: rapid.IntRange(2, 4).Draw(t, "width")}
		body := strings.Join(s.block(document), "\n")
		if rapid.Bool().Draw(t, "flow") {
			body = s.flow(document)
		}
		newline := strings.NewReplacer("\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))
		above, below := newline.Replace("first:   1 # one\n---\n"), newline.Replace("\n# two\n---\nlast: [ 2 ]")
		file, err := Parse([]byte(above + newline.Replace(body) + below))
		if err != nil {
			t.Fatal(err)
		}
		for range 4 {
			op := drawOp(t, file.Documents()[1], text, value)
			op.At = Location{1}.Then(op.At...)
			was, want := string(file.Bytes()), op.AppliedTo(file.Documents())
			if err := file.Apply(op); err != nil {
				t.Fatalf("%v on\n%s\n%v", op, was, err)
			}
			now := string(file.Bytes())
			again, err := Parse([]byte(now))
			if err != nil || !reflect.DeepEqual(any(again.Documents()), want) || !strings.HasPrefix(now, above) || !strings.HasSuffix(now, below) {
				t.Fatalf("%v turned\n%s\ninto\n%s", op, was, now)
			}
		}
	})
}

func drawOp(t *rapid.T, node any, key *rapid.Generator[string], value *rapid.Generator[any]) Op {
	var steps []any
	add := Op{Set, Location{key.Draw(t, "key")}, Normalize(value.Draw(t, "value"))}
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			steps = append(steps, key)
		}
	case []any:
		for i := range node {
			steps = append(steps, i)
		}
		add.Action, add.At = Insert, Location{rapid.IntRange(0, len(node)).Draw(t, "position")}
	}
	choice := rapid.IntRange(0, 5).Draw(t, "choice")
	if len(steps) == 0 || choice == 0 {
		return add
	}
	at := Location{rapid.SampledFrom(steps).Draw(t, "step")}
	if inner, _ := at.In(node); choice > 2 && !isEmptyOrScalar(inner) {
		op := drawOp(t, inner, key, value)
		return Op{op.Action, at.Then(op.At...), op.Value}
	}
	if choice%2 == 0 {
		return Op{Remove, at, nil}
	}
	return Op{Set, at, add.Value}
}

func TestAnAnchorIsEditedOnlyIfAllOfItsPlacesChange(t *testing.T) {
	set := func(value any, steps ...any) Op { return Op{Set, Location{0}.Then(steps...), value} }
	const text = "a: &x\n  b: 1\n  e: 1\nc: *x # why\n"
	for name, c := range map[string]struct {
		text string
		ops  []Op
		want string
	}{
		"the anchor alone": {text, []Op{set(2, "a", "b")}, "a:\n  b: 2\n  e: 1\nc: # why\n  b: 1\n  e: 1\n"},
		"the alias alone":  {text, []Op{set(2, "c", "b")}, "a: &x\n  b: 1\n  e: 1\nc: # why\n  <<: *x\n  b: 2\n"},
		"both":             {text, []Op{set(2, "a", "b"), set(2, "c", "b")}, "a: &x\n  b: 2\n  e: 1\nc: *x # why\n"},
		"a removal":        {text, []Op{{Action: Remove, At: Location{0, "c", "b"}}}, "a: &x\n  b: 1\n  e: 1\nc: # why\n  e: 1\n"},
		"a merged key":     {"a: &x {b: 1}\nd:\n  <<: *x\n", []Op{set(2, "d", "b")}, "a: &x {b: 1}\nd:\n  <<: *x\n  b: 2\n"},
		"a scalar":         {"a: &port 80\nb: *port\n", []Op{set(81, "a"), set(81, "b")}, "a: &port 81\nb: *port\n"},
		"one of a scalar":  {"a: &port 80\nb: *port\n", []Op{set(81, "a")}, "a: 81\nb: 80\n"},
	} {
		file, err := Parse([]byte(c.text))
		if err == nil {
			err = file.Apply(c.ops...)
		}
		if err != nil || string(file.Bytes()) != c.want {
			t.Errorf("%s: got %q, %v", name, file.Bytes(), err)
		}
	}
}
