package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitonly.dev/gitonly/internal/slice"
)

// An anchored value stands in several places. If all of them change alike, only the anchor is edited. Otherwise the places
// that keep the old value get a copy of it.

// editedAtAnchors makes the changes that are to what is written out, and lets the aliases follow. It is nil if none involves an alias.
func (f *File) editedAtAnchors(ops []Op) *File {
	written := slice.Without(ops, func(op Op) bool {
		way := f.wayTo(op.At)
		return isBorrowed(way, op, f.values) || way[len(way)-1].value.Kind == yaml.AliasNode
	})
	if len(written) == len(ops) {
		return nil
	}
	for _, op := range written {
		texts := f.attempts(op)
		if len(texts) == 0 {
			return nil
		}
		var err error
		if f, err = Parse([]byte(f.bom + texts[0])); err != nil {
			return nil
		}
	}
	return f
}

// isBorrowed reports whether an op reaches into a value that an alias or a merge key brings in.
func isBorrowed(way []entry, op Op, values any) bool {
	if len(way) == len(op.At) {
		return false
	}
	_, exists := op.At[:len(way)+1].In(values)
	return exists || way[len(way)-1].value.Kind == yaml.AliasNode
}

// unborrowed writes out as little of a borrowed value as the change takes.
func (f *File) unborrowed(way []entry, op Op) (texts []string) {
	last, key := way[len(way)-1], op.At[len(way)]
	whole, _ := op.At[:len(way)].In(op.AppliedTo(f.values))
	member, stays := Location{key}.In(whole)
	name, isKey := key.(string)
	switch {
	case !stays || !isKey:
	case last.value.Kind != yaml.AliasNode:
		texts = f.add(last, key, member)
	case last.key != nil && !isFlow(last.parent):
		style, end := f.style(), f.end(last.value)
		lines := append([]string{"<<: *" + last.value.Value}, style.block(map[string]any{name: member})...)
		below := f.below(end, lines, f.column(f.entryStart(last))+style.indent)
		texts = []string{f.splice(f.afterIndicator(last), f.lineEnd(end), f.text[end:f.lineEnd(end)]+below)}
	}
	if last.parent == nil {
		return texts
	}
	return append(texts, f.replace(last, whole)...)
}

// withoutAnchorsAt is the same values, with no anchor on the way to a location, or within what is there.
func (f *File) withoutAnchorsAt(at Location) *File {
	for {
		node, value := f.anchorAt(at)
		if node == nil {
			return f
		}
		texts := f.withoutAnchor(node)
		visit(f.roots[at[0].(int)], nil, func(e entry, _ Location) {
			if e.value.Alias == node {
				texts = f.replace(e, value)
			}
		})
		next := f.first(texts, any(f.values))
		if next == nil {
			return f // The edit's own check will fail, if the anchor is in its way.
		}
		f = next
	}
}

func (f *File) anchorAt(at Location) (node *yaml.Node, value any) {
	visit(f.roots[at[0].(int)], at[:1], func(e entry, here Location) {
		shared := min(len(here), len(at))
		if found, exists := here.In(f.values); exists && e.value.Anchor != "" && slices.Equal(here[:shared], at[:shared]) {
			node, value = e.value, found
		}
	})
	return node, value
}

func (f *File) withoutAnchor(node *yaml.Node) []string {
	from := f.start(node)
	to := from + len("&"+node.Anchor)
	switch {
	case !strings.HasPrefix(f.text[from:], "&"+node.Anchor):
		return nil
	case f.at(to) == ' ':
		to++
	case from > 0 && f.at(from-1) == ' ':
		from--
	}
	return []string{f.splice(from, to, "")}
}

// visit calls see for every entry below a node.
func visit(node *yaml.Node, at Location, see func(entry, Location)) {
	for _, e := range entries(node) {
		var step any = e.index
		if e.key != nil {
			step = e.key.Value
		}
		see(e, at.Then(step))
		visit(e.value, at.Then(step), see)
	}
}
