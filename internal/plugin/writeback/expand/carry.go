package expand

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// Carried is a change, made in what was written.
type Carried struct {
	Written any
	// Replaced are the variables that Written no longer has, because their own text changed.
	Replaced []Assignment
	// Misses is set if the change is to a list that was not written as it came out.
	Misses bool
}

// Assignment is the value that a variable would need, to give a change by itself. Fits is false if there is none.
type Assignment struct {
	Name, Value string
	Fits        bool
}

// Carry makes a change in what was written, which came out as before and is to come out as after.
// What does not change stays as it was written, with its variables, and new text is escaped.
func (s *Syntax) Carry(written, before, after any) Carried {
	c := &carrier{Syntax: s}
	c.Written = c.value(written, before, after)
	return c.Carried
}

type carrier struct {
	*Syntax
	Carried
}

func (c *carrier) value(written, before, after any) any {
	if reflect.DeepEqual(before, after) {
		return written
	}
	text, isText := written.(string)
	switch after := after.(type) {
	case nil:
	case map[string]any:
		members, isMap := written.(map[string]any)
		if before, wasMap := before.(map[string]any); wasMap && (isMap || written == nil) {
			return c.members(members, before, after)
		}
	case []any:
		items, _ := written.([]any)
		if before, wasList := before.([]any); wasList && len(items) == len(before) {
			return c.items(items, before, after)
		} else if wasList && !isText {
			c.Misses = true
		}
	case string:
		if isText && c.Syntax != nil {
			return c.text(text, after)
		}
	default:
		if isText && c.Syntax != nil {
			c.text(text, fmt.Sprint(after)) // A number keeps no variable, but one may be assigned it.
		}
	}
	return c.Escaped(after)
}

func (c *carrier) members(written, before, after map[string]any) map[string]any {
	members := map[string]any{}
	maps.Copy(members, written)
	for key := range before {
		if _, stays := after[key]; !stays {
			delete(members, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if old, existed := before[key]; !existed || !reflect.DeepEqual(old, after[key]) {
			members[key] = c.value(written[key], old, after[key])
		}
	}
	return members
}

// items takes each item from an earlier one that is equal or, failing that, has its name.
func (c *carrier) items(written, before, after []any) []any {
	items, isUsed, isDone := make([]any, len(after)), make([]bool, len(before)), make([]bool, len(after))
	hasSameName := func(a, b any) bool { return reflect.DeepEqual(nameOf(a), nameOf(b)) }
	for _, matches := range []func(a, b any) bool{reflect.DeepEqual, hasSameName} {
		for j := range after {
			for i := 0; i < len(before) && !isDone[j]; i++ {
				if !isUsed[i] && matches(before[i], after[j]) {
					items[j], isUsed[i], isDone[j] = c.value(written[i], before[i], after[j]), true, true
				}
			}
		}
	}
	for j := range after {
		if !isDone[j] {
			items[j] = c.Escaped(after[j])
		}
	}
	return items
}

// nameOf is the name of a list's item, or of a flag. It is nil for any other item.
func nameOf(item any) any {
	if text, _ := item.(string); strings.HasPrefix(text, "-") {
		flag, _, _ := strings.Cut(text, "=")
		return flag
	}
	members, _ := item.(map[string]any)
	return members["name"]
}

// text keeps each variable whose value is still there.
func (c *carrier) text(written, after string) string {
	var carried strings.Builder
	rest := after
	for _, span := range c.pattern.FindAllStringIndex(written, -1) {
		variable := written[span[0]:span[1]]
		left, value, right := c.Text(written[:span[0]]), c.Text(variable), c.Text(written[span[1]:])
		if at := find(after, len(after)-len(rest), left, value, right); at >= 0 {
			carried.WriteString(c.escape(after[len(after)-len(rest):at]) + variable)
			rest = after[at+len(value):]
		} else if name := nameOfVariable.FindStringSubmatch(variable); name != nil {
			middle, hasStart := strings.CutPrefix(after, left)
			middle, hasEnd := strings.CutSuffix(middle, right)
			c.Replaced = append(c.Replaced, Assignment{name[1], middle, hasStart && hasEnd})
		}
	}
	return carried.String() + c.escape(rest)
}

// find is where a value stands in a text, from an offset on, with the most of its old surroundings. It is -1 if the
// value is gone, or has become a part of a longer word, as 3 is of 30.
func find(text string, from int, left, value, right string) int {
	const tellingLength = 6 // A shorter value may stand somewhere else by chance.
	best, bestScore := -1, -1
	for at := from; at+len(value) <= len(text); at++ {
		if !strings.HasPrefix(text[at:], value) {
			continue
		}
		before, after := text[:at], text[at+len(value):]
		sameLeft, sameRight := 0, 0
		for sameLeft < min(len(left), len(before)) && left[len(left)-1-sameLeft] == before[len(before)-1-sameLeft] {
			sameLeft++
		}
		for sameRight < min(len(right), len(after)) && right[sameRight] == after[sameRight] {
			sameRight++
		}
		hasGrown := sameLeft == 0 && before != "" && isInWord(before[len(before)-1]) || sameRight == 0 && after != "" && isInWord(after[0])
		isInPlace := sameLeft > 0 || sameRight > 0 || left+right == "" || before+after == "" || len(value) >= tellingLength
		// Nothing shows that an empty value is still there, but all that was around it.
		if value == "" {
			isInPlace = (sameLeft > 0 || left+before == "") && (sameRight > 0 || right+after == "")
		}
		if score := sameLeft + sameRight; !hasGrown && isInPlace && score > bestScore {
			best, bestScore = at, score
		}
	}
	return best
}

func isInWord(c byte) bool {
	return unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c)) || c == '.' || c == '-' || c == '_'
}

// PartChanged lists what part must become for have to become want, wherever it stands in have.
func PartChanged(part, have, want string) []string {
	var all []string
	for from := 0; part != ""; from++ {
		i := strings.Index(have[from:], part)
		if i < 0 {
			break
		}
		from += i
		rest, hasStart := strings.CutPrefix(want, have[:from])
		if !hasStart {
			break
		}
		if middle, hasEnd := strings.CutSuffix(rest, have[from+len(part):]); hasEnd {
			all = append(all, middle)
		}
	}
	return all
}
