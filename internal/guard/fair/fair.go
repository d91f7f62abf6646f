// Package fair decides what to give up when something that all namespaces share is over its limit, so
// that one namespace cannot push out what belongs to another.
package fair

import (
	"cmp"
	"slices"
	"time"
)

// A namespace that has made more than a tenth of the limit within a day is flooding.
const (
	floodShare  = 10
	floodPeriod = 24 * time.Hour
)

// Item is what the choice needs to know of a record or a message.
type Item struct {
	Namespace string
	// Name breaks ties, so that every replica makes the same choice.
	Name string
	Made time.Time
	// Worth orders one namespace's items. The least goes first, and the oldest among equals.
	Worth int
	// Needed is never given up. It uses up its own namespace's share, and no other's.
	Needed bool
}

// Surplus returns nothing while there are at most limit items. Otherwise it returns those to give up so that
// keep are left, or more if some are needed.
//
// Flooding namespaces give first, each down to a tenth of the limit. After that, and among them, the
// namespace that has the most gives.
func Surplus[T any](all []T, limit, keep int, describe func(T) Item) []T {
	if len(all) <= limit {
		return nil
	}
	byNamespace := map[string][]*candidate{}
	candidates := make([]*candidate, len(all))
	for i := range all {
		c := &candidate{Item: describe(all[i]), index: i}
		candidates[i], byNamespace[c.Namespace] = c, append(byNamespace[c.Namespace], c)
	}
	for _, own := range byNamespace {
		rank(own, limit/floodShare)
	}
	slices.SortFunc(candidates, func(a, b *candidate) int {
		if a.inFlood != b.inFlood || a.rank != b.rank {
			return cmp.Or(compareBools(b.inFlood, a.inFlood), cmp.Compare(b.rank, a.rank))
		}
		return compareValue(a, b)
	})
	var surplus []T
	for _, c := range candidates[:len(all)-keep] {
		if !c.Needed {
			surplus = append(surplus, all[c.index])
		}
	}
	return surplus
}

type candidate struct {
	Item

	index int
	// rank is how many items its namespace would sooner keep.
	rank int
	// inFlood is set on all of a flooding namespace's items but those within its allowance.
	inFlood bool
}

// rank takes the items of one namespace. A limit too small to leave an allowance knows no flood.
func rank(own []*candidate, allowance int) {
	slices.SortFunc(own, func(a, b *candidate) int { return a.Made.Compare(b.Made) })
	floods := false
	for i := allowance; allowance > 0 && i < len(own) && !floods; i++ {
		floods = own[i].Made.Sub(own[i-allowance].Made) < floodPeriod
	}
	slices.SortFunc(own, compareValue)
	for i, c := range own {
		c.rank = len(own) - 1 - i
		c.inFlood = floods && c.rank >= allowance
	}
}

// compareValue puts first the item that would be missed less.
func compareValue(a, b *candidate) int {
	if order := cmp.Or(compareBools(a.Needed, b.Needed), cmp.Compare(a.Worth, b.Worth), a.Made.Compare(b.Made)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
