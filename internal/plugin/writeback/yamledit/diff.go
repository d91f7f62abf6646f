package yamledit

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Diff lists the ops that turn the value at a place from before into after. What both share keeps its lines.
func Diff(at Location, before, after any) []Op {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			return diffMembers(at, before, after)
		}
	case []any:
		if after, ok := after.([]any); ok && len(before) > 0 && len(after) > 0 {
			return diffItems(at, before, after)
		}
	}
	return []Op{{Set, at, after}}
}

func diffMembers(at Location, before, after map[string]any) []Op {
	var ops []Op
	for _, key := range sortedKeys(after) {
		if old, exists := before[key]; exists {
			ops = append(ops, Diff(at.Then(key), old, after[key])...)
		} else {
			ops = append(ops, Op{Set, at.Then(key), after[key]})
		}
	}
	// Removals come last, so that a mapping is never emptied on the way.
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[key]; !stays {
			ops = append(ops, Op{Remove, at.Then(key), nil})
		}
	}
	return ops
}

func diffItems(at Location, before, after []any) []Op {
	has := func(items []any, item any) bool {
		return slices.ContainsFunc(items, func(other any) bool { return reflect.DeepEqual(item, other) })
	}
	var ops []Op
	for i, j := 0, 0; i < len(before) || j < len(after); {
		goes := i < len(before) && !has(after[j:], before[i])
		comes := j < len(after) && !has(before[i:], after[j])
		switch {
		case goes && comes, !goes && !comes && reflect.DeepEqual(before[i], after[j]):
			ops = append(ops, Diff(at.Then(j), before[i], after[j])...)
			i, j = i+1, j+1
		case goes:
			ops = append(ops, Op{Remove, at.Then(j), nil})
			i++
		default:
			ops = append(ops, Op{Insert, at.Then(j), after[j]})
			j++
		}
	}
	return ops
}

// Fill writes the first keys into a file that has none: it is empty, or has only comments, null or {}.
func (f *File) Fill(members map[string]any) error {
	text, want := f.text, []any{Normalize(members)}
	if len(f.roots) == 1 && isEmptyOrScalar(f.values[0]) && !isOmitted(f.roots[0]) {
		text = f.splice(f.start(f.roots[0]), f.end(f.roots[0]), "")
	}
	newline := f.newline(0)
	if strings.TrimSpace(text) == "" {
		text = ""
	} else if !strings.HasSuffix(text, newline) {
		text += newline
	}
	filled, err := Parse([]byte(f.bom + text + strings.ReplaceAll(string(Marshal(members)), "\n", newline)))
	if err != nil || !reflect.DeepEqual(filled.values, want) {
		return errors.New("it has no keys, and is written in a way that cannot be edited safely")
	}
	*f = *filled
	return nil
}

// RemoveDocument takes out a document, with its comments and one of the separators beside it.
func (f *File) RemoveDocument(index int) error {
	isSeparator := func(start int) bool {
		rest, ok := strings.CutPrefix(f.text[start:], "---")
		return ok && (rest == "" || isSpace(rest[0]))
	}
	first, from, to := f.start(f.roots[index]), -1, len(f.text)
	for _, start := range f.lines {
		if isSeparator(start) && start <= first {
			from = start
		} else if isSeparator(start) {
			to = min(to, start)
		}
	}
	if from < 0 {
		from, to = 0, min(f.lineEnd(to)+len(f.newline(to)), len(f.text))
	}
	want := slices.Delete(slices.Clone(f.values), index, index+1)
	edited, err := Parse([]byte(f.bom + f.splice(from, to, "")))
	if err != nil || !slices.EqualFunc(edited.values, want, reflect.DeepEqual) {
		return errors.New("its documents are separated in a way that cannot be edited safely")
	}
	*f = *edited
	return nil
}
