package expand

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// placeholder is a word that is valid in a name, a host or a path, so that it survives charts and templates.
var placeholder = regexp.MustCompile(`(?i)unknown[0-9a-f]{12}`)

// HasUnknown reports whether a text has a placeholder for a value that is not known.
func HasUnknown(text string) bool { return placeholder.MatchString(text) }

// Unknowns stands in for the values that the user may not read, and learns them from what the cluster made of them.
type Unknowns struct {
	// All are by placeholder.
	names, learned map[string]string
	isSecret       map[string]bool
}

// NewUnknowns knows nothing.
func NewUnknowns() *Unknowns {
	return &Unknowns{map[string]string{}, map[string]string{}, map[string]bool{}}
}

// Value is a placeholder for a name within a scope, until its value has been learned.
func (u *Unknowns) Value(scope, name string) string {
	sum := sha256.Sum256([]byte(scope + "\x00" + name))
	word := "unknown" + hex.EncodeToString(sum[:6])
	if value, isLearned := u.learned[word]; isLearned {
		return value
	}
	u.names[word] = name
	return word
}

// Secret is Value for a name that a Secret may set.
func (u *Unknowns) Secret(scope, name string) string {
	word := u.Value(scope, name)
	if _, isOpen := u.names[word]; isOpen {
		u.isSecret[word] = true
	}
	return word
}

// Secrets has the name of each value that was learned, and that a Secret may have set.
func (u *Unknowns) Secrets() map[string]string {
	names := map[string]string{}
	for word, value := range u.learned {
		if u.isSecret[word] {
			names[value] = u.names[word]
		}
	}
	return names
}

// Learned counts the values that are known by now.
func (u *Unknowns) Learned() int { return len(u.learned) }

// Named writes each placeholder as ${NAME}.
func (u *Unknowns) Named(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(word string) string { return "${" + u.names[strings.ToLower(word)] + "}" })
}

// Learn takes what it can from a value that is rendered with placeholders, and the same value as it really is.
func (u *Unknowns) Learn(rendered, actual any) {
	learned, _ := solve(pairsOf(rendered, actual))
	maps.Copy(u.learned, learned)
}

// Agree reports whether some values for the placeholders make all of a rendered value the actual one. If so, it learns them.
func (u *Unknowns) Agree(rendered, actual any) bool {
	learned, isSolved := solve(pairsOf(rendered, actual))
	if !isSolved || !reflect.DeepEqual(Texts(rendered, func(text string) string { return filled(text, learned) }), actual) {
		return false
	}
	maps.Copy(u.learned, learned)
	return true
}

type pair struct{ rendered, actual string }

func pairsOf(rendered, actual any) (pairs []pair) {
	members, _ := actual.(map[string]any)
	items, _ := actual.([]any)
	switch rendered := rendered.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(rendered)) {
			pairs = append(pairs, pairsOf(rendered[key], members[key])...)
		}
	case []any:
		for i, item := range rendered {
			if name := nameOf(item); name != nil && !HasUnknown(fmt.Sprint(name)) {
				i = slices.IndexFunc(items, func(other any) bool { return reflect.DeepEqual(nameOf(other), name) })
			} else if len(items) != len(rendered) {
				continue
			}
			if i >= 0 {
				pairs = append(pairs, pairsOf(item, items[i])...)
			}
		}
	case string:
		if actual != nil && members == nil && items == nil && HasUnknown(rendered) {
			pairs = []pair{{rendered, fmt.Sprint(actual)}}
		}
	}
	return pairs
}

// solve starts with the texts that have the fewest placeholders, since "A-B" alone does not say where A ends.
func solve(pairs []pair) (learned map[string]string, isSolved bool) {
	learned, isSolved = map[string]string{}, true
	open := func(p pair) int { return len(placeholder.FindAllString(filled(p.rendered, learned), -1)) }
	for len(pairs) > 0 {
		slices.SortStableFunc(pairs, func(a, b pair) int { return open(a) - open(b) })
		text, actual := filled(pairs[0].rendered, learned), pairs[0].actual
		pairs = pairs[1:]
		pattern, err := regexp.Compile("(?s)^" + placeholder.ReplaceAllString(regexp.QuoteMeta(text), "(.*?)") + "$")
		if err != nil || !pattern.MatchString(actual) {
			isSolved = false
			continue
		}
		values := pattern.FindStringSubmatch(actual)[1:]
		for i, word := range placeholder.FindAllString(text, -1) {
			learned[word] = values[i]
		}
	}
	return learned, isSolved
}

func filled(text string, learned map[string]string) string {
	return placeholder.ReplaceAllStringFunc(text, func(word string) string {
		if value, isLearned := learned[word]; isLearned {
			return value
		}
		return word
	})
}
