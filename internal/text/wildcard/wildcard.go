// Package wildcard matches names against patterns in which only * is special. The chart turns the
// same patterns into CEL, so a richer syntax would let the two disagree.
package wildcard

import (
	"slices"
	"strings"
)

// Match reports whether text fits a pattern in which * stands for any text.
func Match(pattern, text string) bool {
	prefix, pattern, found := strings.Cut(pattern, "*")
	if !found {
		return prefix == text
	}
	text, ok := strings.CutPrefix(text, prefix)
	for ok {
		var literal string
		if literal, pattern, found = strings.Cut(pattern, "*"); !found {
			return strings.HasSuffix(text, literal)
		}
		_, text, ok = strings.Cut(text, literal)
	}
	return false
}

// MatchAny reports whether text fits one of the patterns.
func MatchAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, text) })
}
