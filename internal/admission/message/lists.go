package message

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/text/plain"
)

// longestItems fits a rule of a Role, or a toleration, in whole.
const longestItems = 240

// contrastLists shows only the items that are added to a list, or removed from it, with dots for those that stay.
// It reports false unless both values are lists, and nothing else has happened to them.
func contrastLists(from, to string) (shortFrom, shortTo string, ok bool) {
	old, next := itemsOf(from), itemsOf(to)
	shortest, before, after := min(len(old), len(next)), 0, 0
	for before < shortest && old[before] == next[before] {
		before++
	}
	for before+after < shortest && old[len(old)-1-after] == next[len(next)-1-after] {
		after++
	}
	if shortest == 0 || before+after < shortest || len(old) == len(next) {
		return "", "", false
	}
	show := func(items []string) string {
		var shown []string
		if before > 0 {
			shown = append(shown, "...")
		}
		if own := items[before : len(items)-after]; len(own) > 0 {
			shown = append(shown, plain.Shorten(strings.Join(own, ","), longestItems))
		}
		if after > 0 {
			shown = append(shown, "...")
		}
		return "[" + strings.Join(slices.Compact(shown), ",") + "]"
	}
	return show(old), show(next), true
}

// itemsOf has none for anything but a list. It keeps lists of plain values for plain.Contrast, which also shows their neighbours.
func itemsOf(list string) (items []string) {
	value, _ := jsonview.Parse(list) // It is nil for a value that is hidden.
	for item := range value.Items() {
		if !item.IsObject() {
			return nil
		}
		items = append(items, item.Raw())
	}
	return items
}
