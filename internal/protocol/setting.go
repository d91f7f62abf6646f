package protocol

import (
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// ConfigFile is the key of the settings in the guard's ConfigMap. A problem in them starts with it.
const ConfigFile = "config.yaml"

// Problem puts what is wrong with a setting on one short line, without credentials.
func Problem(text string) string {
	return plain.Line(plain.Shorten(credential.Redact(text), 500))
}
