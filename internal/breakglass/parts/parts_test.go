package parts_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/object/handedit"
)

var opening = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func configMap(number int) v1alpha1.ObjectRef {
	name := fmt.Sprint("settings-", number)
	return v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: "shop", Name: name, UID: types.UID(name)}
}

// stored is a window as the store keeps it. Its target is the first ConfigMap.
type stored struct {
	head  *v1alpha1.BreakGlass
	parts parts.Set
	// plain has had the same events, in one record.
	plain *v1alpha1.BreakGlass
	now   time.Time
}

func open() *stored {
	head := breakglass.New(v1alpha1.ScopeNamespace, configMap(0), nil, "1")
	head.Spec.Grants, head.Spec.ExpiresAt = []v1alpha1.Grant{{By: "opener", At: metav1.NewTime(opening)}}, metav1.NewTime(opening.Add(time.Hour))
	return &stored{head: head, plain: head, parts: parts.Set{}, now: opening}
}

func (s *stored) apply(t rapid.TB, object v1alpha1.ObjectRef, events ...breakglass.Event) {
	t.Helper()
	s.applyTo(t, func(_ *v1alpha1.BreakGlassPart, change *v1alpha1.Change) bool { return change.Object == object }, events...)
}

func (s *stored) applyTo(t rapid.TB, wanted parts.Wanted, events ...breakglass.Event) {
	t.Helper()
	s.now = s.now.Add(time.Second)
	in, joined := breakglass.Context{Now: s.now, Hasher: handedit.NewHasher(nil)}, parts.Join(s.head, s.parts, wanted)
	next, err := breakglass.Apply(joined.Record, in, events...)
	if err != nil {
		t.Fatal(err)
	}
	head, updates := joined.Split(next)
	for _, update := range updates {
		s.parts.Add(update.After)
	}
	var shed []*v1alpha1.BreakGlassPart
	s.head, shed = parts.Shed(head)
	for _, part := range shed {
		s.parts.Add(part)
	}
	if s.plain == nil {
		return
	}
	if s.plain, err = breakglass.Apply(s.plain, in, events...); err != nil {
		t.Fatal(err)
	}
}

func (s *stored) fix(t rapid.TB, number int, by, value string) {
	t.Helper()
	s.apply(t, configMap(number), breakglass.Changed{Changes: []v1alpha1.Change{{
		Object: configMap(number), By: by, At: metav1.NewMicroTime(s.now), Path: "data.key", Steps: []string{"f:data", "f:key"}, After: value,
	}}})
}

func TestAWindowInPartsEndsUpAsItWouldInOneRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, objects := open(), rapid.IntRange(33, 45).Draw(t, "objects")
		for i := range objects + 1 {
			s.fix(t, i, "first", "1")
		}
		for range rapid.IntRange(0, 20).Draw(t, "steps") {
			number := rapid.IntRange(1, objects).Draw(t, "object")
			if rapid.Bool().Draw(t, "deleted") {
				s.apply(t, configMap(number), breakglass.Missing{Object: configMap(number), At: s.now.Add(time.Second)})
			} else {
				s.fix(t, number, rapid.SampledFrom([]string{"first", "second"}).Draw(t, "by"), rapid.SampledFrom([]string{"1", "2"}).Draw(t, "value"))
			}
			if s.head.Outstanding() != s.plain.Outstanding() || !reflect.DeepEqual(s.head.Labels, s.plain.Labels) {
				t.Fatalf("the head has %d outstanding and %v, want %d and %v", s.head.Outstanding(), s.head.Labels, s.plain.Outstanding(), s.plain.Labels)
			}
		}
		s.apply(t, configMap(0), breakglass.Closed{By: "opener"})
		s.applyTo(t, parts.Everything)
		if whole, want := parts.Whole(s.head, s.parts), inOrder(s.plain); len(s.parts) == 0 || !reflect.DeepEqual(whole, want) {
			t.Fatalf("%d parts join to\n%+v\nwant\n%+v", len(s.parts), whole, want)
		}
	})
}

func inOrder(record *v1alpha1.BreakGlass) *v1alpha1.BreakGlass {
	slices.SortStableFunc(record.Status.Changes, func(a, b v1alpha1.Change) int { return a.At.Compare(b.At.Time) })
	return record
}

func TestNoRecordGrowsWithItsWindow(t *testing.T) {
	for name, test := range map[string]struct{ objects, valueBytes, mostBytes int }{
		"many objects": {2000, 1, 24 << 10}, "large values": {60, 40 << 10, 300 << 10},
	} {
		s := open()
		s.plain = nil // One record would be full.
		for i := range test.objects {
			s.fix(t, i, "first", strings.Repeat("1", test.valueBytes))
		}
		records := []any{s.head}
		for _, part := range s.parts {
			records = append(records, part)
		}
		for _, record := range records {
			if encoded, err := json.Marshal(record); err != nil || len(encoded) > test.mostBytes {
				t.Errorf("%s: a %T has %d bytes, %v", name, record, len(encoded), err)
			}
		}
		if got := len(parts.Whole(s.head, s.parts).Status.Changes); got != test.objects {
			t.Errorf("%s: the window has %d changes, want %d", name, got, test.objects)
		}
	}
}

func TestAWindowOverFewObjectsStaysOneRecord(t *testing.T) {
	s := open()
	for i := range 200 {
		s.fix(t, i%33, "first", fmt.Sprint(i))
	}
	if len(s.parts) > 0 || len(s.head.Status.Changes) != 200 {
		t.Errorf("the window has %d parts, and %d changes in its head", len(s.parts), len(s.head.Status.Changes))
	}
}

func TestTheHeadKeepsTheChangesToItsTargetAndToThoseOfItsPause(t *testing.T) {
	s := open()
	s.head.Spec.Pause = &v1alpha1.Pause{Fields: []v1alpha1.PauseField{{Object: configMap(1), Path: []string{"data", "key"}}}}
	for i := range 100 {
		s.fix(t, i, "first", "1")
	}
	if changes := s.head.Status.Changes; len(s.parts) == 0 || changes[0].Object != configMap(0) || changes[1].Object != configMap(1) {
		t.Errorf("with %d parts, the head begins with %s and %s", len(s.parts), changes[0].Object, changes[1].Object)
	}
}

func TestAMissingPartIsNamedAndKeepsItsWindowUnsettled(t *testing.T) {
	s := open()
	for i := range 34 {
		s.fix(t, i, "first", "1")
	}
	if missing := parts.Missing(parts.Whole(s.head, s.parts)); missing != "" {
		t.Errorf("with every part there: %s", missing)
	}
	lost := parts.Keys(s.head)[0]
	delete(s.parts, lost)
	s.applyTo(t, parts.Everything, breakglass.NamespaceDeleted{Name: "shop"})
	whole := parts.Whole(s.head, s.parts)
	if missing := parts.Missing(whole); !strings.HasPrefix(missing, "25 change(s)") || !strings.Contains(missing, lost.Name) || whole.Status.State != v1alpha1.StateUnsettled {
		t.Errorf("the window is %s, and of its parts it says %q", whole.Status.State, missing)
	}
}

func TestASummaryLagsIfOnlyItsPartWasWritten(t *testing.T) {
	s := open()
	for i := range 34 {
		s.fix(t, i, "first", "1")
	}
	before := s.head
	s.apply(t, configMap(1), breakglass.Missing{Object: configMap(1), At: s.now})
	part := s.parts[parts.Keys(before)[0]]
	if old, current := parts.Lags(before.Status.Parts[0], part), parts.Lags(s.head.Status.Parts[0], part); !old || current {
		t.Errorf("the earlier summary lags: %t, and the new one: %t", old, current)
	}
}
