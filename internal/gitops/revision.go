package gitops

import (
	"regexp"
	"strings"
)

// shortCommit is how many digits Git shows of a commit by default.
const shortCommit = 7

var wholeCommit = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// IsCommit reports whether a revision is the whole hash of a Git commit.
func IsCommit(revision string) bool { return wholeCommit.MatchString(revision) }

// ShortRevision abbreviates a commit, and leaves any other revision as it is.
func ShortRevision(revision string) string {
	if IsCommit(revision) {
		return revision[:shortCommit]
	}
	return revision
}

// NamesRevision reports whether a name is a revision, or an abbreviation of a commit. Git takes four digits or more.
func NamesRevision(name, revision string) bool {
	return name == revision || IsCommit(revision) && len(name) >= 4 && strings.HasPrefix(revision, strings.ToLower(name))
}
