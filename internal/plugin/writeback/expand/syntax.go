// Package expand fills in variables as the engines do, and carries a change of the result back to the text that has them.
package expand

import (
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Syntax is one way to write variables, with their values. A nil Syntax has no variables, and changes no text.
type Syntax struct {
	// pattern matches a variable or an escape.
	pattern *regexp.Regexp
	// needsEscape matches the text in which each $ must be doubled.
	needsEscape *regexp.Regexp
	fill        func(text string) (string, error)
}

var (
	inBraces       = regexp.MustCompile(`\$\$|\$\{(?:[^{}]|\{[^{}]*\})*\}`)
	likeInBraces   = regexp.MustCompile(`\$+\{|\$\$+`)
	withBareNames  = regexp.MustCompile(`\$\$|\$\{[^}]*\}|\$\w+`)
	everyDollar    = regexp.MustCompile(`\$`)
	nameOfVariable = regexp.MustCompile(`^\$\{?(\w+)`)
)

// Braces is the syntax of Flux's postBuild: ${NAME} and ${NAME:=DEFAULT}, but no $NAME.
func Braces(value func(name string) string) *Syntax {
	return &Syntax{inBraces, likeInBraces, func(text string) (string, error) {
		return envsubst.Eval(text, func(name string) (string, bool) { return value(name), true })
	}}
}

// Shell is the syntax of Argo CD's build environment: $NAME and ${NAME}.
func Shell(value func(name string) string) *Syntax {
	return &Syntax{withBareNames, everyDollar, func(text string) (string, error) {
		return os.Expand(text, func(name string) string {
			if name == "$" {
				return name
			}
			return value(name)
		}), nil
	}}
}

// Text fills in a text. One that cannot be read stays as it is.
func (s *Syntax) Text(text string) string {
	if s == nil {
		return text
	}
	if filled, err := s.fill(text); err == nil {
		return filled
	}
	return text
}

// Document fills in a document as YAML text, so that a variable can become a number.
func (s *Syntax) Document(document any) (any, error) {
	if s == nil || !strings.Contains(plain.JSON(document), "$") {
		return document, nil
	}
	text, err := yaml.Marshal(document)
	if err != nil {
		return nil, err
	}
	filled, err := s.fill(string(text))
	if err != nil {
		return nil, err
	}
	file, err := yamledit.Parse([]byte(filled))
	if err != nil || len(file.Documents()) != 1 {
		return nil, errors.New("it is no longer YAML once its variables are filled in")
	}
	return file.Documents()[0], nil
}

// Escaped is a value that comes out unchanged when it is filled in.
func (s *Syntax) Escaped(value any) any {
	if s == nil {
		return value
	}
	return Texts(value, s.escape)
}

func (s *Syntax) escape(text string) string {
	return s.needsEscape.ReplaceAllStringFunc(text, func(part string) string { return strings.ReplaceAll(part, "$", "$$") })
}

// Texts is a copy of a value, with each text and each key replaced.
func Texts(value any, replace func(string) string) any {
	switch value := value.(type) {
	case map[string]any:
		members := make(map[string]any, len(value))
		for key, member := range value {
			members[replace(key)] = Texts(member, replace)
		}
		return members
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = Texts(item, replace)
		}
		return items
	case string:
		return replace(value)
	default:
		return value
	}
}
