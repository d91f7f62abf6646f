package modules_test

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/policy/modules"
)

func TestARuleThatWouldNotDoWhatItSaysIsRefused(t *testing.T) {
	const form = "write `deny contains MESSAGE if ...`"
	for rules, want := range map[string]string{
		`Deny contains "frozen" if input.dryRun`:                          "a rule named Deny never fires: " + form,
		`deny[msg] if { msg := "frozen" }`:                                "deny must be a set of messages: " + form,
		`deny if input.dryRun`:                                            form,
		`deny contains "frozen" if input.dryRun`:                          "",
		`deny["freeze"] := "frozen" if input.dryRun`:                      "",
		"Allow if input.dryRun\n" + `deny contains "frozen" if not Allow`: "",
	} {
		_, faults := modules.Compile(map[string]string{"a.rego": "package gitonly.custom\n" + rules})
		if got := faults.Error(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", rules, got, want)
		}
	}
}
