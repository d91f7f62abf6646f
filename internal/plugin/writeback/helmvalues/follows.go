package helmvalues

import (
	"regexp"
	"slices"
	"strings"
)

var (
	checksumName  = regexp.MustCompile(`(?i)checksum|hash|sha\d*\b`)
	shortChecksum = regexp.MustCompile(`^[0-9a-f]{6,}$|^$`)
	longChecksum  = regexp.MustCompile(`^[0-9a-f]{32,}$`)
)

// follows reports whether a change that nobody asked for is a mere consequence of those that were:
// a checksum, the version label of a new image, or the same change in a hook, which is not there to be fixed by hand.
func (s *Search) follows(d difference) bool {
	if len(d.keys) < 2 || slices.Contains(d.keys, "selector") || slices.Contains(d.keys, "volumeClaimTemplates") {
		return false
	}
	holder, key := d.keys[len(d.keys)-2], d.keys[len(d.keys)-1]
	now, before := text(d.have), text(d.want)
	isGoal := func(is func(goal difference) bool) bool { return slices.ContainsFunc(s.goals.sorted(), is) }
	switch {
	case asMap(asMap(s.baseline[d.object].Document["metadata"])["annotations"])["helm.sh/hook"] != nil:
		if isGoal(func(goal difference) bool { return text(goal.want) == now && text(goal.have) == before }) {
			return true
		}
	case slices.Contains(d.keys, "env"):
		return checksumName.MatchString(holder) && longChecksum.MatchString(now) && longChecksum.MatchString(before)
	}
	if holder == "labels" && key == "app.kubernetes.io/version" {
		return now != "" && isGoal(func(goal difference) bool {
			return slices.Contains(goal.keys, "image") && strings.Contains(text(goal.want), now)
		})
	}
	return (holder == "annotations" || holder == "labels") && (longChecksum.MatchString(now) && longChecksum.MatchString(before) ||
		checksumName.MatchString(key) && shortChecksum.MatchString(now) && shortChecksum.MatchString(before))
}
