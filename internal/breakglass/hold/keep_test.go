package hold_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/hold"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/object/handedit"
)

var hasher = handedit.NewHasher([]byte("key"))

// noWitness is an engine's write that shows nothing of Git but its values.
type noWitness struct{}

func (noWitness) Unchanged(handedit.Edit) (bool, bool) { return false, false }
func (noWitness) Has(handedit.Edit) bool               { return false }

func keep(edits []handedit.Edit, live, next map[string]any, open bool) []hold.Result {
	return hold.Keep(edits, hold.Sync{
		Live: live, Next: next, WindowOpen: open, Git: noWitness{}, Hasher: hasher, Refuses: func(handedit.Edit, any) bool { return false },
	})
}

// record turns versions of an object into the changes that a window would have.
func record(t interface{ Fatalf(string, ...any) }, secret bool, versions ...map[string]any) (changes []*v1alpha1.Change) {
	for i := 1; i < len(versions); i++ {
		for _, change := range fields.Diff(fieldstest.View(t, versions[i-1]), fieldstest.View(t, versions[i])) {
			changes = append(changes, &v1alpha1.Change{
				At: metav1.NewMicroTime(time.Unix(int64(i), 0)), Class: v1alpha1.ClassDeclared, Steps: change.Path.Steps(), Position: change.Position,
				Before: hasher.Encode(change.Path, change.Old.Decode(), secret), After: hasher.Encode(change.Path, change.New.Decode(), secret),
			})
		}
	}
	return changes
}

func TestAHoldChangesOnlyHeldFields(t *testing.T) {
	fieldstest.Check(t, func(t *rapid.T) {
		git := fieldstest.Object(t)
		live, incoming := fieldstest.Edited(t, git), fieldstest.Edited(t, git)
		edits := handedit.Net(live, record(t, false, git, live), hasher)
		held := runtime.DeepCopyJSON(incoming)
		keep(edits, live, held, true)

		for _, change := range fields.Diff(fieldstest.View(t, incoming), fieldstest.View(t, held)) {
			if !slices.ContainsFunc(edits, func(edit handedit.Edit) bool { return edit.Path.Overlaps(change.Path) }) {
				t.Fatalf("the hold changed %s, which nobody edited", change.Path)
			}
		}
	})
}

func TestSelfHealChangesNothingWhileAWindowIsOpenAndAllAfterwards(t *testing.T) {
	fieldstest.Check(t, func(t *rapid.T) {
		git := fieldstest.Object(t)
		live := fieldstest.Edited(t, git)
		edits := handedit.Net(live, record(t, rapid.Bool().Draw(t, "secret"), git, live), hasher)
		for open, want := range map[bool]map[string]any{true: live, false: git} {
			healed := runtime.DeepCopyJSON(git)
			keep(edits, live, healed, open)
			if changes := fields.Diff(fieldstest.View(t, want), fieldstest.View(t, healed)); len(changes) > 0 {
				t.Fatalf("open: %v: %s is %s, want %s", open, changes[0].Path, changes[0].New.Raw(), changes[0].Old.Raw())
			}
		}
	})
}

func TestEachEditMeetsItsFate(t *testing.T) {
	for _, test := range []struct {
		name           string
		hand           []string
		live, incoming string
		want           string
		effect         hold.Effect
	}{
		{"changed twice", []string{"x: 3", "x: 10", "x: 20"}, "x: 20", "x: 3", "x: 20", hold.Kept},
		{"the second write was never stored", []string{"x: 3", "x: 10", "x: 20"}, "x: 10", "x: 3", "x: 10", hold.Kept},
		{"no write was stored", []string{"x: 3", "x: 10"}, "x: 3", "x: 3", "x: 3", hold.Untouched},
		{"changed and changed back", []string{"x: 3", "x: 10", "x: 3"}, "x: 3", "x: 4", "x: 4", hold.Untouched},
		{"Git brings a new value", []string{"x: 3", "x: 10"}, "x: 10", "x: 4", "x: 4", hold.Replaced},
		{"added, then changed", []string{"{}", "l: [{name: a, v: 1}]", "l: [{name: a, v: 2}]"}, "l: [{name: a, v: 2}]", "{}", "l: [{name: a, v: 2}]", hold.Kept},
		{"an addition loses only its value", []string{"{}", "l: [{name: a, v: 1}]", "l: [{name: a, v: 2}]"}, "l: [{name: a, v: 2}]", "l: [{name: a}]", "l: [{name: a, v: 2}]", hold.Kept},
		{"Git brings the addition with another value", []string{"{}", "l: [{name: a, v: 1}]"}, "l: [{name: a, v: 1}]", "l: [{name: a, v: 2}]", "l: [{name: a, v: 2}]", hold.Replaced},
		{"changed, then removed", []string{"l: [{name: a, v: 1}]", "l: [{name: a, v: 2}]", "{}"}, "{}", "l: [{name: a, v: 1}]", "{}", hold.Kept},
		{"Git removes the item", []string{"l: [{name: a}]", "l: [{name: a, v: 2}]"}, "l: [{name: a, v: 2}]", "{}", "{}", hold.Replaced},
	} {
		t.Run(test.name, func(t *testing.T) {
			parse := func(text string) map[string]any { return fieldstest.YAML(t, text).Unstructured() }
			var versions []map[string]any
			for _, text := range test.hand {
				versions = append(versions, parse(text))
			}
			changes, incoming := record(t, false, versions...), parse(test.incoming)
			effect, live := hold.Untouched, parse(test.live)
			if results := keep(handedit.Net(live, changes, hasher), live, incoming, true); len(results) > 0 {
				effect = results[0].Effect
			}
			if !reflect.DeepEqual(incoming, parse(test.want)) || effect != test.effect {
				t.Errorf("got %v and effect %d, want %s and %d", incoming, effect, test.want, test.effect)
			}
		})
	}
}

func TestARecordHoldsNoSecretButCanStillBeCompared(t *testing.T) {
	for name, test := range map[string]struct {
		value  any
		secret bool
	}{
		"a Secret's value":    {"sesame", true},
		"a URL in a subtree":  {map[string]any{"name": "DB", "value": "postgres://app:sesame@db"}, false},
		"a very long setting": {strings.Repeat("sesame", 10_000), false},
	} {
		encoded := hasher.Encode(fields.Of("data", "x"), test.value, test.secret)
		stored := handedit.Decode(encoded)
		if strings.Contains(encoded, "sesame") || !handedit.Concealed(stored) || !hasher.Same(stored, test.value) || hasher.Same(stored, "other") {
			t.Errorf("%s is stored as %.100s", name, encoded)
		}
		if handedit.NewHasher([]byte("guess")).Same(stored, test.value) {
			t.Errorf("%s can be guessed without the key", name)
		}
	}
}

func TestWhatOthersHaveChangedInAnAddedItemIsNamed(t *testing.T) {
	parse := func(text string) map[string]any { return fieldstest.YAML(t, text).Unstructured() }
	changes := record(t, false, parse("{}"), parse("l: [{name: a, v: 1}]"), parse("l: [{name: a, v: 2}]"))
	for live, want := range map[string]string{"l: [{name: a, v: 2}]": "[]", "l: [{name: a, v: 3}]": "[l[a].v]"} {
		if edits := handedit.Net(parse(live), changes, hasher); len(edits) != 1 || fmt.Sprint(edits[0].Altered) != want {
			t.Errorf("%s has the edits %v, want one in which %s is altered", live, edits, want)
		}
	}
}
