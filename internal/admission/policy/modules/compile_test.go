package modules_test

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/admission/policy/modules"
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

func TestOnlyABadModuleAndThoseThatNeedItAreLeftOut(t *testing.T) {
	sources := map[string]string{
		"good.rego":    `deny contains "frozen" if input.dryRun`,
		"typo.rego":    "odd if input.dryrun",
		"needs.rego":   `deny contains "odd" if odd`,
		"network.rego": `deny contains http.send({"url": "x", "method": "get"}).status`,
	}
	for name, rules := range sources {
		sources[name] = "package gitonly.custom\n" + rules
	}
	sources["elsewhere.rego"] = "package main"
	usable, faults := modules.Salvage(sources)
	if len(usable) != 1 || usable["good.rego"] == "" {
		t.Errorf("the usable modules are %q", usable)
	}
	for _, want := range []string{"typo.rego:2: ", "input.dryrun", "needs.rego:2: ", "undefined function http.send", "elsewhere.rego:1: the package must be gitonly.custom"} {
		if !strings.Contains(faults.Error(), want) {
			t.Errorf("the faults lack %q:\n%v", want, faults)
		}
	}
}
