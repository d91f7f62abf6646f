package actor

import (
	_ "embed"
	"strings"

	"gitonly.dev/gitonly/internal/text/wildcard"
)

//go:generate cp system-users.txt ../../charts/gitonly/files/
//go:embed system-users.txt
var systemUsersFile string

var systemNames, systemPatterns = readSystemUsers()

func readSystemUsers() (names map[string]bool, patterns []string) {
	names = map[string]bool{}
	for line := range strings.Lines(systemUsersFile) {
		switch name, _, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case name == "" || name == "#":
		case strings.Contains(name, "*"):
			patterns = append(patterns, name)
		default:
			names[name] = true
		}
	}
	return names, patterns
}

// isSystem reports whether a user is a component of Kubernetes, of a distribution or of a cloud.
func isSystem(name string) bool { return systemNames[name] || wildcard.MatchAny(systemPatterns, name) }
