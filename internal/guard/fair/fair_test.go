package fair_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"gitonly.dev/gitonly/internal/guard/fair"
)

var now = time.Date(2026, time.March, 31, 12, 0, 0, 0, time.UTC)

// made is count items like the given one, the newest first.
func made(like fair.Item, count int, every time.Duration) []fair.Item {
	items := make([]fair.Item, count)
	for i := range items {
		items[i] = like
		items[i].Name, items[i].Made = strconv.Itoa(i), now.Add(-time.Duration(i)*every)
	}
	return items
}

func surplus(items []fair.Item, limit int) []fair.Item {
	return fair.Surplus(items, limit, limit, func(item fair.Item) fair.Item { return item })
}

func TestWhoPaysWhenALimitIsPassed(t *testing.T) {
	a, b, neededB := fair.Item{Namespace: "a"}, fair.Item{Namespace: "b", Worth: 1}, fair.Item{Namespace: "b", Needed: true}
	for name, c := range map[string]struct {
		items []fair.Item
		lost  map[string]int
	}{
		"nobody, at the limit":                 {made(a, 1000, time.Second), map[string]int{}},
		"the flood, though it is worth more":   {slices.Concat(made(a, 5, time.Hour), made(b, 3000, time.Second)), map[string]int{"b": 2005}},
		"the flood, though another has more":   {slices.Concat(made(a, 850, time.Hour), made(b, 400, time.Second)), map[string]int{"b": 250}},
		"nobody, for a flood that is needed":   {slices.Concat(made(a, 850, time.Hour), made(neededB, 3000, time.Second)), map[string]int{}},
		"the rest of the flood's namespace":    {slices.Concat(made(a, 5, time.Hour), made(b, 7, time.Hour), made(neededB, 3000, 0)), map[string]int{"b": 7}},
		"two floods, down to the same size":    {slices.Concat(made(a, 900, time.Second), made(b, 700, time.Second)), map[string]int{"a": 400, "b": 200}},
		"with no flood, whoever has the most":  {slices.Concat(made(a, 100, time.Hour), made(b, 950, time.Hour)), map[string]int{"b": 50}},
		"one that filled the limit, for a new": {slices.Concat(made(a, 1000, time.Hour), made(b, 50, time.Second)), map[string]int{"a": 50}},
	} {
		lost := map[string]int{}
		for _, item := range surplus(c.items, 1000) {
			lost[item.Namespace]++
		}
		if !maps.Equal(lost, c.lost) {
			t.Errorf("%s: lost are %v, want %v", name, lost, c.lost)
		}
	}
}

func TestANamespaceLosesWhatIsWorthLeastAndThenItsOldest(t *testing.T) {
	items := made(fair.Item{Worth: 1}, 5, time.Hour)
	items[0].Worth, items[4].Needed = 0, true
	if got := surplus(items, 3); !slices.Equal(got, []fair.Item{items[0], items[3]}) {
		t.Errorf("lost are %v", got)
	}
}

func TestMoreNamespacesThanTheLimitLoseOnlyTheOldest(t *testing.T) {
	items := made(fair.Item{}, 5, time.Hour)
	for i := range items {
		items[i].Namespace = items[i].Name
	}
	if got := surplus(items, 4); !slices.Equal(got, items[4:]) {
		t.Errorf("lost are %v", got)
	}
}
