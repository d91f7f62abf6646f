package jsonview

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestNarrowingTwoLargeObjectsHidesNoDifferenceAndChangesNoLookup(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []any{"", `","key-007":"`, strings.Repeat("x", 300), 1, 10, map[string]any{}, map[string]any{"key-007": []any{"}"}}}
	key := func() string { return fmt.Sprintf("key-%03d", random.IntN(300)) }
	encode := func(object map[string]any) *Value {
		text, err := json.Marshal(object)
		if random.IntN(10) == 0 {
			text, err = json.MarshalIndent(object, "", " ")
		}
		value, broken := Parse(string(text))
		if err != nil || broken != nil {
			t.Fatal(err, broken)
		}
		return value
	}

	narrowed := 0
	for range 150 {
		first := map[string]any{}
		for range 200 {
			first[key()] = values[random.IntN(len(values))]
		}
		second := maps.Clone(first)
		for range random.IntN(3) {
			changed := []string{key(), key(), "a", "z"}[random.IntN(4)]
			if second[changed] = values[random.IntN(len(values))]; random.IntN(2) == 0 {
				delete(second, changed)
			}
		}
		a, b := encode(first), encode(second)
		wholeA, _ := Parse(a.Raw())
		wholeB, _ := Parse(b.Raw())
		partA, partB := Differing(a, b)
		if len(partA.Members()) < len(first)/2 {
			narrowed++
		}
		for _, member := range append(partB.Members(), append(wholeA.Members(), wholeB.Members()...)...) {
			inA, inB := wholeA.Get(member.Key).Raw(), wholeB.Get(member.Key).Raw()
			shownA, shownB := partA.Get(member.Key).Raw(), partB.Get(member.Key).Raw()
			if (inA != inB || shownA != shownB) && (shownA != inA || shownB != inB) {
				t.Fatalf("%s is %q and %q, but was narrowed to %q and %q", member.Key, inA, inB, shownA, shownB)
			}
			if a.Get(member.Key).Raw() != inA || b.Get(member.Key).Raw() != inB {
				t.Fatalf("narrowing changed the lookup of %s", member.Key)
			}
		}
	}
	if narrowed < 30 {
		t.Errorf("only %d pairs were narrowed", narrowed)
	}
}
