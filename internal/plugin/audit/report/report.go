// Package report writes a history for people and programs. Reasons, names and values are other
// people's text, and stay text in every format.
package report

import (
	"io"

	"gitonly.dev/gitonly/internal/plugin/audit/history"
)

// Writer writes a history in one format.
type Writer func(io.Writer, *history.History) error

// Formats are the writers by name.
var Formats = map[string]Writer{"table": Table, "json": JSON, "yaml": YAML, "csv": CSV, "html": HTML}
