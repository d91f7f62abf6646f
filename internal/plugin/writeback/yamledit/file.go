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

// Apply makes one change, or none. The first step of its location is the number of a document.
func (f *File) Apply(op Op) error {
	if len(op.At) < 2 {
		return errors.New("a whole document cannot be replaced")
	}
	op.Value = Normalize(op.Value)
	attempts, err := f.attempts(op)
	if err != nil {
		return err
	}
	want := op.AppliedTo(f.values)
	for _, text := range attempts {
		if edited, err := Parse([]byte(f.bom + text)); err == nil && reflect.DeepEqual(any(edited.values), want) {
			*f = *edited
			return nil
		}
	}
	return fmt.Errorf("the YAML near line %d is written in a way that cannot be edited safely", f.Line(op.At))
}

// Line is the line of a location, or of the nearest thing around it that is written out.
func (f *File) Line(at Location) int {
	node := f.roots[at[0].(int)]
	for _, step := range at[1:] {
		found, ok := child(node, step)
		if !ok {
			break
		}
		node = found.value
	}
	return node.Line
}

// attempts are texts that may carry out op, the most faithful to the file's style first.
func (f *File) attempts(op Op) ([]string, error) {
	holder := entry{value: f.roots[op.At[0].(int)]}
	last := op.At[len(op.At)-1]
	for _, step := range op.At[1 : len(op.At)-1] {
		next, ok := child(holder.value, step)
		if err := unshared(holder.value, ok); err != nil {
			return nil, err
		}
		if !ok {
			return nil, fmt.Errorf("line %d has no %v", holder.value.Line, step)
		}
		holder = next
	}
	target, exists := child(holder.value, last)
	if err := unshared(holder.value, exists); err != nil {
		return nil, err
	}
	switch {
	case op.Action == Insert || op.Action == Set && !exists:
		return f.add(holder, last, op.Value), nil
	case !exists:
		return nil, fmt.Errorf("line %d has no %v", holder.value.Line, last)
	}
	if err := unshared(target.value, true); err != nil {
		return nil, err
	}
	if op.Action == Remove {
		return f.remove(holder, target), nil
	}
	return f.replace(target, op.Value), nil
}

// unshared refuses a node whose text stands for more than one place in the file.
func unshared(node *yaml.Node, hasWantedChild bool) error {
	anchor := node.Anchor
	if node.Kind == yaml.AliasNode {
		anchor = node.Value
	}
	if anchor != "" {
		return fmt.Errorf("line %d uses the YAML anchor &%s, so an edit could change other places too", node.Line, anchor)
	}
	if merge, ok := child(node, "<<"); ok && !hasWantedChild {
		return fmt.Errorf("line %d merges in a YAML anchor, so an edit could change other places too", merge.key.Line)
	}
	return nil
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
