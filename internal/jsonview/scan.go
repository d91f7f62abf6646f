package jsonview

import (
	"fmt"
	"strings"
)

// MaxDepth is the API server's own limit on nesting, plus room for the review around an object.
const MaxDepth = 10_010

// scanner finds where values end. Its errors give an offset and never quote the text, which may be a Secret.
type scanner struct {
	text string
	at   int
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

// value steps over one value. If it is an object or a list, its members are appended to members, unless that is nil.
func (s *scanner) value(depth int, members *[]Member) error {
	switch s.peek() {
	case '"':
		return s.quoted()
	case '{':
		return s.container('}', depth, members)
	case '[':
		return s.container(']', depth, members)
	default:
		return s.literal()
	}
}

func (s *scanner) container(end byte, depth int, members *[]Member) error {
	if depth >= MaxDepth {
		return fmt.Errorf("JSON is nested deeper than the limit of %d levels", MaxDepth)
	}
	s.at++
	if s.peek() == end {
		s.at++
		return nil
	}
	for {
		var key string
		if end == '}' {
			var err error
			if key, err = s.key(); err != nil {
				return err
			}
		}
		s.peek()
		start := s.at
		if err := s.value(depth+1, nil); err != nil {
			return err
		}
		if members != nil {
			*members = append(*members, Member{Key: unquote(key), value: Value{raw: s.text[start:s.at]}})
		}
		switch s.peek() {
		case ',':
			s.at++
		case end:
			s.at++
			return nil
		default:
			return s.expected("',' or '" + string(end) + "'")
		}
	}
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
