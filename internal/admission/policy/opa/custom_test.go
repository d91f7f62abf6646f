package opa_test

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/admission/policy/opa"
)

func TestWhatAnAdminsAllowDoes(t *testing.T) {
	scale := &policy.Input{
		Actor: policy.Actor{Kind: "person", Name: "dev"}, Owner: &policy.Owner{Standing: "managed"},
		Changes: policy.Changes{Declared: []policy.Change{{Path: "spec.replicas"}}}, Settings: policy.Settings{Mode: "enforce", Additions: "deny"},
	}
	for source, want := range map[string]string{
		`allow contains "a load test" if input.actor.name == "dev"`:                 "allowed [a load test]",
		`allow contains "a load test" if input.actor.name == "other"`:               "denied []",
		"allow contains \"a load test\"\ndeny contains \"frozen\"":                  "denied [a load test]",
		"allow contains \"a load test\"\nwarn contains x if x := 1 / 0":             "denied []",
		"allow if input.actor.name == \"dev\"\ndeny contains \"who\" if not allow":  "denied []",
		"allow := {\"dev\"}\nwarn contains \"listed\" if input.actor.name in allow": "denied []",
		`allow if input.actor.name == "dev"`:                                        "mine.rego:2: allow must be a set of messages",
		`allow contains "a load test" if input.actor.nam == "dev"`:                  "mine.rego:2",
		"allow contains \"a load test\" if {\n\tinput.actor.name ==\n}":             "mine.rego:4",
	} {
		compiled, err := opa.Compile(t.Context(), map[string]string{"mine.rego": "package gitonly.custom\n" + source})
		got := fmt.Sprint(err)
		if err == nil {
			decision, _ := compiled.Decide(t.Context(), scale)
			got = fmt.Sprint(decision.Verdict, " ", decision.Custom.Allow)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s\ngot %s, want %s", source, got, want)
		}
	}
}
