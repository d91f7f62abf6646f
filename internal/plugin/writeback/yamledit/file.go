// Package yamledit changes values in YAML or JSON text, and leaves every other byte as it was.
//
// Encoding a parsed tree again would normalise indentation, blank lines and quoting all over the
// file, so the tree is used only to find the bytes to replace. Every edit is then parsed again, and
// kept only if the file means exactly what it should.
package yamledit

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	yaml11 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
)

const byteOrderMark = "\ufeff"

// File is the text of any number of documents.
type File struct {
	bom    string
	text   string
	lines  []int // where each line starts
	roots  []*yaml.Node
	values []any
}

// Parse reads UTF-8 text.
func Parse(content []byte) (*File, error) {
	if !utf8.Valid(content) {
		return nil, errors.New("it is not UTF-8 text")
	}
	text, hasBOM := strings.CutPrefix(string(content), byteOrderMark)
	f := &File{text: text, lines: lineStarts(text)}
	if hasBOM {
		f.bom = byteOrderMark
	}
	// Only version 3 has positions. Version 2 reads values as Kubernetes does, where "on" is true.
	nodes, values := yaml.NewDecoder(strings.NewReader(text)), yaml11.NewDecoder(strings.NewReader(text))
	for {
		var node yaml.Node
		var value any
		if err := nodes.Decode(&node); errors.Is(err, io.EOF) {
			return f, nil
		} else if err != nil {
			return nil, err
		}
		if err := values.Decode(&value); err != nil {
			return nil, err
		}
		f.roots = append(f.roots, node.Content[0])
		f.values = append(f.values, Normalize(value))
	}
}

// Bytes is the file's content.
func (f *File) Bytes() []byte { return []byte(f.bom + f.text) }

// Documents are the file's values, which the caller must not change. An empty document is nil.
func (f *File) Documents() []any { return f.values }

// Apply makes all of some changes, or none. The first step of a location is the number of a document.
func (f *File) Apply(ops ...Op) error {
	ops, want := slices.Clone(ops), any(f.values)
	for i, op := range ops {
		if len(op.At) < 2 {
			return errors.New("a whole document cannot be replaced")
		}
		ops[i].Value = Normalize(op.Value)
		want = ops[i].AppliedTo(want)
	}
	if edited := f.editedAtAnchors(ops); edited != nil && reflect.DeepEqual(any(edited.values), want) {
		*f = *edited
		return nil
	}
	edited := f
	for _, op := range ops {
		line, detached := edited.Line(op.At), edited.withoutAnchorsAt(op.At)
		if edited = detached.first(detached.attempts(op), op.AppliedTo(detached.values)); edited == nil {
			return fmt.Errorf("the YAML near line %d is written in a way that cannot be edited safely", line)
		}
	}
	*f = *edited
	return nil
}

// first is the first of some texts that has the wanted values, or nil.
func (f *File) first(texts []string, want any) *File {
	for _, text := range texts {
		if edited, err := Parse([]byte(f.bom + text)); err == nil && reflect.DeepEqual(any(edited.values), want) {
			return edited
		}
	}
	return nil
}

// attempts are texts that may carry out op, the most faithful to the file's style first.
func (f *File) attempts(op Op) []string {
	way := f.wayTo(op.At)
	last, step := way[len(way)-1], op.At[len(op.At)-1]
	switch arrived := len(way) == len(op.At); {
	case isBorrowed(way, op, f.values):
		return f.unborrowed(way, op)
	case op.Action == Insert || !arrived && op.Action == Set && len(way) == len(op.At)-1:
		return f.add(way[min(len(way), len(op.At)-1)-1], step, op.Value)
	case !arrived:
		return nil
	case op.Action == Remove:
		return f.remove(way[len(way)-2], last)
	default:
		return f.replace(last, op.Value)
	}
}

// wayTo has a document's root, and then an entry for each step of a location, for as long as those are written out.
func (f *File) wayTo(at Location) []entry {
	way := []entry{{value: f.roots[at[0].(int)]}}
	for _, step := range at[1:] {
		next, ok := child(way[len(way)-1].value, step)
		if !ok {
			break
		}
		way = append(way, next)
	}
	return way
}

// Line is the line of a location, or of the nearest thing around it that is written out.
func (f *File) Line(at Location) int {
	way := f.wayTo(at)
	return way[len(way)-1].value.Line
}

// entry is a member of a mapping, or an item of a sequence, which has no key.
type entry struct {
	parent, key, value *yaml.Node
	index              int
}

func entries(parent *yaml.Node) []entry {
	var all []entry
	for i, node := range parent.Content {
		switch {
		case parent.Kind == yaml.SequenceNode:
			all = append(all, entry{parent: parent, value: node, index: i})
		case i%2 == 1:
			all = append(all, entry{parent: parent, key: parent.Content[i-1], value: node, index: i / 2})
		}
	}
	return all
}

func child(parent *yaml.Node, step any) (entry, bool) {
	for _, e := range entries(parent) {
		if e.key != nil && step == e.key.Value || e.key == nil && step == e.index {
			return e, true
		}
	}
	return entry{}, false
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func isBlockCollection(node *yaml.Node) bool { return len(node.Content) > 0 && !isFlow(node) }

func isBlockScalar(node *yaml.Node) bool {
	return node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
}

// isOmitted reports whether nothing at all is written for a value, as in "key:".
func isOmitted(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style == 0
}
