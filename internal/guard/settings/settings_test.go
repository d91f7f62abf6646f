package settings_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/guard/settings"
)

// withModules takes each module's name, then its rules.
func withModules(namesAndRules ...string) string {
	lines := []string{"policies:\n"}
	for pair := range slices.Chunk(namesAndRules, 2) {
		lines = append(lines, fmt.Sprintf("  %s: %q\n", pair[0], "package gitonly.custom\n"+pair[1]))
	}
	return strings.Join(lines, "")
}

func file(content string) settings.Files { return settings.Files{settings.ConfigFile: content} }

func TestOnlyTheBadModulesAndThoseThatNeedThemAreLeftOut(t *testing.T) {
	read := settings.Read(file(withModules(
		"good.rego", `deny contains "no"`, "bad.rego", "frozen if )", "needs.rego", `deny contains "frozen" if frozen`, "typo.rego", "warn contains input.nam",
	)), nil)
	if left := slices.Sorted(maps.Keys(read.Config.Policies)); !slices.Equal(left, []string{"good.rego"}) || !read.PoliciesMissing {
		t.Errorf("%v are left", left)
	}
	for _, want := range []string{"bad.rego:2: rego_parse_error", "needs.rego:2", "typo.rego:2: rego_type_error: undefined ref: input.nam"} {
		if !strings.Contains(fmt.Sprint(read.Faults), want) {
			t.Errorf("no fault has %q: %v", want, read.Faults)
		}
	}
}

func TestARunningReplicaKeepsTheLastGoodVersionOfWhatWentBad(t *testing.T) {
	earlier := settings.Read(file("mode: warn\n"+withModules("a.rego", `deny contains "old"`, "gone.rego", `deny contains "gone"`)), nil)

	read := settings.Read(file(withModules("a.rego", "deny contains )", "b.rego", `deny contains "new"`)), earlier)
	if policies := read.Config.Policies; len(policies) != 2 || policies["a.rego"] != earlier.Config.Policies["a.rego"] || read.PoliciesMissing ||
		read.Config.Mode != "enforce" || !strings.Contains(read.Faults[0].Consequence, "last good version") {
		t.Errorf("got %+v with %+v", read, read.Config)
	}
	if read = settings.Read(file("a: b\n  c: d"), earlier); read.Config != earlier.Config || len(read.Faults) != 1 {
		t.Errorf("a file that is not YAML gives %+v", read)
	}
}

func TestWhichUpdatesOfTheSettingsAreRefused(t *testing.T) {
	const refused, warned, passed = "refused", "warned", "passed"
	badJQ := "ignore: [{kind: Pod, jqPathExpressions: ['.a[']}]"
	for name, test := range map[string]struct{ stored, sent, sameRelease, otherRelease string }{
		"good settings":             {"", "mode: warn\n" + withModules("a.rego", `deny contains "no"`), passed, passed},
		"Rego that does not parse":  {"", withModules("a.rego", "deny contains )"), refused, warned},
		"an unsafe variable":        {"", withModules("a.rego", "deny contains x"), refused, warned},
		"a function named deny":     {"", withModules("a.rego", "deny(x) := x"), refused, warned},
		"jq that does not parse":    {"", badJQ, refused, warned},
		"a file that is not YAML":   {"", "a: b\n  c: d", refused, warned},
		"an unknown key":            {"", "audit: {later: 1}", refused, warned},
		"an unknown mode":           {"", "mode: later", refused, warned},
		"an unknown input field":    {"", withModules("a.rego", "odd if input.later", "b.rego", `deny contains "odd" if odd`), refused, warned},
		"an unknown function":       {"", withModules("a.rego", "deny contains later(1)"), refused, warned},
		"a bad identity and allow":  {"", "identities: {people: ['group:']}\n" + withModules("a.rego", "allow := true"), refused, warned},
		"a stored fault that moved": {badJQ, "mode: warn\nignore: [{kind: Job}, {kind: Pod, jqPathExpressions: ['.a[']}]", warned, warned},
		"a second fault":            {badJQ, badJQ + "\naudit: {maxEntries: 0}", refused, warned},
	} {
		for otherRelease, want := range map[bool]string{false: test.sameRelease, true: test.otherRelease} {
			denial, warnings := settings.Vet(settings.Update{Old: file(test.stored), New: file(test.sent), ForAnotherRelease: otherRelease})
			got := passed
			if denial != "" {
				got = refused
			} else if len(warnings) > 0 {
				got = warned
			}
			if got != want {
				t.Errorf("%s, for another release %t: %s, want %s. %s %q", name, otherRelease, got, want, denial, warnings)
			}
		}
	}
}
