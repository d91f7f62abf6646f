package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/plugin/audit/history"
)

// JSON writes the whole history for programs.
func JSON(out io.Writer, h *history.History) error {
	document, err := marshal(h)
	if err != nil {
		return err
	}
	_, err = out.Write(document)
	return err
}

// YAML writes the same document as JSON.
func YAML(out io.Writer, h *history.History) error {
	document, err := marshal(h)
	if err != nil {
		return err
	}
	if document, err = yaml.JSONToYAML(document); err != nil {
		return err
	}
	_, err = out.Write(document)
	return err
}

// JSON lets these stand as they are, but terminals obey the controls among them and YAML refuses them all.
var unescapedByJSON = regexp.MustCompile(`[\x{7f}-\x{9f}\x{fffe}\x{ffff}]`)

func marshal(h *history.History) ([]byte, error) {
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(h); err != nil {
		return nil, err
	}
	return unescapedByJSON.ReplaceAllFunc(document.Bytes(), func(character []byte) []byte {
		r, _ := utf8.DecodeRune(character)
		return fmt.Appendf(nil, `\u%04x`, r)
	}), nil
}
