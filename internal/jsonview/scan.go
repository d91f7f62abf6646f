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
	// mostSpans bounds the index of a text that is all brackets.
	mostSpans = 1 << 16
)

// document is a checked text.
type document struct {
	text string
	// spans are its larger objects and lists, in the order in which they start.
	spans []span
}

type span struct{ start, end int32 }

// scanner finds where values end. Its errors give an offset and never quote the text, which may be a Secret.
type scanner struct {
	*document

	at int
	// checked is false during the first pass, which fills in the spans.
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
		if s.checked {
			return s.skipContainer()
		}
		return s.indexContainer(depth)
	default:
		return s.literal()
	}
}

func (s *scanner) skipContainer() error {
	i, found := slices.BinarySearchFunc(s.spans, s.at, func(known span, at int) int { return int(known.start) - at })
	if found {
		s.at = int(s.spans[i].end)
		return nil
	}
	_, err := s.container(0, nil)
	return err
}

func (s *scanner) indexContainer(depth int) error {
	i, start := len(s.spans), s.at
	if i == mostSpans {
		_, err := s.container(depth, nil)
		return err
	}
	s.spans = append(s.spans, span{})
	_, err := s.container(depth, nil)
	if s.spans[i] = s.spanFrom(start); s.at-start < worthIndexing {
		s.spans = s.spans[:i]
	}
	return err
}

func (s *scanner) spanFrom(start int) span {
	return span{int32(start), int32(s.at)} //nolint:gosec // Parse takes no longer text.
}

// container steps through an object or a list, and appends its members to members, unless that is nil.
func (s *scanner) container(depth int, members []Member) (_ []Member, err error) {
	if depth >= MaxDepth {
		return nil, fmt.Errorf("JSON is nested deeper than the limit of %d levels", MaxDepth)
	}
	end := byte(']')
	if s.text[s.at] == '{' {
		end = '}'
	}
	s.at++
	for more := s.peek() != end; more; {
		var key string
		if end == '}' {
			if key, err = s.key(); err != nil {
				return nil, err
			}
		}
		s.peek()
		start := s.at
		if err := s.value(depth + 1); err != nil {
			return nil, err
		}
		if members != nil {
			members = append(members, Member{Key: unquote(key), value: Value{document: s.document, span: s.spanFrom(start)}})
		}
		if more = s.peek() == ','; more {
			s.at++
		}
	}
	if s.peek() != end {
		return nil, s.expected("',' or '" + string(end) + "'")
	}
	s.at++
	return members, nil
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
	for at := s.at + 1; ; at++ {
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
			s.at = at + 1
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
