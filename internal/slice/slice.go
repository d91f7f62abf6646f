// Package slice has what the standard library's slices lacks. No function changes its argument.
package slice

import (
	"cmp"
	"slices"
)

// Where returns the items that pass a test.
func Where[T any](items []T, test func(T) bool) []T {
	return Without(items, func(item T) bool { return !test(item) })
}

// Without returns the items that fail a test.
func Without[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), test)
}

// SortedSet returns the items in order, once each.
func SortedSet[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
