package helmvalues

import (
	"slices"
	"strconv"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
)

// scalarForms cover a value that is the field, one that is part of its text, and one that is not set yet.
func (v view) scalarForms(current any) []form {
	have, want, written := text(v.have), text(v.want), text(current)
	if enabled, isSwitch := current.(bool); isSwitch {
		if wanted, ok := truth(want); ok && wanted != enabled {
			return []form{{wanted, 0}}
		} else if ok && have != "" {
			return []form{{!enabled, -2}} // The value may say the opposite, as in disableCache.
		}
		return nil
	}
	if written != "" && sameLeaf([]string{"resources"}, written, have) {
		return withSpellings(current, v.want, telling(written))
	}

	var all []form
	for _, step := range v.change.steps {
		for _, part := range expand.PartChanged(strings.TrimRight(written, "\n"), have, step.result) {
			part += written[len(strings.TrimRight(written, "\n")):]
			all = append(all, withSpellings(current, part, telling(written)-1)...)
		}
		if written == "" && step.added != "" && step.added != want {
			all = append(all, form{step.added, -1})
		}
	}
	if _, isText := current.(string); isText || current == nil {
		all = append(all, v.change.lineForms(written)...)
	}
	switch {
	case v.want == nil:
	case written == "":
		all = append(all, withSpellings(current, v.want, 0)...)
		if number, err := strconv.ParseInt(want, 10, 64); err == nil && current == nil && v.want == want {
			all = append(all, form{number, -0.5})
		}
	case len(all) == 0:
		all = append(all, form{like(current, v.want), -3})
	}
	return all
}

// telling says how unlikely it is that a value agrees with the manifest by chance.
func telling(value string) float64 { return min(2+float64(len(value))/2, 5) }

// withSpellings gives a value the type that it had. A template prints a large number as 1e+06, so that is tried as text too.
func withSpellings(current, value any, fit float64) []form {
	all := []form{{like(current, value), fit}}
	if number, isNumber := all[0].value.(int64); isNumber && number >= 1e6 || !isNumber && all[0].value != value {
		all = append(all, form{map[bool]any{true: text(value), false: value}[isNumber], fit - 1})
	}
	return all
}

// like spells a scalar in the type of another, where it can be.
func like(model, value any) any {
	if value == nil || isCollection(value) {
		return value
	}
	switch model := model.(type) {
	case int64, float64:
		if number, err := strconv.ParseInt(text(value), 10, 64); err == nil && text(number) == text(value) {
			return number
		}
		if number, err := strconv.ParseFloat(text(value), 64); err == nil && text(number) == text(value) && strings.Contains(text(value), ".") {
			return number
		}
	case bool:
		if truth, err := strconv.ParseBool(text(value)); err == nil {
			return truth
		}
	case string:
		if model != "" {
			return text(value)
		}
	}
	return value
}

func truth(word string) (value, ok bool) {
	word = strings.ToLower(word)
	value = slices.Contains([]string{"true", "yes", "on", "1"}, word)
	return value, value || slices.Contains([]string{"false", "no", "off", "0"}, word)
}

// textChange is how a text is to change.
type textChange struct {
	steps []textStep
	// removed and added are the first lines that differ.
	removed, added string
	isFile         bool
}

func newTextChange(have, want string) textChange {
	change := textChange{steps: steps(have, want), isFile: strings.Contains(have, "\n")}
	if lines := hunks(strings.Split(have, "\n"), strings.Split(want, "\n")); len(lines) > 0 {
		change.removed, change.added = strings.TrimSpace(strings.Join(lines[0].removed, "\n")), strings.TrimSpace(strings.Join(lines[0].added, "\n"))
	}
	return change
}

// textStep is a text with some of the wanted change made.
type textStep struct{ result, added string }

// steps are the whole change, and its first part alone, since each part may come from another value.
func steps(have, want string) []textStep {
	if have == "" || want == "" {
		return nil
	}
	old := tokens(have)
	changed := hunks(old, tokens(want))
	if len(changed) == 0 {
		return nil
	}
	first := changed[0]
	step := textStep{strings.Join(slices.Concat(old[:first.start], first.added, old[first.start+len(first.removed):]), ""), strings.Join(first.added, "")}
	if len(changed) == 1 {
		return []textStep{step}
	}
	return []textStep{{result: want}, step}
}

// lineForms cover a value that has the changed line among templates, and one whose lines are added to a file.
func (c textChange) lineForms(written string) []form {
	switch isFile := strings.Contains(written, "\n"); {
	case c.removed != "" && isFile && strings.Contains(written, c.removed):
		return []form{{strings.Replace(written, c.removed, c.added, 1), telling(c.removed) - 2}}
	case c.removed == "" && c.added != "" && c.isFile && (isFile || written == ""):
		return []form{{withLines(written, c.added), -0.5}, {withLines(written, c.added+"\n"), -1}}
	default:
		return nil
	}
}

func withLines(text, more string) string {
	if text == "" {
		return more
	}
	return strings.TrimSuffix(text, "\n") + "\n" + more
}
