package plain

import (
	"regexp"
	"strings"
)

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// ObjectName makes words fit for the name of a Kubernetes object, in at most that many bytes. It may be empty.
func ObjectName(words string, most int) string {
	name := notInNames.ReplaceAllString(strings.ToLower(words), "-")
	return strings.Trim(name[:min(len(name), most)], "-")
}
