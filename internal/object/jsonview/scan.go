package jsonview

import (
	"fmt"
	"slices"
	"strings"
)

// MaxDepth is the API server's own limit on nesting, plus room for the review around an object.
const MaxDepth = 10_010

const (
	// worthIndexing is the size from which looking up where a container ends beats scanning it again.
	worthIndexing = 64
	// manyQuotes is the number of escaped quotes from which the same goes for a string, such as JSON within JSON.
	manyQuotes = 16
	// mostIndexed bounds the index of a text that is all brackets.
	mostIndexed = 1 << 16
)

// document is a checked text.
type document struct {
	text string
	// containers are its larger objects and lists, and its strings with many quotes, in the order in which they start.
	containers []container
}

type span struct{ start, end int32 }

type container struct {
	span

	members int
}

// containerAt finds the container that starts at an offset.
func (d *document) containerAt(start int) (container, bool) {
	i, found := slices.BinarySearchFunc(d.containers, start, func(known container, start int) int { return int(known.start) - start })
	if !found {
		return container{}, false
	}
	return d.containers[i], true
}

// scanner finds where values end. Its errors give an offset and never quote the text, which may be a Secret.
type scanner struct {
	*document

	at int
	// checked is false during the first pass, which fills in the index.
	checked bool
}

func (s *scanner) expected(what string) error {
	return fmt.Errorf("invalid JSON: expected %s at byte %d", what, s.at)
}

// peek returns the next byte that is not white space, or zero at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r') {
			return c
		}
	}
	return 0
}

// value steps over one value.
func (s *scanner) value(depth int) error {
	switch s.peek() {
	case '"':
		return s.quoted()
	case '{', '[':
		if strings.HasPrefix(s.text[s.at:], "{}") { // most of managedFields
			s.at += len("{}")
			return nil
		}
		if s.checked {
			return s.skipContainer()
		}
		return s.indexContainer(depth)
	default:
		return s.literal()
	}
}

func (s *scanner) skipContainer() error {
	if known, found := s.containerAt(s.at); found {
		s.at = int(known.end)
		return nil
	}
	_, err := s.members(0, nil)
	return err
}

func (s *scanner) indexContainer(depth int) error {
	i, start := len(s.containers), s.at
	if i == mostIndexed {
		_, err := s.members(depth, nil)
		return err
	}
	s.containers = append(s.containers, container{})
	count, err := s.members(depth, nil)
	if s.containers[i] = (container{s.spanFrom(start), count}); s.at-start < worthIndexing {
		s.containers = s.containers[:i]
	}
	return err
}

func (s *scanner) spanFrom(start int) span {
	return span{int32(start), int32(s.at)} //nolint:gosec // Parse takes no longer text.
}

// members steps through an object or a list, and counts its members. It appends them to into, unless that is nil.
func (s *scanner) members(depth int, into *[]Member) (count int, err error) {
	if depth >= MaxDepth {
		return 0, fmt.Errorf("JSON is nested deeper than the limit of %d levels", MaxDepth)
	}
	end := byte(']')
	if s.text[s.at] == '{' {
		end = '}'
	}
	s.at++
	for more := s.peek() != end; more; count++ {
		var key string
		if end == '}' {
			if key, err = s.key(); err != nil {
				return 0, err
			}
		}
		s.peek()
		start := s.at
		if err := s.value(depth + 1); err != nil {
			return 0, err
		}
		if into != nil {
			*into = append(*into, Member{Key: unquote(key), value: Value{document: s.document, span: s.spanFrom(start)}})
		}
		if more = s.peek() == ','; more {
			s.at++
		}
	}
	if s.peek() != end {
		return 0, s.expected("',' or '" + string(end) + "'")
	}
	s.at++
	return count, nil
}

// key steps over a key and its colon, and returns the key in its quotes.
func (s *scanner) key() (string, error) {
	if s.peek() != '"' {
		return "", s.expected("a key")
	}
	start := s.at
	if err := s.quoted(); err != nil {
		return "", err
	}
	key := s.text[start:s.at]
	if s.peek() != ':' {
		return "", s.expected("':'")
	}
	s.at++
	return key, nil
}

func (s *scanner) quoted() error {
	for at, quotes := s.at+1, 0; ; at, quotes = at+1, quotes+1 {
		if quotes == manyQuotes && s.checked {
			if known, found := s.containerAt(s.at); found {
				s.at = int(known.end)
				return nil
			}
		}
		distance := strings.IndexByte(s.text[at:], '"')
		if distance < 0 {
			return s.expected("the end of the string")
		}
		at += distance
		backslashes := 0
		for s.text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			start := s.at
			if s.at = at + 1; quotes > manyQuotes && !s.checked && len(s.containers) < mostIndexed {
				s.containers = append(s.containers, container{span: s.spanFrom(start)})
			}
			return nil
		}
	}
}

func (s *scanner) literal() error {
	for _, word := range [...]string{"true", "false", "null"} {
		if strings.HasPrefix(s.text[s.at:], word) {
			s.at += len(word)
			return nil
		}
	}
	start := s.at
	for s.at < len(s.text) && strings.IndexByte("0123456789-+.eE", s.text[s.at]) >= 0 {
		s.at++
	}
	if s.at == start {
		return s.expected("a value")
	}
	return nil
}
