// Package policies holds the Rego that decides every verdict.
package policies

import _ "embed"

var (
	// Verdict is the source of the package gitonly.
	//
	//go:embed verdict.rego
	Verdict string

	// InputSchema is the JSON Schema of the input that every policy gets.
	//
	//go:embed input.schema.json
	InputSchema []byte
)
