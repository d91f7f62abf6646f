package yamledit

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The parser says where a node starts. This file works out where it ends.

// lineStarts counts lines as the parser does.
func lineStarts(text string) []int {
	starts := []int{0}
	for i, r := range text {
		if r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' || r == '\r' && !strings.HasPrefix(text[i:], "\r\n") {
			starts = append(starts, i+utf8.RuneLen(r))
		}
	}
	return starts
}

func (f *File) start(node *yaml.Node) int {
	if node.Line > len(f.lines) {
		return len(f.text)
	}
	offset := f.lines[node.Line-1]
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(f.text[offset:])
		offset += size
	}
	return offset
}

// content is where a node starts after its anchor and tag.
func (f *File) content(node *yaml.Node) int {
	offset := f.start(node)
	for !isOmitted(node) && (f.at(offset) == '&' || f.at(offset) == '!') {
		for offset < len(f.text) && !isSpace(f.at(offset)) {
			offset++
		}
		offset = f.skipBlank(offset)
	}
	return offset
}

func (f *File) end(node *yaml.Node) int {
	offset := f.content(node)
	switch {
	case node.Kind == yaml.AliasNode:
		return offset + len("*") + len(node.Value)
	case isBlockCollection(node):
		return f.end(node.Content[len(node.Content)-1])
	case isFlow(node):
		offset++
		if len(node.Content) > 0 {
			offset = f.end(node.Content[len(node.Content)-1])
		}
		if offset = f.skipBlank(offset); f.at(offset) == ',' {
			offset = f.skipBlank(offset + 1)
		}
		return min(offset+1, len(f.text))
	case node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return f.closingQuote(offset)
	case isBlockScalar(node):
		return f.skipText(f.lineEnd(offset), node.Value)
	default:
		return f.skipText(offset, node.Value)
	}
}

func (f *File) closingQuote(opening int) int {
	quote := f.at(opening)
	for i := opening + 1; i < len(f.text); i++ {
		switch c := f.at(i); {
		case quote == '"' && c == '\\', quote == '\'' && c == quote && f.at(i+1) == quote:
			i++
		case c == quote:
			return i + 1
		}
	}
	return len(f.text)
}

// skipText passes over a scalar without escapes, whose source and value differ only in white space.
func (f *File) skipText(offset int, value string) int {
	for _, r := range value {
		if !unicode.IsSpace(r) {
			offset += strings.IndexRune(f.text[offset:], r) + utf8.RuneLen(r)
		}
	}
	return offset
}

// skipBlank passes over white space and comments.
func (f *File) skipBlank(offset int) int {
	for {
		switch c := f.at(offset); {
		case isSpace(c):
			offset++
		case c == '#':
			offset = f.lineEnd(offset)
		default:
			return offset
		}
	}
}

// entryStart is the offset of an entry's key, of its dash, or else of its value.
func (f *File) entryStart(e entry) int {
	switch {
	case e.key != nil:
		return f.start(e.key)
	case isFlow(e.parent):
		return f.start(e.value)
	case e.index == 0:
		return f.content(e.parent)
	default:
		return f.skipBlank(f.end(e.parent.Content[e.index-1]))
	}
}

// afterIndicator is the offset behind an entry's colon or dash.
func (f *File) afterIndicator(e entry) int {
	if e.key == nil {
		return f.entryStart(e) + 1
	}
	return min(f.skipBlank(f.end(e.key))+1, len(f.text))
}

func (f *File) at(offset int) byte {
	if offset >= len(f.text) {
		return 0
	}
	return f.text[offset]
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func (f *File) lineStart(offset int) int { return strings.LastIndexAny(f.text[:offset], "\r\n") + 1 }

// lineEnd is the offset of the next line break.
func (f *File) lineEnd(offset int) int {
	if i := strings.IndexAny(f.text[offset:], "\r\n"); i >= 0 {
		return offset + i
	}
	return len(f.text)
}

func (f *File) previousLineEnd(offset int) int {
	return len(strings.TrimSuffix(strings.TrimSuffix(f.text[:f.lineStart(offset)], "\n"), "\r"))
}

func (f *File) column(offset int) int { return offset - f.lineStart(offset) }

func (f *File) startsLine(offset int) bool {
	return strings.Trim(f.text[f.lineStart(offset):offset], " \t") == ""
}

// newline is the line break of the line at offset, or of the one before if it has none.
func (f *File) newline(offset int) string {
	rest := f.text[f.lineEnd(offset):]
	switch before := f.text[:f.lineStart(offset)]; {
	case strings.HasPrefix(rest, "\r\n"), rest == "" && strings.HasSuffix(before, "\r\n"):
		return "\r\n"
	case strings.HasPrefix(rest, "\r"), rest == "" && strings.HasSuffix(before, "\r"):
		return "\r"
	default:
		return "\n"
	}
}
