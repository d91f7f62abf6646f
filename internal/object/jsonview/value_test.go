package jsonview_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"gitonly.dev/gitonly/internal/object/jsonview"
)

// encoding/json is the judge: what it accepts must be accepted, and must read the same.
func FuzzParse(f *testing.F) {
	wide := map[string]int{}
	for i := range 40 {
		wide[fmt.Sprint("key", i)] = i
	}
	encoded, _ := json.Marshal(wide)
	for _, seed := range []string{
		string(encoded), ` {"a" : [1, -2.5e3, true, null, {}], "a\\": "\\\"", "\u003c": "é\n\t\ud83d\ude00"} `, `{"a":1,"a":2}`,
		`"\\`, `{"a"}`, `[1,]`, `nul`, `"\x"`, "[\x00]", ``,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := jsonview.Parse(text)
		var want any
		if json.Unmarshal([]byte(text), &want) != nil || !utf8.ValidString(text) {
			walk(value) // It may take more than JSON, but must not panic on it.
			return
		}
		if err != nil {
			t.Fatalf("refused valid JSON: %v", err)
		}
		compare(t, value, want)
	})
}

func walk(value *jsonview.Value) {
	value.Text()
	for item := range value.Items() {
		walk(item)
	}
}

func compare(t *testing.T, got *jsonview.Value, want any) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		for key, child := range want {
			compare(t, got.Get(key), child)
		}
	case []any:
		if len(got.Members()) != len(want) {
			t.Fatalf("%s has %d items", got.Raw(), len(got.Members()))
		}
		for i, item := range want {
			compare(t, got.Members()[i].Value(), item)
		}
	case string:
		if got.Text() != want {
			t.Fatalf("got %q, want %q", got.Text(), want)
		}
	default:
		if (got == nil) != (want == nil) {
			t.Fatalf("got %s, want %v", got.Raw(), want)
		}
	}
}

func TestTextsAreEqualHoweverTheyAreEscaped(t *testing.T) {
	spellings := []string{``, `u`, `<`, `\u003c`, `\u003C`, `/`, `\/`, `\\`, `\u005c`, `\"`, `\n`, `\u000a`, `\t`, `😀`, `\ud83d\ude00`, `\ud83d\uDE00`}
	for _, start := range []string{"", strings.Repeat("x", 254)} {
		var values []*jsonview.Value
		var decoded []string
		for _, first := range spellings {
			for _, second := range spellings {
				quoted, text := `"`+start+first+second+`"`, ""
				value, err := jsonview.Parse(quoted)
				if err := errors.Join(err, json.Unmarshal([]byte(quoted), &text)); err != nil {
					t.Fatal(err)
				}
				values, decoded = append(values, value), append(decoded, text)
			}
		}
		for i, a := range values {
			for j, b := range values {
				if want := decoded[i] == decoded[j]; jsonview.Equal(a, b) != want {
					t.Fatalf("Equal(%s, %s) is not %v", a.Raw(), b.Raw(), want)
				}
			}
		}
	}
}

func TestNestingIsAcceptedAsDeepAsTheAPIServerAcceptsIt(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	if _, err := jsonview.Parse(nested(10_003)); err != nil {
		t.Error(err)
	}
	if _, err := jsonview.Parse(nested(jsonview.MaxDepth + 1)); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}
